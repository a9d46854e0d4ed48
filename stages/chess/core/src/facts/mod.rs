//! Static facts about each legal move, for a model that scores moves.
//!
//! Each move is made once, on a copy. Everything else is read from the two boards' attack maps and
//! from the list of legal replies; no reply is ever made. All of it is whole-number arithmetic on a
//! board turned so that the mover plays upwards, so it is the same on every machine and for both
//! colours.

mod analysis;
mod assets;
mod describe;
mod detail;
mod field;
mod outcome;
mod reply;
mod sheet;
mod strike;
mod survey;

pub use analysis::{Analysis, Details};
use describe::Choice;
use shakmaty::{Chess, Position as _};
pub use sheet::Fact;
use sheet::Sheet;

use crate::{Move, Position};

/// A position and each of its legal moves, as sparse rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts {
    facts: Box<[Fact]>,
    /// Where the position's row ends, and then each move's.
    ends: Box<[u32]>,
}

/// The name and the size of each group of columns, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FactColumns {
    /// Those of [`Facts::position`].
    pub position: Vec<(&'static str, usize)>,
    /// Those of [`Facts::moves`].
    pub moves: Vec<(&'static str, usize)>,
}

impl Facts {
    /// Describes `position` and its legal moves.
    pub fn of(position: &Position) -> Self {
        let mut legal = position.rules().legal_moves();
        legal.sort_by_cached_key(|legal| Move::of_legal(*legal));
        Self::of_choice(&Choice::new(position.rules(), legal.into_iter()), usize::MAX)
    }

    /// Describes `position` and its `most` sharpest moves: up to `checks` checks, those with the
    /// fewest replies first, and then the moves that promise the most material.
    pub fn of_sharpest(position: &Position, checks: usize, most: usize) -> Self {
        let mut choice = Choice::new(position.rules(), position.rules().legal_moves().into_iter());
        choice.outcomes.sort_by_cached_key(|outcome| {
            let replies = if outcome.checkers.any() { outcome.replies.count } else { usize::MAX };
            (replies, -outcome.promise)
        });
        let first = choice.outcomes.iter().take(checks).filter(|it| it.checkers.any()).count();
        choice.outcomes[first..].sort_by_cached_key(|outcome| -outcome.promise);
        Self::of_choice(&choice, most)
    }

    /// Describes `position` as if `chosen` were its only legal move.
    pub fn of_one(position: &Position, chosen: Move) -> Self {
        let legal = chosen.uci().to_move(position.rules());
        Self::of_choice(&Choice::new(position.rules(), legal.into_iter()), 1)
    }

    fn of_choice(choice: &Choice, most: usize) -> Self {
        let mut sheet = Sheet::default();
        choice.describe_position(&mut sheet);
        let mut ends = vec![sheet.facts.len() as u32];
        for outcome in choice.outcomes.iter().take(most) {
            choice.describe_move(outcome, &mut sheet);
            ends.push(sheet.facts.len() as u32);
        }
        Self { facts: sheet.facts[..].into(), ends: ends.into() }
    }

    /// What the columns are.
    pub fn columns() -> FactColumns {
        let start = Chess::default();
        let choice = Choice::new(&start, start.legal_moves().into_iter());
        let (mut position, mut moves) = (Sheet::with_layout(), Sheet::with_layout());
        choice.describe_position(&mut position);
        choice.describe_move(&choice.outcomes[0], &mut moves);
        let [position, moves] = [position, moves].map(|sheet| sheet.layout.unwrap_or_default());
        FactColumns { position, moves }
    }

    /// The position's row.
    pub fn position(&self) -> &[Fact] {
        &self.facts[..self.ends[0] as usize]
    }

    /// A row for each move. From [`Facts::of`], in the order of [`Position::legal_moves`].
    pub fn moves(&self) -> impl ExactSizeIterator<Item = &[Fact]> {
        self.ends.windows(2).map(|ends| &self.facts[ends[0] as usize..ends[1] as usize])
    }
}
