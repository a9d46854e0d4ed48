//! The rows below the header of a CSV file or a sheet.

use arbiter_stage::StageError;

use super::names::quoted;
use super::options::ReadOptions;
use super::record::Record;

/// Reads the next record, or returns false at the end.
pub(super) type Source = Box<dyn FnMut(&mut Record) -> Result<bool, StageError>>;

/// Cells as text, in rows that can be read any number of times.
pub(super) struct Grid {
    /// Starts at the option `header_line`, or else at the top.
    pub open: Box<dyn Fn() -> Result<Source, StageError>>,
    /// A sheet has none.
    pub separator: Option<u8>,
    pub options: ReadOptions,
}

/// The column names, and where they stand.
#[derive(Clone, Default)]
pub(super) struct Header {
    /// As written. Its line is 0 if the option `names` gave it.
    pub record: Record,
    /// Without the spaces around them.
    pub names: Vec<String>,
    /// Whether a later row that equals the header is data. In joined files it is the next header.
    pub repeats_are_data: bool,
}

/// The records below the header, each as wide as it.
pub(super) struct Body {
    source: Source,
    header: Header,
    /// The cells that a row must have: those up to the last name.
    needed: usize,
    skip_empty_rows: bool,
    /// The first line that was skipped because it equals the header.
    pub repeat: Option<u64>,
}

impl Body {
    pub fn open(grid: &Grid, header: &Header) -> Result<Self, StageError> {
        let (mut source, mut record) = ((grid.open)()?, Record::default());
        while record.line() < header.record.line() && source(&mut record)? {}
        let (needed, skip_empty_rows) = (header.record.filled(), grid.options.skip_empty_rows);
        Ok(Self { source, header: header.clone(), needed, skip_empty_rows, repeat: None })
    }

    pub fn read(&mut self, record: &mut Record) -> Result<bool, StageError> {
        while (self.source)(record)? {
            let (cells, width) = (record.len(), self.header.names.len());
            if (cells < self.needed || self.skip_empty_rows) && record.filled() == 0 {
                continue;
            }
            if cells < self.needed || (cells > width && record.filled() > width) {
                let (line, start) = (record.line(), quoted(record.cell(0)));
                let hint = match cells == width + 1 && line == self.header.record.line() + 1 {
                    true => {
                        "if the header lacks a name, add it, as R does with `col.names = NA`; or else "
                    }
                    false => "",
                };
                let cells = if cells == 1 { "1 cell".to_owned() } else { format!("{cells} cells") };
                return Err(StageError::new(format!(
                    "line {line}, which starts with {start}, has {cells}, but the header has {width}"
                ))
                .with_hint(format!(
                    "{hint}mend or remove the line, and quote cells that hold the separator; \
                     `table.read` also takes `separator`, `quotes` and `header_line`"
                )));
            }
            if self.header.repeats_are_data || !self.header.is_repeated_by(record) {
                return Ok(true);
            }
            self.repeat.get_or_insert(record.line());
        }
        Ok(false)
    }
}

impl Header {
    pub fn new(record: Record) -> Self {
        let names = record.iter().map(|name| name.trim().to_owned()).collect();
        Self { record, names, repeats_are_data: false }
    }

    pub fn is_repeated_by(&self, record: &Record) -> bool {
        let mut names = self.names.iter().enumerate().rev();
        self.names.len() > 1
            && names.all(|(index, name)| {
                record.cell(index).trim_start_matches('\u{feff}').trim_ascii() == name
            })
    }

    /// Whether a column's name has spaces around it, as in `id, town`. Its cells are then padded too.
    pub fn is_padded(&self, index: usize) -> bool {
        !self.record.is_quoted(index) && self.record.cell(index) != self.names[index]
    }
}
