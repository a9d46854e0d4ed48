//! A run's numbers and its verdict: `summary.json`, a pure function of the manifest and the outputs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Digest;

/// The format of the summaries that this build writes.
pub const FORMAT: u32 = 2;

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
    /// Every node whose scores are exposed, or may be.
    #[serde(default)]
    pub exposures: Vec<Exposure>,
}

/// What a number rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// An audit computes it, and knows of no way by which the answers reached the predictions.
    Recomputed,
    /// An audit computes it, and can show such a way.
    Exposed,
    /// A command or an input file stated it, or numbers that it was computed from.
    Asserted,
    /// The run says so, and it was not recomputed or could not be judged. Summaries of format 1 say
    /// no more than this.
    #[default]
    Recorded,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A way by which the answers to scored rows reached what made or chose the predictions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exposure {
    /// The node that scores them.
    pub node: String,
    /// `split.test (column target) -> fit -> score`.
    pub path: String,
    /// What is wrong and what to do or, if it is undecided, why.
    pub cure: String,
    /// Whether the way may be closed, which only a file that is lacking would show.
    pub undecided: bool,
}

impl Exposure {
    /// Whether two are of one stage, and both decided or both not. A listing shows such ones once.
    pub fn is_like(&self, other: &Self) -> bool {
        let [one, another] = [self, other].map(|it| (crate::stage_of(&it.node), it.undecided));
        one == another
    }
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
    /// What it rests on.
    #[serde(default)]
    pub basis: Basis,
    /// The path of an [`Exposure`] behind it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exposed: Option<String>,
    /// The path of one that is undecided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undecided: Option<String>,
    /// The scripts that define it, such as `inputs.metric`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scripts: Vec<String>,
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
    /// What it rests on.
    #[serde(default)]
    pub basis: Basis,
    /// The path of an [`Exposure`] behind it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exposed: Option<String>,
    /// The path of one that is undecided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undecided: Option<String>,
    /// The scripts that define its metric, such as `inputs.metric`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scripts: Vec<String>,
    /// The stages whose numbers it measures, and inputs as `inputs.NAME`.
    #[serde(default)]
    pub from: Vec<String>,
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
    /// What each cell rests on; none for a label or an empty cell.
    #[serde(default)]
    pub bases: Vec<Vec<Option<Basis>>>,
}

impl Sheet {
    /// What a cell rests on; none for a label, an empty cell, or a summary of format 1.
    pub fn basis(&self, row: usize, column: usize) -> Option<Basis> {
        *self.bases.get(row)?.get(column)?
    }

    /// The rows, with the basis of each cell that is not recomputed: `0.99 (asserted)`.
    pub fn marked(&self) -> Vec<Vec<String>> {
        let mut rows = self.rows.clone();
        for (cell, basis) in rows.iter_mut().zip(&self.bases).flat_map(|(a, b)| a.iter_mut().zip(b))
        {
            if let Some(basis) = basis.filter(|basis| *basis != Basis::Recomputed) {
                *cell += &format!(" ({basis})");
            }
        }
        rows
    }
}
