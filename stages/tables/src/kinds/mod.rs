//! The kinds. Each streams its table, holding at most a few numbers for every row.

mod csv;
mod leakage;
mod read;
mod sample;
mod split;

use std::path::Path;

use arbiter_artifacts::table::{Table, TableWriter};
use arbiter_stage::{Context, StageError};
pub use csv::{Csv, write_spreadsheet};
pub use leakage::Leakage;
pub use sample::Sample;
pub use split::Split;

use crate::{ReadOptions, Rows};

/// The most rows that a kind chooses among or compares.
const ROW_LIMIT: usize = 50_000_000;

fn open(path: &Path) -> Result<Rows, StageError> {
    Rows::open(path, &ReadOptions::default())
}

/// Shows `visit` each part of a table, with the number of rows before it. Returns the number of rows.
fn scan(
    rows: Rows,
    context: &Context,
    mut visit: impl FnMut(&Table, usize) -> Result<(), StageError>,
) -> Result<usize, StageError> {
    let mut count = 0;
    for part in rows {
        let part = part?;
        if count + part.rows() > ROW_LIMIT {
            return Err(StageError::new("the table has more than the limit of 50,000,000 rows"));
        }
        visit(&part, count)?;
        count += part.rows();
        if context.monitor.interrupted() {
            return Err(StageError::Interrupted);
        }
    }
    Ok(count)
}

fn count(path: &Path, context: &Context) -> Result<usize, StageError> {
    scan(open(path)?, context, |_, _| Ok(()))
}

/// Copies each row of the input `table` to the output whose index `places` gives it, if there is one.
fn distribute(context: &Context, ports: &[&str], places: &[u8]) -> Result<(), StageError> {
    let rows = open(context.input("table")?)?;
    let mut writers = Vec::new();
    for port in ports {
        writers.push(TableWriter::create(context.output(port)?, rows.empty())?);
    }
    scan(rows, context, |part, start| {
        for (index, writer) in writers.iter_mut().enumerate() {
            let chosen = (0..part.rows()).filter(|row| usize::from(places[start + row]) == index);
            writer.append(&part.take(&chosen.collect::<Vec<_>>())?)?;
        }
        context.advance((start + part.rows()) as u64, places.len() as u64)
    })?;
    Ok(writers.into_iter().try_for_each(TableWriter::finish)?)
}
