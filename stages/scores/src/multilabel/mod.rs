//! The `score.multilabel` kind.

mod answers;
mod calibration;
mod lists;
mod measure;
mod options;
mod paired;
mod tables;
mod thresholds;

pub(crate) use options::Multilabel;
pub(crate) use paired::THRESHOLD_PORTS;
use std::collections::BTreeSet;

use answers::{Answers, Labels};
use arbiter_stage::{
    Columns, Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports,
    Scoring, Stage, StageError,
};
use arbiter_tables::quoted;
use measure::Scores;
use thresholds::Thresholds;

use crate::intervals::{Design, group_columns};

/// The most labels that `sets` may list in all, and again `published`.
const MOST_NAMED: usize = 2000;

impl Stage for Multilabel {
    const DECLARATION: Declaration =
        Declaration::new("score.multilabel", Phase::Report, Level::Results, env!("ARBITER_CODE"))
            .inherits_groups("group");

    fn ports(&self) -> Ports {
        let inputs = ["predictions", "data", "tune_predictions", "tune"].into_iter();
        inputs
            .fold(Ports::new(), |ports, name| ports.gathered(name, PortType::Table))
            .input("vocabulary", PortType::Table)
            .output("metrics", PortType::Metrics)
            .output("labels", PortType::Table)
            .output("thresholds", PortType::Table)
            .output("thresholds.csv", PortType::File)
            .output("curves", PortType::Table)
    }

    fn flow(&self) -> Flow {
        let answers = arbiter_stage::Answers::Column(self.truth.clone());
        let predicted = Columns::only(["labels", "probabilities"]);
        let scoring = Scoring::new("data", answers, "id").of("predictions", predicted);
        let (flow, tuning) = (Flow::mixing().scores(scoring), ["tune", "tune_predictions"]);
        flow.only("thresholds", &tuning).only("thresholds.csv", &tuning)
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
        let mut labels = Labels::read(context, "vocabulary")?;
        let ports = ["tune", "tune_predictions"];
        let (tune, _) = Answers::read(context, ports, &self.truth, &[], &mut labels)?;
        let thresholds = Thresholds::fit(&tune, self);
        let tuned_on = BTreeSet::from_iter(tune.ids);
        for name in self.sets.values().flatten().chain(self.published.keys()) {
            labels.add(name)?;
        }
        let (ports, groups) = (["data", "predictions"], group_columns(self.group.as_ref()));
        let (answers, data) = Answers::read(context, ports, &self.truth, groups, &mut labels)?;
        if let Some(id) = answers.ids.iter().find(|id| tuned_on.contains(*id)) {
            return Err(StageError::new(format!(
                "the id {} is in `tune` and in `data`",
                quoted(id)
            ))
            .with_hint("fit thresholds on other rows than those that are scored"));
        }
        let scores = Scores::new(self, &labels, &answers, &thresholds);
        let design = Design::new(&self.bootstrap, &data, groups)?;
        MetricRow::write(&scores.metrics(&design, context)?, context.output("metrics")?)?;
        tables::write(&scores, context)
    }
}
