//! Finds the header among the first records, and refuses one that could be a row of data.

use std::collections::BTreeMap;

use arbiter_stage::StageError;

use super::body::{Grid, Header};
use super::content::Content;
use super::delimited::{Quotes, Splitter};
use super::names::quoted;
use super::number::{is_missing, is_number, parse_bool, parse_whole};
use super::record::Record;

const SAMPLED_RECORDS: usize = 100;
const SAMPLED_BYTES: usize = 32 << 20;
const TITLE_LIMIT: usize = 20;

/// The first records of a file that hold anything.
pub(super) struct Sample {
    pub records: Vec<Record>,
    /// What ended it early.
    pub error: Option<StageError>,
    /// The usual number of cells, and how many records have it.
    pub width: usize,
    pub agreeing: usize,
    /// How many of the first records have one cell, and how many look like titles.
    pub lone: usize,
    pub titles: usize,
}

pub(super) fn is_comment(record: &Record) -> bool {
    record.cell(0).starts_with('#') || record.cell(0).starts_with("sep=")
}

impl Sample {
    /// The records in the whole lines of a text's head, from the line `first`.
    pub fn of_head(content: &Content, separator: u8, quotes: Quotes, first: Option<u64>) -> Self {
        let head = String::from_utf8_lossy(&content.head);
        let whole_lines = head.rfind(['\r', '\n']).filter(|_| content.cut);
        let head = &head.as_bytes()[..whole_lines.unwrap_or(head.len())];
        let mut splitter = Splitter::new(head, separator, quotes).start_at(first).ok();
        Self::take(|record| splitter.as_mut().map_or(Ok(false), |it| it.read(record)))
    }

    pub fn take(mut read: impl FnMut(&mut Record) -> Result<bool, StageError>) -> Self {
        let (mut records, mut record, mut error, mut bytes) = (vec![], Record::default(), None, 0);
        while records.len() < SAMPLED_RECORDS && bytes < SAMPLED_BYTES {
            match read(&mut record) {
                Ok(true) if record.filled() == 0 => {}
                Ok(true) => {
                    bytes += record.bytes();
                    records.push(record.clone());
                }
                end => {
                    error = end.err();
                    break;
                }
            }
        }
        let top = || records.iter().take(TITLE_LIMIT);
        let lone = top().take_while(|record| record.len() == 1).count();
        let mut widths = BTreeMap::<usize, usize>::new();
        for record in &records[lone..] {
            *widths.entry(record.len()).or_default() += 1;
        }
        let (width, agreeing) = match widths.into_iter().max_by_key(|(_, count)| *count) {
            // Below lines of one cell, a single line with the separator is one more such cell.
            Some(usual) if usual.0 > 1 && (lone == 0 || records.len() > lone + 1) => usual,
            _ => (1, 0),
        };
        let usual = records.iter().filter(|record| record.len() == width);
        let used = usual.map(Record::filled).max().unwrap_or(0);
        let is_title = |record: &&Record| match width {
            1 => record.cell(0).starts_with("sep="),
            _ => (record.len() != width && is_comment(record)) || record.filled() * 2 <= used,
        };
        let titles = top().take_while(is_title).count();
        Self { records, error, width, agreeing, lone, titles }
    }

    /// The cells of a column below the header, apart from gaps and repeats of the header.
    fn below<'a>(&'a self, header: &'a Header, index: usize) -> impl Iterator<Item = &'a str> {
        let rows = self.records.iter().filter(|it| it.line() > header.record.line());
        let rows = rows.filter(|record| !header.is_repeated_by(record));
        rows.map(move |record| record.cell(index).trim()).filter(|cell| !is_missing(cell))
    }

    fn all_below(&self, header: &Header, index: usize, test: impl Fn(&str) -> bool) -> bool {
        let mut cells = self.below(header, index).peekable();
        cells.peek().is_some() && cells.all(test)
    }

    /// Whether a word stands above a column of numbers or truth values, as no row of data would.
    pub fn confirms(&self, header: &Header) -> bool {
        let is_value = |cell: &str| is_number(cell) || parse_bool(cell).is_some();
        header.names.iter().enumerate().any(|(index, name)| {
            let is_word = name.contains(char::is_alphabetic) && !is_missing(name);
            is_word && !is_value(name) && self.all_below(header, index, is_value)
        })
    }

