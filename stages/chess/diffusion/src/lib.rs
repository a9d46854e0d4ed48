//! Generated chess positions for Arbiter: training data, validity and scores.

mod fen;
mod kinds;
pub mod rules;

pub use arbiter_denoiser::{GamePhase, MOST_SAMPLES, Sample, Tokens, process};
use arbiter_stage::Kind;
pub use fen::tokenize;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<kinds::Encode>(),
        Kind::of::<kinds::Random>(),
        Kind::of::<kinds::Score>(),
        Kind::of::<kinds::Compare>(),
    ]
}
