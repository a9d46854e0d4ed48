//! Arrow's file format, also called Feather, with the types that Parquet would give.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use arbiter_artifacts::table::arrow::array::{
    Array, ArrayData, AsArray, RecordBatch, make_array, new_null_array,
};
use arbiter_artifacts::table::arrow::compute::{CastOptions, cast_with_options};
use arbiter_artifacts::table::arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use arbiter_artifacts::table::arrow::ipc::{self, Block, reader::FileReader};
use arbiter_artifacts::table::{MEMORY_LIMIT, Table};
use arbiter_stage::StageError;

use super::columnar::Selection;
use super::parts::{COLUMN_LIMIT, Choose, PART_BYTES, PART_ROWS, Rows, assemble, until_done};

const ROW_LIMIT: u64 = 200_000_000;
const METADATA_LIMIT: u64 = 32 << 20;

fn damaged(cause: impl std::fmt::Display) -> StageError {
    StageError::new(format!("the Feather file is cut off or damaged ({cause})"))
}

fn too_large() -> StageError {
    StageError::new("the Feather file is past the limits of its size")
        .with_hint("save it as Parquet")
}

/// The library panics on some damaged files.
fn contain<T>(work: impl FnOnce() -> Result<T, StageError>) -> Result<T, StageError> {
    StageError::contain(|| Ok::<_, StageError>(work())).map_err(|_| damaged("it is malformed"))?
}

fn read_at(file: &File, start: u64, length: u64) -> Result<Vec<u8>, StageError> {
    if length > METADATA_LIMIT {
        return Err(damaged("its metadata claims more than the limit of 32 MiB"));
    }
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, start).map_err(damaged)?;
    Ok(bytes)
}

/// The rows of a block, and the bytes that it says it takes when unpacked.
fn claims(file: &File, block: &Block) -> Result<(u64, u64), StageError> {
    let (start, length) = (block.offset() as u64, block.metaDataLength() as u64);
    let metadata = read_at(file, start, length)?;
    let prefix = if metadata.starts_with(&[0xff; 4]) { 8 } else { 4 };
    let message = ipc::root_as_message(metadata.get(prefix..).unwrap_or_default());
    let message = message.map_err(|_| damaged("a block has no valid header"))?;
    let batch = message.header_as_record_batch();
    let batch = batch.or_else(|| message.header_as_dictionary_batch()?.data());
    let batch = batch.ok_or_else(|| damaged("a block holds no rows"))?;
    let mut bytes = block.bodyLength() as u64;
    for buffer in batch.buffers().into_iter().flatten() {
        let mut size = buffer.length();
        if batch.compression().is_some() && size >= 8 {
            let mut stated = [0; 8];
            let at = (start + length).saturating_add(buffer.offset() as u64);
            file.read_exact_at(&mut stated, at).map_err(damaged)?;
            size = i64::from_le_bytes(stated).max(size);
        }
        bytes = bytes.saturating_add(size as u64);
    }
    // A column of nulls has no buffer, whatever its length.
    let cells = batch.nodes().into_iter().flatten().map(|node| node.length() as u64);
    Ok((batch.length() as u64, cells.fold(bytes, u64::saturating_add)))
}

/// Counts the rows, and refuses a file whose blocks claim more than the limits.
fn survey(file: &File) -> Result<usize, StageError> {
    let size = file.metadata()?.len();
    let tail = read_at(file, size.saturating_sub(10), 10)?.try_into().expect("it has 10 bytes");
    let length = ipc::reader::read_footer_length(tail).map_err(|_| damaged("it has no footer"))?;
    let footer = read_at(file, (size - 10).saturating_sub(length as u64), length as u64)?;
    let footer = ipc::root_as_footer(&footer).map_err(|_| damaged("it has no valid footer"))?;
    let (mut rows, mut dictionaries, mut largest, mut all) = (0_u64, 0_u64, 0, 0_u64);
    for block in footer.dictionaries().into_iter().flatten() {
        dictionaries = dictionaries.saturating_add(claims(file, block)?.1);
    }
    for block in footer.recordBatches().into_iter().flatten() {
        let (count, bytes) = claims(file, block)?;
        (rows, largest) = (rows.saturating_add(count), bytes.max(largest));
        all = all.saturating_add(bytes);
    }
    let allowed = size.saturating_mul(1000).saturating_add(2 * MEMORY_LIMIT);
    if rows > ROW_LIMIT || dictionaries.saturating_add(largest) > MEMORY_LIMIT || all > allowed {
        return Err(too_large());
    }
    Ok(rows as usize)
}

fn plain_field(field: &FieldRef) -> FieldRef {
    Arc::new(Field::new(field.name(), plain_type(field.data_type()), field.is_nullable()))
}

