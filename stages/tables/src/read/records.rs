//! The bare cells of a table in any format, with no header assumed and no types inferred.

use std::io::BufRead;
use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_artifacts::table::arrow::array::{Array, ArrayRef, AsArray};
use arbiter_artifacts::table::arrow::util::display::array_value_to_string;
use arbiter_stage::StageError;

use super::delimited::Splitter;
use super::layout::Layout;
use super::{Content, Format, ReadOptions, Rows};

/// The cells of one line, as written apart from their quotes. Reuse one to avoid allocating.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    line: u64,
    text: String,
    ends: Vec<usize>,
}

impl Record {
    /// The line on which the record starts, counted from 1. In Parquet and JSON Lines it is the
    /// number of the row, and the column names are row 0.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no cells, as before the first read.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// One cell, not trimmed.
    pub fn get(&self, index: usize) -> Option<&str> {
        let end = *self.ends.get(index)?;
        self.text.get(index.checked_sub(1).map_or(0, |before| self.ends[before])..end)
    }

    /// The cells in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// The number of cells up to the last that holds anything.
    pub(super) fn filled(&self) -> usize {
        let holds = |index: &usize| self.get(*index).is_some_and(|cell| !cell.trim().is_empty());
        (0..self.len()).rev().find(holds).map_or(0, |last| last + 1)
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len()
    }

    pub(super) fn set(&mut self, line: u64, text: &str, ends: &[usize]) {
        self.line = line;
        text.clone_into(&mut self.text);
        ends.clone_into(&mut self.ends);
    }

    /// Adds to the cell being written; the items of a list are separated by spaces.
    fn push_value(&mut self, array: &ArrayRef, row: usize) -> Result<(), StageError> {
        if array.is_null(row) || array.data_type().is_null() {
            return Ok(());
        }
        if let Some(texts) = array.as_string_opt::<i32>() {
            self.text.push_str(texts.value(row));
        } else if let Some(lists) = array.as_list_opt::<i32>() {
            let items = lists.value(row);
            for item in 0..items.len() {
                self.text.push_str(if item == 0 { "" } else { " " });
                self.push_value(&items, item)?;
            }
        } else {
            let text = array_value_to_string(array, row);
            self.text.push_str(&text.map_err(|error| StageError::new(error.to_string()))?);
        }
        Ok(())
    }
}

/// A stream of a table's records, in constant memory.
///
/// Blank rows are skipped. Title lines and the header are records like any other, and records may
/// differ in length. Parquet and JSON Lines read as CSV would: the column names come first, an
/// empty cell is empty text, and a list is its items separated by spaces.
pub struct Records {
    format: Format,
    titles: usize,
    source: Source,
}

enum Source {
    Text(Box<Splitter<Box<dyn BufRead + Send>>>),
    Typed { rows: Rows, part: Table, row: usize, line: u64 },
}

impl Records {
    /// Opens a table in any supported format.
    pub fn open(path: &Path) -> Result<Self, StageError> {
        let options = ReadOptions::default();
        let content = Content::open(path, &options)?;
        let format = content.format;
        if format == Format::Delimited {
            let layout = Layout::of(&content, None);
            let splitter = Box::new(Splitter::new(content.text, layout.separator));
            return Ok(Self { format, titles: layout.titles, source: Source::Text(splitter) });
        }
        let rows = Rows::open(path, &options)?;
        let part = rows.empty().clone();
        Ok(Self { format, titles: 0, source: Source::Typed { rows, part, row: 0, line: 0 } })
    }

    /// How the table is written.
    pub fn format(&self) -> Format {
        self.format
    }

    /// How many of the first records look like titles: they fill at most half of the columns.
    pub fn titles(&self) -> usize {
        self.titles
    }

    /// Reads the next record into `record`, or returns false at the end. A cut-off archive, a quote
    /// that is never closed and text that is not UTF-8 are errors.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, StageError> {
        let (rows, part, row, line) = match &mut self.source {
            Source::Text(splitter) => return splitter.read(record),
            Source::Typed { rows, part, row, line } => (rows, part, row, line),
        };
        record.set(*line, "", &[]);
        if *line == 0 {
            for name in part.names() {
                record.text.push_str(name);
                record.ends.push(record.text.len());
            }
        } else {
            while *row == part.rows() {
                let Some(next) = rows.next() else { return Ok(false) };
                (*part, *row) = (next?, 0);
            }
            for array in part.batch().columns() {
                record.push_value(array, *row)?;
                record.ends.push(record.text.len());
            }
            *row += 1;
        }
        *line += 1;
        Ok(true)
    }
}
