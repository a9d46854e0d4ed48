//! What a plan says about a scorer's intervals.

use arbiter_stage::ParamProblem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether to give intervals, and how sure they are. Nothing is drawn at random.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Intervals {
    /// With 0 there are no intervals. Any other number gives the same ones.
    resamples: usize,
    /// The share of samples in which an interval should hold the true value.
    pub confidence: f64,
    /// It has no effect.
    seed: u64,
}

impl Default for Intervals {
    fn default() -> Self {
        Self { resamples: 1000, confidence: 0.95, seed: 0 }
    }
}

impl Intervals {
    pub fn are_off(&self) -> bool {
        self.resamples == 0
    }

    pub fn problems(&self) -> Vec<ParamProblem> {
        Vec::from_iter(ParamProblem::outside("bootstrap.confidence", self.confidence, 0.5..=0.9999))
    }
}

/// A column's name, or a list of names.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a column's name, or a list of names")]
#[schemars(inline)]
pub(crate) enum GroupColumns {
    One(String),
    Several(Vec<String>),
}

pub(crate) fn group_columns(group: Option<&GroupColumns>) -> &[String] {
    match group {
        None => &[],
        Some(GroupColumns::One(name)) => std::slice::from_ref(name),
        Some(GroupColumns::Several(names)) => names,
    }
}
