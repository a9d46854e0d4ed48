//! Whether a command's output only copies cells of the tables that it read, and which ones.
//!
//! Splitting, filtering, sorting, joining, stacking, dropping and renaming columns, and numbering
//! rows all count as copying. One changed value, such as a scaled one, does not.

use std::collections::BTreeMap;

use arbiter_tables::is_named_like_an_id;
use hashbrown::HashMap;

use crate::cells::{Cells, are_distinct, numbers_to, set};

/// Which rows of a table an output holds.
pub(crate) struct Selection {
    /// A bit for each row that it is sure to hold.
    sure: Vec<u64>,
    /// Rows that its columns do not tell apart, and how many of them it holds.
    some_of: Vec<(Vec<usize>, usize)>,
    /// Whether it is of this table alone, and has some row more often than the table does.
    pub repeats: bool,
}

impl Selection {
    /// The rows whose keys are `source`, of which the output has those in `taken`.
    fn new(source: &[u64], taken: &[u64]) -> Self {
        let mut counts = HashMap::<u64, (usize, usize)>::new();
        taken.iter().for_each(|key| counts.entry(*key).or_default().0 += 1);
        for key in source {
            counts.entry(*key).and_modify(|count| count.1 += 1);
        }
        let (mut sure, mut some_of) = (vec![0; source.len().div_ceil(64)], BTreeMap::new());
        for (row, key) in source.iter().enumerate() {
            match counts.get(key) {
                Some((held, all)) if held >= all => sure[row / 64] |= 1 << (row % 64),
                Some((held, _)) => some_of.entry(key).or_insert((Vec::new(), *held)).0.push(row),
                None => {}
            }
        }
        let repeats = counts.values().any(|(held, all)| held > all);
        Self { sure, some_of: some_of.into_values().collect(), repeats }
    }

    /// Whether two selections from one table must share a row.
    pub fn overlaps(&self, other: &Self) -> bool {
        let crowds = |one: &Self, other: &Self| {
            let is_taken = |row: &&usize| other.sure[**row / 64] >> (**row % 64) & 1 == 1;
            let mut groups = one.some_of.iter();
            groups.any(|(rows, held)| held + rows.iter().filter(is_taken).count() > rows.len())
        };
        self.sure.iter().zip(&other.sure).any(|(one, other)| one & other != 0)
            || crowds(self, other)
            || crowds(other, self)
    }
}

/// What an output took from one table.
pub(crate) struct Taken {
    /// The table's place among those given.
    pub table: usize,
    /// The table's name of each column that was taken, by the output's.
    pub columns: BTreeMap<String, String>,
    /// The output's columns that only number its rows, or name their part.
    pub labels: Vec<String>,
    pub selection: Selection,
}

/// Whether a new column of `output` only numbers rows, of which there were `rows`, or names their part.
fn is_label(output: &Cells, column: usize, rows: usize) -> bool {
    let (name, values) = (output.names[column].as_str(), set(&output.columns[column]));
    if ["split", "part", "subset", "partition", "fold"].contains(&name) {
        return values.len() <= 1;
    }
    // A number may recur only with its whole row, or it could be an answer.
    (name.is_empty() || is_named_like_an_id(name))
        && values.len() == set(&output.keys(0..output.names.len())).len()
        && values.is_subset(&numbers_to(rows.max(output.rows) + 1))
}

/// Columns of an output, each with the column of one table that it may copy.
type Pairs = Vec<(usize, usize)>;

