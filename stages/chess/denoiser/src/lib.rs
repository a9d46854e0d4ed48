//! Denoisers: networks that recover a position from a corrupted one, and so can generate positions.
//!
//! They know where squares lie and which tokens a place can hold. This crate depends on nothing that
//! knows a rule of chess, so a valid sample is the network's own doing.

// Without burn, the fields that only a forward pass reads are unused.
#![cfg_attr(not(feature = "models"), allow(dead_code))]

mod board;
mod denoiser;
mod kinds;
mod phase;
mod potentials;
pub mod process;
#[cfg(feature = "models")]
mod run;
#[cfg(not(feature = "models"))]
mod run {
    use arbiter_stage::{Context, StageError};

    impl arbiter_learn::Runnable for crate::Denoiser {}

    pub fn write_samples(_: &crate::Sampling, _: &Context) -> Result<(), StageError> {
        Err(arbiter_learn::without_burn())
    }
}
mod sample;
mod sampling;
mod table;
mod tokens;
mod transformer;
mod view;

use arbiter_learn::Family;
use arbiter_stage::Kind;
pub use denoiser::Denoiser;
pub use phase::GamePhase;
#[cfg(feature = "models")]
pub use run::Sampler;
pub use sampling::Sampling;
pub use table::{MOST_SAMPLES, Sample};
pub use tokens::Tokens;

/// The kinds that make untrained denoisers, and `sample`.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<board::DenoiserModel>(),
        Kind::of::<transformer::TransformerModel>(),
        Kind::of::<Sampling>(),
    ]
}

/// The family of denoisers.
pub fn families() -> [Family; 1] {
    [Family::of::<Denoiser>()]
}
