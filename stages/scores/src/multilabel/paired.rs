//! A set's mean F1 at thresholds that were fitted before, measured so that it can be compared with
//! another classifier's.

use arbiter_artifacts::Digest;
use arbiter_stage::{Context, StageError};
use arbiter_stats::mean;
use arbiter_tables::{Keep, load_columns, numbers};

use super::Multilabel;
use super::answers::{Answers, Labels};
use crate::intervals::decisions::{Average, Decisions, Measure};
use crate::intervals::{Design, Measurement, Spread, group_columns};

/// The ports of `score.compare` that hold the thresholds of `a` and of `b`.
pub(crate) const THRESHOLD_PORTS: [&str; 2] = ["a_thresholds", "b_thresholds"];

/// By the label's place.
fn read_thresholds(context: &Context, port: &str) -> Result<Vec<f64>, StageError> {
    let table = load_columns(context.input(port)?, |_| Keep::Label)?;
    let checked = |(row, cell): (usize, Option<f64>)| {
        cell.filter(|threshold| *threshold > 0.0 && *threshold <= 1.0).ok_or_else(|| {
            StageError::new(format!("row {} needs a threshold above 0, up to 1", row + 1))
        })
    };
    numbers(&table, "threshold")?.into_iter().enumerate().map(checked).collect()
}

impl Multilabel {
    /// The predictions on `port`, which is `a` or `b`. Its thresholds are also its vocabulary.
    pub(crate) fn measure(
        &self,
        context: &Context,
        port: &'static str,
        metric: &str,
    ) -> Result<(Measurement, Design), StageError> {
        let names = metric.strip_prefix("f1_macro.").and_then(|set| self.sets.get(set));
        let names = names.expect("`score.compare` has checked the metric");
        let fitted = THRESHOLD_PORTS[usize::from(port == "b")];
        let mut labels = Labels::read(context, fitted)?;
        let thresholds =
            read_thresholds(context, fitted).map_err(|it| it.at(format!("`{fitted}`")))?;
        let set = names.iter().map(|name| labels.add(name)).collect::<Result<Vec<_>, _>>()?;
        let groups = group_columns(self.group.as_ref());
        let (answers, truth) =
            Answers::read(context, ["truth", port], &self.truth, groups, &mut labels)?;
        let design = Design::new(&self.bootstrap, &truth, groups)?;

        // A label past the vocabulary has no probabilities, so any threshold serves.
        let threshold = |label: usize| thresholds.get(label).copied().unwrap_or(1.0);
        let f1 = |label: &usize| answers.by_label[*label].counts(threshold(*label)).f1().max(0.0);
        let rows = answers.decisions(&set, threshold);
        let decisions = design.sample.as_ref().map(|sample| {
            Decisions::new(sample, set.len(), false, |row| rows[row].iter().copied())
        });
        let left_out = decisions.as_ref().map(|it| it.average_left_out(Measure::F1, Average::All));
        let measurement = Measurement {
            value: mean(&Vec::from_iter(set.iter().map(f1))),
            spread: left_out.map_or(Spread::Unknown, Spread::jackknife),
            marks: rows.iter().map(|row| mark(row)).collect(),
            count: decisions.as_ref().map(Decisions::balanced_count),
            range: Some(1.0),
            is_binary: false,
        };
        Ok((measurement, design))
    }
}

/// A number that is equal for two rows that were given the same labels.
fn mark(row: &[(usize, bool, bool)]) -> f64 {
    let given = row.iter().filter(|(_, _, is_given)| *is_given);
    let bytes = Vec::from_iter(given.flat_map(|(place, ..)| (*place as u64).to_le_bytes()));
    Digest::of(&bytes).to_u64() as f64
}
