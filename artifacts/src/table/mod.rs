//! Rows and columns: Arrow in memory, Parquet on disk.

mod column;
mod comparison;
mod file;
mod footer;
mod group;
mod int96;
mod pages;
mod source;
mod thrift;
mod writer;

use std::sync::Arc;

pub use arrow;
use arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array};
use arrow::datatypes::{Field, Schema};
pub use column::{Cells, column};
pub use comparison::{Difference, compare};
pub use file::TableReader;
pub use writer::TableWriter;

/// The rows in each row group that Arbiter writes, and the most in one part that it reads.
const GROUP_ROWS: usize = 1 << 16;
/// The most bytes of columns that reading a table holds in memory at once.
pub const MEMORY_LIMIT: u64 = 2 << 30;
/// The most bytes of a table that are held before it is known to fit.
const UNCOUNTED_LIMIT: u64 = 256 << 20;

/// Rows and columns in memory. Cloning one is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Table(RecordBatch);

/// A table that cannot be read, written or used as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// The file system refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The bytes are not a table, or are past a limit.
    #[error("not a valid table: {0}")]
    Malformed(String),
    /// A column is not there.
    #[error("there is no column `{name}`; the columns are {}", .present.join(", "))]
    NoColumn {
        /// The column asked for.
        name: String,
        /// The columns that are there.
        present: Vec<String>,
    },
    /// A column does not hold what was asked for.
    #[error("column `{name}` {cause}")]
    Column {
        /// The column.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
}

fn malformed(cause: impl Into<String>) -> TableError {
    TableError::Malformed(cause.into())
}

impl From<arrow::error::ArrowError> for TableError {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl Table {
    /// A table of columns of equal length, each made with [`column`].
    pub fn new<N: Into<String>>(
        columns: impl IntoIterator<Item = (N, ArrayRef)>,
    ) -> Result<Self, TableError> {
        let (fields, arrays): (Vec<_>, Vec<_>) = columns
            .into_iter()
            .map(|(name, array)| (Field::new(name, array.data_type().clone(), true), array))
            .unzip();
        Ok(Self(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.num_rows()
    }

    /// The columns' names, in order.
    pub fn names(&self) -> Vec<&str> {
        self.0.schema_ref().fields().iter().map(|field| field.name().as_str()).collect()
    }

    /// The columns with their names, in order.
    pub fn columns(&self) -> impl Iterator<Item = (&str, ArrayRef)> {
        self.names().into_iter().zip(self.0.columns().iter().cloned())
    }

    /// Whether there is a column called `name`.
    pub fn has(&self, name: &str) -> bool {
        self.0.column_by_name(name).is_some()
    }

    /// The Arrow array of a column.
    pub fn array(&self, name: &str) -> Result<&ArrayRef, TableError> {
        self.0.column_by_name(name).ok_or_else(|| TableError::NoColumn {
            name: name.to_owned(),
            present: self.names().into_iter().map(str::to_owned).collect(),
        })
    }

    /// A column's values: `table.get::<f64>("loss")`, `get::<Option<&str>>`, `get::<Vec<f32>>`.
    /// An empty cell is an error unless the type is an `Option`.
    pub fn get<'a, T: Cells<'a>>(&'a self, name: &str) -> Result<Vec<T>, TableError> {
        T::read(self.array(name)?.as_ref())
            .map_err(|cause| TableError::Column { name: name.to_owned(), cause })
    }

    /// A column of any type as text, for people to read. Empty cells give `None`.
    pub fn display(&self, name: &str) -> Result<Vec<Option<String>>, TableError> {
        let array = self.array(name)?;
        let options = arrow::util::display::FormatOptions::new();
        let formatter = arrow::util::display::ArrayFormatter::try_new(array, &options)?;
        let cell = |row| array.is_valid(row).then(|| formatter.value(row).try_to_string());
        Ok((0..array.len()).map(|row| cell(row).transpose()).collect::<Result<_, _>>()?)
    }

    /// The given rows, in the given order.
    pub fn take(&self, rows: &[usize]) -> Result<Self, TableError> {
        if let Some(row) = rows.iter().find(|row| **row >= self.rows()) {
            return Err(TableError::Malformed(format!("it has no row {row}")));
        }
        let rows = UInt64Array::from_iter_values(rows.iter().map(|row| *row as u64));
        Ok(Self(arrow::compute::take_record_batch(&self.0, &rows)?))
    }

    /// Up to `rows` rows from `start` on, without copying.
    pub fn slice(&self, start: usize, rows: usize) -> Self {
        let start = start.min(self.rows());
        Self(self.0.slice(start, rows.min(self.rows() - start)))
    }

    /// What the table counts for against [`MEMORY_LIMIT`]: the bytes of its values, and at least
    /// eight a cell. It depends on the values alone, never on spare capacity.
    pub fn bytes(&self) -> usize {
        let bytes = |array: &ArrayRef| array.to_data().get_slice_memory_size().unwrap_or(0);
        self.0.columns().iter().map(|array| 64 + bytes(array).max(8 * array.len())).sum()
    }

    /// The rows of `self`, then those of `rest`, which have the same columns.
    pub fn concat(&self, rest: &[Self]) -> Result<Self, TableError> {
        if rest.iter().any(|other| other.names() != self.names()) {
            return Err(TableError::Malformed("its parts have different columns".to_owned()));
        }
        let batches = std::iter::once(self).chain(rest).map(|table| &table.0);
        Ok(Self(arrow::compute::concat_batches(self.0.schema_ref(), batches)?))
    }

    /// The `rows` rows that `start` gives, with the columns of `self`, unless they are past
    /// [`MEMORY_LIMIT`]. A large table is measured before it is held, so a refusal takes little memory.
    pub fn hold<E: From<TableError>, Parts: Iterator<Item = Result<Self, E>>>(
        &self,
        rows: usize,
        start: impl Fn() -> Result<Parts, E>,
    ) -> Result<Option<Self>, E> {
        if (8 * rows as u64).saturating_mul(self.0.num_columns() as u64) > MEMORY_LIMIT {
            return Ok(None);
        }
        let (mut held, mut bytes) = (Vec::new(), 0);
        for part in start()? {
            let part = part?;
            bytes += part.bytes() as u64;
            match bytes {
                ..=UNCOUNTED_LIMIT => held.push(part),
                _ if bytes <= MEMORY_LIMIT => held.clear(),
                _ => return Ok(None),
            }
        }
        if bytes > UNCOUNTED_LIMIT {
            held = start()?.collect::<Result<_, _>>()?;
        }
        Ok(Some(self.concat(&held)?))
    }

    /// The Arrow form.
    pub fn batch(&self) -> &RecordBatch {
        &self.0
    }
}

impl From<RecordBatch> for Table {
    fn from(batch: RecordBatch) -> Self {
        Self(batch)
    }
}
