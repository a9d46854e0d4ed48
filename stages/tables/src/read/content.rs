//! From a file's bytes to UTF-8 text, or to the news that it is Parquet.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use arbiter_stage::StageError;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::ReadOptions;

/// How much text the format, the separator and the header are told from.
const HEAD: usize = 1 << 18;
/// An archive may unpack to this many bytes, plus [`RATIO_LIMIT`] times its own size.
const UNPACKED_LIMIT: u64 = 1 << 30;
const RATIO_LIMIT: u64 = 1000;

const OTHER_FORMATS: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", "a zip archive or a spreadsheet"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
    (b"\xfd7zXZ\0", "compressed with xz"),
    (b"BZh91AY", "compressed with bzip2"),
    (b"ARROW1\0", "an Arrow or Feather file"),
    (b"\x93NUMPY", "a NumPy array"),
    (b"SQLite format", "a SQLite database"),
];

/// How a table is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// CSV, TSV and their kin.
    Delimited,
    /// One JSON object a line.
    JsonLines,
    /// Parquet.
    Parquet,
}

impl Format {
    /// The format of a file, told from its content.
    pub fn of(path: &Path) -> Result<Self, StageError> {
        Ok(Content::open(path, &ReadOptions::default())?.format)
    }
}

type Bytes = Box<dyn Read + Send>;

/// An open file, decompressed and decoded.
pub(crate) struct Content {
    pub format: Format,
    /// The start of the text. It is all of it unless `cut`.
    pub head: Vec<u8>,
    pub cut: bool,
    /// All of the text.
    pub text: Box<dyn BufRead + Send>,
}

impl Content {
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, StageError> {
        let file = File::open(path)?;
        if file.metadata()?.is_dir() {
            return Err(StageError::new("it is a folder, not a table")
                .with_hint("name one file, as a plan's input or in a command's `out`"));
        }
        let (packed, bytes) = unpack(file)?;
        let (start, bytes) = peek(bytes, 512)?;
        if is_parquet(&start) {
            if packed {
                return Err(StageError::new("it is a Parquet file inside an archive")
                    .with_hint("unpack it; Parquet does its own compression"));
            }
            let text = Box::new(io::empty());
            return Ok(Self { format: Format::Parquet, head: Vec::new(), cut: false, text });
        }
        if let Some((_, what)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(unsupported(what));
        }
        let (head, text) = peek(decode(&start, bytes, options)?, HEAD)?;
        let format = match head.trim_ascii_start() {
            _ if head.contains(&0) => return Err(holds_nul()),
            [b'{', rest @ ..] if matches!(rest.trim_ascii_start(), [b'"' | b'}', ..]) => {
                Format::JsonLines
            }
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
                return Err(unsupported("one JSON list"));
            }
            _ => Format::Delimited,
        };
        let text = Box::new(BufReader::with_capacity(1 << 16, text));
        Ok(Self { format, cut: head.len() == HEAD, head, text })
    }
}

/// A header may begin with the same four letters, but what follows them in Parquet is not text.
fn is_parquet(start: &[u8]) -> bool {
    let binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    start.starts_with(b"PAR1") && start.iter().any(binary)
}

fn unsupported(what: &str) -> StageError {
    StageError::new(format!("the file is {what}, which cannot be read as a table")).with_hint(
        "save it as CSV, TSV, JSON Lines (one object a line) or Parquet; text may be in gzip or zstd",
    )
}

fn holds_nul() -> StageError {
    let cure = "if it is UTF-16, save it as UTF-8, or read it with `table.read` and \
                `encoding: utf-16le`; otherwise save it as CSV, TSV, JSON Lines or Parquet";
    let cause =
        "the file is not text (it holds a NUL byte), or is UTF-16 without a byte order mark";
    StageError::new(cause).with_hint(cure).by_newer_rule()
}

/// The first `count` bytes, and all the bytes.
fn peek(mut bytes: Bytes, count: usize) -> io::Result<(Vec<u8>, Bytes)> {
    let mut start = Vec::new();
    bytes.by_ref().take(count as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}

fn unpack(file: File) -> io::Result<(bool, Bytes)> {
    let size = file.metadata()?.len();
    // pzstd puts a skippable frame before each real one, so no whole file ends with one of them.
    let mut tail = [0; 8];
    let ends_early = size >= 12
        && file.read_exact_at(&mut tail, size - 12).is_ok()
        && tail == *b"\x50\x2a\x4d\x18\x04\0\0\0";
    let (magic, bytes) = peek(Box::new(file), 4)?;
    let (name, bytes): (_, Bytes) = match magic[..] {
        [0x1f, 0x8b, ..] => ("gzip", Box::new(flate2::read::MultiGzDecoder::new(bytes))),
        [0x50..=0x5f, 0x2a, 0x4d, 0x18] if ends_early => {
            return Err(damaged("zstd", "its last frame is missing"));
        }
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            ("zstd", Box::new(zstd::Decoder::new(bytes)?))
        }
        _ => return Ok((false, bytes)),
    };
    let left = size.saturating_mul(RATIO_LIMIT).saturating_add(UNPACKED_LIMIT);
    Ok((true, Box::new(Archive { name, bytes, left })))
}

fn damaged(name: &str, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the {name} archive is cut off or damaged ({cause}); fetch it again"))
}

struct Archive {
    name: &'static str,
    bytes: Bytes,
    left: u64,
}

impl Read for Archive {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::Interrupted => error,
            _ => damaged(self.name, error),
        })?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| {
            io::Error::other(
                "the archive unpacks past the limit of 1 GiB plus 1,000 times its size",
            )
        })?;
        Ok(count)
    }
}

/// Decodes by the byte order mark, or else by the stated encoding.
///
/// UTF-8 passes through unchecked, so that a stray byte is reported with its line, not replaced.
fn decode(start: &[u8], mut bytes: Bytes, options: &ReadOptions) -> io::Result<Bytes> {
    let stated = options.named_encoding().unwrap_or(UTF_8);
    let (encoding, mark) = Encoding::for_bom(start).unwrap_or((stated, 0));
    bytes.read_exact(&mut [0; 3][..mark])?;
    if encoding == UTF_8 {
        return Ok(bytes);
    }
    Ok(Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes)))
}

pub(super) fn not_utf8(line: u64, bytes: &[u8]) -> StageError {
    let start = bytes.utf8_chunks().next().map_or(0, |it| it.valid().len()).saturating_sub(20);
    let near = String::from_utf8_lossy(&bytes[start..bytes.len().min(start + 40)]);
    StageError::new(format!("line {line} is not UTF-8, near {}", super::quoted(&near))).with_hint(
        "save the file as UTF-8, or read it with `table.read` and `encoding: windows-1252`",
    )
}

pub(super) fn too_long(line: u64) -> StageError {
    StageError::new(format!("line {line} is longer than the limit of 16 MiB"))
        .with_hint("look for a quote that is never closed")
}
