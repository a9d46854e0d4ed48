//! Kinds that score and compare stored predictions, choose among settings and decide gates, and the
//! metrics that they compute.

mod axes;
mod brackets;
mod classification;
mod compare;
mod custom;
mod gate;
mod intervals;
mod joined;
pub mod metrics;
mod multilabel;
mod names;
mod ranking;
mod regression;
mod select;
mod spelling;
mod stacked;
mod text;

use arbiter_stage::Kind;
pub use classification::Classification;
pub use custom::Metered;
pub use gate::Gate;
pub use regression::Regression;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<Classification>(),
        Kind::of::<multilabel::Multilabel>(),
        Kind::of::<Regression>(),
        Kind::of::<ranking::Ranking>(),
        Kind::of::<text::Text>(),
        Kind::of::<custom::Custom>(),
        Kind::of::<compare::Compare>(),
        Kind::of::<select::Select>(),
        Kind::of::<Gate>(),
    ]
}
