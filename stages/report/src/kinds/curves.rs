//! `report.curves`: learning curves, or any columns against another.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::plain_text;
use arbiter_artifacts::table::Table;
use arbiter_stage::{
    Context, Declaration, Flow, Input, ParamProblem, PortType, Ports, Stage, StageError,
};
use arbiter_tables::{column_name, keys, load, numbers};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arms::grouping_axes;
use super::labels::{Labels, Names, place, unknown};
use super::{declaration, or, write_figure};
use crate::chart::{Axis, Chart, Colour, Mark, Point, Symbol, Vertical, thin};
use crate::number::{Format, whole};

const MOST_COLOURS: usize = 40;
const MOST_LINES: usize = 1000;
const POINTS_IN_A_LINE: usize = 600;
const POINTS_IN_A_CHART: usize = 20_000;

/// A line chart of columns against another column, such as the loss against the step.
///
/// Wire one or more tables, under port names of your choice. Each table gives a line, in the order
/// of `x`, and lines that agree in `by` share a colour. Rows with an empty, `NaN` or infinite cell are
/// left out. A long line is thinned to at most 600 points, keeping its peaks and its ends. The
/// output `figure` is an SVG of at most 1,000 lines in 40 colours. Of more nodes than fit, a few
/// are drawn, evenly spaced in the matrix.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Curves {
    /// The column on the horizontal axis.
    #[serde(default = "step")]
    x: String,
    /// The column, or the columns, on the vertical axis.
    #[serde(default = "loss")]
    y: Names,
    /// The gathered axes or the columns that choose a line's colour. By default, all axes but
    /// `seed` of the port with the most nodes.
    #[serde(default)]
    by: Option<Names>,
    /// The title. By default, the two axes' labels.
    #[serde(default)]
    title: String,
    /// A remark that the report shows under the chart.
    #[serde(default)]
    note: String,
    /// Draws at each row the mean of this many rows centred on it, fewer near the ends. 1 draws
    /// the values as they are.
    #[serde(default = "one")]
    smooth: usize,
    /// The columns of `y` that are never smoothed, such as a loss that is seldom measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    raw: Option<Names>,
    /// The label of the horizontal axis. By default, the column's name.
    #[serde(default)]
    x_label: Option<String>,
    /// The label of the vertical axis. By default, the columns' names.
    #[serde(default)]
    y_label: Option<String>,
    /// How to write the numbers on the vertical axis.
    #[serde(default)]
    format: Format,
    /// Whether the horizontal axis is logarithmic. It leaves out values that are not positive.
    #[serde(default)]
    log_x: bool,
    /// Whether the vertical axis is logarithmic. It leaves out values that are not positive.
    #[serde(default)]
    log_y: bool,
    /// What to show in place of the name of an axis, a value, a port or a column: `{ gru: GRU }`.
    #[serde(default)]
    labels: Labels,
}

fn step() -> String {
    "step".to_owned()
}

fn loss() -> Names {
    Names::One("loss".to_owned())
}

fn one() -> usize {
    1
}

/// The words that name a line, and its rows.
type Group = (Vec<String>, Vec<usize>);

/// The lines so far, each with the index of its name.
#[derive(Default)]
struct Lines {
    names: Vec<String>,
    lines: Vec<(usize, Vec<Point>)>,
    left_out: usize,
    /// How many tables were drawn, and how many there are.
    tables: (usize, usize),
    /// The axes that differ between lines of one colour.
    repeated: BTreeSet<String>,
    /// Every axis and column met, to judge `by` against.
    known: BTreeSet<String>,
}

impl Lines {
    fn add(&mut self, name: String, points: Vec<Point>) -> Result<(), StageError> {
        let index = self.names.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.names.push(name);
            self.names.len() - 1
        });
        self.lines.push((index, points));
        if self.names.len() > MOST_COLOURS || self.lines.len() > MOST_LINES {
            let message =
                format!("a chart holds at most {MOST_LINES} lines in {MOST_COLOURS} colours");
            return Err(
                StageError::new(message).with_hint("name fewer axes in `by`, or gather over fewer")
            );
        }
        Ok(())
    }
}

