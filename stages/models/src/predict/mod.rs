//! The kind `predict`, and the same answers for positions that are in no table.

mod choice;
mod compare;
#[cfg(feature = "models")]
pub(crate) mod moves;
mod trained;

use std::path::Path;

use arbiter_chess::{LabelledPosition, MovePrediction};
use arbiter_stage::{
    Comparison, Context, Declaration, Level, Phase, PortType, Ports, Stage, StageError,
};
pub use choice::trained_checkpoint;
pub(crate) use compare::TOLERANCE;
pub use compare::probabilities_agree;
#[cfg(feature = "models")]
pub use moves::MovePredictor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use trained::Trained;

use crate::Model;

/// What is wrong with a table of move predictions, as far as can be told without the model.
pub(crate) fn move_faults(context: &Context) -> Result<Vec<String>, StageError> {
    Ok(MovePrediction::violations(
        &MovePrediction::read(context.output("predictions")?)?,
        &LabelledPosition::read(context.input("data")?).map_err(|error| error.at("`data`"))?,
    ))
}

/// Applies a model to every row of a table.
///
/// Reads `model` (a checkpoint) and `data` (a table like the one it learns from), and writes
/// `predictions`, one row for each. For a student the columns are `id`, `move` (the most probable),
/// `value` (empty for a ranker), and the lists `legal_moves` and `probabilities`. For a classifier
/// they are `id`, `input`, and the lists `labels` and `probabilities`: up to 100 labels, the
/// likeliest first. A row's prediction depends on no other row, nor on the number of cores.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Predict {}

impl Stage for Predict {
    const DECLARATION: Declaration =
        Declaration::new("predict", Phase::Model, Level::Models, crate::CODE)
            .parallel()
            .on_device()
            .unavailable(crate::WITHOUT_BURN);

    fn ports(&self) -> Ports {
        Ports::new()
            .input("model", PortType::Checkpoint)
            .input("data", PortType::Table)
            .output("predictions", PortType::Table)
    }

    #[cfg(feature = "models")]
    fn run(&self, context: &Context) -> Result<(), StageError> {
        let model = Model::on_port(context)?;
        model.architecture.family().predict(&model, context)
    }

    #[cfg(not(feature = "models"))]
    fn run(&self, _: &Context) -> Result<(), StageError> {
        Err(crate::without_burn())
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        Model::on_port(context)?.architecture.family().prediction_faults(context)
    }

    fn compare(
        &self,
        _port: &str,
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        if let Some(comparison) = crate::classifier::compare_predictions(recorded, rerun)? {
            return Ok(Some(comparison));
        }
        Ok(Some(compare::moves(&MovePrediction::read(recorded)?, &MovePrediction::read(rerun)?)))
    }
}
