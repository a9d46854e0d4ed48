//! One row's cells, as text.

use arbiter_artifacts::table::arrow::array::{Array, ArrayRef, AsArray};
use arbiter_artifacts::table::arrow::util::display::array_value_to_string;
use arbiter_stage::StageError;

/// The cells of one line, as written apart from their quotes. Reuse one to avoid allocating.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub(super) line: u64,
    pub(super) text: String,
    pub(super) ends: Vec<usize>,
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
