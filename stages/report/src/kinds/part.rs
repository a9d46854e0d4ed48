//! One input of a kind, and those of its rows that are kept.

use std::rc::Rc;

use arbiter_artifacts::plain_text;
use arbiter_artifacts::table::{Table, column};
use arbiter_stage::{Input, StageError};
use arbiter_tables::{column_name, key, keys, numbers};

use super::labels::place;

/// The column that holds the name of each row's port.
pub(super) const PORT: &str = "port";

/// One input. Its axes and its port count as columns, unless it has columns of their names.
pub struct Part<'a> {
    pub(super) port: &'a str,
    pub(super) input: &'a Input,
    pub(super) table: Table,
    /// The rows that pass the filter.
    pub(super) kept: Vec<usize>,
}

impl Part<'_> {
    pub(super) fn constant(&self, name: &str) -> Option<String> {
        let axis = self.input.axes.iter().find(|axis| axis.name == name);
        axis.map(|axis| plain_text(&axis.value)).or((name == PORT).then(|| self.port.to_owned()))
    }

    pub(super) fn owns(&self, name: &str) -> bool {
        column_name(&self.table, name).is_ok()
    }

    pub fn has(&self, name: &str) -> bool {
        self.owns(name) || self.constant(name).is_some()
    }

    /// The kept cells of a column; empty ones if there is no such column.
    pub fn texts(&self, name: &str) -> Result<Vec<Option<Rc<str>>>, StageError> {
        if !self.owns(name) {
            let cell = self.constant(name).and_then(|text| key(&text));
            return Ok(vec![cell.map(Rc::from); self.kept.len()]);
        }
        let cells = keys(&self.table, name).map_err(|error| self.locate(error))?;
        Ok(self.kept.iter().map(|row| cells[*row].as_deref().map(Rc::from)).collect())
    }

    /// As [`Part::texts`], for a column that must hold numbers.
    pub fn numbers(&self, name: &str) -> Result<Vec<Option<f64>>, StageError> {
        if !self.owns(name) {
            let cell = Table::new([(name, column([self.constant(name)]))])?;
            let cell = numbers(&cell, name).map_err(|error| self.locate(error))?[0];
            return Ok(vec![cell; self.kept.len()]);
        }
        let cells = numbers(&self.table, name).map_err(|error| self.locate(error))?;
        Ok(self.kept.iter().map(|row| cells[*row]).collect())
    }

    /// Keeps the rows for which `passes` holds, in the order of the rows kept so far.
    pub fn retain(&mut self, passes: Vec<bool>) {
        let mut passes = passes.into_iter();
        self.kept.retain(|_| passes.next().unwrap_or(false));
    }

    pub(super) fn locate(&self, error: StageError) -> StageError {
        error.at(place(self.port, self.input))
    }
}
