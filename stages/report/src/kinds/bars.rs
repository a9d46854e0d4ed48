//! `report.bars`: a bar for each label, with other columns marked beside it.

use std::collections::BTreeSet;

use arbiter_stage::{Context, Declaration, Flow, ParamProblem, PortType, Ports, Stage, StageError};
use arbiter_stats::Summation::Scaled;
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::{Filter, Order, top_problem};
use super::labels::{Labels, Names};
use super::rows::{Groups, Rows, at_most};
use super::{declaration, first_of, legend, or, series, write_blank, write_figure};
use crate::chart::{Axis, Chart, Colour, Mark, Point, Row, Shape, Symbol, Vertical};
use crate::number::{Format, Style, whole};

/// With more labels or more bars than these, labels no longer get a row each.
const NAMED_LABELS: usize = 100;
const NAMED_BARS: usize = 200;
/// In a profile, a column with more marks than these is drawn as small dots.
const FULL_MARKS: usize = 30;
const MOST_BARS: usize = 5000;
const SHAPES: [Shape; 4] = [Shape::Diamond, Shape::Circle, Shape::Triangle, Shape::Square];

/// A bar chart: a row for each label, with marks for other columns, such as a baseline and a
/// published figure.
///
/// Wire one or more tables, under port names of your choice. Each gathered axis counts as a column,
/// and so does `port`. Past 100 labels or 200 bars the chart becomes a profile: the values against
/// their rank, with a few labels named and no intervals. The output `figure` is an SVG of at most
/// 5,000 bars.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bars {
    /// The column, or the columns, that name a bar.
    #[serde(default = "label")]
    label: Names,
    /// The column that gives a bar's length.
    #[serde(default = "super::value")]
    value: String,
    /// Up to four columns to mark on each bar's row, each with a symbol of its own.
    #[serde(default)]
    marks: Option<Names>,
    /// The column with the lower end of each value's interval.
    #[serde(default)]
    low: Option<String>,
    /// The column with the upper end of each value's interval.
    #[serde(default)]
    high: Option<String>,
    /// The columns that choose a bar's colour, of at most seven. Bars with one label share a row.
    #[serde(default)]
    by: Option<Names>,
    /// The rows to keep.
    #[serde(default, rename = "where")]
    filter: Filter,
    /// The order of the labels, by the first bar of each.
    #[serde(default)]
    order: Order,
    /// Shows only this many labels, from the first.
    #[serde(default)]
    top: Option<usize>,
    /// The title. By default, the value and the label.
    #[serde(default)]
    title: String,
    /// A remark that the report shows under the chart.
    #[serde(default)]
    note: String,
    /// The label of the values' axis. By default, the column's name.
    #[serde(default)]
    value_label: Option<String>,
    /// How to write the numbers.
    #[serde(default)]
    format: Format,
    /// Digits after the point in each value. By default, enough to show the largest to three or
    /// four digits.
    #[serde(default)]
    decimals: Option<usize>,
    /// What to show in place of a column's name or a cell's text: `{ f1: F1 }`.
    #[serde(default)]
    labels: Labels,
}

fn label() -> Names {
    Names::One("label".to_owned())
}

/// What is drawn. Columns are indexed by row.
struct Data {
    labels: Groups,
    series: Groups,
    /// The rows of each label that is shown, in the order of their series.
    shown: Vec<Vec<usize>>,
    values: Vec<Option<f64>>,
    marks: Vec<Vec<Option<f64>>>,
    intervals: Vec<Option<(f64, f64)>>,
    style: Style,
}

/// The colour and the shape of mark `index`.
fn sign(index: usize) -> (Colour, Shape) {
    (Colour::DARK[index], SHAPES[index])
}

impl Data {
    fn colour(&self, row: usize) -> Colour {
        Colour::nth(self.series.of[row], Colour::DISTINCT)
    }

    fn name(&self, row: usize) -> String {
        self.labels.names[self.labels.of[row]].clone()
    }

    fn written(&self, row: usize) -> String {
        self.values[row].map_or("undefined".to_owned(), |value| self.style.write(value))
    }

    fn is_defined(&self, bars: &[usize]) -> bool {
        bars.iter().any(|row| self.values[*row].is_some())
    }