/// The pairs of each table, and the columns of `output` that must be copies. None if one of those
/// has no source.
fn pairs(output: &Cells, tables: &[&Cells]) -> Option<(Vec<Pairs>, Vec<usize>)> {
    let (mut pairs, mut needed) = (vec![Vec::new(); tables.len()], Vec::new());
    for (column, (name, cells)) in output.names.iter().zip(&output.columns).enumerate() {
        let named = tables.iter().enumerate();
        let mut sources = Vec::from_iter(named.filter_map(|(at, it)| Some((at, it.find(name)?))));
        if sources.is_empty() && is_label(output, column, tables.iter().map(|it| it.rows).sum()) {
            continue;
        }
        if sources.is_empty() {
            let renamed = |(at, table): (usize, &&Cells)| {
                let is_free = |source: &usize| {
                    output.find(&table.names[*source]).is_none()
                        && pairs[at].iter().all(|(_, taken)| taken != source)
                };
                let has_values = |source: &usize| {
                    let values = set(&table.columns[*source]);
                    cells.iter().all(|cell| values.contains(cell))
                };
                Some((at, (0..table.names.len()).filter(is_free).find(has_values)?))
            };
            sources.push(tables.iter().enumerate().find_map(renamed)?);
        }
        sources.into_iter().for_each(|(at, source)| pairs[at].push((column, source)));
        needed.push(column);
    }
    Some((pairs, needed))
}

/// What `output` took from each of `tables` that it needs. None if some cell is no copy.
pub(crate) fn taken(output: &Cells, tables: &[&Cells]) -> Option<Vec<Taken>> {
    let (pairs, needed) = pairs(output, tables)?;
    let labels = (0..output.names.len()).filter(|column| needed.binary_search(column).is_err());
    let labels = Vec::from_iter(labels.map(|column| output.names[column].clone()));
    let mut order = Vec::from_iter((0..tables.len()).filter(|at| !pairs[*at].is_empty()));
    order.sort_by_key(|at| std::cmp::Reverse(pairs[*at].len()));
    let mut covered = vec![vec![false; output.rows]; output.names.len()];
    let (mut is_begun, mut all) = (vec![false; output.names.len()], Vec::new());
    for at in order {
        let (table, pairs) = (tables[at], &pairs[at]);
        // A joined table must leave the command no choice of row: a choice could spell the answers.
        let key = Vec::from_iter(pairs.iter().filter(|it| is_begun[it.0]).map(|it| it.1));
        let is_joined = !all.is_empty() && pairs.len() < needed.len();
        if is_joined && (key.is_empty() || !are_distinct(&table.keys(key))) {
            continue;
        }
        let ours = output.keys(pairs.iter().map(|pair| pair.0));
        let theirs = table.keys(pairs.iter().map(|pair| pair.1));
        let (known, mut is_needed) = (set(&theirs), false);
        for row in (0..output.rows).filter(|row| known.contains(&ours[*row])) {
            for (column, _) in pairs {
                is_needed |= !std::mem::replace(&mut covered[*column][row], true);
            }
        }
        if is_needed {
            pairs.iter().for_each(|(column, _)| is_begun[*column] = true);
            let names = |(ours, theirs): &(usize, usize)| {
                (output.names[*ours].clone(), table.names[*theirs].clone())
            };
            let (columns, selection) =
                (pairs.iter().map(names).collect(), Selection::new(&theirs, &ours));
            all.push(Taken { table: at, columns, labels: labels.clone(), selection });
        }
    }
    // A join repeats the rows that it looks up.
    if all.len() > 1 {
        all.iter_mut().for_each(|it| it.selection.repeats = false);
    }
    let is_whole = needed.iter().all(|column| !covered[*column].contains(&false));
    (is_whole && !all.is_empty()).then_some(all)
}

/// Whether `output` holds every row of each of `parts` once, and no other.
pub(crate) fn is_stack(output: &Cells, parts: &[&Cells]) -> bool {
    // The column with no name is the index that pandas adds.
    let named = Vec::from_iter((0..output.names.len()).filter(|at| !output.names[*at].is_empty()));
    let mut theirs = Vec::new();
    for part in parts {
        let columns: Option<Vec<usize>> =
            named.iter().map(|at| part.find(&output.names[*at])).collect();
        let Some(columns) = columns else { return false };
        theirs.extend(part.keys(columns));
    }
    let mut ours = output.keys(named);
    ours.sort_unstable();
    theirs.sort_unstable();
    ours == theirs
}
