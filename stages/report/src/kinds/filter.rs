//! The parameters that choose and order rows: `where`, `order` and `top`.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_stage::{ParamProblem, StageError};
use arbiter_tables::key;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::part::Part;

const MOST_CONDITIONS: usize = 16;

/// For each column, the value or the values that a row must have, or a range for its number:
/// `{ group: theme, seed: [17, 29], support: { min: 10 } }`. `null` stands for an empty cell. A
/// condition does not apply to an input that lacks its column.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Filter(BTreeMap<String, Condition>);

/// A value, a list of values, or a range.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a value, a list of values, or `min` and `max`")]
enum Condition {
    Any(Vec<Option<Cell>>),
    One(Option<Cell>),
    Within(Range),
}

/// What a cell holds.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Cell {
    Truth(bool),
    Number(serde_json::Number),
    Text(String),
}

/// A range of numbers, with its ends.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Range {
    /// The least number that passes.
    #[serde(default)]
    min: Option<f64>,
    /// The greatest number that passes.
    #[serde(default)]
    max: Option<f64>,
}

impl Cell {
    fn key(&self) -> Option<String> {
        match self {
            Self::Truth(truth) => Some(truth.to_string()),
            Self::Number(number) => key(&number.to_string()),
            Self::Text(text) => key(text),
        }
    }
}

impl Filter {
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn problem(&self) -> Option<ParamProblem> {
        let message = format!("`where` takes at most {MOST_CONDITIONS} columns");
        (self.0.len() > MOST_CONDITIONS).then(|| ParamProblem::new("where", message))
    }

    /// Drops the rows that fail a condition.
    pub fn apply(&self, part: &mut Part) -> Result<(), StageError> {
        for (name, condition) in &self.0 {
            let among = |cells: &[Option<Cell>]| -> Result<Vec<bool>, StageError> {
                let keys: Vec<_> = cells.iter().map(|cell| cell.as_ref()?.key()).collect();
                let keys: BTreeSet<Option<&str>> = keys.iter().map(Option::as_deref).collect();
                Ok(part.texts(name)?.iter().map(|cell| keys.contains(&cell.as_deref())).collect())
            };
            let passes = match condition {
                _ if !part.has(name) => continue,
                Condition::Any(cells) => among(cells)?,
                Condition::One(cell) => among(std::slice::from_ref(cell))?,
                Condition::Within(Range { min, max }) => {
                    let range = min.unwrap_or(f64::NEG_INFINITY)..=max.unwrap_or(f64::INFINITY);
                    let within = |cell: Option<f64>| cell.is_some_and(|it| range.contains(&it));
                    part.numbers(name)?.into_iter().map(within).collect()
                }
            };
            part.retain(passes);
        }
        Ok(())
    }
}

/// The order of what is shown.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The largest first.
    #[default]
    Descending,
    /// The smallest first.
    Ascending,
    /// As in the table.
    Table,
}

impl Order {
    /// The indices of the first `top` values in this order. Ties keep the table's order, and empty
    /// cells come last.
    pub fn first<T: PartialOrd>(self, values: &[Option<T>], top: Option<usize>) -> Vec<usize> {
        let mut indices: Vec<usize> = (0..values.len()).collect();
        if self != Self::Table {
            indices.sort_by(|one, other| {
                let (one, other) = (&values[*one], &values[*other]);
                let rising = one.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal);
                let order = if self == Self::Ascending { rising } else { rising.reverse() };
                one.is_none().cmp(&other.is_none()).then(order)
            });
        }
        indices.truncate(top.unwrap_or(usize::MAX));
        indices
    }
}

/// What is wrong with the parameter `top`, if anything.
pub fn top_problem(top: Option<usize>, most: usize) -> Option<ParamProblem> {
    ParamProblem::outside("top", top?, 1..=most)
}
