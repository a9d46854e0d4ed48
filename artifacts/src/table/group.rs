//! One row group, decoded in parts whose memory is bounded whatever the file claims.
//!
//! Dictionaries and run lengths let a few bytes stand for gigabytes. The size of a part is chosen
//! from what the rows should need, and every page is charged its worst case before it is decoded.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{FieldLevels, ProjectionMask};
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::source::Source;
use super::{GROUP_ROWS, MEMORY_LIMIT, Table, TableError, malformed, pages};

/// What a part should take in memory, if its rows are much alike.
const PART_BYTES: u64 = 256 << 20;

fn too_large() -> TableError {
    malformed("a few of its rows could take more than the limit of 2 GiB in memory")
}

/// Worst cases, in bytes, over all columns.
#[derive(Default)]
struct Meter {
    /// Of the pages that are open now.
    open: AtomicU64,
    /// Of those, and all others that the current part has drawn on.
    part: AtomicU64,
}

/// The parts of one row group.
pub(super) struct Group {
    reader: ParquetRecordBatchReader,
    meter: Arc<Meter>,
    rows_left: usize,
}

impl Group {
    /// Checks the pages of the columns in `mask`, adding the bytes that they unpack to to `unpacked`.
    pub fn open(
        source: &Source,
        metadata: &ParquetMetaData,
        levels: &FieldLevels,
        mask: &ProjectionMask,
        index: usize,
        unpacked: &mut u64,
    ) -> Result<Self, TableError> {
        let group = metadata.row_groups().get(index);
        let group = group.ok_or_else(|| malformed(format!("it has no row group {index}")))?;
        let (rows, mut row_bytes) = (group.num_rows() as u64, 1_u64);
        for (_, chunk) in
            group.columns().iter().enumerate().filter(|(at, _)| mask.leaf_included(*at))
        {
            let before = *unpacked;
            let values = pages::survey(source, chunk, unpacked)?;
            let mut width = pages::width(chunk.column_descr());
            if chunk.column_type() == Type::BYTE_ARRAY {
                let mut reader = page_reader(source, chunk)?;
                if reader.peek_next_page()?.is_some_and(|page| page.is_dict)
                    && let Some(page) = reader.get_next_page()?
                {
                    width += pages::longest_entry(&page, chunk.column_descr())?;
                }
            }
            let per_row = |total: u64| total.div_ceil(rows.max(1)).max(1);
            let bytes = per_row(values).saturating_mul(width);
            row_bytes = row_bytes.saturating_add(bytes).saturating_add(per_row(*unpacked - before));
        }
        if row_bytes > MEMORY_LIMIT {
            return Err(too_large());
        }
        let part_rows = (PART_BYTES / row_bytes).min(rows).clamp(1, GROUP_ROWS as u64);
        let chunks = Chunks { source, metadata, group, part_rows, meter: Arc::default() };
        let reader = ParquetRecordBatchReader::try_new_with_row_groups(
            levels,
            &chunks,
            part_rows as usize,
            None,
        )?;
        Ok(Self { reader, meter: chunks.meter, rows_left: rows as usize })
    }

    pub fn next_part(&mut self) -> Result<Option<Table>, TableError> {
        self.meter.part.store(self.meter.open.load(Relaxed), Relaxed);
        match self.reader.next().transpose()? {
            None if self.rows_left == 0 => Ok(None),
            Some(batch) if batch.num_rows() <= self.rows_left => {
                self.rows_left -= batch.num_rows();
                Ok(Some(Table(batch)))
            }
            _ => Err(malformed("its pages do not hold the number of rows that its footer states")),
        }
    }
}

fn page_reader(
    source: &Source,
    chunk: &ColumnChunkMetaData,
) -> Result<SerializedPageReader<Source>, ParquetError> {
    SerializedPageReader::new(source.clone().into(), chunk, 0, None)
}

struct Chunks<'a> {
    source: &'a Source,
    metadata: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    part_rows: u64,
    meter: Arc<Meter>,
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, column: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        let chunk = self.group.column(column);
        Ok(Box::new(OneChunk(Some(Box::new(Metered {
            pages: page_reader(self.source, chunk)?,
            column: chunk.column_descr_ptr(),
            part_rows: self.part_rows,
            meter: self.meter.clone(),
            longest_entry: 0,
            open: 0,
        })))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// The pages of one column, each charged to the meter.
struct Metered {
    pages: SerializedPageReader<Source>,
    column: ColumnDescPtr,
    part_rows: u64,
    meter: Arc<Meter>,
    longest_entry: u64,
    /// The worst case of the data page that is open.
    open: u64,
}

impl Metered {
    fn charge(&mut self, page: &Page) -> Result<(), TableError> {
        let (mut values, mut width) = (u64::from(page.num_values()), pages::width(&self.column));
        if page.is_dictionary_page() {
            self.longest_entry = self.longest_entry.max(pages::longest_entry(page, &self.column)?);
        } else {
            if matches!(page.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY) {
                width += self.longest_entry;
            }
            // Outside a list a row has one value, so a part takes only so many from the page.
            if self.column.max_rep_level() == 0 {
                values = values.min(self.part_rows);
            }
        }
        let cost = values.saturating_mul(width).min(MEMORY_LIMIT + 1)
            + pages::delta_bytes(page, &self.column)?
            + page.buffer().len() as u64;
        if self.meter.part.fetch_add(cost, Relaxed) + cost > MEMORY_LIMIT {
            return Err(too_large());
        }
        self.meter.open.fetch_add(cost, Relaxed);
        if page.is_data_page() {
            self.meter.open.fetch_sub(std::mem::replace(&mut self.open, cost), Relaxed);
        }
        Ok(())
    }
}

impl PageReader for Metered {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        let page = self.pages.get_next_page()?;
        if let Some(page) = &page {
            self.charge(page).map_err(|error| match error {
                TableError::Malformed(cause) => ParquetError::General(cause),
                other => ParquetError::External(other.into()),
            })?;
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool, ParquetError> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for Metered {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
