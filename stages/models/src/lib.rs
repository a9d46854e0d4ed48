//! Model, training and prediction kinds.
//!
//! Every kind's parameters, ports, expected tensors and invariants are in every build. Only their
//! execution needs burn, and so the `models` feature.
//!
//! A new model implements `Network`, and `fit` trains it.

#[cfg(feature = "gpu")]
mod adapters;
pub mod classifier;
#[cfg(feature = "models")]
mod compute;
pub mod denoiser;
mod device;
mod family;
pub mod layers;
mod model;
#[cfg(feature = "models")]
mod network;
mod predict;
pub mod ranker;
mod student;
mod tensors;
mod train;

#[cfg(feature = "models")]
pub use compute::Compute;
pub use device::{DeviceInfo, device_backend, list_devices, resolve_device};
pub use model::{Architecture, Model};
#[cfg(feature = "models")]
pub use network::{Loss, Network, Pass, Weights};
#[cfg(feature = "models")]
pub use predict::MovePredictor;
pub use predict::{Predict, Trained, probabilities_agree, trained_checkpoint};
#[cfg(feature = "models")]
pub use student::StudentExample;
pub use student::{Core, Student, StudentModel, Wiring};
pub use tensors::{Declared, Start, Tensors, count_parameters, draw_tensors};
pub use train::{Decay, Optimizer, Record, Train};
#[cfg(feature = "models")]
pub use train::{Trainer, fit};

use arbiter_stage::Kind;

const CODE: &str = env!("ARBITER_CODE");

/// Why this build cannot run a model, if it cannot.
const WITHOUT_BURN: Option<&str> = match cfg!(feature = "models") {
    true => None,
    false => Some("this build cannot run models: it lacks the `models` feature"),
};

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    let mut kinds = vec![Kind::of::<StudentModel>(), Kind::of::<Train>(), Kind::of::<Predict>()];
    kinds.extend([ranker::kinds(), classifier::kinds(), denoiser::kinds()].into_iter().flatten());
    kinds
}

/// What asking this build to run a model gives.
#[cfg(not(feature = "models"))]
pub fn without_burn() -> arbiter_stage::StageError {
    arbiter_stage::StageError::new(WITHOUT_BURN.unwrap_or_default())
        .with_hint("build with the default features")
}
