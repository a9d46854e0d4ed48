//! `chess.compare`: whether one model finds the labelled moves better than another.

use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use arbiter_stats::Paired;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::score::{Metric, read_joined};

/// Tests the difference between two models' move scores. Ports `a` and `b` each hold one prediction
/// for each position of `data`.
///
/// Writes `metrics` as `score.compare` does: `difference` (a minus b) with its interval, `p_value`,
/// `a` and `b`. Positions count as independent, which those of one game are not. With `solved`,
/// `data` comes from `chess.lines`, and the test pairs whole puzzles.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Compare {
    /// The metric of `chess.score` to compare, or `solved`.
    metric: Metric,
    /// The share of samples in which the interval should hold the true difference. By default 0.95.
    confidence: Option<f64>,
}

impl Stage for Compare {
    const DECLARATION: Declaration =
        Declaration::new("chess.compare", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        let inputs = ["data", "a", "b"].into_iter();
        let ports = inputs.fold(Ports::new(), |ports, name| ports.input(name, PortType::Table));
        ports.output("metrics", PortType::Metrics)
    }

    fn flow(&self) -> Flow {
        crate::score::scoring(&["a", "b"])
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let outside = |it| ParamProblem::outside("confidence", it, 0.5..=0.9999);
        Vec::from_iter(self.confidence.and_then(outside))
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let values = |port| self.metric.terms(context, &read_joined(context, "data", port)?);
        let range = matches!(self.metric, Metric::Agreement | Metric::Solved).then_some(1.0);
        let paired = Paired::of_rows(&values("a")?, &values("b")?, range);
        let confidence = self.confidence.unwrap_or(0.95);
        let metrics = paired.metrics(self.metric.name(), confidence, "too few rows that differ");
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
