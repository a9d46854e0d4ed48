//! Parquet files, read and written a part at a time.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use arrow::array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use super::{Table, TableError};

/// The rows in each row group that Arbiter writes, and the most in one part that it reads.
const GROUP_ROWS: usize = 1 << 16;

impl From<ParquetError> for TableError {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(inner) => match inner.downcast::<std::io::Error>() {
                Ok(error) => Self::Io(*error),
                Err(other) => Self::Malformed(other.to_string()),
            },
            other => Self::Malformed(other.to_string()),
        }
    }
}

/// An open Parquet file.
pub struct TableReader {
    file: File,
    metadata: ArrowReaderMetadata,
}

impl TableReader {
    /// Reads the file's footer.
    pub fn open(path: &Path) -> Result<Self, TableError> {
        let file = File::open(path)?;
        // Without the writer's Arrow hints, text is always `Utf8` and lists are always `List`.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = ArrowReaderMetadata::load(&file, options)?;
        Ok(Self { file, metadata })
    }

    /// A table with the file's columns and no rows.
    pub fn empty(&self) -> Table {
        Table(RecordBatch::new_empty(self.metadata.schema().clone()))
    }

    /// The number of rows in each row group.
    pub fn group_rows(&self) -> Vec<usize> {
        let groups = self.metadata.metadata().row_groups();
        groups.iter().map(|group| group.num_rows().max(0) as usize).collect()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.group_rows().into_iter().fold(0, usize::saturating_add)
    }

    /// All rows, a bounded part at a time.
    pub fn parts(
        &self,
    ) -> Result<impl Iterator<Item = Result<Table, TableError>> + use<>, TableError> {
        self.parts_of((0..self.metadata.metadata().num_row_groups()).collect())
    }

    /// One row group.
    pub fn read_group(&self, group: usize) -> Result<Table, TableError> {
        self.join(self.parts_of(vec![group])?)
    }

    /// All rows at once.
    pub fn read_all(&self) -> Result<Table, TableError> {
        self.join(self.parts()?)
    }

    fn join(
        &self,
        parts: impl Iterator<Item = Result<Table, TableError>>,
    ) -> Result<Table, TableError> {
        self.empty().concat(&parts.collect::<Result<Vec<_>, _>>()?)
    }

    fn parts_of(
        &self,
        groups: Vec<usize>,
    ) -> Result<impl Iterator<Item = Result<Table, TableError>> + use<>, TableError> {
        let (file, metadata) = (self.file.try_clone()?, self.metadata.clone());
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata)
            .with_row_groups(groups)
            .with_batch_size(GROUP_ROWS)
            .build()?;
        Ok(reader.map(|batch| Ok(Table(batch?))))
    }
}

/// A Parquet file being written.
pub struct TableWriter(ArrowWriter<BufWriter<File>>);

impl TableWriter {
    /// Starts a file with the columns of `like`, whose rows are not written.
    pub fn create(path: &Path, like: &Table) -> Result<Self, TableError> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_max_row_group_row_count(Some(GROUP_ROWS))
            .set_created_by("arbiter".to_owned())
            .build();
        let options =
            ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let file = BufWriter::new(File::create(path)?);
        Ok(Self(ArrowWriter::try_new_with_options(file, like.0.schema(), options)?))
    }

    /// Adds rows. The file's bytes can depend on how the rows are cut into calls, so cut them by
    /// the data alone, never by the number of threads.
    pub fn append(&mut self, rows: &Table) -> Result<(), TableError> {
        Ok(self.0.write(&rows.0)?)
    }

    /// Writes the footer.
    pub fn finish(self) -> Result<(), TableError> {
        self.0.into_inner()?.into_inner().map_err(std::io::IntoInnerError::into_error)?;
        Ok(())
    }
}
