//! Tells the separator, and where the table starts, from the first lines of a text.

use std::collections::BTreeMap;

use super::delimited::Splitter;
use super::{Content, Record};

/// In order of preference where two fit equally: commas are the likeliest to be part of a cell.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
const SAMPLED_RECORDS: usize = 100;
const TITLE_LIMIT: usize = 20;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub separator: u8,
    /// How many records stand above the table.
    pub titles: usize,
    /// How many sampled records have the usual number of cells.
    agreeing: usize,
    width: usize,
}

impl Layout {
    pub fn of(content: &Content, separator: Option<char>) -> Self {
        let head = String::from_utf8_lossy(&content.head);
        let whole_lines = head.rfind(['\r', '\n']).filter(|_| content.cut);
        let head = head[..whole_lines.unwrap_or(head.len())].as_bytes();
        // Excel reads and writes a first line `sep=;`.
        let declared = match head {
            [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => Some(*separator),
            _ => None,
        };
        if let Some(separator) = separator.and_then(|c| u8::try_from(c).ok()).or(declared) {
            let layout = Self::with(head, separator);
            return Self { titles: layout.titles.max(declared.is_some().into()), ..layout };
        }
        let fitting = SEPARATORS.into_iter().rev().map(|separator| Self::with(head, separator));
        let best = fitting.filter(|it| it.width > 1).max_by_key(|it| (it.agreeing, it.width));
        best.unwrap_or(Self::one_column(b','))
    }

    fn one_column(separator: u8) -> Self {
        Self { separator, titles: 0, agreeing: 0, width: 1 }
    }

    fn with(head: &[u8], separator: u8) -> Self {
        let (mut splitter, mut record) = (Splitter::new(head, separator), Record::default());
        let mut sample = Vec::new();
        while sample.len() < SAMPLED_RECORDS && splitter.read(&mut record).unwrap_or(false) {
            sample.push(record.clone());
        }
        let lone = sample.iter().take(TITLE_LIMIT).take_while(|record| record.len() == 1).count();
        let mut widths = BTreeMap::<usize, usize>::new();
        for record in &sample[lone..] {
            *widths.entry(record.len()).or_default() += 1;
        }
        let (width, agreeing) =
            widths.into_iter().max_by_key(|(_, count)| *count).unwrap_or((1, 0));
        // Below lines of one cell, a single line with the separator is one more such cell.
        if width == 1 || (lone > 0 && sample.len() == lone + 1) {
            return Self::one_column(separator);
        }
        let usual = sample.iter().filter(|record| record.len() == width);
        let used = usual.map(Record::filled).max().unwrap_or(0);
        let is_title = |record: &&Record| {
            let comment =
                record.len() != width && record.iter().take(1).any(|c| c.starts_with('#'));
            comment || record.filled() * 2 <= used
        };
        let titles = sample.iter().take(TITLE_LIMIT).take_while(is_title).count();
        Self { separator, titles, agreeing, width }
    }
}