impl Curves {
    /// The lines in one table.
    fn split(&self, table: &Table, input: &Input, by: &[String]) -> Result<Vec<Group>, StageError> {
        let (mut fixed, mut columns) = (Vec::new(), Vec::new());
        for name in by {
            match input.axes.iter().find(|axis| axis.name == *name) {
                Some(axis) => fixed.push(self.labels.alone(name, &plain_text(&axis.value))),
                None if column_name(table, name).is_ok() => {
                    columns.push((name, keys(table, name)?))
                }
                None => {}
            }
        }
        let (mut groups, mut places) = (Vec::<Group>::new(), BTreeMap::new());
        for row in 0..table.rows() {
            let cells: Vec<&str> =
                columns.iter().map(|(_, cells)| cells[row].as_deref().unwrap_or("none")).collect();
            let at = *places.entry(cells.clone()).or_insert(groups.len());
            if at == groups.len() {
                let words = columns
                    .iter()
                    .zip(cells)
                    .map(|((name, _), cell)| self.labels.alone(name, cell));
                groups.push((fixed.iter().cloned().chain(words).collect(), Vec::new()));
            }
            groups[at].1.push(row);
            if groups.len() > MOST_LINES {
                break; // Adding these will fail, with advice.
            }
        }
        Ok(groups)
    }

    fn read(
        &self,
        port: Option<&str>,
        input: &Input,
        by: &[String],
        lines: &mut Lines,
    ) -> Result<(), StageError> {
        let table = load(&input.path)?;
        let axes = || input.axes.iter().map(|axis| axis.name.clone());
        lines.known.extend(axes().chain(table.names().into_iter().take(1000).map(str::to_owned)));
        lines.known.extend(by.iter().filter(|name| column_name(&table, name).is_ok()).cloned());
        lines.repeated.extend(axes().filter(|axis| !by.contains(axis)));
        let xs = numbers(&table, &self.x)?;
        let groups = self.split(&table, input, by)?;
        let drawable = |value: f64, log: bool| value.is_finite() && (value > 0.0 || !log);
        for column in self.y.all() {
            let ys = numbers(&table, column)?;
            for (words, rows) in &groups {
                let mut points: Vec<Point> =
                    rows.iter().filter_map(|row| xs[*row].zip(ys[*row])).collect();
                let given = points.len();
                points.retain(|(x, y)| drawable(*x, self.log_x) && drawable(*y, self.log_y));
                lines.left_out += given - points.len();
                points.sort_by(|a, b| a.0.total_cmp(&b.0));
                let mut name: Vec<String> = port.iter().map(|port| self.labels.of(port)).collect();
                name.extend(words.iter().cloned());
                if self.y.all().len() > 1 {
                    name.push(self.labels.of(column));
                }
                let window = if Names::of(&self.raw).contains(column) { 1 } else { self.smooth };
                lines.add(name.join(", "), thin(&smooth(points, window), POINTS_IN_A_LINE))?;
            }
        }
        Ok(())
    }

    /// The most tables to draw from each port: all, unless the gathered nodes alone are too many.
    fn tables_of_a_port(&self, context: &Context, by: &[String]) -> usize {
        let (mut tables, mut colours) = (0, BTreeSet::new());
        for (port, inputs) in &context.inputs {
            tables += inputs.len();
            for input in inputs {
                let axes = input.axes.iter().filter(|axis| by.contains(&axis.name));
                colours.insert((port, Vec::from_iter(axes.map(|axis| plain_text(&axis.value)))));
            }
        }
        let columns = self.y.all().len();
        if tables * columns <= MOST_LINES && colours.len() * columns <= MOST_COLOURS {
            return tables;
        }
        (MOST_COLOURS / 2 / (columns * context.inputs.len())).max(1)
    }

    /// What a reader must know to read the lines rightly.
    fn subtitle(&self, lines: &Lines) -> String {
        let mut remarks = Vec::new();
        let (drawn, all) = lines.tables;
        if drawn < all {
            remarks.push(format!("{drawn} of {} nodes, evenly spaced.", whole(all)));
        }
        if lines.lines.len() > lines.names.len() && !lines.repeated.is_empty() {
            let axes: Vec<String> = lines.repeated.iter().cloned().collect();
            remarks.push(format!("One line for each {}.", self.labels.list(&axes)));
        }
        if self.smooth > 1 {
            let but = match Names::of(&self.raw) {
                [] => String::new(),
                raw => format!(", except for {}", self.labels.list(raw)),
            };
            remarks.push(format!("Moving average of {} values{but}.", self.smooth));
        }
        if lines.left_out > 0 {
            remarks.push(format!("Values that these axes cannot show: {}.", whole(lines.left_out)));
        }
        remarks.join(" ")
    }
}

