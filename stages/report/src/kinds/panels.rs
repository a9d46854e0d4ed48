//! `report.panels`: small line charts on shared axes.

use arbiter_stage::{Context, Declaration, Flow, ParamProblem, PortType, Ports, Stage, StageError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::{Choice, Shown};
use super::filter::{Filter, top_problem};
use super::labels::{Labels, Names};
use super::rows::{Rows, at_most};
use super::{declaration, first_of, left_out, legend, or, room, series, write_blank, write_figure};
use crate::chart::grid::{Grid, Panel};
use crate::chart::{Axis, Colour, Mark, Point, Symbol, thin};
use crate::number::Format;

const MOST_PANELS: usize = 64;
const POINTS_IN_A_LINE: usize = 400;

/// A grid of small line charts on shared axes, such as a precision-recall curve for each label.
///
/// Wire one or more tables, under port names of your choice. Each gathered axis counts as a column,
/// and so does `port`. A line runs in the order of `x`, and is thinned to at most 400 points, keeping
/// its peaks and its ends. The output `figure` is an SVG of at most 64 panels.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Panels {
    /// The column, or the columns, that choose a row's panel and give its caption. Panels stand in
    /// the table's order.
    panel: Names,
    /// The column on the horizontal axis.
    x: String,
    /// The column on the vertical axis.
    y: String,
    /// The columns that choose a line and its colour, of at most seven.
    #[serde(default)]
    by: Option<Names>,
    /// Whether lines are steps that start from 0, in which each `y` holds from the `x` before it. The
    /// area under a precision-recall curve is then its average precision. By default, they are if
    /// `x` is `recall` and `y` is `precision`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    steps: Option<bool>,
    /// Up to four columns whose values, in each panel's first row, stand under its caption.
    #[serde(default)]
    details: Vec<Choice<Shown>>,
    /// The rows to keep.
    #[serde(default, rename = "where")]
    filter: Filter,
    /// Shows only this many panels, from the first.
    #[serde(default)]
    top: Option<usize>,
    /// The panels in a row, from 1 to 8.
    #[serde(default = "five")]
    across: usize,
    /// Two values that the horizontal axis holds whatever the data: `[0, 1]`.
    #[serde(default)]
    x_range: Option<[f64; 2]>,
    /// Two values that the vertical axis holds whatever the data.
    #[serde(default)]
    y_range: Option<[f64; 2]>,
    /// The title. By default, the two axes' labels.
    #[serde(default)]
    title: String,
    /// A remark that the report shows under the chart.
    #[serde(default)]
    note: String,
    /// The label of the horizontal axis. By default, the column's name.
    #[serde(default)]
    x_label: Option<String>,
    /// The label of the vertical axis. By default, the column's name.
    #[serde(default)]
    y_label: Option<String>,
    /// How to write the numbers on the vertical axis.
    #[serde(default)]
    format: Format,
    /// What to show in place of a column's name or a cell's text: `{ f1: F1 }`.
    #[serde(default)]
    labels: Labels,
}

fn five() -> usize {
    5
}

/// A line in the order of `x`. One that is listed backwards is turned round, so that points with
/// equal `x` still follow each other as listed.
fn ordered(mut points: Vec<Point>) -> Vec<Point> {
    if points.first().map(|first| first.0) > points.last().map(|last| last.0) {
        points.reverse();
    }
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    points
}

/// The corners of the steps through ordered points.
fn stepped(points: &[Point]) -> Vec<Point> {
    let starts = std::iter::once(0.0_f64).chain(points.iter().map(|point| point.0));
    points.iter().zip(starts).flat_map(|(&(x, y), start)| [(start.min(x), y), (x, y)]).collect()
}

impl Panels {
    /// `F1 0.93, area 0.97`, for each of the rows.
    fn details(&self, rows: &Rows, firsts: &[usize]) -> Result<Vec<String>, StageError> {
        let mut details = vec![Vec::new(); firsts.len()];
        for column in Choice::all(&self.details, Shown::named) {
            let cells = details.iter_mut().zip(column.write(rows, firsts, &self.labels)?);
            for (words, cell) in cells.filter(|(_, cell)| !cell.is_empty()) {
                words.push(format!("{} {cell}", column.heading(&self.labels)));
            }
        }
        Ok(details.into_iter().map(|words| words.join(", ")).collect())
    }
}

impl Stage for Panels {
    const DECLARATION: Declaration = declaration("report.panels");

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Table).output("figure", PortType::Figure)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let problems = [
            self.panel.problem("panel", 1),
            self.by.as_ref().and_then(|by| by.problem("by", 0)),
            self.filter.problem(),
            top_problem(self.top, MOST_PANELS),
            ParamProblem::outside("across", self.across, 1..=8),
        ];
        problems.into_iter().flatten().chain(Shown::problems("details", &self.details, 4)).collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let rows = Rows::read(context, &self.filter, &self.labels)?;
        let (groups, series) = (rows.groups(self.panel.all(), false)?, series(&rows, &self.by)?);
        let mut members = groups.members();
        members.truncate(self.top.unwrap_or(usize::MAX));
        at_most(members.len(), MOST_PANELS, "panels", "choose some with `where` or `top`")?;
        let (xs, ys) = (rows.numbers(&self.x)?, rows.numbers(&self.y)?);
        let point = |row: &usize| xs[*row].zip(ys[*row]);
        let firsts: Vec<usize> = members.iter().map(|rows| rows[0]).collect();
        let steps = self.steps.unwrap_or(self.x == "recall" && self.y == "precision");

        let mut panels = Vec::new();
        let captions = groups.names.iter().cloned().zip(self.details(&rows, &firsts)?);
        for (members, (caption, detail)) in members.iter().zip(captions) {
            let line = |index: usize| {
                let own = members.iter().filter(|row| series.of[**row] == index);
                let points = thin(&ordered(own.filter_map(point).collect()), POINTS_IN_A_LINE);
                let points = if steps { stepped(&points) } else { points };
                Mark::Line(Colour::nth(index, Colour::DISTINCT), points)
            };
            let marks = (0..series.names.len()).map(line).chain([room(self.x_range, self.y_range)]);
            panels.push(Panel { caption, detail, marks: marks.collect() });
        }
        let missing = members.iter().flatten().filter(|row| point(row).is_none()).count();
        let x_label = self.labels.axis(&self.x_label, &self.x);
        let y_label = self.labels.axis(&self.y_label, &self.y);
        let title = or(&self.title, format!("{y_label} by {x_label}"));
        if panels.is_empty() {
            return write_blank(context, &title);
        }
        let grid = Grid {
            title,
            subtitle: format!(
                "{} {}",
                first_of(panels.len(), groups.names.len()),
                left_out(missing)
            ),
            legend: legend(&series, |_, colour| Symbol::Line(colour)),
            x: Axis { label: x_label, format: Format::Number, logarithmic: false },
            y: Axis { label: y_label, format: self.format, logarithmic: false },
            shared: true,
            across: self.across,
            panels,
        };
        write_figure(context, grid.to_svg()?)
    }
}
