//! Whether a table repeats another's answers, where the graph does not say that they share rows.
//!
//! Two honest tables can agree in some rows, since ids are counted from 1 and rows have twins. So
//! these tests ask for more agreement than chance gives.

use arbiter_stage::Columns;
use hashbrown::HashMap;

use crate::cells::{Cells, are_distinct, set};

/// The keys of both tables' rows, by the columns that they share, and how many those are.
fn shared(one: &Cells, other: &Cells, keep: impl Fn(&str) -> bool) -> ([Vec<u64>; 2], usize) {
    let names = one.names.iter().enumerate().filter(|(_, name)| keep(name));
    let pairs = Vec::from_iter(names.filter_map(|(at, name)| Some((at, other.find(name)?))));
    let keys = [one.keys(pairs.iter().map(|it| it.0)), other.keys(pairs.iter().map(|it| it.1))];
    (keys, pairs.len())
}

/// How many of `rows` occur in `table`; none if some are twins, since such rows recur by chance.
fn recurring(rows: &[u64], table: &[u64]) -> usize {
    let known = set(table);
    rows.iter().filter(|key| known.contains(*key)).count() * usize::from(are_distinct(rows))
}

/// Whether the `columns` of `other` give the `target` of rows of `truth`: by their `id` under any
/// column's name, or in rows that are copies but for the id.
pub(crate) fn gives_answers(
    truth: &Cells,
    other: &Cells,
    columns: &Columns,
    [id, target]: [&str; 2],
) -> bool {
    let Some(answers) = truth.find(target).map(|at| &truth.columns[at]) else { return true };
    if let (Some(ours), Some(theirs)) = (truth.find(id), other.find(id)) {
        let by_id: HashMap<&u64, &u64> = truth.columns[ours].iter().zip(answers).collect();
        let rows = other.columns[theirs].iter().enumerate();
        let common = Vec::from_iter(rows.filter_map(|(row, id)| Some((row, **by_id.get(id)?))));
        let repeats = |(name, cells): (&String, &Vec<u64>)| {
            columns.has(name) && common.iter().all(|(row, answer)| cells[*row] == *answer)
        };
        if !common.is_empty() && other.names.iter().zip(&other.columns).any(repeats) {
            return true;
        }
    }
    let ([ours, theirs], count) = shared(truth, other, |name| name != id && columns.has(name));
    let has_target = other.find(target).is_some() && columns.has(target);
    has_target && count >= 2 && 2 * recurring(&ours, &theirs) >= ours.len()
}

/// Whether `other` has the shape of predictions for `truth`: a cell for each row and no column in
/// common, or an id and a new column of the values that `target` has.
pub(crate) fn may_be_predictions(truth: &Cells, other: &Cells, target: &str) -> bool {
    let new = other.names.iter().zip(&other.columns).filter(|(name, _)| truth.find(name).is_none());
    let new = Vec::from_iter(new.map(|(_, cells)| cells));
    let classes = truth.find(target).map(|at| set(&truth.columns[at])).unwrap_or_default();
    match (&new[..], other.names.len()) {
        (new, all) if new.len() == all => (other.rows + 1) * all >= truth.rows,
        ([cells], 2) => cells.iter().all(|cell| classes.contains(cell)),
        _ => false,
    }
}
