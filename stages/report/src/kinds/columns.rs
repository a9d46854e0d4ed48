//! Columns chosen for display, and how their cells are written.

use std::str::FromStr;

use arbiter_artifacts::table::arrow::array::ArrayRef;
use arbiter_artifacts::table::column;
use arbiter_stage::{ParamProblem, StageError};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::labels::Labels;
use super::rows::Rows;
use crate::number::{Format, Style};

/// A name, or a mapping that also says how to show it.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Choice<C> {
    Name(String),
    Column(C),
}

// An untagged enum would hide which key of the mapping is wrong.
impl<'de, C: DeserializeOwned> Deserialize<'de> for Choice<C> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(name) => Ok(Self::Name(name)),
            other => C::deserialize(other).map(Self::Column).map_err(serde::de::Error::custom),
        }
    }
}

impl<C: Clone> Choice<C> {
    /// The choices in full, with `named` for those that are only a name.
    pub fn all(choices: &[Self], named: fn(&str) -> C) -> Vec<C> {
        let full = |choice: &Self| match choice {
            Self::Name(name) => named(name),
            Self::Column(column) => column.clone(),
        };
        choices.iter().map(full).collect()
    }
}

/// A column of a table, and how to show it.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a column's name, or a mapping with `name`")]
pub struct Shown {
    /// The column.
    name: String,
    /// Its heading. By default, its name.
    #[serde(default)]
    label: Option<String>,
    /// How to write its numbers.
    #[serde(default)]
    format: Format,
    /// Digits after the point, at most 12. By default 2 for percentages, none for whole numbers,
    /// and otherwise enough for four significant digits.
    #[serde(default)]
    decimals: Option<usize>,
}

impl Shown {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// What is wrong with the list of at most `most` columns in the parameter `param`.
    pub fn problems(param: &str, choices: &[Choice<Self>], most: usize) -> Vec<ParamProblem> {
        if choices.len() > most {
            return vec![ParamProblem::new(
                param,
                format!("`{param}` takes at most {most} columns"),
            )];
        }
        let problem = |(at, column): (usize, Self)| {
            Style::problem(&format!("{param}.{at}.decimals"), column.decimals)
        };
        Choice::all(choices, Self::named).into_iter().enumerate().filter_map(problem).collect()
    }

    pub fn heading(&self, labels: &Labels) -> String {
        labels.of(self.label.as_ref().unwrap_or(&self.name))
    }

    /// The cells of the `chosen` rows, as text. Numbers share one style, so that they line up.
    pub fn write(
        &self,
        rows: &Rows,
        chosen: &[usize],
        labels: &Labels,
    ) -> Result<Vec<String>, StageError> {
        let texts = rows.texts(&self.name)?;
        let text = |row: usize| texts[row].as_deref().map(|it| labels.of(it)).unwrap_or_default();
        if !rows.is_numeric(&self.name) && self.format == Format::Number && self.decimals.is_none()
        {
            return Ok(chosen.iter().copied().map(text).collect());
        }
        let values = rows.numbers(&self.name)?;
        let present = chosen.iter().filter_map(|row| values[*row]);
        let style = Style::fitting(self.format, self.decimals, present);
        let cell =
            |row: &usize| values[*row].map_or_else(|| text(*row), |value| style.write(value));
        Ok(chosen.iter().map(cell).collect())
    }

    /// The cells of the `chosen` rows, neither rounded nor cut short. Numbers stay numbers.
    pub fn exact(
        &self,
        rows: &Rows,
        chosen: &[usize],
        labels: &Labels,
    ) -> Result<ArrayRef, StageError> {
        let texts = rows.texts(&self.name)?;
        let cells: Vec<Option<&str>> = chosen.iter().map(|row| texts[*row].as_deref()).collect();
        let numbers = || parsed::<i64>(&cells).map(column).or(parsed::<f64>(&cells).map(column));
        let numbers = rows.is_numeric(&self.name).then(numbers).flatten();
        Ok(numbers.unwrap_or_else(|| column(cells.iter().map(|it| it.map(|it| labels.whole(it))))))
    }
}

/// The cells as numbers of one type, if all of them are.
fn parsed<T: FromStr>(cells: &[Option<&str>]) -> Option<Vec<Option<T>>> {
    cells.iter().map(|cell| cell.map(str::parse).transpose().ok()).collect()
}