/// Arrow has many layouts for text and for lists. Kinds know one of each.
fn plain_type(cells: &DataType) -> DataType {
    let finer = |unit: &TimeUnit| (*unit).max(TimeUnit::Millisecond);
    match cells {
        DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
        DataType::LargeBinary | DataType::BinaryView => DataType::Binary,
        DataType::Dictionary(_, values) => plain_type(values),
        DataType::List(it) | DataType::LargeList(it) | DataType::FixedSizeList(it, _) => {
            DataType::List(plain_field(it))
        }
        DataType::Map(entries, sorted) => DataType::Map(plain_field(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(plain_field).collect()),
        DataType::Timestamp(unit, zone) => {
            DataType::Timestamp(finer(unit), zone.as_ref().map(|_| "+00:00".into()))
        }
        DataType::Time32(unit) => DataType::Time32(finer(unit)),
        DataType::Date64 => DataType::Date32,
        other => other.clone(),
    }
}

/// The most bytes that an array can gain when its dictionaries and views are written out.
fn growth(data: &ArrayData) -> usize {
    let array = make_array(data.clone());
    let longest = match array.as_any_dictionary_opt().map(|it| it.values()) {
        Some(values) => match (values.as_string_opt::<i32>(), values.as_string_opt::<i64>()) {
            (Some(texts), _) => texts.offsets().lengths().max().unwrap_or(0),
            (_, Some(texts)) => texts.offsets().lengths().max().unwrap_or(0),
            _ if values.data_type().is_primitive() => 32,
            _ => longest_view(values).unwrap_or_else(|| values.get_buffer_memory_size()),
        },
        None => longest_view(&array).unwrap_or(0),
    };
    let own = longest.saturating_mul(data.len());
    data.child_data().iter().map(growth).fold(own, usize::saturating_add)
}

fn longest_view(array: &dyn Array) -> Option<usize> {
    let texts = array.as_string_view_opt().map(|it| it.views());
    let views = texts.or_else(|| Some(array.as_binary_view_opt()?.views()))?;
    views.iter().map(|view| *view as u32 as usize).max()
}

/// The rows with plain types. A column that is not `kept` is left empty.
fn plain(part: &Table, kept: &[bool]) -> Result<Table, StageError> {
    let options = CastOptions { safe: false, ..Default::default() };
    let convert = |((name, array), kept): ((&str, Arc<dyn Array>), &bool)| {
        let array = match kept {
            true => cast_with_options(&array, &plain_type(array.data_type()), &options),
            false => Ok(new_null_array(&DataType::Null, array.len())),
        };
        Ok((name.to_owned(), array.map_err(damaged)?))
    };
    assemble(part.columns().zip(kept).map(convert).collect::<Result<_, StageError>>()?)
}

fn open(path: &Path) -> Result<FileReader<File>, StageError> {
    contain(|| FileReader::try_new(File::open(path)?, None).map_err(damaged))
}

pub(super) fn rows(path: &Path, choose: Choose) -> Result<Rows, StageError> {
    let total = survey(&File::open(path)?)?;
    let stated = open(path)?.schema();
    if stated.fields().len() > COLUMN_LIMIT {
        return Err(too_large());
    }
    let read = Schema::new(Vec::from_iter(stated.fields().iter().map(plain_field)));
    let selection = Selection::new(&stated, &read, total, choose)?;
    let mut kept = vec![false; read.fields().len()];
    selection.stored().for_each(|index| kept[index] = true);
    let nothing = Table::from(RecordBatch::new_empty(stated));
    let (empty, path) =
        (selection.apply(&contain(|| plain(&nothing, &kept))?, 0)?, path.to_owned());
    Ok(Rows::new(empty, total, move || {
        let (mut batches, selection, kept) = (open(&path)?, selection.clone(), kept.clone());
        let (mut rest, mut step, mut before) = (nothing.clone(), 0, 0);
        let mut next = move || {
            while rest.rows() == 0 {
                let Some(batch) = batches.next() else { return Ok(None) };
                rest = batch.map_err(damaged)?.into();
                let grown = rest.columns().map(|(_, array)| growth(&array.to_data()));
                let per_row = grown.fold(0, usize::saturating_add) / rest.rows().max(1);
                if per_row as u64 > MEMORY_LIMIT {
                    return Err(too_large());
                }
                step = (PART_BYTES / per_row.max(1)).clamp(1, PART_ROWS);
            }
            // Taking the rows, where a slice would share buffers, leaves only their items to cast.
            let part = rest.take(&Vec::from_iter(0..step.min(rest.rows())))?;
            (rest, before) = (rest.slice(step, usize::MAX), before + part.rows());
            selection.apply(&plain(&part, &kept)?, before - part.rows()).map(Some)
        };
        Ok(until_done(move || contain(&mut next)))
    }))
}
