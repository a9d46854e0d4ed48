//! Linear models and multilayer perceptrons for any table.
//!
//! The kind `model.mlp` surveys the training rows and fits an encoding of their columns, which is
//! part of the architecture and so travels in every checkpoint. `train` and `predict` do the rest.

mod architecture;
mod cells;
mod encoding;
mod kind;
#[cfg(feature = "models")]
mod network;
mod options;
mod predictions;
mod survey;
mod tally;

use arbiter_learn::Family;
use arbiter_stage::Kind;
pub use architecture::Mlp;
#[cfg(feature = "models")]
pub use network::TablePredictor;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<options::MlpModel>()]
}

/// The model families that `train` and `predict` must know for these kinds.
pub fn families() -> Vec<Family> {
    vec![Family::of::<Mlp>()]
}
