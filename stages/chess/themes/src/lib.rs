//! Puzzle themes and openings for Arbiter: labels, reflection and classifiers.

// Without burn, the fields that only a forward pass reads are unused.
#![cfg_attr(not(feature = "models"), allow(dead_code))]

pub mod classifier;
mod features;
mod kinds;
mod mirror;
mod prediction;
mod question;
mod vocabulary;

use arbiter_learn::Family;
use arbiter_stage::Kind;
pub use features::{Features, Shape, View};
pub use mirror::survives_reflection;
pub use prediction::LabelPrediction;
pub use question::{Input, Question, reflected_rows};
pub use vocabulary::Vocabulary;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<kinds::Split>(),
        Kind::of::<kinds::Labels>(),
        Kind::of::<kinds::Reflect>(),
        Kind::of::<kinds::Reweigh>(),
        Kind::of::<classifier::kinds::OwnModel>(),
        Kind::of::<classifier::kinds::PublishedModel>(),
    ]
}

/// The family of classifiers.
pub fn families() -> [Family; 1] {
    [Family::of::<classifier::Classifier>()]
}
