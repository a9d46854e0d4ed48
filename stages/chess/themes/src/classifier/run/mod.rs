//! What needs burn: a classifier's passes, its loss and its answers.

mod forward;
mod learn;
mod predictor;

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_learn::{Model, Runnable, Train, fit};
use arbiter_stage::{Context, StageError};
pub use predictor::LabelPredictor;

impl Runnable for super::Classifier {
    fn train(
        &self,
        start: Checkpoint,
        options: &Train,
        context: &Context,
    ) -> Result<(), StageError> {
        fit(&learn::ClassifierNetwork::new(self), start, options, context)
    }

    fn predict(&self, model: &Model, context: &Context) -> Result<(), StageError> {
        predictor::predict_table(model, context)
    }
}