    /// A row for each label, and the marks in them.
    fn named(&self) -> (Vec<Row>, Vec<Mark>) {
        let slots = self.shown.iter().map(Vec::len).max().unwrap_or(1);
        let slot = 0.76 / slots as f64;
        let (mut rows, mut marks) = (Vec::new(), Vec::new());
        for (at, bars) in self.shown.iter().enumerate() {
            let remark = if slots == 1 { self.written(bars[0]) } else { String::new() };
            rows.push(Row { label: self.name(bars[0]), remark });
            let height = |place| at as f64 + slot * (place as f64 - (bars.len() - 1) as f64 / 2.0);
            let placed = bars.iter().copied().zip((0..bars.len()).map(height));
            for (row, y) in placed.clone() {
                let (colour, thickness) = (self.colour(row), slot * 0.92);
                marks.extend(self.values[row].map(|value| Mark::Bar {
                    colour,
                    value,
                    y,
                    thickness,
                }));
                marks.extend((slots > 1).then(|| Mark::Remark(y, self.written(row))));
                let colour = Colour::BLACK;
                let interval = |(low, high)| Mark::Interval { colour, low, high, y };
                marks.extend(self.intervals[row].map(interval));
            }
            for (index, column) in self.marks.iter().enumerate() {
                let (colour, shape) = sign(index);
                let mark = |x: Option<f64>, y| Some(Mark::At(Symbol::Dot(colour, shape), (x?, y)));
                // What the bars of a row have in common is marked once, on a line across them.
                if bars.iter().all(|row| column[*row] == column[bars[0]]) {
                    let reach = slot * bars.len() as f64 / 2.0;
                    let span = |x| vec![(x, at as f64 - reach), (x, at as f64 + reach)];
                    let spanning = column[bars[0]].filter(|_| bars.len() > 1);
                    marks.extend(spanning.map(|x| Mark::Line(colour, span(x))));
                    marks.extend(mark(column[bars[0]], at as f64));
                } else {
                    marks.extend(placed.clone().filter_map(|(row, y)| mark(column[row], y)));
                }
            }
        }
        (rows, marks)
    }

    /// Each label as a step at its rank. The first series is filled and the others are dots.
    fn ranked(&self) -> Vec<Mark> {
        let bars = || {
            let ranks = self.shown.iter().filter(|bars| self.is_defined(bars)).zip(1..);
            ranks.flat_map(|(bars, rank)| bars.iter().map(move |row| (*row, f64::from(rank))))
        };
        let point = |(row, rank): (usize, f64)| Some((row, (rank, self.values[row]?)));
        let points: Vec<(usize, Point)> = bars().filter_map(point).collect();
        let grouped = self.shown.iter().any(|bars| bars.len() > 1);
        let mut marks = Vec::new();
        for series in 0..self.series.names.len() {
            let colour = Colour::nth(series, Colour::DISTINCT);
            let own = points.iter().filter(|(row, _)| self.series.of[*row] == series);
            if grouped && series > 0 {
                marks.extend(own.map(|(_, at)| Mark::Spot { colour, at: *at, radius: 1.5 }));
                continue;
            }
            let mut outline: Vec<Point> = Vec::new();
            for (_, (rank, value)) in own {
                let (from, to) = (rank - 0.5, rank + 0.5);
                if outline.last() == Some(&(from, 0.0)) {
                    outline.pop();
                } else {
                    outline.push((from, 0.0));
                }
                outline.extend([(from, *value), (to, *value), (to, 0.0)]);
            }
            marks.push(Mark::Shade(colour, outline));
        }
        for (index, column) in self.marks.iter().enumerate() {
            let spots: Vec<Point> = bars().filter_map(|(row, x)| Some((x, column[row]?))).collect();
            let (colour, shape) = sign(index);
            marks.extend(spots.iter().map(|at| match spots.len() {
                ..=FULL_MARKS => Mark::At(Symbol::Dot(colour, shape), *at),
                _ => Mark::Spot { colour, at: *at, radius: 1.25 },
            }));
        }
        let leading = points.iter().filter(|(row, _)| !grouped || self.series.of[*row] == 0);
        let leading: Vec<_> = leading.collect();
        let last = leading.len().saturating_sub(1);
        let named = BTreeSet::from([0, last / 100, last / 20, last / 7, last / 3]);
        let named = named.into_iter().filter_map(|index| leading.get(index));
        marks.extend(named.map(|(row, at)| Mark::Name(*at, self.name(*row))));
        marks
    }

    /// What a profile cannot show at a glance.
    fn digest(&self) -> String {
        let mut values: Vec<f64> = self.shown.iter().filter_map(|it| self.values[it[0]]).collect();
        if values.is_empty() || self.shown.iter().any(|bars| bars.len() > 1) {
            return String::new();
        }
        let median = self.style.write(arbiter_stats::median(&mut values));
        let centre = self.style.write(Scaled.mean(values.iter().copied()));
        let zeros = values.iter().filter(|value| **value == 0.0).count();
        let [zeros, all] = [zeros, values.len()].map(whole);
        format!("Mean {centre}, median {median}; {zeros} of {all} are zero.")
    }
}