/// The centred moving average. Each window is the tail of one block of `window` values and the head
/// of the next, so nothing is subtracted and one huge value cannot spoil the means after it.
fn smooth(mut points: Vec<Point>, window: usize) -> Vec<Point> {
    if window == 1 {
        return points;
    }
    let before = (window - 1) / 2;
    let mut heads = vec![0.0; before];
    heads.extend(points.iter().map(|point| point.1));
    heads.resize(points.len() + window, 0.0);
    let mut tails = heads.clone();
    for (head, tail) in heads.chunks_mut(window).zip(tails.chunks_mut(window)) {
        (1..head.len()).for_each(|at| head[at] += head[at - 1]);
        (1..tail.len()).rev().for_each(|at| tail[at - 1] += tail[at]);
    }
    let length = points.len();
    for (at, point) in points.iter_mut().enumerate() {
        let sum = tails[at] + if at % window == 0 { 0.0 } else { heads[at + window - 1] };
        let count = (at + window - before).min(length) - at.saturating_sub(before);
        point.1 = sum / count as f64;
    }
    points
}

impl Stage for Curves {
    const DECLARATION: Declaration = declaration("report.curves");

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Table).output("figure", PortType::Figure)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let by = self.by.iter().filter_map(|by| by.problem("by", 0));
        let smooth = ParamProblem::outside("smooth", self.smooth, 1..=100_000);
        let stray = Names::of(&self.raw).iter().find(|name| !self.y.all().contains(name));
        let stray = stray.map(|name| ParamProblem::new("raw", format!("`{name}` is not in `y`")));
        let raw = self.raw.as_ref().and_then(|raw| raw.problem("raw", 0)).or(stray);
        by.chain(self.y.problem("y", 1)).chain(smooth).chain(raw).collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let by = grouping_axes(context, self.by.as_ref());
        let (mut lines, most) = (Lines::default(), self.tables_of_a_port(context, &by));
        for (port, inputs) in &context.inputs {
            let named = (context.inputs.len() > 1).then_some(port.as_str());
            let drawn = inputs.len().min(most);
            lines.tables = (lines.tables.0 + drawn, lines.tables.1 + inputs.len());
            for input in (0..drawn).map(|at| &inputs[at * (inputs.len() - 1) / (drawn - 1).max(1)])
            {
                self.read(named, input, &by, &mut lines)
                    .map_err(|error| error.at(place(port, input)))?;
            }
        }
        if let Some(name) = by.iter().find(|name| !lines.known.contains(*name)) {
            return Err(unknown(
                "gathered axis or column",
                name,
                lines.known.iter().map(String::as_str),
            ));
        }
        // In the legend's order, so that a later column's lines are not hidden by an earlier one's.
        lines.lines.sort_by_key(|(index, _)| *index);
        let colour = |index: usize| Colour::nth(index, lines.names.len());
        let budget = POINTS_IN_A_CHART / lines.lines.len().max(1);
        let marks = lines
            .lines
            .iter()
            .map(|(index, points)| Mark::Line(colour(*index), thin(points, budget)));
        let named = lines.names.iter().enumerate().filter(|(_, name)| !name.is_empty());
        let legend = named.map(|(index, name)| (Symbol::Line(colour(index)), name.clone()));

        let columns: Vec<String> = self.y.all().iter().map(|name| self.labels.of(name)).collect();
        let x_label = self.labels.axis(&self.x_label, &self.x);
        let y_label = self.y_label.clone().unwrap_or_else(|| columns.join(", "));
        let chart = Chart {
            title: or(&self.title, format!("{y_label} by {x_label}")),
            subtitle: self.subtitle(&lines),
            x: Axis { label: x_label, format: Format::Number, logarithmic: self.log_x },
            y: Vertical::Numbers(Axis {
                label: y_label,
                format: self.format,
                logarithmic: self.log_y,
            }),
            marks: marks.collect(),
            legend: legend.collect(),
        };
        write_figure(context, chart.to_svg()?)
    }
}
