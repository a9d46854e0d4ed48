//! Kinds that score stored predictions and decide gates, and the metrics that they compute.

mod classification;
mod gate;
mod intervals;
mod joined;
pub mod metrics;
mod multilabel;
mod regression;
mod spelling;

use arbiter_stage::Kind;
pub use classification::Classification;
pub use gate::Gate;
pub use regression::Regression;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<Classification>(),
        Kind::of::<multilabel::Multilabel>(),
        Kind::of::<Regression>(),
        Kind::of::<Gate>(),
    ]
}
