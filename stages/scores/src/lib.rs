//! Kinds that score stored predictions and decide gates, and the metrics that they compute.

mod gate;
pub mod metrics;

pub use gate::Gate;

/// The kinds of this family.
pub fn kinds() -> Vec<arbiter_stage::Kind> {
    vec![arbiter_stage::Kind::of::<Gate>()]
}
