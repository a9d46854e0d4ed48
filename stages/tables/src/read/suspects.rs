//! Rows and quotes that have a second plausible reading, and so are refused.

use arbiter_stage::StageError;

use super::infer::Evidence;
use super::names::quoted;
use super::number::{is_missing, is_number};
use super::record::Record;

/// What people write for a number that they lack. It is read as text, but is no unit.
const PLACEHOLDERS: [&str; 7] = ["?", "-", "--", ".", "..", "unknown", "missing"];

/// Watches for quotes that are part of the text. Files with tabs or bars are written both ways.
pub(super) struct StrayQuotes {
    separator: char,
    any_quoted: bool,
    any_stray: bool,
    /// For each column, whether a word stood in quotes without need, and whether one stood bare.
    words: Vec<[bool; 2]>,
}

impl StrayQuotes {
    pub fn new(separator: u8, columns: usize) -> Self {
        let words = vec![[false; 2]; columns];
        Self { separator: separator.into(), any_quoted: false, any_stray: false, words }
    }

    pub fn see(&mut self, record: &Record) -> Result<(), StageError> {
        let has_quotes = !record.quoted.is_empty();
        self.any_quoted |= has_quotes;
        let mut is_mixed = false;
        for (index, (cell, [needless, bare])) in record.iter().zip(&mut self.words).enumerate() {
            let is_word = || !is_missing(cell.trim()) && !is_number(cell.trim());
            if has_quotes && record.is_quoted(index) {
                // Excel quotes commas and semicolons whatever the separator is.
                let has_need = cell.contains([self.separator, ',', ';', '"', '\r', '\n']);
                *needless = *needless || (!has_need && cell == cell.trim() && is_word());
            } else {
                self.any_stray |= cell.contains('"');
                *bare = *bare || (cell.starts_with(char::is_alphabetic) && is_word());
            }
            is_mixed |= *needless && *bare;
        }
        let is_row = |line: &str| line.matches(self.separator).count() + 1 == record.len();
        let cells = &record.text[..record.ends.last().copied().unwrap_or(0)];
        let fault = if has_quotes && cells.contains('\n') && cells.lines().all(is_row) {
            "has a quote that either encloses the next rows or is part of the text"
        } else if is_mixed || (self.any_quoted && self.any_stray) {
            "leaves open whether the file's quotes enclose cells or are part of the text"
        } else {
            return Ok(());
        };
        Err(StageError::new(format!("line {} {fault}", record.line())).with_hint(
            "read the file with `table.read`, and set `quotes: literal` to keep every quote, or \
             `quotes: doubled` if they enclose cells",
        ))
    }
}

/// Watches for a last row of totals: its first cell says so, and no cell above it does.
#[derive(Default)]
pub(super) struct Totals {
    last: Option<Record>,
    labels: usize,
}

impl Totals {
    pub fn see(&mut self, record: &Record) {
        let Some((_, label)) = record.label() else { return };
        let words = ["total", "totals", "grand total", "sum"];
        if words.iter().any(|word| label.eq_ignore_ascii_case(word)) {
            self.labels += 1;
            self.last = Some(record.clone());
        } else if self.last.is_some() {
            self.last = None;
        }
    }

    /// The row's line, and the column of its label.
    pub fn found(&self, columns: &[Evidence]) -> Option<(u64, usize)> {
        let record = self.last.as_ref().filter(|_| self.labels == 1)?;
        let (index, label) = record.label()?;
        // In a list of words, `total` is one of them.
        let stands_out = label.starts_with(char::is_uppercase)
            || record.iter().any(str::is_empty)
            || columns.get(index)?.is_numeric_above(record.line());
        let has_sums = record.iter().any(|cell| is_number(cell.trim()));
        (stands_out && has_sums && index < columns.len()).then_some((record.line(), index))
    }
}

/// The columns of numbers that `first` would turn into text, if it looks like a row of units.
/// `columns` have seen every other row.
pub(super) fn spoiled_by_units(first: &Record, columns: &[Evidence]) -> Vec<usize> {
    let cells = || first.iter().map(str::trim).take(columns.len());
    let is_unit = |cell: &str| {
        !is_missing(cell) && !PLACEHOLDERS.iter().any(|it| it.eq_ignore_ascii_case(cell))
    };
    let spoils = |(index, cell): &(usize, &str)| columns[*index].is_numeric() && is_unit(cell);
    let spoiled = Vec::from_iter(cells().enumerate().filter(spoils).map(|(index, _)| index));
    let has_gap = || cells().zip(columns).any(|(cell, it)| cell.is_empty() && !it.is_blank());
    if !cells().any(is_number) && (spoiled.len() > 1 || has_gap()) { spoiled } else { Vec::new() }
}

pub(super) fn not_data(line: u64, what: &str, column: &str) -> StageError {
    let hint =
        format!("remove it or, if it is data, give `table.read` {} under `text`", quoted(column));
    StageError::new(format!("line {line} looks like a row of {what}")).with_hint(hint)
}
