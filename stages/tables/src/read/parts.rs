//! A table as its readers hand it over, a bounded part at a time.

use arbiter_artifacts::table::Table;
use arbiter_stage::StageError;

/// The most bytes in one line, or in one record that spans lines.
pub(super) const LINE_LIMIT: usize = 16 << 20;

/// The most columns in a table.
pub(super) const COLUMN_LIMIT: usize = 10_000;

/// A part of a text table ends at this many rows, or at [`PART_BYTES`].
pub(super) const PART_ROWS: usize = 1 << 16;

pub(super) const PART_BYTES: usize = 32 << 20;

/// What to do with one column of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// Leave it out. Nothing in it can then be ambiguous.
    No,
    /// Keep the cells of a CSV file exactly as written. Other formats state their own types.
    Text,
    /// Keep it, with the type that all its cells have.
    Typed,
}

pub(super) type Parts = Box<dyn Iterator<Item = Result<Table, StageError>>>;

pub(super) type Choose<'a> = &'a dyn Fn(&str) -> Keep;

/// A table in any supported format, a bounded part at a time. Every part has the same columns.
pub struct Rows {
    pub(super) empty: Table,
    pub(super) parts: Parts,
}

/// The table of `columns`; with none, a table of no rows.
pub(super) fn assemble(
    columns: Vec<(String, arbiter_artifacts::table::arrow::array::ArrayRef)>,
) -> Result<Table, StageError> {
    use arbiter_artifacts::table::arrow::{array::RecordBatch, datatypes::Schema};
    if columns.is_empty() {
        return Ok(RecordBatch::new_empty(Schema::empty().into()).into());
    }
    Ok(Table::new(columns)?)
}

/// Calls `next` until it gives no part or fails.
pub(super) fn until_done(
    mut next: impl FnMut() -> Result<Option<Table>, StageError> + 'static,
) -> Parts {
    let mut failed = false;
    Box::new(std::iter::from_fn(move || {
        let part = if failed { None } else { next().transpose() };
        failed |= matches!(part, Some(Err(_)));
        part
    }))
}
