//! What the kinds `train` and `predict` need of each family of networks.

#[cfg(feature = "models")]
use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_stage::{Context, StageError};
use serde_json::Value;

use crate::Declared;
#[cfg(feature = "models")]
use crate::{Model, Train};

/// One variant of [`crate::Architecture`]. Only running a model needs burn.
pub(crate) trait Family {
    /// The tensors that its checkpoints hold.
    fn declared(&self) -> Vec<Declared>;

    /// The names of its loss's parts.
    fn parts(&self) -> &'static [&'static str] {
        &[]
    }

    /// What its inputs and outputs stand for, as a checkpoint's header holds it.
    fn vocabulary(&self) -> Value;

    /// Trains it from `start`, with [`crate::fit`].
    #[cfg(feature = "models")]
    fn train(
        &self,
        start: Checkpoint,
        options: &Train,
        context: &Context,
    ) -> Result<(), StageError>;

    /// Writes the port `predictions` for the port `data`. `model` is of this architecture.
    #[cfg(feature = "models")]
    fn predict(&self, model: &Model, context: &Context) -> Result<(), StageError>;

    /// What is wrong with the port `predictions`, as far as can be told without running the model.
    fn prediction_faults(&self, context: &Context) -> Result<Vec<String>, StageError>;
}
