//! The kinds that make token tables and judge samples.

mod compare;
mod encode;
mod random;
mod score;

use std::path::Path;

use arbiter_artifacts::table::{Table, TableReader};
use arbiter_stage::{Context, StageError};
pub(crate) use compare::Compare;
pub(crate) use encode::Encode;
pub(crate) use random::Random;
pub(crate) use score::Score;

/// The most rows in a table of real positions. Lichess has about 5 million puzzles.
const MOST_POSITIONS: usize = 20_000_000;

/// Opens a table of at least one and at most `most` rows.
fn open(path: &Path, most: usize) -> Result<TableReader, StageError> {
    let reader = TableReader::open(path)?;
    match reader.rows() {
        0 => Err(StageError::new("it has no rows")),
        rows if rows > most => Err(StageError::new(format!("it has more than {most} rows"))),
        _ => Ok(reader),
    }
}

/// Visits each part of a table with the number of rows before it, and reports progress.
fn each_part(
    context: &Context,
    reader: &TableReader,
    mut visit: impl FnMut(usize, &Table) -> Result<(), StageError>,
) -> Result<(), StageError> {
    let mut before = 0;
    for part in reader.parts()? {
        context.advance(before as u64, reader.rows() as u64)?;
        let part = part?;
        // Without an id, a message can only name a row by its place in the part.
        visit(before, &part).map_err(|error| match before > 0 && !part.has("id") {
            true => error.at(format_args!("counting from row {}", before + 1)),
            false => error,
        })?;
        before += part.rows();
    }
    if before != reader.rows() {
        return Err(StageError::new("it does not hold as many rows as its footer says"));
    }
    Ok(())
}