impl Bars {
    fn mark_columns(&self) -> &[String] {
        Names::of(&self.marks)
    }

    fn read(&self, rows: &Rows) -> Result<Data, StageError> {
        let (labels, series) = (rows.groups(self.label.all(), true)?, series(rows, &self.by)?);
        let (values, mut members) = (rows.numbers(&self.value)?, labels.members());
        for bars in &mut members {
            bars.sort_by_key(|row| series.of[*row]);
            if let Some(pair) = bars.windows(2).find(|it| series.of[it[0]] == series.of[it[1]]) {
                let name = quoted(&labels.names[labels.of[pair[1]]]);
                let error = StageError::new(format!("{name} already has a bar")).with_hint(
                    "tell the rows apart with `label` or `by`, or keep one with `where`",
                );
                return Err(rows.locate(pair[1], error));
            }
        }
        let firsts: Vec<Option<f64>> = members.iter().map(|bars| values[bars[0]]).collect();
        let order = self.order.first(&firsts, self.top).into_iter();
        let shown: Vec<Vec<usize>> = order.map(|at| std::mem::take(&mut members[at])).collect();
        let bars = shown.iter().flatten();
        at_most(bars.clone().count(), MOST_BARS, "bars", "choose some with `where` or `top`")?;
        let style = Style::brief(self.format, self.decimals, bars.filter_map(|row| values[*row]));
        let marks = self.mark_columns().iter().map(|name| rows.numbers(name));
        let marks = marks.collect::<Result<_, _>>()?;
        let lows = rows.optional(self.low.as_ref(), Rows::numbers)?.into_iter();
        let highs = rows.optional(self.high.as_ref(), Rows::numbers)?;
        let intervals = lows.zip(highs).map(|(low, high)| low.zip(high)).collect();
        Ok(Data { labels, series, shown, values, marks, intervals, style })
    }
}

impl Stage for Bars {
    const DECLARATION: Declaration = declaration("report.bars");

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Table).output("figure", PortType::Figure)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let problems = [
            self.label.problem("label", 1),
            self.by.as_ref().and_then(|by| by.problem("by", 0)),
            (self.mark_columns().len() > SHAPES.len())
                .then(|| ParamProblem::new("marks", "`marks` takes at most 4 columns")),
            (self.low.is_some() != self.high.is_some())
                .then(|| ParamProblem::new("", "`low` and `high` go together")),
            self.filter.problem(),
            top_problem(self.top, MOST_BARS),
            Style::problem("decimals", self.decimals),
        ];
        problems.into_iter().flatten().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let data = self.read(&Rows::read(context, &self.filter, &self.labels)?)?;
        let bars = || data.shown.iter().flatten();
        let is_named = data.shown.len() <= NAMED_LABELS && bars().count() <= NAMED_BARS;
        let mut legend = legend(&data.series, |_, colour| Symbol::Patch(colour));
        if legend.is_empty() && !data.marks.is_empty() {
            legend.push((Symbol::Patch(Colour::nth(0, 1)), self.labels.of(&self.value)));
        }
        for (index, (name, column)) in self.mark_columns().iter().zip(&data.marks).enumerate() {
            let marked = bars().filter(|row| column[**row].is_some()).count();
            if marked > 0 {
                let (colour, shape) = sign(index);
                let shape = if is_named || marked <= FULL_MARKS { shape } else { Shape::Circle };
                legend.push((Symbol::Dot(colour, shape), self.labels.of(name)));
            }
        }
        let label = self.labels.axis(&self.value_label, &self.value);
        let names = self.labels.list(self.label.all());
        let title = or(&self.title, format!("{label} by {names}"));
        if data.shown.is_empty() {
            return write_blank(context, &title);
        }
        let mut subtitle = first_of(data.shown.len(), data.labels.names.len());
        let axis = Axis { label, format: self.format, logarithmic: false };
        let (x, y, marks) = if is_named {
            if bars().any(|row| data.intervals[*row].is_some()) {
                legend.push((Symbol::Line(Colour::BLACK), self.labels.of("interval")));
            }
            let (rows, marks) = data.named();
            (axis, Vertical::Rows(rows), marks)
        } else {
            subtitle = format!("{subtitle} {}", data.digest());
            match data.shown.iter().filter(|bars| !data.is_defined(bars)).count() {
                0 => {}
                left => subtitle += &format!(" Undefined: {}.", whole(left)),
            }
            let label = if self.order == Order::Table { "place" } else { "rank" };
            let x = Axis { label: label.to_owned(), format: Format::Number, logarithmic: false };
            (x, Vertical::Numbers(axis), data.ranked())
        };
        write_figure(context, Chart { title, subtitle, x, y, marks, legend }.to_svg()?)
    }
}
