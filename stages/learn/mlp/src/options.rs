//! The parameters of `model.mlp`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An untrained model for any table: a multilayer perceptron, or with `hidden: []` a logistic or
/// linear regression.
///
/// Reads `table`, which must be the training rows, and writes `checkpoint`, which holds each
/// column's scaling or categories as fitted on those rows. It learns from every column of numbers,
/// categories, or true and false, except the target, the id and a split's `group`. Cells may be
/// empty. `predict` then writes the id, `prediction` and, for each class, `probability_<class>`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MlpModel {
    /// The column to predict. No cell of it may be empty.
    pub target: String,
    /// Whether the target holds classes or numbers.
    pub task: Task,
    /// The width of each hidden layer: up to 8 layers of up to 4,096 units.
    #[serde(default = "one_layer")]
    pub hidden: Vec<usize>,
    /// Decides the first weights.
    #[serde(default)]
    pub seed: u64,
    /// The strength of the penalty on large weights, which fades as the table grows; 0 for none.
    #[serde(default = "one")]
    pub l2: f64,
    /// The column that tells rows apart, which predictions repeat. By default `id`, or else one
    /// such as `patient_id` in which no value repeats.
    pub id: Option<String>,
    /// Columns not to learn from.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// Columns to take as categories whatever they hold, such as postcodes.
    #[serde(default)]
    pub categories: Vec<String>,
    /// Columns that name rows or groups, and are left out if the table has them. The `group` of
    /// each `table.split` and the `row_id` of each `table.read` upstream are added by themselves.
    #[serde(default)]
    pub identifiers: Vec<String>,
}

/// What a model predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Task {
    /// One of the classes that occur in the training rows.
    Classification,
    /// A number.
    Regression,
}

fn one_layer() -> Vec<usize> {
    vec![64]
}

fn one() -> f64 {
    1.0
}
