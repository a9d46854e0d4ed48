//! Named numbers, as a kind or a command writes them.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_stage::{MetricRow, StageError};
use serde_json::Value;

use crate::read::{Content, flat_object, is_code, json_number, quoted, same_name};
use crate::{Format, Keep, ReadOptions, column_name, load_columns, numbers};

/// The most metrics in one file, and the most bytes in a JSON object of them.
const METRIC_LIMIT: usize = 100_000;
const OBJECT_LIMIT: u64 = 16 << 20;

/// Reads named numbers from any of these, and refuses a name that occurs twice:
/// - a table with the columns `name` (or `metric`) and `value`, and perhaps `low` and `high`.
///   Another numeric column gives `NAME.COLUMN` for each row, or `COLUMN` if there is one row;
/// - a table of one row, whose numeric columns are the metrics;
/// - a JSON object, in which nested names are joined with dots, `null` and `NaN` are undefined,
///   and all else is ignored that is not a number, in quotes or without.
pub fn load_metrics(path: &Path) -> Result<Vec<MetricRow>, StageError> {
    find_metrics(path)?
        .ok_or_else(|| no_metrics("several rows without the columns `name` and `value`"))
}

fn no_metrics(table: &str) -> StageError {
    StageError::new(format!("a table of {table} holds no metrics"))
        .with_hint("write a `name,value` table, one row of numbers, or a JSON object")
}

/// As [`load_metrics`], but gives none for a sound table of many rows of numbers, such as a log.
pub fn find_metrics(path: &Path) -> Result<Option<Vec<MetricRow>>, StageError> {
    let rows = match json_object(path)? {
        Some(rows) => rows,
        None => {
            // A metric may be called `Total`.
            let is_name = |name: &str| ["name", "metric"].iter().any(|it| same_name(it, name));
            let keep = |name: &str| if is_name(name) { Keep::Text } else { Keep::Typed };
            let Some(rows) = from_table(&load_columns(path, keep)?)? else { return Ok(None) };
            rows
        }
    };
    if rows.len() > METRIC_LIMIT {
        return Err(too_many());
    }
    let mut seen = BTreeSet::new();
    if let Some(row) = rows.iter().find(|row| !seen.insert(&row.name)) {
        let message = format!("the metric {} occurs twice", quoted(&row.name));
        return Err(
            StageError::new(message).with_hint("write each metric once, under its own name")
        );
    }
    Ok(Some(rows))
}

fn too_many() -> StageError {
    StageError::new("the file holds more than the limit of 100,000 metrics")
}

/// Numbers by name, of which `value`, `low` and `high` belong to the metric `named`, if there is one.
fn one_row(named: Option<String>, mut numbers: Vec<(String, Option<f64>)>) -> Vec<MetricRow> {
    let row = |name: &str, value: Option<f64>| MetricRow::new(name, value.unwrap_or(f64::NAN));
    let mut rows = Vec::new();
    if let Some(name) = named {
        let mut take = |name| numbers.extract_if(.., |it| same_name(&it.0, name)).next()?.1;
        rows.push(row(&name, take("value")));
        rows[0].interval = take("low").zip(take("high"));
    }
    rows.extend(numbers.iter().map(|(name, value)| row(name, *value)));
    rows
}

/// A number that was saved as text, as by Python's `default=str`. A whole one past 64 bits is too.
fn number_in(text: &str) -> Option<f64> {
    let is_long = text.len() > 18 && text.parse::<i128>().is_ok();
    text.parse().ok().filter(|_| is_long || !is_code(text))
}

/// The metrics of a file that is one JSON object.
fn json_object(path: &Path) -> Result<Option<Vec<MetricRow>>, StageError> {
    let content = Content::open(path, &ReadOptions::default())?;
    if content.format != Format::JsonLines {
        return Ok(None);
    }
    let mut text = String::new();
    if content.text.take(OBJECT_LIMIT + 1).read_to_string(&mut text)? as u64 > OBJECT_LIMIT {
        return Err(StageError::new("the metrics are longer than the limit of 16 MiB"));
    }
    let object = match flat_object(&text) {
        Ok(object) => object,
        Err(_) if !text.trim_start().starts_with('{') => return Ok(None),
        Err(_) if text.trim_start().lines().take(1).any(|line| flat_object(line).is_ok()) => {
            return Ok(None);
        }
        Err(cause) => return Err(StageError::new(format!("it is not a JSON object: {cause}"))),
    };
    let name = object.get("name").and_then(Value::as_str).map(str::to_owned);
    let name = name.filter(|_| object.contains_key("value"));
    let metric = |(key, value): (String, Value)| {
        let text = value.as_str().filter(|_| key != "name");
        let number = json_number(&value).or_else(|| number_in(text?.trim()));
        (number.is_some() || value.is_null()).then_some((key, number.filter(|it| it.is_finite())))
    };
    Ok(Some(one_row(name, object.into_iter().filter_map(metric).collect())))
}

fn from_table(table: &Table) -> Result<Option<Vec<MetricRow>>, StageError> {
    let finite = |name: &str| -> Result<Vec<Option<f64>>, StageError> {
        let cells = numbers(table, name)?.into_iter();
        Ok(cells.map(|cell| cell.filter(|value| value.is_finite())).collect())
    };
    let names = column_name(table, "name").or_else(|_| column_name(table, "metric"));
    let (Ok(names), Ok(values)) = (names, column_name(table, "value")) else {
        let is_metric = |name: &str| table.rows() > 0 && finite(name).is_ok();
        // `NA` alone is text, and an undefined metric.
        let is_gap = |name: &str| finite(name).is_ok_and(|cells| cells == [None]);
        let numeric = table.columns().filter(|(name, array)| match table.rows() {
            1 => array.data_type().is_numeric() || is_gap(name),
            _ => is_metric(name),
        });
        let numbers = numeric.map(|(name, _)| Ok((name.to_owned(), finite(name)?[0])));
        let numbers = numbers.collect::<Result<Vec<_>, StageError>>()?;
        if numbers.is_empty() {
            return Err(no_metrics("no numbers"));
        }
        return Ok((table.rows() == 1).then(|| one_row(None, numbers)));
    };
    let is_other = |name: &str| {
        name != names && !["value", "low", "high"].iter().any(|it| same_name(it, name))
    };
    let others =
        table.columns().filter(|(name, array)| array.data_type().is_numeric() && is_other(name));
    let others: Vec<String> = others.map(|(name, _)| name.to_owned()).collect();
    if table.rows() * (1 + others.len()) > METRIC_LIMIT {
        return Err(too_many());
    }
    let end = |name| column_name(table, name).map_or(Ok(vec![None; table.rows()]), finite);
    let (values, lows, highs) = (finite(values)?, end("low")?, end("high")?);
    let row = |(row, name): (usize, Option<String>)| {
        let name = name.ok_or_else(|| StageError::new(format!("row {} has no name", row + 1)))?;
        Ok(MetricRow { name, value: values[row], interval: lows[row].zip(highs[row]), note: None })
    };
    let rows = table.display(names)?.into_iter().enumerate().map(row);
    let mut rows = rows.collect::<Result<Vec<MetricRow>, StageError>>()?;
    for column in &others {
        for (at, value) in finite(column)?.into_iter().enumerate() {
            let Some(value) = value else { continue };
            let name = match table.rows() {
                1 => column.clone(),
                _ => format!("{}.{column}", rows[at].name),
            };
            rows.push(MetricRow { name, value: Some(value), interval: None, note: None });
        }
    }
    Ok(Some(rows))
}
