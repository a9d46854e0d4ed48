//! The tables that a training reads.

use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_stage::StageError;
use arbiter_tables::{Format, ParquetFile};

/// A table whose rows can be read in any order, a group at a time.
pub(crate) enum Data {
    Parquet(ParquetFile),
    /// Any other format is held whole, as one group.
    Text(Table),
}

impl Data {
    /// Opens the table on `port`, which its errors name.
    pub fn open(path: &Path, port: &str) -> Result<Self, StageError> {
        let open = || match Format::of(path)? {
            Format::Parquet => Ok(Self::Parquet(ParquetFile::open(path)?)),
            _ => arbiter_tables::load(path).map(Self::Text),
        };
        open().map_err(|error| error.at(format!("`{port}`")))
    }

    /// The number of rows in each group.
    pub fn group_rows(&self) -> Vec<usize> {
        match self {
            Self::Parquet(reader) => reader.group_rows(),
            Self::Text(table) => vec![table.rows()],
        }
    }

    pub fn read_group(&self, group: usize) -> Result<Table, StageError> {
        match self {
            Self::Parquet(reader) => reader.read_group(group),
            Self::Text(table) => Ok(table.clone()),
        }
    }
}

/// The number of rows in the table on `port`.
pub fn count_rows(path: &Path, port: &str) -> Result<usize, StageError> {
    Ok(Data::open(path, port)?.group_rows().into_iter().sum())
}
