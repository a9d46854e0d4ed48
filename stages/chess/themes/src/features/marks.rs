//! Rows of features that are either there or not.

use shakmaty::{Bitboard, Role, Square};

/// A choice among some alternatives: the one that holds, and how many there are.
pub(super) type Pick = (usize, usize);

pub(super) fn flag(holds: bool) -> Pick {
    (usize::from(holds), 2)
}

/// `value` from `low` to `high`, with all beyond either end counted as that end.
pub(super) fn within(value: i32, low: i32, high: i32) -> Pick {
    ((value.clamp(low, high) - low) as usize, (high - low + 1) as usize)
}

pub(super) fn number(squares: Bitboard, most: i32) -> Pick {
    within(squares.count() as i32, 0, most)
}

pub(super) fn role(role: Option<Role>) -> Pick {
    (role.map_or(0, usize::from), 7)
}

pub(super) fn file(square: Square) -> Pick {
    (square.file().to_usize(), 8)
}

pub(super) fn rank(square: Square) -> Pick {
    (square.rank().to_usize(), 8)
}

fn combined<const N: usize>(picks: [Pick; N]) -> Pick {
    picks.iter().fold((0, 1), |(place, size), (at, of)| (place * of + at, size * of))
}

/// One row. Each call takes the next columns, so all rows of a sort must make the same calls.
#[derive(Default)]
pub(super) struct Marks {
    pub set: Vec<u16>,
    pub columns: usize,
}

impl Marks {
    /// A column for each combination of alternatives.
    pub fn mark<const N: usize>(&mut self, picks: [Pick; N]) {
        self.mark_if(true, picks);
    }

    /// The same, with none set unless `applies`.
    pub fn mark_if<const N: usize>(&mut self, applies: bool, picks: [Pick; N]) {
        let (place, size) = combined(picks);
        self.group(size, applies.then_some(place));
    }

    /// A column for each square.
    pub fn squares(&mut self, squares: Bitboard) {
        self.group(64, squares.into_iter().map(Square::to_usize));
    }

    /// A column for each combination of alternatives, set once for each of `all`. `like` gives the
    /// numbers of alternatives.
    pub fn tally<const N: usize>(&mut self, like: [Pick; N], all: impl Iterator<Item = [Pick; N]>) {
        self.group(combined(like).1, all.map(|picks| combined(picks).0));
    }

    /// A column for each of `steps`, set if it lies between 0 and `value`. Unlike with a pick, near
    /// values share most of their columns.
    pub fn gauge(&mut self, value: i32, steps: &[i32]) {
        let lies_between = |step: i32| if step < 0 { value <= step } else { value >= step };
        self.group(steps.len(), (0..steps.len()).filter(|at| lies_between(steps[*at])));
    }

    fn group(&mut self, size: usize, places: impl IntoIterator<Item = usize>) {
        let first = self.columns;
        self.set.extend(places.into_iter().map(|place| (first + place) as u16));
        self.columns += size;
    }
}
