//! `report.table`: a results table.

use arbiter_stage::{
    Context, Declaration, Flow, Origin, Origins, ParamProblem, PortType, Ports, Stage, StageError,
};
use arbiter_stats::Summation::Scaled;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arms::{Arms, MOST_METRICS, Sample, defined};
use super::columns::Choice;
use super::labels::{Labels, Names, unknown};
use super::{declaration, write_sheet};
use crate::number::{Format, Style};

/// A results table: a row for each arm and a column for each metric, with the mean and the spread
/// over the other axes.
///
/// Wire one or more metrics tables, under port names of your choice. Ports that have every axis in
/// `by` fill the same rows, so scores and parameter counts can stand side by side. Any other port
/// is a baseline: it adds a row at the end, named after the port, or a row for each value of an
/// axis that only it has. A mean over an undefined value is undefined.
///
/// The output `table` is a sheet of text, which the report shows and
/// `arbiter run` prints. Its column `n` counts the values behind each mean.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResultsTable {
    /// The title. By default, the node's name.
    #[serde(default)]
    title: String,
    /// A remark that the report shows under the table.
    #[serde(default)]
    note: String,
    /// The gathered axes that make the rows. By default, all but `seed` of the port with the most
    /// nodes. With `[]`, each port is a row, but one with an axis of its own holds baselines.
    #[serde(default)]
    by: Option<Names>,
    /// The columns, at most 64: each a metric's name, or a mapping that also says how to show it.
    /// By default, every metric.
    #[serde(default)]
    metrics: Vec<Choice<Column>>,
    /// What stands beside each mean.
    #[serde(default)]
    spread: Spread,
    /// What to show in place of the name of an axis, a value, a port or a metric: `{ gru: GRU }`.
    #[serde(default)]
    labels: Labels,
}

/// One column of a results table.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a metric's name, or a mapping with `name`")]
struct Column {
    /// The metric.
    name: String,
    /// The heading. By default, the metric's name.
    #[serde(default)]
    label: Option<String>,
    /// How to write the numbers.
    #[serde(default)]
    format: Format,
    /// Digits after the point, at most 12. By default 2 for percentages, none for whole numbers,
    /// and otherwise enough for four significant digits.
    #[serde(default)]
    decimals: Option<usize>,
    /// The port to take the metric from, where several have it.
    #[serde(default)]
    from: Option<String>,
}

/// What stands beside a mean.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Spread {
    /// The sample standard deviation or, beside a single value, its interval.
    #[default]
    Sd,
    /// The smallest and the largest value or, beside a single value, its interval.
    Range,
    /// Nothing.
    None,
}

