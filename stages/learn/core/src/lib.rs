//! Layers, the one training loop, and the kinds `train` and `predict`.
//!
//! A model family implements [`Architecture`] and [`Runnable`], and is registered as a [`Family`]:
//! see `examples/custom-model`. Parameters, ports, expected tensors and invariants are in every
//! build. Only running a model needs burn, and so the `models` feature.

// Without burn, the fields that only a forward pass reads are unused.
#![cfg_attr(not(feature = "models"), allow(dead_code))]

#[cfg(feature = "models")]
mod backend;
mod device;
pub mod layers;
mod model;
mod predict;
#[cfg(feature = "models")]
mod runtime;
mod tensors;
mod train;

use arbiter_stage::Kind;
#[cfg(feature = "gpu")]
pub use backend::wgpu::kernels_launched;
pub use device::{
    BACKEND, DeviceInfo, WITHOUT_BURN, device_backend, list_devices, resolve_device, without_burn,
};
pub use model::{Architecture, Families, Family, Model, Runnable};
pub use predict::{
    TOLERANCE, Trained, probabilities_agree, probability_distance, trained_checkpoint,
};
#[cfg(feature = "models")]
pub use runtime::*;
pub use tensors::{Declared, Start, Tensors, count_parameters, draw_tensors};
pub use train::{Decay, Optimizer, Record, Train, count_rows};

/// The kinds `train` and `predict`, for models of `families`. Their keys cover the families' code.
pub fn kinds(families: &Families) -> Vec<Kind> {
    let (trained, predicting) = (families.clone(), families.clone());
    let kinds = [
        Kind::extended(families.codes(), move |node: &mut train::TrainKind| {
            node.families = trained.clone();
        }),
        Kind::extended(families.codes(), move |node: &mut predict::Predict| {
            node.families = predicting.clone();
        }),
    ];
    let keyed = |kind: Kind| if families.are_exact() { kind.with_backend(BACKEND) } else { kind };
    kinds.map(keyed).into()
}