    /// A number among the names, unless they are years or pandas' `0,1,2` above other values.
    fn number_in<'a>(&self, header: &'a Header, confirmed: bool) -> Option<&'a str> {
        let names = header.names.iter().enumerate();
        let numbers = names.filter(|(_, name)| {
            name.contains(char::is_numeric) && name.split_ascii_whitespace().all(is_number)
        });
        let (places, numbers): (Vec<usize>, Vec<&String>) = numbers.unzip();
        let some_column = |test: &dyn Fn(&str) -> bool| {
            places.len() > 1 && places.iter().any(|index| self.all_below(header, *index, test))
        };
        let is_year = |cell: &str| matches!(parse_whole(cell), Some(1800..=2100));
        let are_years = numbers.iter().all(|name| is_year(name))
            && numbers.is_sorted()
            && some_column(&|cell| !is_year(cell));
        let are_counted = numbers.iter().enumerate().all(|(at, name)| **name == at.to_string())
            && ((confirmed && places.len() > 1)
                || header.names[0].is_empty()
                || some_column(&|cell| parse_whole(cell).is_none()));
        numbers.first().filter(|_| !are_years && !are_counted).map(|name| name.as_str())
    }

    /// A name that is of one kind with the cells below it.
    fn cell_in<'a>(&self, header: &'a Header) -> Option<&'a str> {
        let shape = |text: &str| -> Vec<String> {
            let words = text.split(|c: char| c.is_ascii_digit());
            words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
        };
        let is_like_its_cells = |(index, name): &(usize, &String)| match name.as_str() {
            "" => false,
            name if is_missing(name) => self.all_below(header, *index, is_number),
            name if parse_bool(name).is_some() => true,
            name if is_number(name) => false,
            name => {
                let has_digit = name.contains(|c: char| c.is_ascii_digit());
                self.below(header, *index).any(|cell| cell == name)
                    || (has_digit && self.all_below(header, *index, |it| shape(it) == shape(name)))
            }
        };
        header.names.iter().enumerate().find(is_like_its_cells).map(|(_, name)| name.as_str())
    }

    /// Whether the records above the header are set off from it, or say that they are comments.
    fn has_plain_titles(&self) -> bool {
        let last = &self.records[self.titles - 1];
        self.records[..self.titles].iter().all(is_comment)
            || self.records[self.titles].line() > last.line() + 1
    }
}

pub(super) fn find(grid: &Grid) -> Result<Header, StageError> {
    if !grid.options.names.is_empty() {
        let mut record = Record::default();
        for name in &grid.options.names {
            record.text.push_str(name);
            record.end_cell(b',');
        }
        return Ok(Header::new(record));
    }
    let (sample, is_stated) = (Sample::take((grid.open)()?), grid.options.header_line.is_some());
    let Some(record) = sample.records.get(if is_stated { 0 } else { sample.titles }) else {
        return Err(sample.error.unwrap_or(StageError::new("the file ends before any header")));
    };
    let header = Header::new(record.clone());
    if is_stated {
        return Ok(header);
    }
    let (line, confirmed) = (record.line(), sample.confirms(&header));
    let fault = if let Some(number) = sample.number_in(&header, confirmed) {
        format!("should name the columns, but holds the number {}", quoted(number))
    } else if confirmed {
        return Ok(header);
    } else if let Some(cell) = sample.cell_in(&header) {
        format!("should name the columns, but {} is like the cells below it", quoted(cell))
    } else if sample.titles > 0 && !sample.has_plain_titles() {
        format!("could be the header, and so could line {}", sample.records[0].line())
    } else {
        return Ok(header);
    };
    let separator = match &header.names[..] {
        [name] if name.contains(' ') => " (and `separator: \" \"` if spaces part the cells)",
        _ if sample.lone > 0 && sample.titles > 0 => {
            " (or `separator: \",\"` if it has one column)"
        }
        _ => "",
    };
    Err(StageError::new(format!("line {line} {fault}")).with_hint(format!(
        "read the file with `table.read`, and set `header_line: {line}` if that is the header, or \
         `names` if it has none{separator}"
    )))
}
