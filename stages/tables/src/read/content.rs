//! From a file's bytes to UTF-8 text, or to the name of its binary format.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use arbiter_stage::StageError;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::options::ReadOptions;

/// How much text the format, the separator and the header are told from.
const HEAD: usize = 1 << 18;
/// An archive may unpack to this many bytes, plus [`RATIO_LIMIT`] times its own size.
const UNPACKED_LIMIT: u64 = 1 << 30;
const RATIO_LIMIT: u64 = 1000;

const OTHER_FORMATS: [(&[u8], &str); 7] = [
    (b"\xd0\xcf\x11\xe0", "an Excel workbook in the old .xls format, or with a password"),
    (b"\xfd7zXZ\0", "compressed with xz"),
    (b"BZh91AY", "compressed with bzip2"),
    (b"FEA1\0", "in the first version of Feather"),
    (b"\xff\xff\xff\xff", "an Arrow stream"),
    (b"\x93NUMPY", "a NumPy array"),
    (b"SQLite format", "a SQLite database"),
];

/// The empty member that ends every whole BGZF file.
const BGZF_END: &[u8; 28] =
    b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

/// How a table is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// CSV, TSV and their kin.
    Delimited,
    /// One JSON object for each row, on a line of its own or in a list.
    JsonLines,
    /// Parquet.
    Parquet,
    /// A folder of Parquet files, perhaps in folders named `key=value`.
    ParquetFolder,
    /// Arrow's file format.
    Feather,
    /// An `.xlsx` workbook.
    Excel,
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
        let binary =
            |format| Self { format, head: vec![], cut: false, text: Box::new(io::empty()) };
        if file.metadata()?.is_dir() {
            return Ok(binary(Format::ParquetFolder));
        }
        let (packed, bytes) = unpack(file)?;
        let (start, bytes) = peek(bytes, 512)?;
        match binary_format(&start) {
            Some(format) if packed => {
                return Err(StageError::new(format!("it is a {format:?} file inside an archive"))
                    .with_hint("unpack it; that format does its own compression"));
            }
            Some(format) => return Ok(binary(format)),
            None => {}
        }
        if let Some((_, what)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(unsupported(what));
        }
        let (head, text) = peek(decode(&start, bytes, options)?, HEAD)?;
        let format = text_format(&head)?;
        let text = Box::new(BufReader::with_capacity(1 << 16, text));
        Ok(Self { format, cut: head.len() == HEAD, head, text })
    }
}

fn binary_format(start: &[u8]) -> Option<Format> {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    match start {
        // A header may begin with the same four letters, but what follows them here is not text.
        [b'P', b'A', b'R', b'1', ..] if start.iter().any(is_binary) => Some(Format::Parquet),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => Some(Format::Feather),
        [b'P', b'K', 3, 4, ..] => Some(Format::Excel),
        _ => None,
    }
}

fn text_format(head: &[u8]) -> Result<Format, StageError> {
    if head.contains(&0) {
        return Err(holds_nul());
    }
    let text = String::from_utf8_lossy(head.trim_ascii_start());
    let first = text.lines().next().unwrap_or_default();
    let page_starts = ["<!doctype", "<html", "<head>", "<?xml", "<!--", "<script", "<meta "];
    let starts_with =
        |start: &str| first.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    if page_starts.into_iter().any(starts_with) {
        return Err(StageError::new("the file is a web page or XML, not a table").with_hint(
            "a download may have given a sign-in or error page; fetch the file itself",
        ));
    } else if starts_with("version https://git-lfs") {
        return Err(StageError::new("the file is a Git LFS pointer, not the table")
            .with_hint("fetch the table with `git lfs pull`"));
    }
    let is_comment = |line: &&str| ["#", "//", "```"].iter().any(|it| line.starts_with(it));
    let mut lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_comment(line));
    let (first, second) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    let after = |bracket| {
        first.strip_prefix(bracket).map(|it| if it.is_empty() { second } else { it.trim() })
    };
    // A CSV file would have such a line in quotes, so this is JSON below a stray line.
    let is_object =
        |line: &str| line.starts_with("{\"") && line.ends_with('}') && !line.contains('\t');
    let is_json = after('{').is_some_and(|rest| rest.starts_with(['"', '}']) || rest.contains(':'))
        || after('[').is_some_and(|rest| rest.starts_with(['{', '[', ']']))
        || text.lines().take(20).find(|line| line.contains('"')).is_some_and(is_object);
    Ok(if is_json { Format::JsonLines } else { Format::Delimited })
}

fn unsupported(what: &str) -> StageError {
    StageError::new(format!("the file is {what}, which cannot be read as a table"))
        .with_hint("save it as CSV, TSV, JSON Lines, Parquet or .xlsx; text may be in gzip or zstd")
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
    let mut tail = [0; 28];
    let length = size.min(28);
    file.read_exact_at(&mut tail[28 - length as usize..], size - length)?;
    // pzstd puts a skippable frame before each real one, so no whole file ends with one of them.
    let ends_early = tail[16..24] == *b"\x50\x2a\x4d\x18\x04\0\0\0";
    let (magic, bytes) = peek(Box::new(file), 14)?;
    let (name, bytes): (_, Bytes) = match magic[..] {
        [0x1f, 0x8b, _, 4, .., b'B', b'C'] if tail != *BGZF_END => {
            return Err(damaged("BGZF", "its last block is missing"));
        }
        [0x1f, 0x8b, ..] => ("gzip", Box::new(flate2::read::MultiGzDecoder::new(bytes))),
        [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] if ends_early => {
            return Err(damaged("zstd", "its last frame is missing"));
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::new(bytes)?;
            // The largest window of `zstd --long`.
            decoder.window_log_max(31)?;
            ("zstd", Box::new(decoder))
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
