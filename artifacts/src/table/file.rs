//! Parquet files, read a part at a time.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::slice::Iter;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::{
    FieldLevels, ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema,
};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::group::Group;
use super::source::Source;
use super::{Table, TableError, footer, int96, malformed};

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

/// The `parquet` crate panics on some damaged files.
fn contain<T>(work: impl FnOnce() -> Result<T, TableError>) -> Result<T, TableError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(malformed("it is damaged")))
}

/// The field with the type to read it as. `leaves` are the stored columns from this field on.
///
/// Arrow cannot print a time in the zone `UTC` without a database of zones, but can in `+00:00`.
fn readable(field: &FieldRef, leaves: &mut Iter<ColumnDescPtr>, int96: TimeUnit) -> FieldRef {
    let mut inner = |field| readable(field, leaves, int96);
    let cells = match field.data_type() {
        DataType::List(items) => DataType::List(inner(items)),
        DataType::Map(entries, sorted) => DataType::Map(inner(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        leaf => match (leaves.next().map(|it| it.physical_type()), leaf) {
            (Some(Type::INT96), DataType::Timestamp(..)) => DataType::Timestamp(int96, None),
            (_, DataType::Timestamp(unit, Some(_))) => {
                DataType::Timestamp(*unit, Some("+00:00".into()))
            }
            _ => return field.clone(),
        },
    };
    field.as_ref().clone().with_data_type(cells).into()
}

/// An open Parquet file. It may be a stranger's: whatever it claims, reading it stays within the
/// limits in `docs/tables.md`.
#[derive(Clone)]
pub struct TableReader {
    source: Source,
    metadata: Arc<ParquetMetaData>,
    schema: SchemaRef,
    levels: Arc<FieldLevels>,
    /// The stored columns that are decoded.
    mask: ProjectionMask,
}

impl TableReader {
    /// Reads the file's footer.
    pub fn open(path: &Path) -> Result<Self, TableError> {
        let source = Source::open(path)?;
        contain(|| {
            let metadata = Arc::new(footer::read(&source)?);
            let with_unit = |unit| Self::new(source.clone(), metadata.clone(), unit);
            let fine = with_unit(TimeUnit::Nanosecond)?;
            if !int96::occurs(metadata.file_metadata().schema_descr()) {
                return Ok(fine);
            }
            let coarse = with_unit(TimeUnit::Microsecond)?;
            let coarsest = with_unit(TimeUnit::Millisecond)?;
            with_unit(int96::exact_unit([fine.parts()?, coarse.parts()?, coarsest.parts()?])?)
        })
    }

    /// A reader that gives INT96 times in `unit`.
    fn new(
        source: Source,
        metadata: Arc<ParquetMetaData>,
        unit: TimeUnit,
    ) -> Result<Self, TableError> {
        let stored = metadata.file_metadata().schema_descr();
        // Without the writer's Arrow hints, text is always `Utf8` and lists are always `List`.
        let plain = parquet_to_arrow_schema(stored, None)?;
        let mut leaves = stored.columns().iter();
        let fields = plain.fields.iter().map(|field| readable(field, &mut leaves, unit)).collect();
        let levels = parquet_to_arrow_field_levels(stored, ProjectionMask::all(), Some(&fields))?;
        let (schema, mask) = (Schema::new(fields).into(), ProjectionMask::all());
        Ok(Self { source, metadata, schema, levels: levels.into(), mask })
    }

    /// As [`parts`](Self::parts), with only the columns at the rising positions `columns`. The
    /// others are not decoded.
    pub fn parts_with(
        &self,
        columns: &[usize],
    ) -> Result<impl Iterator<Item = Result<Table, TableError>> + use<>, TableError> {
        let stored = self.metadata.file_metadata().schema_descr();
        let mask = ProjectionMask::roots(stored, columns.iter().copied());
        let fields = Some(self.schema.fields());
        let levels = contain(|| Ok(parquet_to_arrow_field_levels(stored, mask.clone(), fields)?))?;
        Self { levels: levels.into(), mask, ..self.clone() }.parts()
    }

    /// The columns as the file's writer described them to Arrow, with its metadata. If it did not,
    /// the columns as they are read.
    pub fn stated_schema(&self) -> SchemaRef {
        let file = self.metadata.file_metadata();
        let stated = contain(|| {
            Ok(parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata())?)
        });
        stated.map_or_else(|_| self.schema.clone(), Arc::new)
    }

    /// A table with the file's columns and no rows.
    pub fn empty(&self) -> Table {
        Table(RecordBatch::new_empty(self.schema.clone()))
    }

    /// The number of rows in each row group.
    pub fn group_rows(&self) -> Vec<usize> {
        let groups = self.metadata.row_groups();
        groups.iter().map(|group| group.num_rows() as usize).collect()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.group_rows().into_iter().sum()
    }

    /// All rows, a bounded part at a time. Nothing follows an error.
    pub fn parts(
        &self,
    ) -> Result<impl Iterator<Item = Result<Table, TableError>> + use<>, TableError> {
        Ok(self.parts_of(0..self.metadata.num_row_groups()))
    }

    /// One row group, if it fits in 2 GiB.
    pub fn read_group(&self, group: usize) -> Result<Table, TableError> {
        self.join(group..group + 1)
    }

    /// All rows at once, if they fit in 2 GiB.
    pub fn read_all(&self) -> Result<Table, TableError> {
        self.join(0..self.metadata.num_row_groups())
    }

    fn join(&self, groups: Range<usize>) -> Result<Table, TableError> {
        let rows = self.group_rows().get(groups.clone()).unwrap_or_default().iter().sum();
        let table = contain(|| self.empty().hold(rows, || Ok(self.parts_of(groups.clone()))))?;
        table.ok_or_else(|| malformed("it needs more than the limit of 2 GiB in memory"))
    }

    fn parts_of<G: Iterator<Item = usize>>(
        &self,
        mut groups: G,
    ) -> impl Iterator<Item = Result<Table, TableError>> + use<G> {
        let Self { source, metadata, levels, mask, .. } = self.clone();
        let (mut open, mut unpacked, mut decoded) = (None::<Group>, 0, 0);
        let mut next = move || {
            loop {
                if let Some(part) = open.as_mut().map(Group::next_part).transpose()?.flatten() {
                    decoded += part.bytes() as u64;
                    return source.allow(decoded).map(|()| Some(part));
                }
                let Some(index) = groups.next() else { return Ok(None) };
                open = Some(Group::open(&source, &metadata, &levels, &mask, index, &mut unpacked)?);
            }
        };
        let mut ended = false;
        std::iter::from_fn(move || {
            let part = if ended { None } else { contain(&mut next).transpose() };
            ended = !matches!(part, Some(Ok(_)));
            part
        })
    }
}

impl Table {
    /// Reads a whole Parquet file.
    pub fn read(path: &Path) -> Result<Self, TableError> {
        TableReader::open(path)?.read_all()
    }
}
