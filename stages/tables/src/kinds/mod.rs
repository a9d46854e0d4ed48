//! The kinds. Each streams its table, holding at most a few numbers for every row.

mod csv;
mod deal;
mod fingerprints;
mod folds;
mod leakage;
mod partition;
mod read;
mod sample;
mod split;
mod times;

use std::path::Path;

use arbiter_artifacts::table::{Table, TableWriter};
use arbiter_stage::{Context, StageError};
pub use csv::{Csv, spreadsheet_line, write_spreadsheet};
pub use folds::Folds;
pub use leakage::Leakage;
pub use sample::Sample;
pub use split::Split;

use crate::read::same_name;
use crate::{Keep, ReadOptions, Rows, column_name};

/// The most rows that a kind chooses among or compares.
const ROW_LIMIT: usize = 50_000_000;

fn open(path: &Path) -> Result<Rows, StageError> {
    Rows::open(path, &ReadOptions::default())
}

/// Shows `visit` each part of a table, with the number of rows before it. Returns the number of rows.
fn scan(
    rows: impl Iterator<Item = Result<Table, StageError>>,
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

/// Opens only the columns `names`. With none it opens the first, so that rows can still be counted.
fn open_columns(path: &Path, names: &[&str]) -> Result<Rows, StageError> {
    let first = std::cell::OnceCell::new();
    let choose = |name: &str| match names {
        [] if first.get_or_init(|| name.to_owned()) == name => Keep::Text,
        _ if names.iter().any(|wanted| same_name(wanted, name)) => Keep::Typed,
        _ => Keep::No,
    };
    let rows = Rows::choosing(path, &ReadOptions::default(), &choose)?;
    let is_missing = |name: &&str| column_name(rows.empty(), name).is_err();
    // With all of the file's columns, the error that follows can list them.
    if names.iter().any(is_missing) || rows.empty().names().is_empty() {
        open(path)
    } else {
        Ok(rows)
    }
}

fn count(path: &Path, context: &Context) -> Result<usize, StageError> {
    scan(open_columns(path, &[])?, context, |_, _| Ok(()))
}

/// The first part, to which a writer can be tuned, and all parts from that one on.
fn peek(
    mut rows: Rows,
) -> Result<(Table, impl Iterator<Item = Result<Table, StageError>>), StageError> {
    let first = rows.next().transpose()?.unwrap_or_else(|| rows.empty().clone());
    Ok((first.clone(), std::iter::once(Ok(first)).chain(rows)))
}

/// Copies each row of the input `table` to the output whose index `places` gives it, if there is one.
fn distribute(context: &Context, ports: &[&str], places: &[u8]) -> Result<(), StageError> {
    let (first, rows) = peek(open(context.input("table")?)?)?;
    let mut writers = Vec::new();
    for port in ports {
        writers.push(TableWriter::tuned(context.output(port)?, &first)?);
    }
    drop(first);
    scan(rows, context, |part, start| {
        let mut chosen = vec![Vec::new(); ports.len() + 1];
        for (row, place) in places[start..start + part.rows()].iter().enumerate() {
            chosen[usize::from(*place)].push(row);
        }
        for (writer, rows) in writers.iter_mut().zip(chosen) {
            writer.append(&part.take(&rows)?)?;
        }
        context.advance((start + part.rows()) as u64, places.len() as u64)
    })?;
    Ok(writers.into_iter().try_for_each(TableWriter::finish)?)
}
