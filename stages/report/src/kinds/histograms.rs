//! `report.histograms`: distributions compared over the same bins.

use arbiter_stage::{Context, Declaration, Flow, ParamProblem, PortType, Ports, Stage, StageError};
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::labels::{Labels, Names};
use super::rows::{Rows, at_most};
use super::{declaration, left_out, legend, or, series, write_blank, write_figure};
use crate::chart::grid::{Grid, Panel};
use crate::chart::{Axis, Colour, Mark, Point, Symbol};
use crate::number::{Format, decimal, exponent};

const MOST_PANELS: usize = 36;
const MOST_BINS: usize = 500;
/// Larger values and counts are refused, so that no sum or span overflows.
const LARGEST: f64 = 1e100;

/// Histograms: a panel for each quantity, and in it several series over the same bins. The first
/// series is filled, and the others are outlines.
///
/// Wire one or more tables, under port names of your choice, with a row for each observation or, with
/// `count`, for each value. Each gathered axis counts as a column, and so does `port`. The output
/// `figure` is an SVG of at most 36 panels of 500 bins.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Histograms {
    /// The column of values.
    #[serde(default = "super::value")]
    x: String,
    /// The column that says how often each row's value occurs. By default, once.
    #[serde(default)]
    count: Option<String>,
    /// The columns that choose a row's panel. Each panel has its own bins and axes.
    #[serde(default)]
    panel: Option<Names>,
    /// The columns that choose a row's series, of at most seven.
    #[serde(default)]
    by: Option<Names>,
    /// The width of a bin; bins start at its multiples. By default 1 for whole numbers that span at
    /// most 120, and otherwise a round width that gives up to 40 bins.
    #[serde(default)]
    width: Option<f64>,
    /// Whether each series is drawn as shares of its total in the panel, and not as counts.
    #[serde(default = "super::yes")]
    shares: bool,
    /// The rows to keep.
    #[serde(default, rename = "where")]
    filter: Filter,
    /// The panels in a row, from 1 to 4.
    #[serde(default = "two")]
    across: usize,
    /// The title. By default, it names `panel` or else `x`.
    #[serde(default)]
    title: String,
    /// A remark that the report shows under the chart.
    #[serde(default)]
    note: String,
    /// The label of the horizontal axis. By default the column's name, or none if there are panels.
    #[serde(default)]
    x_label: Option<String>,
    /// What to show in place of a column's name or a cell's text: `{ pawns: White pawns }`.
    #[serde(default)]
    labels: Labels,
}

fn two() -> usize {
    2
}

/// One row: its series, its value and its count.
type Entry = (usize, f64, f64);

/// The least of 1, 2 or 5 times a power of ten that is at least `width`.
fn round_width(width: f64) -> f64 {
    let widths = [1, 2, 5, 10].map(|digit| decimal(digit, exponent(width)));
    widths.into_iter().find(|round| *round >= width).unwrap_or(width)
}

impl Histograms {
    /// The outline of each of `series` histograms; an empty one for a series that counts nothing.
    fn outlines(&self, entries: &[Entry], series: usize) -> Result<Vec<Vec<Point>>, StageError> {
        let values = || entries.iter().map(|entry| entry.1);
        let Some((low, high)) = values().reduce(f64::min).zip(values().reduce(f64::max)) else {
            return Ok(Vec::new());
        };
        let whole = values().all(|value| value.fract() == 0.0);
        let width = self.width.unwrap_or_else(|| match high - low {
            span if span <= 1.0 / LARGEST || (whole && span <= 120.0) => 1.0,
            span => round_width(span / 39.0),
        });
        // 0.3 / 0.1 falls just short of 3, yet 0.3 starts a bin.
        let bin = |value: f64| (value / width + 1e-9).floor();
        let bins = ((bin(high) - bin(low)) as usize).saturating_add(1);
        at_most(bins, MOST_BINS, "bins", "give a larger `width`")?;
        let mut counts = vec![vec![0.0; bins]; series];
        for (series, value, count) in entries {
            counts[*series][(bin(*value) - bin(low)) as usize] += count;
        }
        // A whole number stands in the middle of its step.
        let shift = if whole && width.fract() == 0.0 { 0.5 } else { 0.0 };
        let edge = |at: usize| (bin(low) + at as f64) * width - shift;
        let outline = |counts: Vec<f64>| {
            let total: f64 = counts.iter().sum();
            if total == 0.0 {
                return Vec::new();
            }
            let unit = if self.shares { total } else { 1.0 };
            let steps = counts.iter().enumerate();
            let steps =
                steps.flat_map(|(at, count)| [at, at + 1].map(|at| (edge(at), count / unit)));
            [(edge(0), 0.0)].into_iter().chain(steps).chain([(edge(bins), 0.0)]).collect()
        };
        Ok(counts.into_iter().map(outline).collect())
    }
}

