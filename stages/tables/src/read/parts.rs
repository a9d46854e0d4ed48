//! A table as its readers hand it over, a bounded part at a time.

use arbiter_artifacts::table::Table;
use arbiter_artifacts::table::arrow::array::{ArrayRef, RecordBatch};
use arbiter_artifacts::table::arrow::datatypes::Schema;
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
    /// Keep the cells of a CSV file or a sheet exactly as written. Other formats state their types.
    Text,
    /// Keep it, with the type that all its cells have.
    Typed,
    /// As `Typed`, for ids, classes and columns that may go unused. Where that would be an error,
    /// the column stays text, or is left out if it has a type that cannot be read.
    Label,
    /// Read the cells of a CSV file or a sheet as numbers, however they are spelt.
    Number,
}

pub(super) type Parts = Box<dyn Iterator<Item = Result<Table, StageError>>>;

pub(super) type Choose<'a> = &'a dyn Fn(&str) -> Keep;

/// A table in any supported format, a bounded part at a time. Every part has the same columns.
pub struct Rows {
    pub(super) empty: Table,
    pub(super) total: usize,
    /// Starts at the first row, each time that it is called.
    pub(super) start: Box<dyn Fn() -> Result<Parts, StageError>>,
    parts: Option<Parts>,
}

impl Rows {
    pub(super) fn new(
        empty: Table,
        total: usize,
        start: impl Fn() -> Result<Parts, StageError> + 'static,
    ) -> Self {
        Self { empty, total, start: Box::new(start), parts: None }
    }

    /// A table with the file's columns and no rows.
    pub fn empty(&self) -> &Table {
        &self.empty
    }

    /// The number of rows in the whole table.
    pub fn total(&self) -> usize {
        self.total
    }

    /// The whole table at once, if it fits in 2 GiB.
    pub fn read_all(self) -> Result<Table, StageError> {
        self.empty.hold(self.total, &self.start)?.ok_or_else(|| {
            StageError::new("the table needs more than the limit of 2 GiB in memory")
                .with_hint("sample or split it first, or leave out columns")
        })
    }
}

impl Iterator for Rows {
    type Item = Result<Table, StageError>;

    fn next(&mut self) -> Option<Self::Item> {
        let start = || (self.start)().unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
        self.parts.get_or_insert_with(start).next()
    }
}

/// The table of `columns`; with none, a table of no rows.
pub(super) fn assemble(columns: Vec<(String, ArrayRef)>) -> Result<Table, StageError> {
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
