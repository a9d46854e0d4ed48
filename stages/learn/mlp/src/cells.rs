//! The cells of some rows, with errors that say where in the whole table a cell is.

use arbiter_artifacts::table::arrow::array::AsArray;
use arbiter_artifacts::table::arrow::compute::cast;
use arbiter_artifacts::table::arrow::datatypes::{DataType, Float64Type};
use arbiter_artifacts::table::{Table, TableError};
use arbiter_stage::StageError;
use arbiter_tables::{column_name, keys, number, quoted};

/// Sums of the squares of numbers up to this size cannot overflow.
const LARGEST: f64 = 1e100;

/// Consecutive rows of a table.
pub(crate) struct Part<'a> {
    pub table: &'a Table,
    /// The number of rows before these.
    pub first: usize,
    /// The column that tells rows apart.
    pub id: Option<&'a str>,
}

/// A cell of text as a number that a model can take, none if it marks a gap, or why it is neither.
pub(crate) fn usable_number(cell: &str) -> Result<Option<f64>, &'static str> {
    number(cell)?.map(usable).transpose()
}

fn usable(value: f64) -> Result<f64, &'static str> {
    if value.abs() <= LARGEST { Ok(value) } else { Err("which is not between -1e100 and 1e100") }
}

/// A cell's key as 1 for true and 0 for false.
pub(crate) fn truth(key: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| *word == key).map(|place| place as f64)
}

impl Part<'_> {
    /// The table's spelling of a column that the model cannot do without.
    pub fn column(&self, name: &str) -> Result<&str, StageError> {
        column_name(self.table, name).map_err(|error| {
            let (name, row) = (quoted(name), self.first + 1);
            StageError::new(format!("the model needs the column {name}, and row {row} lacks it"))
                .with_hint(error.hint().unwrap_or_default())
        })
    }

    /// A column's cells as text by which to compare them.
    pub fn keys(&self, name: &str) -> Result<Vec<Option<String>>, StageError> {
        keys(self.table, self.column(name)?)
    }

    /// A column of numbers or, if it is `boolean`, of true and false as 1 and 0. A gap is NaN.
    pub fn numbers(&self, name: &str, boolean: bool) -> Result<Vec<f64>, StageError> {
        let name = self.column(name)?;
        let array = self.table.array(name)?;
        let cells = array.data_type();
        if boolean && *cells == DataType::Boolean {
            let cells = self.table.get::<Option<bool>>(name)?.into_iter();
            return Ok(cells.map(|cell| cell.map_or(f64::NAN, f64::from)).collect());
        }
        let refuse = |row, cause| {
            self.fault(row, name, cause).with_hint("mend the cell, or leave it empty if unknown")
        };
        if !boolean && cells.is_numeric() {
            let array = cast(array, &DataType::Float64).map_err(TableError::from)?;
            let mut values = array.as_primitive::<Float64Type>().values().to_vec();
            for (value, is_there) in values.iter_mut().zip(array.nulls().into_iter().flatten()) {
                *value = if is_there { *value } else { f64::NAN };
            }
            if let Some(row) = values.iter().position(|value| value.abs() > LARGEST) {
                usable(values[row]).map_err(|cause| refuse(row, cause))?;
            }
            return Ok(values);
        }
        let read = |key: &str| match (boolean, usable_number(key)) {
            (false, value) | (true, value @ Ok(None | Some(0.0 | 1.0))) => value,
            (true, _) => truth(key).map(Some).ok_or("which is neither true nor false"),
        };
        let value = |(row, key): (usize, Option<String>)| {
            let value = read(key.as_deref().unwrap_or_default());
            Ok(value.map_err(|cause| refuse(row, cause))?.unwrap_or(f64::NAN))
        };
        self.keys(name)?.into_iter().enumerate().map(value).collect()
    }

    /// One of these rows in a message: ``row 17 (id `p4`)``. After a split, only the id leads back
    /// to the user's file.
    pub fn place(&self, row: usize) -> String {
        let id = self.id.and_then(|id| self.cell(row, id));
        let id = id.map(|id| format!(" (id {})", quoted(&id))).unwrap_or_default();
        format!("row {}{id}", self.first + row + 1)
    }

    /// An error that quotes a cell. `cause` continues its sentence.
    pub fn fault(&self, row: usize, column: &str, cause: &str) -> StageError {
        let held = self.cell(row, column).map(|cell| format!("holds {}", quoted(&cell)));
        let (place, held) = (self.place(row), held.as_deref().unwrap_or("is empty"));
        StageError::new(format!("{place} of column {} {held}, {cause}", quoted(column)))
    }

    /// The error for a row whose target is a gap.
    pub fn without_target(&self, row: usize, target: &str) -> StageError {
        self.fault(row, target, "but every row to learn from needs a target")
            .with_hint("remove the rows that have none")
    }

    fn cell(&self, row: usize, column: &str) -> Option<String> {
        let column = column_name(self.table, column).ok()?;
        self.table.slice(row, 1).display(column).ok()?.pop()?
    }
}
