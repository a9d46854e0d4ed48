//! `diffusion.compare`: whether one generator draws valid positions more often than another.

use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use arbiter_stats::Paired;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{each_part, open};
use crate::rules::Reading;
use crate::{MOST_SAMPLES, Sample};

/// Tests the difference between two generators' shares of strictly valid samples. Ports `a` and `b`
/// hold equally many samples, which are paired by row, since those of one seed share random numbers.
/// Gathered tables are stacked.
///
/// Writes `metrics` as `score.compare` does: `difference` (a minus b) with its interval, `p_value`,
/// `a` and `b`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Compare {
    /// How often the interval should hold the true difference, from 0.5 to 0.9999.
    confidence: f64,
}

impl Default for Compare {
    fn default() -> Self {
        Self { confidence: 0.95 }
    }
}

/// For each sample on `port`, 1 if it is strictly valid and 0 if not.
fn validity(context: &Context, port: &str) -> Result<Vec<f64>, StageError> {
    let mut values = Vec::new();
    let mut append = |path| -> Result<(), StageError> {
        let reader = open(path, MOST_SAMPLES)?;
        if values.len() + reader.rows() > MOST_SAMPLES {
            return Err(StageError::new(format!("it has more than {MOST_SAMPLES} rows in all")));
        }
        each_part(context, &reader, |_, part| {
            let samples = Sample::from_table(part)?;
            values.extend(samples.iter().map(|it| f64::from(Reading::Strict.accepts(&it.tokens))));
            Ok(())
        })
    };
    for input in context.gathered(port) {
        append(input.path.as_path()).map_err(|error| error.at(format_args!("port `{port}`")))?;
    }
    Ok(values)
}

impl Stage for Compare {
    const DECLARATION: Declaration =
        Declaration::new("diffusion.compare", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        let inputs = Ports::new().gathered("a", PortType::Table).gathered("b", PortType::Table);
        inputs.output("metrics", PortType::Metrics)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        Vec::from_iter(ParamProblem::outside("confidence", self.confidence, 0.5..=0.9999))
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let (a, b) = (validity(context, "a")?, validity(context, "b")?);
        if a.len() != b.len() {
            let message = format!("`a` has {} samples, but `b` has {}", a.len(), b.len());
            return Err(StageError::new(message).with_hint("draw both with the same `count`"));
        }
        let paired = Paired::of_rows(&a, &b, Some(1.0));
        let metrics = paired.metrics("valid_strict", self.confidence, "too few samples");
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
