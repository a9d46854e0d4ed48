//! Cuts text into records, within bounds and with the line on which each starts.
//!
//! The usual CSV libraries make something of any quote, and so lose rows and characters in a file
//! that does not follow their rules. This one refuses it.

use std::io::BufRead;

use arbiter_stage::StageError;
use memchr::{memchr, memchr2};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::{not_utf8, too_long};
use super::parts::{COLUMN_LIMIT, LINE_LIMIT};
use super::record::Record;

/// What a quote at the start of a cell means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quotes {
    /// It encloses the cell, and a quote inside is written `""`, as by pandas and Excel.
    #[default]
    Doubled,
    /// It encloses the cell, and a quote inside is written `\"`, as by Spark.
    Backslash,
    /// It is a character like any other, as in many TSV files.
    Literal,
}

pub(super) struct Splitter<R> {
    text: R,
    separator: u8,
    quotes: Quotes,
    /// The line last read, its number, and what ended it.
    line: String,
    number: u64,
    ending: &'static str,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(text: R, separator: u8, quotes: Quotes) -> Self {
        Self { text, separator, quotes, line: String::new(), number: 0, ending: "" }
    }

    /// Passes over the lines above `line`, whatever quotes they hold.
    pub fn start_at(mut self, line: Option<u64>) -> Result<Self, StageError> {
        while self.number + 1 < line.unwrap_or(0) && self.next_line()? {}
        Ok(self)
    }

    /// Reads the next record. An empty line is none.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, StageError> {
        loop {
            if !self.next_line()? {
                return Ok(false);
            } else if !self.line.is_empty() {
                break;
            }
        }
        record.clear(self.number);
        if self.quotes != Quotes::Literal && memchr(b'"', self.line.as_bytes()).is_some() {
            self.split_quoted(record)?;
        } else {
            std::mem::swap(&mut record.text, &mut self.line);
            find_separators(record.text.as_bytes(), self.separator, &mut record.ends);
            record.ends.push(record.text.len());
        }
        if record.len() > COLUMN_LIMIT {
            let message = format!("line {} has more than the limit of 10,000 cells", record.line);
            return Err(StageError::new(message));
        }
        Ok(true)
    }

    fn next_line(&mut self) -> Result<bool, StageError> {
        let mut bytes = std::mem::take(&mut self.line).into_bytes();
        bytes.clear();
        self.number += 1;
        self.ending = loop {
            let buffered = self.text.fill_buf()?;
            let end = memchr2(b'\n', b'\r', buffered);
            let (length, mark) = end.map_or((buffered.len(), None), |at| (at, Some(buffered[at])));
            bytes.extend_from_slice(&buffered[..length]);
            self.text.consume(length + usize::from(mark.is_some()));
            match mark {
                _ if bytes.len() > LINE_LIMIT => return Err(too_long(self.number)),
                Some(b'\n') => break "\n",
                Some(_) if self.text.fill_buf()?.first() == Some(&b'\n') => {
                    self.text.consume(1);
                    break "\r\n";
                }
                Some(_) => break "\r",
                None if length == 0 => break "",
                None => {}
            }
        };
        self.line = String::from_utf8(bytes).map_err(|it| not_utf8(self.number, it.as_bytes()))?;
        Ok(!self.line.is_empty() || !self.ending.is_empty())
    }

    fn split_quoted(&mut self, record: &mut Record) -> Result<(), StageError> {
        let mut at = 0;
        while at <= self.line.len() && record.len() <= COLUMN_LIMIT {
            let is_quoted = self.line[at..].starts_with('"');
            if is_quoted {
                record.quoted.push(record.len());
                at = self.unquote(at + 1, record)?;
            }
            let rest = &self.line[at..];
            let bare = &rest[..memchr(self.separator, rest.as_bytes()).unwrap_or(rest.len())];
            if !is_quoted {
                record.text.push_str(bare);
            } else if bare.bytes().any(|byte| byte != b' ') {
                return Err(misquoted(record, "has text after the quote that closes a cell"));
            }
            at += bare.len() + 1;
            record.end_cell(self.separator);
        }
        Ok(())
    }

    /// Adds the cell that starts at `at`, and returns the place after its closing quote.
    fn unquote(&mut self, mut at: usize, record: &mut Record) -> Result<usize, StageError> {
        let escape = if self.quotes == Quotes::Backslash { b'\\' } else { b'"' };
        loop {
            let rest = &self.line[at..];
            let plain = memchr2(b'"', escape, rest.as_bytes()).unwrap_or(rest.len());
            record.text.push_str(&rest[..plain]);
            at += plain;
            match rest.as_bytes()[plain..] {
                [first, next, ..] if first == escape && (next == b'"' || next == escape) => {
                    record.text.push(next.into());
                    at += 2;
                }
                [b'"', ..] => return Ok(at + 1),
                [backslash, ..] => {
                    record.text.push(backslash.into());
                    at += 1;
                }
                [] if record.text.len() > LINE_LIMIT => return Err(too_long(record.line)),
                [] => {
                    record.text.push_str(self.ending);
                    if !self.next_line()? {
                        return Err(misquoted(record, "opens a quote that is never closed"));
                    }
                    at = 0;
                }
            }
        }
    }
}

/// Adds the place of each separator, until there are too many. Cells are short, so this looks at
/// eight bytes at once where `memchr` would start anew for each cell.
fn find_separators(line: &[u8], separator: u8, places: &mut Vec<usize>) {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, rest) = line.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([separator; 8]);
        // The high bit of each byte that is zero.
        let mut found = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        while found != 0 && places.len() <= COLUMN_LIMIT {
            places.push(8 * index + found.trailing_zeros() as usize / 8);
            found &= found - 1;
        }
    }
    places.extend((line.len() - rest.len()..line.len()).filter(|at| line[*at] == separator));
}

fn misquoted(record: &Record, fault: &str) -> StageError {
    let hint = match record.text.ends_with('\\') || record.text.contains("\\\"") {
        true => {
            "if quotes are escaped as `\\\"`, read it with `table.read` and `quotes: backslash`"
        }
        false => {
            "the file may be cut off or damaged; if its quotes are ordinary characters, read it \
             with `table.read` and `quotes: literal`"
        }
    };
    StageError::new(format!("line {} {fault}", record.line)).with_hint(hint)
}
