//! `report.heatmap`: a value for each pair of labels, as a colour.

use std::collections::BTreeMap;

use arbiter_stage::{Context, Declaration, Flow, ParamProblem, PortType, Ports, Stage, StageError};
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::{Filter, Order, top_problem};
use super::labels::Labels;
use super::rows::{Rows, at_most};
use super::{declaration, first_of, or, write_blank, write_figure};
use crate::chart::Axis;
use crate::chart::matrix::Matrix;
use crate::number::{Format, Style};

const MOST_LABELS: usize = 80;

/// A heat map, such as how often two labels occur together.
///
/// Wire one or more tables, under port names of your choice, with a row for each cell. Each gathered
/// axis counts as a column, and so does `port`. A pair that is not listed stays blank. Values are
/// written into their cells if all of them fit. The output `figure` is an SVG of at most 80 by 80 cells.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Heatmap {
    /// The column that names a cell's row.
    #[serde(default = "row")]
    row: String,
    /// The column that names a cell's column.
    #[serde(default = "column")]
    column: String,
    /// The column of values.
    #[serde(default = "super::value")]
    value: String,
    /// Whether each pair also stands for its reverse.
    #[serde(default)]
    mirror: bool,
    /// Whether a label's cell with itself is drawn.
    #[serde(default = "super::yes")]
    diagonal: bool,
    /// The rows of the table to keep.
    #[serde(default, rename = "where")]
    filter: Filter,
    /// The order of the labels, by the sum of their values. If rows and columns have the same labels,
    /// both take the order of the rows.
    #[serde(default)]
    order: Order,
    /// Shows only this many labels each way, from the first.
    #[serde(default)]
    top: Option<usize>,
    /// Whether equal ratios are equal steps of colour. Values that are not positive then stay blank.
    #[serde(default)]
    log: bool,
    /// The title. By default, the three columns.
    #[serde(default)]
    title: String,
    /// A remark that the report shows under the chart.
    #[serde(default)]
    note: String,
    /// The label of the colours. By default, the column's name.
    #[serde(default)]
    value_label: Option<String>,
    /// How to write the numbers.
    #[serde(default)]
    format: Format,
    /// Digits after the point in each cell. By default, enough to show the largest to three or four
    /// digits.
    #[serde(default)]
    decimals: Option<usize>,
    /// What to show in place of a column's name or a cell's text.
    #[serde(default)]
    labels: Labels,
}

fn row() -> String {
    "row".to_owned()
}

fn column() -> String {
    "column".to_owned()
}

/// The labels along one side, in the order first met, each with the sum of its values.
#[derive(Default)]
struct Side<'a> {
    names: Vec<&'a str>,
    sums: Vec<Option<f64>>,
    places: BTreeMap<&'a str, usize>,
}

impl<'a> Side<'a> {
    fn add(&mut self, name: &'a str, value: f64) {
        let at = *self.places.entry(name).or_insert(self.names.len());
        if at == self.names.len() {
            self.names.push(name);
            self.sums.push(None);
        }
        // Values are finite, so a sum may overflow but never becomes NaN.
        *self.sums[at].get_or_insert(0.0) += value;
    }

    fn first(&self, order: Order, top: Option<usize>) -> Result<Vec<&'a str>, StageError> {
        let chosen = order.first(&self.sums, top);
        at_most(
            chosen.len(),
            MOST_LABELS,
            "labels on a side",
            "choose some with `where` or `top`",
        )?;
        Ok(chosen.into_iter().map(|at| self.names[at]).collect())
    }
}

impl Stage for Heatmap {
    const DECLARATION: Declaration = declaration("report.heatmap");

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Table).output("figure", PortType::Figure)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let decimals = Style::problem("decimals", self.decimals);
        [self.filter.problem(), top_problem(self.top, MOST_LABELS), decimals]
            .into_iter()
            .flatten()
            .collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let rows = Rows::read(context, &self.filter, &self.labels)?;
        let (downs, acrosses) = (rows.texts(&self.row)?, rows.texts(&self.column)?);
        let (mut down, mut across, mut values) =
            (Side::default(), Side::default(), BTreeMap::new());
        for (row, value) in rows.numbers(&self.value)?.into_iter().enumerate() {
            let [one, other] = [&downs, &acrosses].map(|it| it[row].as_deref().unwrap_or("none"));
            let value = value.filter(|_| self.diagonal || one != other);
            let reverse = (self.mirror && one != other).then_some((other, one));
            for pair in std::iter::once((one, other)).chain(reverse) {
                match values.insert(pair, value) {
                    None => {
                        down.add(pair.0, value.unwrap_or(0.0));
                        across.add(pair.1, value.unwrap_or(0.0));
                    }
                    Some(earlier) if earlier == value => {}
                    Some(_) => {
                        let (one, other) = (quoted(one), quoted(other));
                        let error =
                            StageError::new(format!("{one} and {other} already have a value"));
                        return Err(rows.locate(row, error.with_hint("keep one with `where`")));
                    }
                }
            }
        }
        let square = down.places.keys().eq(across.places.keys());
        let side = down.first(self.order, self.top)?;
        let head = if square { side.clone() } else { across.first(self.order, self.top)? };
        let mut cells = Vec::new();
        for (row, one) in side.iter().enumerate() {
            for (column, other) in head.iter().enumerate() {
                let value = values.get(&(*one, *other)).copied().flatten();
                cells.extend(value.filter(|it| *it > 0.0 || !self.log).map(|it| (row, column, it)));
            }
        }

        let label = self.labels.axis(&self.value_label, &self.value);
        let [row, column] = [&self.row, &self.column].map(|name| self.labels.of(name));
        let mut remarks = vec![first_of(side.len(), down.names.len())];
        if !square && head.len() < across.names.len() {
            remarks.push(format!(
                "Columns: {}",
                first_of(head.len(), across.names.len()).to_lowercase()
            ));
        }
        let symmetric = values.iter().all(|((a, b), value)| values.get(&(*b, *a)) == Some(value));
        if !symmetric && (row != "row" || column != "column") {
            remarks.push(format!("Down: {row}. Across: {column}."));
        }
        if cells.len() < side.len() * head.len() {
            remarks.push(format!(
                "A blank cell has no value{}.",
                if self.log { " above 0" } else { "" }
            ));
        }
        let shown = |names: Vec<&str>| names.into_iter().map(|name| self.labels.of(name)).collect();
        let title = or(&self.title, format!("{label} by {row} and {column}"));
        if rows.count() == 0 {
            return write_blank(context, &title);
        }
        let matrix = Matrix {
            title,
            subtitle: remarks.join(" "),
            rows: shown(side),
            columns: shown(head),
            style: Style::brief(self.format, self.decimals, cells.iter().map(|cell| cell.2)),
            cells,
            key: Axis { label, format: self.format, logarithmic: self.log },
        };
        write_figure(context, matrix.to_svg()?)
    }
}
