//! Cuts text into records, within bounds and with the line on which each starts.

use std::io::BufRead;

use arbiter_stage::StageError;
use csv_core::ReadRecordResult;

use super::content::{not_utf8, too_long};
use super::parts::{COLUMN_LIMIT, LINE_LIMIT};
use super::record::Record;

pub(super) struct Splitter<R> {
    text: R,
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    line: u64,
    after_return: bool,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(text: R, separator: u8) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator).build();
        let (bytes, ends) = (vec![0; 1 << 10], vec![0; 1 << 6]);
        Self { text, parser, bytes, ends, line: 1, after_return: false }
    }

    /// Reads the next record that is not blank.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, StageError> {
        while self.skip_line_ends()? {
            let line = self.line;
            let (length, cells) = self.split()?;
            let (bytes, ends) = (&self.bytes[..length], &self.ends[..cells]);
            // With their separators gone, the ends of two broken cells may spell one character.
            let is_whole = |text: &&str| ends.iter().all(|end| text.is_char_boundary(*end));
            let Some(text) = std::str::from_utf8(bytes).ok().filter(is_whole) else {
                let starts = std::iter::once(&0).chain(ends);
                let mut cells = starts.zip(ends).map(|(start, end)| &bytes[*start..*end]);
                let broken = cells.find(|cell| std::str::from_utf8(cell).is_err());
                return Err(not_utf8(line, broken.unwrap_or(bytes)));
            };
            if !text.trim_start().is_empty() {
                record.set(line, text, ends);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The parser would skip empty lines too, but without saying where the record then starts.
    fn skip_line_ends(&mut self) -> Result<bool, StageError> {
        loop {
            let Some(&byte) = self.text.fill_buf()?.first() else { return Ok(false) };
            if !matches!(byte, b'\r' | b'\n') {
                return Ok(true);
            }
            self.line += u64::from(byte == b'\r' || !self.after_return);
            self.after_return = byte == b'\r';
            self.text.consume(1);
        }
    }

    /// Fills `bytes` and `ends` with one record, and says how much of each it used.
    fn split(&mut self) -> Result<(usize, usize), StageError> {
        let (line, feeds_before) = (self.line, self.parser.line());
        let (mut length, mut cells) = (0, 0);
        loop {
            let buffered = self.text.fill_buf()?;
            // A line end after the last byte closes any record, unless a quote is still open.
            let at_end = buffered.is_empty();
            let input = if at_end { b"\n" } else { buffered };
            let (result, taken, written, ended) =
                self.parser.read_record(input, &mut self.bytes[length..], &mut self.ends[cells..]);
            self.after_return = input[..taken].ends_with(b"\r");
            if !at_end {
                self.text.consume(taken);
            }
            (length, cells) = (length + written, cells + ended);
            if cells > COLUMN_LIMIT {
                let message = format!("line {line} has more than the limit of 10,000 cells");
                return Err(StageError::new(message));
            }
            match result {
                ReadRecordResult::Record | ReadRecordResult::End => break,
                ReadRecordResult::InputEmpty if at_end => {
                    return Err(StageError::new(format!(
                        "line {line} opens a quote that is never closed"
                    ))
                    .with_hint("the file may be cut off; a quote inside a cell is written twice"));
                }
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull if length >= LINE_LIMIT => return Err(too_long(line)),
                ReadRecordResult::OutputFull => self.bytes.resize(self.bytes.len() * 2, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(self.ends.len() * 2, 0),
            }
        }
        self.line += self.parser.line() - feeds_before + u64::from(self.after_return);
        Ok((length, cells))
    }
}
