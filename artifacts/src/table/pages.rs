//! What the pages of a column will take to decode, found before they are decoded.

use std::io::{self, Read};

use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescriptor;

use super::source::Source;
use super::thrift::{BOOL, Cursor, I32, STRUCT};
use super::{TableError, malformed};

const PAGE_LIMIT: u64 = 256 << 20;
const HEADER_LIMIT: u64 = 16 << 20;

/// The fields of `PageHeader`, from `parquet.thrift`.
fn types(path: &[i16]) -> Option<u8> {
    Some(match path {
        [1..=4] | [5, 1..=4] | [7, 1 | 2] | [8, 1..=6] => I32,
        [5..=8] | [5, 5] | [8, 8] => STRUCT,
        [7, 3] | [8, 7] => BOOL,
        _ => return None,
    })
}

#[derive(Default)]
struct Header {
    length: u64,
    stored: u64,
    unpacked: u64,
    values: u64,
    /// The bytes of levels that stand uncompressed before the values, in pages of version 2.
    levels: [u64; 2],
    uncompressed: bool,
}

impl Header {
    fn parse(bytes: &[u8]) -> Result<Self, TableError> {
        let (mut header, mut cursor, mut kinds) = (Self::default(), Cursor(bytes), 0);
        cursor.walk(types, &mut |path, value| {
            // A negative number becomes a huge one, and is refused as that.
            let value = u64::from(value as u32);
            match path {
                [2] => header.unpacked = value,
                [3] => header.stored = value,
                [5 | 8, 1] => header.values = value,
                [8, level @ (5 | 6)] => header.levels[*level as usize - 5] = value,
                [8, 7] => header.uncompressed = value == 0,
                [5..=8] => kinds += 1,
                _ => {}
            }
            Ok(())
        })?;
        if kinds > 1 {
            return Err(malformed("a page has two headers"));
        }
        Ok(Self { length: (bytes.len() - cursor.0.len()) as u64, ..header })
    }

    /// Nearly all headers are short, but the statistics in one can hold two whole values.
    fn read(source: &Source, start: u64) -> Result<Self, TableError> {
        let mut window = 1 << 8;
        loop {
            match Self::parse(&source.read(start, window)?) {
                Err(_) if window < HEADER_LIMIT => window *= 4,
                outcome => return outcome,
            }
        }
    }

    /// The `parquet` crate unpacks gzip, Brotli and LZ4's frames to their end, whatever size the
    /// header states. No writer of today puts such frames in Parquet.
    fn check_size(
        &self,
        source: &Source,
        start: u64,
        codec: Compression,
    ) -> Result<(), TableError> {
        let levels = self.levels[0] + self.levels[1];
        if self.uncompressed || self.unpacked <= levels {
            return Ok(());
        }
        let packed = source.tail(start + levels).take(self.stored.saturating_sub(levels));
        let is_frame =
            |magic: &[u8]| matches!(magic, [4, 0x22, 0x4d, 0x18] | [2, 0x21, 0x4c, 0x18]);
        let inflated: Box<dyn Read> = match codec {
            Compression::GZIP(_) => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Compression::BROTLI(_) => Box::new(brotli::Decompressor::new(packed, 1 << 16)),
            Compression::LZ4 if is_frame(&source.read(start + levels, 4)?) => {
                return Err(malformed(
                    "a page is in LZ4's frame format, which Parquet has dropped",
                ));
            }
            _ => return Ok(()),
        };
        let mut inflated = inflated.take(self.unpacked + 1);
        match io::copy(&mut inflated, &mut io::sink()) {
            Ok(size) if size <= self.unpacked => Ok(()),
            Ok(_) => Err(malformed("a page unpacks to more than it states")),
            Err(error) => Err(malformed(format!("a page is damaged: {error}"))),
        }
    }
}

