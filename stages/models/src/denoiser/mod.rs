//! PLACEHOLDER: the owner replaces this whole file.
#![allow(unused)]
use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_stage::{Comparison, Context, Kind, StageError};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Denoiser {}

pub(crate) fn kinds() -> Vec<Kind> { Vec::new() }

impl crate::family::Family for Denoiser {
    fn declared(&self) -> Vec<crate::Declared> { todo!() }
    fn vocabulary(&self) -> serde_json::Value { todo!() }
    #[cfg(feature = "models")]
    fn train(&self, start: Checkpoint, options: &crate::Train, context: &Context) -> Result<(), StageError> { todo!() }
    #[cfg(feature = "models")]
    fn predict(&self, model: &crate::Model, context: &Context) -> Result<(), StageError> { todo!() }
    fn prediction_faults(&self, context: &Context) -> Result<Vec<String>, StageError> { todo!() }
}
