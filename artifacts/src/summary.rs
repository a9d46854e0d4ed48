//! A run's numbers and its verdict: `summary.json`, a pure function of the manifest and the outputs.

use serde::{Deserialize, Serialize};

use crate::Digest;

/// The format of the summaries that this build writes.
pub const FORMAT: u32 = 1;

/// A run's numbers and its verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    /// The format version.
    pub format: u32,
    /// The run id.
    pub run: Digest,
    /// The plan's name.
    pub name: String,
    /// Whether every gate passed; none if the run has no gate.
    pub passed: Option<bool>,
    /// Every row of every metrics table.
    pub metrics: Vec<Metric>,
    /// Every criterion of every gate.
    pub gates: Vec<Gate>,
    /// Every sheet, as text.
    pub tables: Vec<Sheet>,
}

/// One number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    /// The node that gave it.
    pub node: String,
    /// Its name.
    pub name: String,
    /// Its value; none where it is undefined.
    pub value: Option<f64>,
    /// The lower end of its interval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<f64>,
    /// The upper end of its interval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub high: Option<f64>,
    /// What a reader must know of it, such as why it has no interval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Whether a command stated it, so that no audit can recompute it from predictions.
    pub asserted: bool,
}

/// One criterion and its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    /// The node that decided it.
    pub node: String,
    /// Its name.
    pub name: String,
    /// Whether it was met.
    pub passed: bool,
    /// The measured quantity; none where it is undefined, which fails the criterion.
    pub value: Option<f64>,
    /// What was measured, in words: `accuracy, arm=ours, mean over seed=1/2/3`.
    pub measure: String,
    /// What was demanded of it: `>= 0.03`.
    pub bound: String,
    /// Whether it rests on numbers that a command or an input file stated.
    pub asserted: bool,
}

/// A small table for people to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sheet {
    /// The node that made it.
    pub node: String,
    /// Its title.
    pub title: String,
    /// The column headings.
    pub columns: Vec<String>,
    /// The cells, row by row.
    pub rows: Vec<Vec<String>>,
}
