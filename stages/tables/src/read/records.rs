//! The bare cells of a table in any format, with no header assumed and no types inferred.

use std::io::BufRead;
use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_stage::StageError;

use super::content::{Content, Format};
use super::delimited::{Quotes, Splitter};
use super::layout::Layout;
use super::options::ReadOptions;
use super::parts::Rows;
use super::record::Record;

/// A stream of a table's records, in constant memory.
///
/// Blank rows are skipped. Title lines and the header are records like any other, and records may
/// differ in length. Other formats read as CSV would: the column names come first, an
/// empty cell is empty text, and a list is its items separated by spaces.
pub struct Records {
    format: Format,
    titles: usize,
    source: Source,
}

enum Source {
    Text(Box<Splitter<Box<dyn BufRead + Send>>>),
    Typed { rows: Rows, part: Table, row: usize, line: u64 },
}

impl Records {
    /// Opens a table in any supported format.
    pub fn open(path: &Path) -> Result<Self, StageError> {
        let options = ReadOptions::default();
        let content = Content::open(path, &options)?;
        let format = content.format;
        if format == Format::Delimited {
            let best = Layout::fitting(&content, &options).into_iter().next();
            let (separator, titles) = best.map_or((b',', 0), |it| (it.separator, it.sample.titles));
            let splitter = Box::new(Splitter::new(content.text, separator, Quotes::Doubled));
            return Ok(Self { format, titles, source: Source::Text(splitter) });
        }
        let rows = Rows::open(path, &options)?;
        let part = rows.empty().clone();
        Ok(Self { format, titles: 0, source: Source::Typed { rows, part, row: 0, line: 0 } })
    }

    /// How the table is written.
    pub fn format(&self) -> Format {
        self.format
    }

    /// How many of the first records look like titles: they fill at most half of the columns.
    pub fn titles(&self) -> usize {
        self.titles
    }

    /// Reads the next record into `record`, or returns false at the end. A cut-off archive, a quote
    /// that is never closed and text that is not UTF-8 are errors.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, StageError> {
        let (rows, part, row, line) = match &mut self.source {
            Source::Text(splitter) => {
                while splitter.read(record)? {
                    if record.filled() > 0 {
                        return Ok(true);
                    }
                }
                return Ok(false);
            }
            Source::Typed { rows, part, row, line } => (rows, part, row, line),
        };
        record.clear(*line);
        if *line == 0 {
            for name in part.names() {
                record.text.push_str(name);
                record.end_cell(b',');
            }
        } else {
            while *row == part.rows() {
                let Some(next) = rows.next() else { return Ok(false) };
                (*part, *row) = (next?, 0);
            }
            for array in part.batch().columns() {
                record.push_value(array, *row)?;
                record.end_cell(b',');
            }
            *row += 1;
        }
        *line += 1;
        Ok(true)
    }
}
