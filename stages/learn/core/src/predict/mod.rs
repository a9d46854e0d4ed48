//! The kind `predict`, and a run's trained models.

mod choice;
mod trained;

use std::path::Path;

use arbiter_stage::{
    Comparison, Context, Declaration, Flow, Level, Phase, PortType, Ports, Stage, StageError,
};
pub use choice::trained_checkpoint;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use trained::Trained;

use crate::{Families, Model, WITHOUT_BURN};

/// How far an audit lets a recomputed prediction be from the recorded one. It is for a value, and
/// for the logarithm of a probability: an absolute bound on probabilities would let a tiny one, and
/// with it the log-likelihood, be forged.
pub const TOLERANCE: f64 = 1e-4;
/// Probabilities below this count as equal. Some devices round them to zero.
const NEGLIGIBLE: f32 = 1e-30;

/// Whether two probabilities differ by no more than an audit puts down to rounding.
pub fn probabilities_agree(recorded: f32, rerun: f32) -> bool {
    probability_distance(recorded, rerun) <= TOLERANCE
}

/// The distance between two probabilities' logarithms.
pub fn probability_distance(one: f32, other: f32) -> f64 {
    let floored = |p: f32| f64::from(if (0.0..NEGLIGIBLE).contains(&p) { NEGLIGIBLE } else { p });
    libm::log(floored(one) / floored(other)).abs()
}

/// Applies a model to every row of a table.
///
/// Reads `model` (a checkpoint) and `data` (a table like the one it learns from), and writes
/// `predictions`, one row for each. For a student the columns are `id`, `move` (the most probable),
/// `value` (empty for a ranker), and the lists `legal_moves` and `probabilities`. For a classifier
/// they are `id`, `input`, and the lists `labels` and `probabilities`: up to 100 labels, the
/// likeliest first. For `model.mlp` they are the id, `prediction` and each class's
/// `probability_<class>`. A row's prediction depends on no other row, nor on the number of
/// cores.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Predict {
    #[serde(skip)]
    pub(crate) families: Families,
}

impl Stage for Predict {
    const DECLARATION: Declaration =
        Declaration::new("predict", Phase::Model, Level::Models, env!("ARBITER_CODE"))
            .parallel()
            .on_device()
            .unavailable(WITHOUT_BURN);

    fn ports(&self) -> Ports {
        Ports::new()
            .input("model", PortType::Checkpoint)
            .input("data", PortType::Table)
            .output("predictions", PortType::Table)
    }

    fn flow(&self) -> Flow {
        Flow::mixing().predicts("predictions", "model", "data")
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let model = Model::on_port(context, &self.families)?;
        model.architecture.predict(&model, context)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        Model::on_port(context, &self.families)?.architecture.check_predictions(context)
    }

    fn compare(
        &self,
        _port: &str,
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        self.families.compare_predictions(recorded, rerun)
    }
}
