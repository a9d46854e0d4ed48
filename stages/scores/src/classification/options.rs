//! The parameters of `score.classification`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::intervals::{GroupColumns, Intervals};

/// Scores predicted classes. Joins `predictions` to `truth` by id, and demands exactly one
/// prediction for each row.
///
/// Writes `metrics`, each with an interval: `accuracy`, `balanced_accuracy`, `mcc`, and
/// `precision`, `recall` and `f1` for the positive class, for each class (`f1.cat`) and averaged
/// (`f1_macro`, `f1_micro`, `f1_weighted`). With probabilities it adds `log_loss`, `brier`,
/// `roc_auc` and `average_precision`. Of two classes with no positive one, each has its own, as
/// `average_precision.cat`. One that would divide by zero is left empty.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Classification {
    /// The column, in both tables, that tells rows apart.
    pub(super) id: String,
    /// The column of `truth` that holds the true class.
    pub(super) target: String,
    /// The column of `predictions` that holds the predicted class. If there is none, the most
    /// probable class is the prediction.
    pub(super) prediction: String,
    /// The column of `predictions`, if there is one, with the positive class's probability. For
    /// many classes, write one column for each: `probability_cat`, `probability_dog`.
    pub(super) probability: String,
    /// Of two classes, the one that counts as yes. By default `1` or `true`.
    pub(super) positive: Option<Value>,
    /// Every class; any other is then an error, and none is taken for a misspelling of another. By
    /// default, those that occur.
    pub(super) classes: Vec<Value>,
    /// Whether to write the metrics of each class.
    pub(super) per_class: bool,
    /// The column of `truth`, or a list of them, whose equal values mark rows that are not
    /// independent, such as a patient's. Intervals count a group as one observation. By default it is
    /// the `group` of each split upstream; `[]` treats rows as independent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) group: Option<GroupColumns>,
    /// The intervals' `confidence`; `{ resamples: 0 }` turns them off.
    pub(super) bootstrap: Intervals,
}

impl Default for Classification {
    fn default() -> Self {
        Self {
            id: "id".to_owned(),
            target: "target".to_owned(),
            prediction: "prediction".to_owned(),
            probability: "probability".to_owned(),
            positive: None,
            classes: Vec::new(),
            per_class: true,
            group: None,
            bootstrap: Intervals::default(),
        }
    }
}