impl Stage for Histograms {
    const DECLARATION: Declaration = declaration("report.histograms");

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Table).output("figure", PortType::Figure)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let width = self.width.filter(|width| !(1.0 / LARGEST..=LARGEST).contains(width));
        let problems = [
            self.panel.as_ref().and_then(|panel| panel.problem("panel", 0)),
            self.by.as_ref().and_then(|by| by.problem("by", 0)),
            width.map(|_| ParamProblem::new("width", "`width` must be from 1e-100 to 1e100")),
            self.filter.problem(),
            ParamProblem::outside("across", self.across, 1..=4),
        ];
        problems.into_iter().flatten().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let rows = Rows::read(context, &self.filter, &self.labels)?;
        let (groups, series) =
            (rows.groups(Names::of(&self.panel), false)?, series(&rows, &self.by)?);
        at_most(groups.names.len(), MOST_PANELS, "panels", "choose some with `where`")?;
        let xs = rows.numbers(&self.x)?;
        let counts = match &self.count {
            Some(name) => rows.numbers(name)?,
            None => vec![Some(1.0); rows.count()],
        };
        let (mut entries, mut missing) = (vec![Vec::<Entry>::new(); groups.names.len()], 0);
        for (row, cells) in xs.into_iter().zip(counts).enumerate() {
            match cells {
                (_, Some(count)) if !(0.0..=LARGEST).contains(&count) => {
                    let error = StageError::new("a count must be from 0 to 1e100");
                    return Err(rows.locate(row, error.with_hint("check the column in `count`")));
                }
                (Some(x), Some(count)) if x.abs() <= LARGEST => {
                    entries[groups.of[row]].push((series.of[row], x, count))
                }
                _ => missing += 1,
            }
        }
        let mut panels = Vec::new();
        for (caption, entries) in groups.names.iter().cloned().zip(&entries) {
            let outlines = self.outlines(entries, series.names.len()).map_err(|error| {
                if caption.is_empty() { error } else { error.at(quoted(&caption)) }
            })?;
            let marks = outlines.into_iter().enumerate().map(|(index, outline)| {
                let mark = if index == 0 { Mark::Shade } else { Mark::Line };
                mark(Colour::nth(index, Colour::DISTINCT), outline)
            });
            panels.push(Panel { caption, detail: String::new(), marks: marks.collect() });
        }
        let quantity = if self.panel.is_some() { String::new() } else { self.labels.of(&self.x) };
        let title = match Names::of(&self.panel) {
            [] => format!("Distribution of {}", self.labels.of(&self.x)),
            names => format!("Distributions by {}", self.labels.list(names)),
        };
        let (label, format) =
            if self.shares { ("share", Format::Percent) } else { ("count", Format::Number) };
        let x_label = self.x_label.clone().unwrap_or(quantity);
        let title = or(&self.title, title);
        if panels.is_empty() {
            return write_blank(context, &title);
        }
        let grid = Grid {
            title,
            subtitle: left_out(missing),
            legend: legend(&series, |index, colour| match index {
                0 => Symbol::Patch(colour),
                _ => Symbol::Line(colour),
            }),
            x: Axis { label: x_label, format: Format::Number, logarithmic: false },
            y: Axis { label: self.labels.of(label), format, logarithmic: false },
            shared: false,
            across: self.across,
            panels,
        };
        write_figure(context, grid.to_svg()?)
    }
}
