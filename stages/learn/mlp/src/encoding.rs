//! How a table's columns become a network's inputs, as fitted on the training rows.
//!
//! The inputs are each number, followed by its mark for a gap if it has one, and then one for each
//! value of each category.

use std::cmp::Ordering;

use arbiter_artifacts::Digest;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Encoding {
    /// The number of rows that it was fitted on.
    pub rows: usize,
    /// The digest of their file.
    pub table: Digest,
    /// The column that predictions repeat.
    pub id: Option<String>,
    pub numbers: Vec<Number>,
    pub categories: Vec<Category>,
    pub target: Target,
}

/// A column that is scaled to a mean of 0 and a standard deviation of 1. A gap gets the mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Number {
    pub column: String,
    /// Whether its cells are true and false, which count as 1 and 0.
    pub boolean: bool,
    pub mean: f64,
    /// It is 0 where the training rows differ only in their gaps, and the value is then not used.
    pub deviation: f64,
    /// Whether the training rows had gaps, so that a second input marks them.
    pub gaps: bool,
}

/// A column with one input for each of its values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Category {
    pub column: String,
    /// Whether the training table held text, in which `1.10` and `1.1` differ.
    pub text: bool,
    /// Its values in [`letter_order`], each with its number of training rows. A gap is empty text.
    pub values: Vec<(String, usize)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    Class(Category),
    Number(Number),
}

/// The order of two values, in which letter case does not count.
pub(crate) fn letter_order(one: &str, other: &str) -> Ordering {
    if one.is_ascii() && other.is_ascii() {
        let lower = |byte: u8| byte.to_ascii_lowercase();
        return one.bytes().map(lower).cmp(other.bytes().map(lower));
    }
    one.chars().flat_map(char::to_lowercase).cmp(other.chars().flat_map(char::to_lowercase))
}

impl Encoding {
    /// The number of inputs that the numbers and their marks take.
    pub fn dense_width(&self) -> usize {
        self.numbers.iter().map(|number| 1 + usize::from(number.gaps)).sum()
    }

    pub fn inputs(&self) -> usize {
        self.dense_width() + self.categories.iter().map(|it| it.values.len()).sum::<usize>()
    }

    pub fn outputs(&self) -> usize {
        match &self.target {
            Target::Class(classes) => classes.values.len(),
            Target::Number(_) => 1,
        }
    }
}
