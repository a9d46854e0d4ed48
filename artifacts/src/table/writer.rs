//! Parquet files, written a part at a time.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use arrow::array::{Array, ArrayRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};

use super::{GROUP_ROWS, Table, TableError};

/// Tuning gains nothing on fewer cells.
const FEW_CELLS: usize = 1 << 16;
/// A dictionary takes 74 kB even while it is empty, so a wider table gets none.
const MOST_DICTIONARIES: usize = 500;
/// The cells of a column that tell whether a dictionary pays.
const SAMPLED_ROWS: usize = 1024;

/// A Parquet file being written.
pub struct TableWriter(ArrowWriter<BufWriter<File>>);

impl TableWriter {
    /// Starts a file with the columns of `like`, whose rows are not written.
    pub fn create(path: &Path, like: &Table) -> Result<Self, TableError> {
        Self::start(path, like, WriterProperties::builder())
    }

    /// The same, but quicker and in less memory for a large table whose first part is `like`. The
    /// file's bytes depend on that part.
    pub fn tuned(path: &Path, like: &Table) -> Result<Self, TableError> {
        let columns = like.0.num_columns();
        if like.rows() * columns < FEW_CELLS {
            return Self::create(path, like);
        }
        // A column holds on to a compressor from its first full page, so pages end only by size.
        let mut properties = WriterProperties::builder()
            .set_data_page_row_count_limit(usize::MAX)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_dictionary_enabled(columns <= MOST_DICTIONARIES);
        for (name, cells) in like.columns().filter(|_| columns <= MOST_DICTIONARIES) {
            if is_mostly_distinct(&cells) {
                properties = properties.set_column_dictionary_enabled(name.into(), false);
            }
        }
        Self::start(path, like, properties)
    }

    fn start(
        path: &Path,
        like: &Table,
        properties: WriterPropertiesBuilder,
    ) -> Result<Self, TableError> {
        let properties = properties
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

/// Whether at least nine in ten of the first cells that hold a value differ from all before them.
fn is_mostly_distinct(cells: &ArrayRef) -> bool {
    let Ok(formatter) = ArrayFormatter::try_new(cells, &FormatOptions::new()) else { return false };
    let rows = (0..cells.len().min(SAMPLED_ROWS)).filter(|row| cells.is_valid(*row));
    let mut values = Vec::from_iter(rows.map(|row| formatter.value(row).try_to_string().ok()));
    let sampled = values.len();
    values.sort_unstable();
    values.dedup();
    values.len() * 10 > sampled * 9
}

impl Table {
    /// Writes the table as Parquet. Equal tables give equal bytes.
    pub fn write(&self, path: &Path) -> Result<(), TableError> {
        let mut writer = TableWriter::create(path, self)?;
        writer.append(self)?;
        writer.finish()
    }
}