impl Column {
    fn of(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

impl ResultsTable {
    fn chosen(&self) -> Vec<Column> {
        Choice::all(&self.metrics, Column::of)
    }

    /// The rows and the columns of metrics.
    fn layout<'a>(&self, context: &'a Context) -> Result<(Arms<'a>, Vec<Column>), StageError> {
        let mut columns = self.chosen();
        let mut ports = columns.iter().filter_map(|column| column.from.as_deref());
        if let Some(port) = ports.find(|port| !context.inputs.contains_key(*port)) {
            return Err(unknown("port name", port, context.inputs.keys().map(String::as_str)));
        }
        let wanted: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        let arms = Arms::read(context, self.by.as_ref(), &wanted, &self.labels)?;
        if columns.is_empty() {
            columns = arms.metrics.iter().map(|name| Column::of(name)).collect();
        }
        Ok((arms, columns))
    }

    /// The heading and the cells of one metric. `counts` is each row's `n`.
    fn write_column(
        &self,
        column: &Column,
        rows: &[Vec<&Sample>],
        counts: &[usize],
    ) -> (String, Vec<String>) {
        let values = rows.iter().flatten().filter_map(|sample| sample.value);
        let means = rows.iter().filter(|row| !row.is_empty()).filter_map(|row| defined(row));
        let means = means.map(|values| Scaled.mean(values.iter().copied()));
        let mut shown = Vec::from_iter(values.chain(means));
        // A perfect score is whole, and its interval is not.
        if self.spread != Spread::None && shown.iter().all(|value| value.fract() == 0.0) {
            let alone = rows.iter().filter(|row| row.len() == 1);
            shown.extend(alone.filter_map(|row| row[0].interval).flat_map(<[f64; 2]>::from));
        }
        let style = Style::fitting(column.format, column.decimals, shown);
        let differ = |row: &Vec<&Sample>| row.iter().any(|sample| sample.value != row[0].value);
        let varies = rows.iter().any(|row| defined(row).is_some() && differ(row));
        let spread = if varies { self.spread } else { Spread::None };

        let mut has_interval = false;
        let cell = |(row, count): (&Vec<&Sample>, &usize)| {
            let values = match defined(row) {
                Some(values) if values.is_empty() => return String::new(),
                Some(values) => values,
                None => return "undefined".to_owned(),
            };
            let mut text = style.write(Scaled.mean(values.iter().copied()));
            if values.len() > 1 {
                text += &spread.write(&values, style);
            } else if let Some((low, high)) =
                row[0].interval.filter(|_| self.spread != Spread::None)
            {
                has_interval = true;
                text += &format!(" [{}, {}]", style.write(low), style.write(high));
            }
            if values.len() < *count {
                text += &format!(" (n = {})", values.len());
            }
            text
        };
        let cells = rows.iter().zip(counts).map(cell).collect();
        let mut heading = self.labels.of(column.label.as_ref().unwrap_or(&column.name));
        heading += match spread {
            Spread::Sd => " ± sd",
            Spread::Range => " (range)",
            Spread::None if has_interval => " [interval]",
            Spread::None => "",
        };
        (heading, cells)
    }
}

impl Spread {
    fn write(self, values: &[f64], style: Style) -> String {
        match self {
            Self::Sd => {
                let centre = Scaled.mean(values.iter().copied());
                let squares: f64 = values.iter().map(|x| (x - centre) * (x - centre)).sum();
                format!(" ± {}", style.digits((squares / (values.len() - 1) as f64).sqrt()))
            }
            Self::Range => {
                let low = values.iter().copied().fold(f64::INFINITY, f64::min);
                let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                format!(" ({} to {})", style.digits(low), style.digits(high))
            }
            Self::None => String::new(),
        }
    }
}

impl Stage for ResultsTable {
    const DECLARATION: Declaration = declaration("report.table");

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Metrics).output("table", PortType::Sheet)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn origins(&self, context: &Context) -> Result<Option<Origins>, StageError> {
        let (Arms { arms, .. }, columns) = self.layout(context)?;
        let mut rows = Vec::new();
        for arm in &arms {
            let mut cells = vec![Origin::default(); arm.labels.len()];
            for column in &columns {
                let samples = arm.samples(&column.name, column.from.as_deref())?;
                let inputs = samples.iter().map(|sample| sample.input).collect();
                cells.push(Origin { metric: Some(column.name.clone()), inputs });
            }
            rows.push(cells);
        }
        Ok(Some(Origins(rows)))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems: Vec<_> = self.by.iter().filter_map(|by| by.problem("by", 0)).collect();
        if self.metrics.len() > MOST_METRICS {
            let message = format!("`metrics` takes at most {MOST_METRICS} columns");
            problems.push(ParamProblem::new("metrics", message));
        }
        for (at, column) in self.chosen().iter().enumerate() {
            problems.extend(Style::problem(&format!("metrics.{at}.decimals"), column.decimals));
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let (Arms { by, arms, .. }, columns) = self.layout(context)?;
        let samples = |column: &Column| -> Result<Vec<_>, StageError> {
            arms.iter().map(|arm| arm.samples(&column.name, column.from.as_deref())).collect()
        };
        let samples = columns.iter().map(samples).collect::<Result<Vec<_>, _>>()?;
        let count = |row: usize| samples.iter().map(|rows| rows[row].len()).max().unwrap_or(0);
        let counts: Vec<usize> = (0..arms.len()).map(count).collect();

        let mut sheet: Vec<(String, Vec<String>)> = Vec::new();
        let axes = if by.is_empty() { vec!["name".to_owned()] } else { by };
        for (at, axis) in axes.iter().enumerate() {
            let cells = arms.iter().map(|arm| arm.labels[at].clone());
            sheet.push((self.labels.of(axis), cells.collect()));
        }
        for (column, rows) in columns.iter().zip(&samples) {
            sheet.push(self.write_column(column, rows, &counts));
        }
        if counts.iter().any(|count| *count > 1) {
            sheet.push((self.labels.of("n"), counts.iter().map(usize::to_string).collect()));
        }
        write_sheet(context, sheet, "metrics")
    }
}