/// Checks the header of every page in a chunk, and returns how many values they hold. The bytes
/// that they unpack to are added to `unpacked`.
pub(super) fn survey(
    source: &Source,
    chunk: &ColumnChunkMetaData,
    unpacked: &mut u64,
) -> Result<u64, TableError> {
    let (mut start, length) = chunk.byte_range();
    let (end, mut values) = (start + length, 0);
    while start < end {
        let header = Header::read(source, start)?;
        if header.unpacked.max(header.stored) > PAGE_LIMIT {
            return Err(malformed("a page claims more than the limit of 256 MiB"));
        }
        *unpacked += header.unpacked;
        source.allow(*unpacked)?;
        header.check_size(source, start + header.length, chunk.compression())?;
        values += header.values;
        start += header.length + header.stored;
    }
    Ok(values)
}

/// The bytes that one value takes in memory, with its levels but without the content of a text.
pub(super) fn width(column: &ColumnDescriptor) -> u64 {
    let fixed = column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY;
    let value = if fixed { column.type_length().max(8) as u64 } else { 8 };
    value + 4 * column.max_def_level() as u64
}

/// The length of the longest text in a dictionary page.
pub(super) fn longest_entry(page: &Page, column: &ColumnDescriptor) -> Result<u64, TableError> {
    if column.physical_type() != Type::BYTE_ARRAY || !page.is_dictionary_page() {
        return Ok(0);
    }
    let mut cursor = Cursor(page.buffer());
    (0..page.num_values())
        .try_fold(0, |longest: u64, _| Ok(longest.max(cursor.counted()?.len() as u64)))
}

/// The bytes that the delta encodings of text need beyond the page's own: their lists of lengths,
/// and the prefixes that each value repeats from the one before.
pub(super) fn delta_bytes(page: &Page, column: &ColumnDescriptor) -> Result<u64, TableError> {
    let has_prefixes = page.encoding() == Encoding::DELTA_BYTE_ARRAY;
    if !has_prefixes && page.encoding() != Encoding::DELTA_LENGTH_BYTE_ARRAY {
        return Ok(0);
    }
    let mut cursor = Cursor(page.buffer());
    match page {
        Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
            let levels = [column.max_rep_level(), column.max_def_level()];
            for (most, encoding) in levels.into_iter().zip([rep_level_encoding, def_level_encoding])
            {
                if most > 0 && *encoding != Encoding::RLE {
                    return Err(malformed("a page has levels in an obsolete encoding"));
                } else if most > 0 {
                    cursor.counted()?;
                }
            }
        }
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            cursor.take(u64::from(*rep_levels_byte_len) + u64::from(*def_levels_byte_len))?;
        }
        Page::DictionaryPage { .. } => return Ok(0),
    }
    let values = u64::from(page.num_values());
    let prefixes = if has_prefixes { sum_of_lengths(&mut cursor, values)? } else { 0 };
    sum_of_lengths(&mut cursor, values)?;
    Ok(prefixes + 8 * values)
}

/// Passes over at most `most` lengths in the encoding `DELTA_BINARY_PACKED`, and adds them up.
fn sum_of_lengths(cursor: &mut Cursor, most: u64) -> Result<u64, TableError> {
    let (block, runs, count) = (cursor.unsigned()?, cursor.unsigned()?, cursor.unsigned()?);
    let per_run = block.checked_div(runs).unwrap_or(0);
    if count > most.min(PAGE_LIMIT / 8) || !(1..=1 << 20).contains(&per_run) {
        return Err(malformed("a page claims more lengths than it has values"));
    }
    let mut length = cursor.signed()? as u32;
    let (mut sum, mut left) = (u64::from(length), count.saturating_sub(1));
    while left > 0 {
        let least = cursor.signed()? as u32;
        for bits in cursor.take(runs)?.iter().map(|bits| u64::from(*bits)) {
            if left == 0 {
                break;
            }
            let packed = cursor.take((bits * per_run).div_ceil(8))?;
            let bit = |at: u64| u32::from(packed[at as usize / 8] >> (at % 8) & 1);
            for item in 0..per_run.min(left) {
                let step = (0..bits.min(32)).fold(0, |step, at| step | bit(item * bits + at) << at);
                length = length.wrapping_add(least).wrapping_add(step);
                sum += u64::from(length);
            }
            left = left.saturating_sub(per_run);
        }
    }
    Ok(sum)
}
