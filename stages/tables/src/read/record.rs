//! One row's cells, as text.

use arbiter_artifacts::table::arrow::array::{Array, ArrayRef, AsArray};
use arbiter_artifacts::table::arrow::util::display::array_value_to_string;
use arbiter_stage::StageError;

/// The cells of one line, as written apart from their quotes. Reuse one to avoid allocating.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub(super) line: u64,
    /// The cells, each followed by a separator of one byte. The last one need not be.
    pub(super) text: String,
    pub(super) ends: Vec<usize>,
    /// The places of the cells that stood in quotes, or that a sheet holds as text, in order.
    pub(super) quoted: Vec<usize>,
}

impl Record {
    /// The line on which the record starts, counted from 1. In a format without lines it is the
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
    #[inline]
    pub fn get(&self, index: usize) -> Option<&str> {
        let end = *self.ends.get(index)?;
        self.text.get(index.checked_sub(1).map_or(0, |before| self.ends[before] + 1)..end)
    }

    /// The cells in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// One cell; past the last, an empty one.
    #[inline]
    pub(super) fn cell(&self, index: usize) -> &str {
        self.get(index).unwrap_or_default()
    }

    pub(super) fn is_quoted(&self, index: usize) -> bool {
        self.quoted.binary_search(&index).is_ok()
    }

    /// The first cell that holds anything, with its place and without a final colon.
    pub(super) fn label(&self) -> Option<(usize, &str)> {
        let (index, cell) =
            self.iter().map(str::trim_ascii).enumerate().find(|it| !it.1.is_empty())?;
        Some((index, cell.strip_suffix(':').unwrap_or(cell)))
    }

    pub(super) fn is_all_quoted(&self) -> bool {
        self.quoted.len() == self.len()
    }

    /// Puts `""` before the first cell.
    pub(super) fn prepend_empty_cell(&mut self) {
        self.text.insert(0, ',');
        for places in [&mut self.ends, &mut self.quoted] {
            *places = [0].into_iter().chain(places.iter().map(|it| it + 1)).collect();
        }
    }

    /// The number of cells up to the last that holds anything.
    pub(super) fn filled(&self) -> usize {
        let holds = |index: &usize| !self.cell(*index).trim().is_empty();
        (0..self.len()).rev().find(holds).map_or(0, |last| last + 1)
    }

    /// What its cells take as columns.
    pub(super) fn bytes(&self) -> usize {
        self.ends.last().map_or(0, |end| end + 1 + 7 * self.len())
    }

    pub(super) fn clear(&mut self, line: u64) {
        self.line = line;
        self.text.clear();
        self.ends.clear();
        self.quoted.clear();
    }

    /// Ends the cell being written with an ASCII separator.
    pub(super) fn end_cell(&mut self, separator: u8) {
        self.ends.push(self.text.len());
        self.text.push(separator.into());
    }

    /// Adds to the cell being written; the items of a list are separated by spaces.
    pub(super) fn push_value(&mut self, array: &ArrayRef, row: usize) -> Result<(), StageError> {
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
