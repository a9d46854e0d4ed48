//! A classifier's answers, as a table holds them.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::table::{Table, column};
use arbiter_stage::StageError;
use arbiter_tables::quoted;

/// The most labels that a row lists, and the least probability. Nearly all of some 1,600 labels
/// are out of the question in any one row.
const MOST_LISTED: usize = 100;
const LEAST_LISTED: f32 = 1e-4;

/// The likeliest labels of one puzzle. Any other counts as having probability 0.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelPrediction<'a> {
    /// The puzzle's id.
    pub id: &'a str,
    /// At most 100 labels with their probabilities, which fall, and are at least 0.0001.
    pub probabilities: Vec<(&'a str, f32)>,
}

impl<'a> LabelPrediction<'a> {
    /// Keeps the likeliest of `all`.
    pub fn new(id: &'a str, all: impl Iterator<Item = (&'a str, f32)>) -> Self {
        let mut probabilities: Vec<_> = all.filter(|entry| entry.1 >= LEAST_LISTED).collect();
        probabilities.sort_by(|one, other| other.1.total_cmp(&one.1));
        probabilities.truncate(MOST_LISTED);
        probabilities.shrink_to_fit();
        Self { id, probabilities }
    }

    /// The columns `id`, `input`, `labels` and `probabilities`.
    pub fn to_table(rows: &[Self], input: crate::Input) -> Result<Table, StageError> {
        let lists = || rows.iter().map(|row| row.probabilities.iter());
        Ok(Table::new([
            ("id", column(rows.iter().map(|row| row.id))),
            ("input", column(rows.iter().map(|_| input.to_string()))),
            ("labels", column(lists().map(|list| Vec::from_iter(list.map(|it| it.0))))),
            ("probabilities", column(lists().map(|list| Vec::from_iter(list.map(|it| it.1))))),
        ])?)
    }

    /// Reads what [`Self::to_table`] wrote.
    pub fn from_table(table: &'a Table) -> Result<Vec<Self>, StageError> {
        let lists = table.get::<Vec<&str>>("labels")?.into_iter();
        let lists = lists.zip(table.get::<Vec<f32>>("probabilities")?);
        let row = |(id, (labels, probabilities)): (&'a str, (Vec<&'a str>, Vec<f32>))| {
            if labels.len() != probabilities.len() {
                let message = format!("{} has not one probability for each label", quoted(id));
                return Err(StageError::new(message));
            }
            Ok(Self { id, probabilities: labels.into_iter().zip(probabilities).collect() })
        };
        table.get::<&str>("id")?.into_iter().zip(lists).map(row).collect()
    }

    /// Why a model with the `known` labels cannot have made it, if it cannot.
    pub fn fault(&self, known: &BTreeSet<&str>) -> Option<String> {
        let (listed, mut met) = (&self.probabilities, BTreeSet::new());
        let fault = if listed.len() > MOST_LISTED {
            "lists too many labels"
        } else if !listed.iter().all(|(label, _)| known.contains(label) && met.insert(label)) {
            "lists a label twice, or one that the model does not know"
        } else if !listed.iter().all(|entry| (LEAST_LISTED..=1.0).contains(&entry.1)) {
            "has a probability that is not from 0.0001 to 1"
        } else if !listed.is_sorted_by(|one, other| one.1 >= other.1) {
            "does not list the likeliest labels first"
        } else {
            return None;
        };
        Some(format!("the prediction for {} {fault}", quoted(self.id)))
    }

    /// The widest difference from `other` in the logarithm of a probability. A label that only one
    /// lists differs by as much as it exceeds what the other may have left out.
    pub fn distance(&self, other: &Self) -> f64 {
        let excess = |one: &Self, other: &Self| {
            let listed = BTreeMap::from_iter(other.probabilities.iter().copied());
            let cut = other.probabilities.get(MOST_LISTED - 1).map_or(LEAST_LISTED, |it| it.1);
            let gaps = one.probabilities.iter().map(|(label, own)| {
                libm::log(f64::from(*own) / f64::from(*listed.get(label).unwrap_or(&cut)))
            });
            gaps.map(|gap| if gap.is_nan() { f64::INFINITY } else { gap }).fold(0.0, f64::max)
        };
        excess(self, other).max(excess(other, self))
    }
}
