//! The parameters of `score.multilabel`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::intervals::{GroupColumns, Intervals};

/// Scores a classifier that gives each row any number of labels. Thresholds are fitted on
/// `tune_predictions` and `tune`, and applied to `predictions` and `data`, which must be other rows.
///
/// `tune` and `data` have an `id` and a list of true labels. Predictions have an `id` and the lists
/// `labels` and `probabilities`; a label that is not listed has probability 0. In CSV a list is
/// separated by spaces, or written as Python prints it. `vocabulary` has each `label` that the model knows, and perhaps its
/// `group`. A true label that it lacks is still scored, in the group `unseen`.
///
/// Writes `metrics`; `labels`, with each label's scores beside those of always answering yes;
/// `thresholds` and `thresholds.csv`; and `curves`, the best labels' precision against recall.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Multilabel {
    /// The column of `tune` and `data` that holds the true labels.
    pub(super) truth: String,
    /// The thresholds behind the main scores. F1 is given for all three methods.
    pub(super) thresholds: Method,
    /// The threshold of the method `fixed`: a label is given from this probability up.
    pub(super) fixed: f64,
    /// A label that fewer rows of `tune` have takes the global threshold as its own.
    pub(super) least_tune_support: u64,
    /// Whether a label's own threshold has the best expected F1 after Platt scaling on `tune`, rather
    /// than the best observed F1. That varies less when few rows have the label.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) smooth: bool,
    /// Named lists of labels. Each gets its mean F1 with an interval, and its labels their own F1.
    pub(super) sets: BTreeMap<String, Vec<String>>,
    /// Another classifier's F1 by label, to show beside ours.
    pub(super) published: BTreeMap<String, f64>,
    /// How many labels, those with the best F1, have their curve kept.
    pub(super) curves: usize,
    /// A label that fewer rows of `data` have gets no curve.
    pub(super) least_support: u64,
    /// Columns of constant text to put first in every table, such as `input: position`.
    pub(super) describe: BTreeMap<String, String>,
    /// The column of `data`, or a list of them, whose equal values mark rows that are not
    /// independent, such as a patient's. Intervals count a group as one observation. By default it is
    /// the `group` of each split upstream; `[]` treats rows as independent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) group: Option<GroupColumns>,
    /// The intervals' `confidence`; `{ resamples: 0 }` turns them off.
    pub(super) bootstrap: Intervals,
}

impl Default for Multilabel {
    fn default() -> Self {
        Self {
            truth: "labels".to_owned(),
            thresholds: Method::PerLabel,
            fixed: 0.5,
            least_tune_support: 1,
            smooth: false,
            sets: BTreeMap::new(),
            published: BTreeMap::new(),
            curves: 25,
            least_support: 1,
            describe: BTreeMap::new(),
            group: None,
            bootstrap: Intervals::default(),
        }
    }
}

/// How thresholds are chosen.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Method {
    /// The parameter `fixed`, for every label.
    Fixed,
    /// For every label, the multiple of 0.001 with the best micro F1 on the tuning rows.
    Global,
    /// For each label, the one with its best F1 on the tuning rows.
    PerLabel,
}

impl Method {
    pub const ALL: [(Self, &str); 3] =
        [(Self::Fixed, "fixed"), (Self::Global, "global"), (Self::PerLabel, "per_label")];
}
