//! The columns of metrics tables and gates tables, which every kind writes alike.

use std::path::Path;

use arbiter_artifacts::table::{Table, TableError, column};

/// One row of a metrics table.
#[derive(Clone, Debug, PartialEq)]
pub struct MetricRow {
    /// The metric's name, unique in its table.
    pub name: String,
    /// Its value; none where it is undefined.
    pub value: Option<f64>,
    /// The ends of its interval.
    pub interval: Option<(f64, f64)>,
    /// What a reader must know of it, such as why it has no interval.
    pub note: Option<String>,
}

impl MetricRow {
    /// A metric with no interval. A value that is not finite is undefined.
    pub fn new(name: impl Into<String>, value: f64) -> Self {
        Self {
            name: name.into(),
            value: Some(value).filter(|value| value.is_finite()),
            interval: None,
            note: None,
        }
    }

    /// Writes a metrics table: `name`, `value`, `low`, `high` and, if some row has one, `note`.
    pub fn write(rows: &[Self], path: &Path) -> Result<(), TableError> {
        let mut columns = vec![
            ("name", column(rows.iter().map(|row| row.name.as_str()))),
            ("value", column(rows.iter().map(|row| row.value))),
            ("low", column(rows.iter().map(|row| row.interval.map(|ends| ends.0)))),
            ("high", column(rows.iter().map(|row| row.interval.map(|ends| ends.1)))),
        ];
        if rows.iter().any(|row| row.note.is_some()) {
            columns.push(("note", column(rows.iter().map(|row| row.note.as_deref()))));
        }
        Table::new(columns)?.write(path)
    }

    /// Reads a table with the columns `name` and `value`, and perhaps `low`, `high` and `note`.
    pub fn from_table(table: &Table) -> Result<Vec<Self>, TableError> {
        let numbers = |name: &str| -> Result<Vec<Option<f64>>, TableError> {
            if name != "value" && !table.has(name) {
                return Ok(vec![None; table.rows()]);
            }
            let cells = table.get::<Option<f64>>(name)?.into_iter();
            Ok(cells.map(|cell| cell.filter(|value| value.is_finite())).collect())
        };
        let (values, lows, highs) = (numbers("value")?, numbers("low")?, numbers("high")?);
        let notes = table.get::<Option<&str>>("note").unwrap_or_default();
        let names = table.get::<String>("name")?.into_iter().enumerate();
        let row = |(row, name): (usize, String)| Self {
            name,
            value: values[row],
            interval: lows[row].zip(highs[row]),
            note: notes.get(row).copied().flatten().map(str::to_owned),
        };
        Ok(names.map(row).collect())
    }
}

/// One row of a gates table.
#[derive(Clone, Debug, PartialEq)]
pub struct GateRow {
    /// The criterion's name.
    pub name: String,
    /// Whether it was met.
    pub passed: bool,
    /// The measured quantity; none where it is undefined.
    pub value: Option<f64>,
    /// What was measured, in words.
    pub measure: String,
    /// What was demanded of it: `>= 0.03`.
    pub bound: String,
}

impl GateRow {
    /// Writes a gates table: `name`, `passed`, `value`, `measure`, `bound`.
    pub fn write(rows: &[Self], path: &Path) -> Result<(), TableError> {
        Table::new([
            ("name", column(rows.iter().map(|row| row.name.as_str()))),
            ("passed", column(rows.iter().map(|row| row.passed))),
            ("value", column(rows.iter().map(|row| row.value))),
            ("measure", column(rows.iter().map(|row| row.measure.as_str()))),
            ("bound", column(rows.iter().map(|row| row.bound.as_str()))),
        ])?
        .write(path)
    }

    /// Reads a gates table.
    pub fn from_table(table: &Table) -> Result<Vec<Self>, TableError> {
        let (names, passed) = (table.get::<&str>("name")?, table.get::<bool>("passed")?);
        let (measures, bounds) = (table.get::<&str>("measure")?, table.get::<&str>("bound")?);
        let values = table.get::<Option<f64>>("value")?;
        let row = |row: usize| Self {
            name: names[row].to_owned(),
            passed: passed[row],
            value: values[row].filter(|value| value.is_finite()),
            measure: measures[row].to_owned(),
            bound: bounds[row].to_owned(),
        };
        Ok((0..table.rows()).map(row).collect())
    }
}
