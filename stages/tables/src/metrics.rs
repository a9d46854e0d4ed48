//! Named numbers, as a kind or a command writes them.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_stage::{MetricRow, StageError};
use serde_json::Value;

use crate::read::{Content, flat_object, quoted};
use crate::{Format, ReadOptions, column_name, load, numbers};

/// The most metrics in one file, and the most bytes in a JSON object of them.
const METRIC_LIMIT: usize = 100_000;
const OBJECT_LIMIT: u64 = 16 << 20;

/// Reads named numbers from any of these, and refuses a name that occurs twice:
/// - a table with the columns `name` (or `metric`) and `value`, and perhaps `low` and `high`;
/// - a table of one row, whose numeric columns are the metrics;
/// - a JSON object, in which nested names are joined with dots, `null` and `NaN` are undefined,
///   and all else that is not a number is ignored.
pub fn load_metrics(path: &Path) -> Result<Vec<MetricRow>, StageError> {
    let rows = match json_object(path)? {
        Some(rows) => rows,
        None => from_table(&load(path)?)?,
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
    Ok(rows)
}

fn too_many() -> StageError {
    StageError::new("the file holds more than the limit of 100,000 metrics")
}

/// The metrics of a file that is one JSON object, unless it is one row of a `name`, `value` table.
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
        Err(_) if text.trim_start().lines().take(1).any(|line| flat_object(line).is_ok()) => {
            return Ok(None);
        }
        Err(cause) => return Err(StageError::new(format!("it is not a JSON object: {cause}"))),
    };
    if object.get("name").is_some_and(Value::is_string) && object.contains_key("value") {
        let number = |name: &str| object.get(name).and_then(Value::as_f64);
        let name = object["name"].as_str().unwrap_or_default().to_owned();
        let interval = number("low").zip(number("high"));
        return Ok(Some(vec![MetricRow { name, value: number("value"), interval, note: None }]));
    }
    let metrics = object.into_iter().filter(|(_, value)| value.is_number() || value.is_null());
    let row = |(name, value): (String, Value)| MetricRow {
        name,
        value: value.as_f64(),
        interval: None,
        note: None,
    };
    Ok(Some(metrics.map(row).collect()))
}

fn from_table(table: &Table) -> Result<Vec<MetricRow>, StageError> {
    let finite = |name: &str| -> Result<Vec<Option<f64>>, StageError> {
        let cells = numbers(table, name)?.into_iter();
        Ok(cells.map(|cell| cell.filter(|value| value.is_finite())).collect())
    };
    let names = column_name(table, "name").or_else(|_| column_name(table, "metric"));
    let (Ok(names), Ok(values)) = (names, column_name(table, "value")) else {
        if table.rows() != 1 {
            return Err(StageError::new(format!(
                "a table of {} rows without the columns `name` and `value` holds no metrics",
                table.rows()
            ))
            .with_hint("write a `name,value` table, one row of numbers, or a JSON object"));
        }
        let numeric = table.columns().filter(|(_, array)| array.data_type().is_numeric());
        let row = |name: &str| Ok(MetricRow::new(name, finite(name)?[0].unwrap_or(f64::NAN)));
        return numeric.map(|(name, _)| row(name)).collect();
    };
    if table.rows() > METRIC_LIMIT {
        return Err(too_many());
    }
    let end = |name| column_name(table, name).map_or(Ok(vec![None; table.rows()]), finite);
    let (values, lows, highs) = (finite(values)?, end("low")?, end("high")?);
    let row = |(row, name): (usize, Option<String>)| {
        let name = name.ok_or_else(|| StageError::new(format!("row {} has no name", row + 1)))?;
        Ok(MetricRow { name, value: values[row], interval: lows[row].zip(highs[row]), note: None })
    };
    table.display(names)?.into_iter().enumerate().map(row).collect()
}
