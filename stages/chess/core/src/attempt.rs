//! Whether a model's moves solve a whole puzzle.

use std::collections::BTreeMap;

use arbiter_artifacts::table::TableReader;
use arbiter_stage::{Context, StageError};
use shakmaty::Position as _;

use crate::position::quoted;
use crate::{LabelledPosition, MovePrediction};

/// How a model did on one puzzle.
pub(crate) struct Attempt {
    /// The row of its first turn.
    pub row: usize,
    pub starts_well: bool,
    pub is_solved: bool,
}

/// One of the solver's turns, as the data lists it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    number: i64,
    /// How many are left, this one included.
    left: usize,
    row: usize,
}

/// Each puzzle's rows in the order of play. A puzzle that lacks a turn would be easier, and is refused.
fn puzzles(context: &Context) -> Result<Vec<Vec<usize>>, StageError> {
    let (mut puzzles, mut row) = (BTreeMap::<String, Vec<Turn>>::new(), 0);
    for part in TableReader::open(context.input("data")?)?.parts()? {
        let part = part?;
        let ids = part.get::<&str>("puzzle").map_err(|error| {
            StageError::from(error).with_hint("wire a table from `chess.lines`")
        })?;
        let turns = part.get::<i64>("turn")?.into_iter().zip(part.get::<Vec<&str>>("line")?);
        for (id, (number, line)) in ids.into_iter().zip(turns) {
            let turn = Turn { number, left: line.len().div_ceil(2), row };
            puzzles.entry(id.to_owned()).or_default().push(turn);
            row += 1;
        }
    }
    let rows = |(id, mut turns): (String, Vec<Turn>)| {
        turns.sort_unstable();
        let expected = (1..).zip((1..=turns.len()).rev());
        if !turns.iter().map(|turn| (turn.number, turn.left)).eq(expected) {
            let message = format!("puzzle {} does not have one row for each turn", quoted(&id));
            return Err(StageError::new(message)
                .with_hint("sample or split the puzzles before `chess.lines`, not after it"));
        }
        Ok(turns.into_iter().map(|turn| turn.row).collect())
    };
    puzzles.into_iter().map(rows).collect()
}

fn mates((row, prediction): &(LabelledPosition, MovePrediction)) -> bool {
    let mut position = row.position.clone();
    position.play(prediction.choice).is_ok() && position.rules().is_checkmate()
}

/// The attempts that `joined`, the rows of the port `data` with their predictions, amount to.
pub(crate) fn attempts(
    context: &Context,
    joined: &[(LabelledPosition, MovePrediction)],
) -> Result<Vec<Attempt>, StageError> {
    let attempt = |rows: Vec<usize>| {
        let departure = rows.iter().find(|row| joined[**row].1.choice != joined[**row].0.label);
        let is_solved = departure.is_none_or(|row| mates(&joined[*row]));
        Attempt { row: rows[0], starts_well: is_solved || departure != rows.first(), is_solved }
    };
    Ok(puzzles(context).map_err(|e| e.at("port `data`"))?.into_iter().map(attempt).collect())
}
