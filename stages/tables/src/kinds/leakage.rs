//! The `table.leakage` kind.

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::Table;
use arbiter_stage::{
    Context, Declaration, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{open, scan};
use crate::read::{quoted, same_name};
use crate::{column_name, keys, load_metrics};

/// Looks for rows of `test` that also occur in `train`, and fails if there are any. Writes
/// `metrics`: `leaked_rows`, and `leaked_share` of the test rows.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Leakage {
    /// The columns that together make two rows the same. By default, all of them.
    columns: Vec<String>,
    /// Columns to leave out of that default. Name the id here: it differs even between copies.
    ignore: Vec<String>,
    /// Whether to report leakage in the metrics, instead of failing.
    allow: bool,
}

/// Sixteen bytes of digest for each row's cells in `columns`.
fn fingerprints(part: &Table, columns: &[String]) -> Result<Vec<[u8; 16]>, StageError> {
    let mut rows = vec![[0; 16]; part.rows()];
    let mut bytes = Vec::new();
    for column in columns {
        for (row, key) in rows.iter_mut().zip(keys(part, column)?) {
            bytes.clear();
            bytes.extend_from_slice(row);
            bytes.extend_from_slice(key.unwrap_or_default().as_bytes());
            row.copy_from_slice(&Digest::of(&bytes).as_bytes()[..16]);
        }
    }
    Ok(rows)
}

impl Leakage {
    fn compared(&self, train: &Table, test: &Table) -> Result<Vec<String>, StageError> {
        let mut columns = self.columns.clone();
        if columns.is_empty() {
            for name in &self.ignore {
                column_name(test, name).or_else(|_| column_name(train, name))?;
            }
            let only_train = train.names().into_iter().filter(|it| column_name(test, it).is_err());
            columns.extend(test.names().into_iter().chain(only_train).map(str::to_owned));
            columns.retain(|name| !self.ignore.iter().any(|ignored| same_name(ignored, name)));
        }
        for name in &columns {
            column_name(train, name).map_err(|error| error.at("`train`"))?;
            column_name(test, name).map_err(|error| error.at("`test`"))?;
        }
        if columns.is_empty() {
            return Err(StageError::new("`ignore` leaves no column to compare"));
        }
        Ok(columns)
    }
}

impl Stage for Leakage {
    const DECLARATION: Declaration =
        Declaration::new("table.leakage", Phase::Data, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        let ports = Ports::new().input("train", PortType::Table).input("test", PortType::Table);
        ports.output("metrics", PortType::Metrics)
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = Vec::new();
        if !self.columns.is_empty() && !self.ignore.is_empty() {
            problems.push(ParamProblem::new("ignore", "give `columns` or `ignore`, not both"));
        }
        if self.columns.len().max(self.ignore.len()) > 10_000 {
            problems.push(ParamProblem::new("", "a table has at most 10,000 columns"));
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let open = |port| open(context.input(port)?).map_err(|error| error.at(format!("`{port}`")));
        let (train, test) = (open("train")?, open("test")?);
        let columns = self.compared(train.empty(), test.empty())?;
        let mut seen = Vec::new();
        scan(train, context, |part, _| fingerprints(part, &columns).map(|rows| seen.extend(rows)))?;
        seen.sort_unstable();
        let (mut leaked, mut first) = (0_usize, None);
        let rows = scan(test, context, |part, start| {
            for (row, fingerprint) in fingerprints(part, &columns)?.iter().enumerate() {
                if seen.binary_search(fingerprint).is_ok() {
                    leaked += 1;
                    if first.is_none() {
                        let cell = keys(&part.slice(row, 1), &columns[0])?.pop().flatten();
                        first = Some((start + row + 1, cell.unwrap_or_default()));
                    }
                }
            }
            Ok(())
        })?;
        if let Some((row, cell)) = first.filter(|_| !self.allow) {
            let (column, cell) = (quoted(&columns[0]), quoted(&cell));
            return Err(StageError::new(format!(
                "`train` holds {leaked} of the {rows} rows of `test`; \
                 the first is row {row}, where {column} is {cell}"
            ))
            .with_hint("split with `group`, or set `allow: true` to report leakage as a metric"));
        }
        let metrics = [
            MetricRow::new("leaked_rows", leaked as f64),
            MetricRow::new("leaked_share", leaked as f64 / rows as f64),
        ];
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let metrics = load_metrics(context.output("metrics")?)?;
        let leaked = metrics.iter().find(|row| row.name == "leaked_rows").and_then(|row| row.value);
        Ok(match leaked {
            None => vec!["the metrics do not count the leaked rows".to_owned()],
            Some(rows) if rows != 0.0 && !self.allow => {
                vec![format!("{rows} test rows leaked, which the plan does not allow")]
            }
            Some(_) => Vec::new(),
        })
    }
}
