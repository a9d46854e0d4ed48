//! The kinds under test.

use std::collections::BTreeMap;

use arbiter_stage::{MetricRow, Stage, StageError};
use arbiter_testkit::{Lab, assert_near};
use serde_json::Value;

pub fn lab() -> Lab {
    Lab::new(arbiter_scores::kinds())
}

/// Demands `expected`, but for rounding.
#[track_caller]
pub fn near(value: impl Into<Option<f64>>, expected: f64) {
    assert_near(value, expected, 1e-12);
}

pub type Scores = Result<BTreeMap<String, MetricRow>, StageError>;

/// The metrics of a kind, given the text on each of its ports. A port may come several times.
pub fn metrics(kind: &str, params: Value, files: &[(&str, &str)]) -> Scores {
    let node = lab().try_node(kind, params)?;
    let node = files.iter().fold(node, |node, (port, text)| node.given(port, text)).try_run()?;
    Ok(node.metrics().into_iter().map(|row| (row.name.clone(), row)).collect())
}

pub fn score<S: Stage>(params: Value, truth: &str, predictions: &str) -> Scores {
    metrics(S::DECLARATION.name, params, &[("truth", truth), ("predictions", predictions)])
}

/// CSV with an `id` and then the columns `names`, whose cells in each row `cells` gives.
pub fn table(names: &str, rows: usize, cells: impl Fn(usize) -> String) -> String {
    let lines = (0..rows).map(|row| format!("{row},{}\n", cells(row)));
    format!("id,{names}\n{}", lines.collect::<String>())
}
