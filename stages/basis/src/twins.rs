//! Whether a file that the plan was given repeats the rows of another, labels included.
//!
//! Honest tables agree in some rows too: ids are counted from 1, and where columns take few values
//! every row recurs. So agreement is measured against what those two causes would give.

use arbiter_tables::is_named_like_an_id;
use hashbrown::{HashMap, HashSet};

use crate::cells::{Cells, set};

/// The columns that two tables share.
struct Shared<'a> {
    /// Those of the table with fewer rows, and the same of the other.
    few: Vec<&'a [u64]>,
    many: Vec<&'a [u64]>,
    is_label: Vec<bool>,
}

/// A hash for each row. The column `shifted` is taken from the next row, which gives rows that are
/// like the table's own, and are not copies of them.
fn keys<'a>(columns: impl IntoIterator<Item = &'a [u64]>, shifted: Option<usize>) -> Vec<u64> {
    let mut keys = Vec::new();
    for (at, cells) in columns.into_iter().enumerate() {
        keys.resize(cells.len(), 0);
        let cells = cells.iter().cycle().skip(usize::from(shifted == Some(at)));
        keys.iter_mut().zip(cells).for_each(|(key, cell)| *key = Cells::extend_key(*key, *cell));
    }
    keys
}

/// How many distinct `rows` are `known`.
fn found(rows: &[u64], known: &HashSet<u64>) -> usize {
    rows.iter().filter(|key| known.contains(*key)).collect::<HashSet<_>>().len()
}

/// The share of `rows` that have an equal among them. By Good and Turing's estimate, that is also
/// the chance that a new row from the same source has one.
fn recurrence(rows: &[u64]) -> f64 {
    let mut counts = HashMap::<u64, usize>::new();
    rows.iter().for_each(|key| *counts.entry(*key).or_default() += 1);
    counts.values().filter(|count| **count > 1).sum::<usize>() as f64 / rows.len() as f64
}

impl<'a> Shared<'a> {
    fn new(tables: [&'a Cells; 2], labels: &[&str], keep: impl Fn(&str) -> bool) -> Self {
        let [few, many] =
            if tables[0].rows <= tables[1].rows { tables } else { [tables[1], tables[0]] };
        let mut shared = Self { few: Vec::new(), many: Vec::new(), is_label: Vec::new() };
        for (name, cells) in few.names.iter().zip(&few.columns).filter(|it| keep(it.0)) {
            if let Some(other) = many.find(name) {
                shared.few.push(cells);
                shared.many.push(&many.columns[other]);
                shared.is_label.push(labels.contains(&name.as_str()));
            }
        }
        shared
    }

    /// Whether the larger table has at least half of the other's rows, beyond those that chance
    /// explains. Too few rows for that test count only if `all_count`, and all of them recur.
    fn repeats(&self, all_count: bool) -> bool {
        let (columns, rows) = (self.few.len(), self.few.first().map_or(0, |it| it.len()));
        if rows == 0 || columns < 2 || columns == 2 && rows < 20 {
            return false;
        }
        let [few, many] = [&self.few, &self.many].map(|it| keys(it.iter().copied(), None));
        let (known, distinct) = (set(&many), set(&few).len());
        let common = found(&few, &known);
        if 2 * common < distinct {
            return false;
        }
        let most_varied = (0..columns).max_by_key(|at| set(self.few[*at]).len());
        let shifted = found(&keys(self.few.iter().copied(), most_varied), &known);
        let recurrence = recurrence(&many);
        if all_count && common == distinct && 10 * distinct >= 9 * rows {
            // In a table that was oversampled all rows recur too, but no shifted ones do.
            return recurrence < 0.9 || 10 * shifted < common;
        }
        let chance = (recurrence * distinct as f64).max(shifted as f64);
        let (excess, room) = (common as f64 - chance, distinct as f64 - chance);
        // Two counts of rows are compared, and must be four standard deviations apart.
        let variance = 2.0 * (chance.min(room) + 3.0);
        2.0 * excess >= room && excess >= 4.0 * variance.sqrt() && self.labels_agree(&few, &known)
    }

    /// Whether rows that agree in all else agree in their labels too, far more often than shifted
    /// labels would. Two tables of the same subjects at different times do not.
    fn labels_agree(&self, few: &[u64], known: &HashSet<u64>) -> bool {
        let Some(label) = self.is_label.iter().position(|it| *it) else { return true };
        let [ours, theirs] = [&self.few, &self.many].map(|columns| {
            let features = columns.iter().zip(&self.is_label).filter(|it| !*it.1);
            keys(features.map(|it| *it.0), None)
        });
        let theirs = set(&theirs);
        let conflicts = |rows: &[u64]| {
            let alike = rows.iter().zip(&ours).filter(|(_, features)| theirs.contains(*features));
            alike.filter(|(row, _)| !known.contains(*row)).count()
        };
        4 * conflicts(few) <= conflicts(&keys(self.few.iter().copied(), Some(label)))
    }
}

/// Whether one table repeats most rows of the other, under the same ids or under others.
pub(crate) fn repeats(tables: [&Cells; 2], labels: &[&str]) -> bool {
    let whole = Shared::new(tables, labels, |_| true);
    let bare = Shared::new(tables, labels, |name| !is_named_like_an_id(name));
    whole.repeats(true) || bare.few.len() < whole.few.len() && bare.repeats(false)
}

/// Whether predictions are the truth's own rows, features and all. Good predictions repeat most of
/// the labels, so nothing less shows anything.
pub(crate) fn is_copy(predictions: &Cells, truth: &Cells, labels: &[&str]) -> bool {
    let is_feature = |name: &String| !is_named_like_an_id(name) && !labels.contains(&name.as_str());
    let shared = Shared::new([predictions, truth], labels, |_| true);
    let [few, many] = [&shared.few, &shared.many].map(|it| set(&keys(it.iter().copied(), None)));
    shared.few.len() == predictions.names.len()
        && !labels.is_empty()
        && predictions.names.iter().any(is_feature)
        && few.is_subset(&many)
}
