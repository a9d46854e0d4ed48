//! A Parquet file's footer, read within limits.

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader};

use super::source::Source;
use super::thrift::{BINARY, BOOL, BYTE, Cursor, I32, LIST, START, STRUCT};
use super::{TableError, malformed};

const FOOTER_LIMIT: u64 = 32 << 20;
const ROW_LIMIT: i64 = 200_000_000;
/// The most parts of a schema: a plain column is one, and a list column three.
const SCHEMA_LIMIT: usize = 30_000;
/// The most levels in a schema, below its root. A list takes two.
const NESTING_LIMIT: usize = 16;
const NAME_LIMIT: i64 = 1024;

/// The fields of `FileMetaData` as far as the end of the schema, from `parquet.thrift`.
fn types(path: &[i16]) -> Option<u8> {
    Some(match path {
        [1] | [2, 1..=3 | 5..=9] | [2, 10, 5, 1 | 2] | [2, 10, 18, 2] => I32,
        [2] => LIST,
        [2, 4] | [2, 10, 17 | 18, 1] => BINARY,
        [2, 10] | [2, 10, _] | [2, 10, 7 | 8, 2] | [2, 10, 7 | 8, 2, _] => STRUCT,
        [2, 10, 7 | 8, 1] | [2, 10, 10, 2] => BOOL,
        [2, 10, 10 | 16, 1] => BYTE,
        _ => return None,
    })
}

/// The schema is a tree written depth first, which the `parquet` crate rebuilds by recursion.
///
/// Dremio put a list of its own in field 15 of a column's metadata, which has since become a number.
/// Such a field gets a higher number here, and is then skipped as unknown.
fn inspect(footer: &mut [u8]) -> Result<(), TableError> {
    let mut foreign = Vec::new();
    let (mut parts, mut children, mut open) = (0, 0, Vec::<i64>::new());
    let mut schema_seen = false;
    Cursor(footer).walk(types, &mut |path, value| {
        match path {
            [2] => schema_seen = true,
            [1 | 2, ..] => {}
            _ if !schema_seen => return Err(malformed("its footer does not start with a schema")),
            _ => {}
        }
        match path {
            [2, 4] if value > NAME_LIMIT => {
                return Err(malformed("a column's name is longer than the limit of 1,024 bytes"));
            }
            [4, 1, 3, 15, START] => foreign.push(footer.len() - value as usize - 1),
            [2, 5] => children = value,
            [2, 0] => {
                parts += 1;
                if let Some(siblings) = open.last_mut() {
                    *siblings -= 1;
                }
                open.push(std::mem::take(&mut children));
                while open.pop_if(|left| *left <= 0).is_some() {}
            }
            _ => {}
        }
        if open.len() > NESTING_LIMIT {
            return Err(malformed("its columns are nested past the limit of 16 levels"));
        }
        if parts > SCHEMA_LIMIT {
            return Err(malformed("its schema has more than the limit of 30,000 parts"));
        }
        Ok(())
    })?;
    for at in foreign {
        // The high half of a field's first byte is the step from the number of the field before.
        if footer[at] & 0xf == LIST && footer[at] >> 4 > 0 {
            footer[at] |= 0xf0;
        }
    }
    Ok(())
}

/// Some writers say that there is no dictionary by an offset of 0.
fn without_false_dictionaries(metadata: ParquetMetaData) -> Result<ParquetMetaData, TableError> {
    let mut builder = metadata.into_builder();
    let mut groups = builder.take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if chunk.dictionary_page_offset() == Some(0) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(builder.set_row_groups(groups).build())
}

pub(super) fn read(source: &Source) -> Result<ParquetMetaData, TableError> {
    let tail = source.read(source.size.saturating_sub(8), 8)?;
    let (&[a, b, c, d, b'P', b'A', b'R', b'1'], 12..) = (&tail[..], source.size) else {
        return Err(malformed("it does not end as Parquet does; it may be cut off"));
    };
    let length = u64::from(u32::from_le_bytes([a, b, c, d]));
    if length > FOOTER_LIMIT.min(source.size - 12) {
        return Err(malformed("its footer claims more than the file, or than the limit of 32 MiB"));
    }
    let mut footer = source.read(source.size - 8 - length, length)?;
    inspect(&mut footer)?;
    // Given the schema that was inspected, the crate skips any other that the footer may hide.
    let options =
        ParquetMetaDataOptions::new().with_schema(ParquetMetaDataReader::decode_schema(&footer)?);
    let metadata = ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&options))?;
    let metadata = without_false_dictionaries(metadata)?;
    let (mut rows, mut stored) = (0_i64, 0_u64);
    for group in metadata.row_groups() {
        rows = rows.saturating_add(group.num_rows());
        if group.num_rows() < 0 || rows > ROW_LIMIT {
            return Err(malformed("it claims more than the limit of 200,000,000 rows"));
        }
        for (start, length) in group.columns().iter().map(|chunk| chunk.byte_range()) {
            stored = stored.saturating_add(length);
            if start.saturating_add(length).max(stored) > source.size {
                return Err(malformed("its columns claim more bytes than the file has"));
            }
        }
    }
    let columns = metadata.file_metadata().schema_descr().num_columns();
    source.allow(rows as u64 * columns as u64 * 8)?;
    Ok(metadata)
}
