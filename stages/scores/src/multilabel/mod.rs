//! The `score.multilabel` kind.

mod answers;
mod measure;
mod tables;
mod thresholds;

use std::collections::{BTreeMap, BTreeSet};

use arbiter_stage::{
    Context, Declaration, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::intervals::Intervals;
use answers::{Answers, Labels};
use measure::Scores;
use thresholds::{Method, Thresholds};

/// The most labels that `sets` may list in all, and again `published`.
const MOST_NAMED: usize = 2000;

/// Scores a classifier that gives each row any number of labels. Thresholds are fitted on
/// `tune_predictions` and `tune`, and applied to `predictions` and `data`, which must be other rows.
///
/// `tune` and `data` have an `id` and a list of true labels. Predictions have an `id` and the lists
/// `labels` and `probabilities`; a label that is not listed has probability 0. In CSV a list is
/// separated by spaces. `vocabulary` has each `label` that the model knows, and perhaps its
/// `group`. A true label that it lacks is still scored, in the group `unseen`.
///
/// Writes `metrics`; `labels`, with each label's scores beside those of always answering yes;
/// `thresholds` and `thresholds.csv`; and `curves`, the best labels' precision against recall.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Multilabel {
    /// The column of `tune` and `data` that holds the true labels.
    truth: String,
    /// The thresholds behind the main scores. F1 is given for all three methods.
    thresholds: Method,
    /// The threshold of the method `fixed`: a label is given from this probability up.
    fixed: f64,
    /// A label that fewer rows of `tune` have takes the global threshold as its own.
    least_tune_support: u64,
    /// Named lists of labels. Each gets its mean F1 with an interval, and its labels their own F1.
    sets: BTreeMap<String, Vec<String>>,
    /// Another classifier's F1 by label, to show beside ours.
    published: BTreeMap<String, f64>,
    /// How many labels, those with the best F1, have their curve kept.
    curves: usize,
    /// A label that fewer rows of `data` have gets no curve.
    least_support: u64,
    /// Columns of constant text to put first in every table, such as `input: position`.
    describe: BTreeMap<String, String>,
    /// How the sets' intervals are drawn: `resamples`, `confidence` and `seed`.
    bootstrap: Intervals,
}

impl Default for Multilabel {
    fn default() -> Self {
        Self {
            truth: "labels".to_owned(),
            thresholds: Method::PerLabel,
            fixed: 0.5,
            least_tune_support: 1,
            sets: BTreeMap::new(),
            published: BTreeMap::new(),
            curves: 25,
            least_support: 1,
            describe: BTreeMap::new(),
            bootstrap: Intervals::default(),
        }
    }
}

impl Stage for Multilabel {
    const DECLARATION: Declaration =
        Declaration::new("score.multilabel", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        let inputs = ["predictions", "data", "tune_predictions", "tune", "vocabulary"].into_iter();
        inputs
            .fold(Ports::new(), |ports, name| ports.input(name, PortType::Table))
            .output("metrics", PortType::Metrics)
            .output("labels", PortType::Table)
            .output("thresholds", PortType::Table)
            .output("thresholds.csv", PortType::File)
            .output("curves", PortType::Table)
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = self.bootstrap.problems();
        problems.extend(ParamProblem::outside("fixed", self.fixed, 1e-9..=1.0));
        problems.extend(ParamProblem::outside("curves", self.curves, 0..=1000));
        let mut wrong = |param, message: String| problems.push(ParamProblem::new(param, message));
        let in_sets = self.sets.values().map(Vec::len).sum();
        for (param, count) in [("sets", in_sets), ("published", self.published.len())] {
            if count > MOST_NAMED {
                wrong(param, format!("`{param}` names more than {MOST_NAMED} labels"));
            }
        }
        for (name, labels) in &self.sets {
            if labels.is_empty() || BTreeSet::from_iter(labels).len() < labels.len() {
                wrong("sets", format!("the set {} must list labels, each once", quoted(name)));
            }
        }
        if let Some((label, _)) = self.published.iter().find(|it| !(0.0..=1.0).contains(it.1)) {
            wrong("published", format!("the F1 of {} is not from 0 to 1", quoted(label)));
        }
        if self.describe.len() > 8 || self.describe.values().any(|text| text.len() > 200) {
            wrong("describe", "`describe` takes up to 8 texts of up to 200 bytes".to_owned());
        }
        if let Some(name) = self.describe.keys().find(|name| tables::COLUMNS.contains(&&***name)) {
            wrong("describe", format!("the tables already have a column `{name}`"));
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let mut labels = Labels::read(context)?;
        let tune = Answers::read(context, ["tune", "tune_predictions"], &self.truth, &mut labels)?;
        let thresholds = Thresholds::fit(&tune, self);
        let tuned_on = BTreeSet::from_iter(tune.ids);
        for name in self.sets.values().flatten().chain(self.published.keys()) {
            labels.add(name)?;
        }
        let answers = Answers::read(context, ["data", "predictions"], &self.truth, &mut labels)?;
        if let Some(id) = answers.ids.iter().find(|id| tuned_on.contains(*id)) {
            return Err(StageError::new(format!(
                "the id {} is in `tune` and in `data`",
                quoted(id)
            ))
            .with_hint("fit thresholds on other rows than those that are scored"));
        }
        let scores = Scores::new(self, &labels, &answers, &thresholds);
        MetricRow::write(&scores.metrics(context)?, context.output("metrics")?)?;
        tables::write(&scores, context)
    }
}
