//! A table as hashes of its cells, which agree however a program has spelt the values again.

use std::hash::{BuildHasher, Hash};
use std::path::Path;

use arbiter_tables::{Record, Records, key, number};
use foldhash::quality::FixedState;
use hashbrown::HashSet;

/// The most cells that are held of one table.
pub(crate) const MOST_CELLS: usize = 50_000_000;

/// A table's cells, column by column. No result depends on the hashes' values.
#[derive(Clone)]
pub(crate) struct Cells {
    /// In lower case.
    pub names: Vec<String>,
    pub columns: Vec<Vec<u64>>,
    pub rows: usize,
}

fn hash(value: impl Hash) -> u64 {
    FixedState::with_seed(0x243f_6a88_85a3_08d3).hash_one(value)
}

/// pandas reads and writes numbers with errors in the last place, and often as `f32`, so they are
/// compared at that precision. Whole numbers past it may be ids, and are compared exactly.
fn cell(text: &str) -> u64 {
    match (text.trim().parse::<i128>(), number(text)) {
        (Ok(whole), _) if whole.unsigned_abs() > 1 << 24 => hash(whole),
        (_, Ok(None)) => 0,
        (_, Ok(Some(value))) if value.abs() > 16_777_216.0 && value.fract() == 0.0 => {
            hash(value as i128)
        }
        (_, Ok(Some(value))) => hash((value as f32 + 0.0).to_bits()),
        (_, Err(_)) => match key(text).unwrap_or_default().to_lowercase().as_str() {
            "false" => hash(0_f32.to_bits()),
            "true" => hash(1_f32.to_bits()),
            text => hash(text),
        },
    }
}

impl Cells {
    /// Reads up to `most` rows of the columns that `keep` accepts. Gives none if the file is no
    /// table, or too large.
    pub fn read(path: &Path, most: usize, keep: &dyn Fn(&str) -> bool) -> Option<Self> {
        let (mut records, mut record) = (Records::open(path).ok()?, Record::default());
        for _ in 0..=records.titles() {
            records.read(&mut record).ok()?.then_some(())?;
        }
        let names = Vec::from_iter(record.iter().map(|name| name.trim().to_lowercase()));
        let kept = Vec::from_iter(names.iter().map(|name| keep(name)));
        let names = Vec::from_iter(names.into_iter().filter(|name| keep(name)));
        let mut table = Self { columns: vec![Vec::new(); names.len()], names, rows: 0 };
        while table.rows < most && records.read(&mut record).ok()? {
            table.rows += 1;
            if record.len() != kept.len() || table.rows * table.names.len().max(1) > MOST_CELLS {
                return None;
            }
            let cells = record.iter().zip(&kept).filter(|(_, is_kept)| **is_kept);
            for (column, (text, _)) in table.columns.iter_mut().zip(cells) {
                column.push(cell(text));
            }
        }
        Some(table)
    }

    /// The first word of each line, which in a TREC file is the query.
    pub fn first_words(path: &Path) -> Option<Vec<u64>> {
        let (mut records, mut record) = (Records::open(path).ok()?, Record::default());
        let mut words = Vec::new();
        while records.read(&mut record).ok()? {
            words.push(cell(record.iter().next()?.split_whitespace().next()?));
            (words.len() <= MOST_CELLS).then_some(())?;
        }
        Some(words)
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|it| it == name)
    }

    /// A hash for each row, of its cells in `columns`.
    pub fn keys(&self, columns: impl IntoIterator<Item = usize>) -> Vec<u64> {
        let mut keys = vec![0; self.rows];
        for column in columns {
            for (key, cell) in keys.iter_mut().zip(&self.columns[column]) {
                *key = Self::extend_key(*key, *cell);
            }
        }
        keys
    }

    /// The hash of a row that has one more cell.
    pub fn extend_key(key: u64, cell: u64) -> u64 {
        hash((key, cell))
    }

    /// Adds the rows of a table that has the same columns, unless the whole would be too large.
    pub fn append(&mut self, more: &Self) {
        if (self.rows + more.rows) * self.names.len() <= MOST_CELLS {
            self.columns.iter_mut().zip(&more.columns).for_each(|(all, more)| all.extend(more));
            self.rows += more.rows;
        }
    }
}

/// The values that occur. It is only ever looked up, so its order reaches no result.
pub(crate) fn set(values: &[u64]) -> HashSet<u64> {
    values.iter().copied().collect()
}

/// The cells that hold the numbers from 0 to `last`.
pub(crate) fn numbers_to(last: usize) -> HashSet<u64> {
    (0..=last).map(|number| cell(&number.to_string())).collect()
}

pub(crate) fn are_distinct(values: &[u64]) -> bool {
    set(values).len() == values.len()
}
