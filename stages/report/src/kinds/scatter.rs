//! `report.scatter`: one column against another, a dot for each row.

use arbiter_stage::{Context, Declaration, Flow, ParamProblem, PortType, Ports, Stage, StageError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::labels::{Labels, Names};
use super::rows::{Rows, at_most};
use super::{declaration, left_out, legend, or, room, series, write_blank, write_figure};
use crate::chart::{Axis, Chart, Colour, Mark, Point, Shape, Symbol, Vertical};
use crate::number::Format;

const MOST_POINTS: usize = 20_000;
const MOST_NAMES: usize = 30;

/// A scatter chart, with a few points named. With `diagonal` and `join` it is a reliability chart.
///
/// Wire one or more tables, under port names of your choice. Each gathered axis counts as a column,
/// and so does `port`. Rows that the axes cannot show are left out and counted. The output `figure`
/// is an SVG of at most 20,000 points.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scatter {
    /// The column on the horizontal axis.
    x: String,
    /// The column on the vertical axis.
    y: String,
    /// The columns that choose a point's colour, of at most seven.
    #[serde(default)]
    by: Option<Names>,
    /// The column that names the points.
    #[serde(default)]
    label: Option<String>,
    /// Which points show their `label`, at most 30.
    #[serde(default = "eight")]
    named: Named,
    /// The column that a point's area grows with, such as the number of rows behind it.
    #[serde(default)]
    size: Option<String>,
    /// Whether a line runs through the points of each colour, in the order of `x`.
    #[serde(default)]
    join: bool,
    /// Whether a dashed line shows where `x` equals `y`. Both axes then have one range.
    #[serde(default)]
    diagonal: bool,
    /// Two values that the horizontal axis holds whatever the data: `[0, 1]`.
    #[serde(default)]
    x_range: Option<[f64; 2]>,
    /// Two values that the vertical axis holds whatever the data.
    #[serde(default)]
    y_range: Option<[f64; 2]>,
    /// The rows to keep.
    #[serde(default, rename = "where")]
    filter: Filter,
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
    /// How to write the numbers on the horizontal axis.
    #[serde(default)]
    x_format: Format,
    /// How to write the numbers on the vertical axis.
    #[serde(default)]
    format: Format,
    /// Whether the horizontal axis is logarithmic. It leaves out values that are not positive.
    #[serde(default)]
    log_x: bool,
    /// Whether the vertical axis is logarithmic. It leaves out values that are not positive.
    #[serde(default)]
    log_y: bool,
    /// What to show in place of a column's name or a cell's text: `{ f1: F1 }`.
    #[serde(default)]
    labels: Labels,
}

/// A number of points, chosen far apart and starting with the highest, or a list of their labels.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or a list of labels")]
enum Named {
    Count(usize),
    These(Vec<String>),
}

fn eight() -> Named {
    Named::Count(8)
}

fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.map(|value| (value, value)).reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))
}

fn range_problem(param: &str, range: Option<[f64; 2]>, log: bool) -> Option<ParamProblem> {
    let message = format!("`{param}` must be above 0 on a logarithmic axis");
    (log && range?.iter().any(|end| *end <= 0.0)).then(|| ParamProblem::new(param, message))
}

impl Scatter {
    /// The highest of `points`, and then each time the one farthest from all chosen so far.
    fn far_apart(&self, points: &[(usize, Point)], count: usize) -> Vec<(usize, Point)> {
        let shares = |value: fn(&Point) -> f64, log: bool| -> Vec<f64> {
            // Halved, so that no difference overflows.
            let place = |at| if log { libm::log10(value(at)) } else { value(at) / 2.0 };
            let places = || points.iter().map(|(_, at)| place(at));
            let (low, high) = extent(places()).unwrap_or_default();
            places().map(|place| (place - low) / (high - low).max(f64::MIN_POSITIVE)).collect()
        };
        let (xs, ys) = (shares(|at| at.0, self.log_x), shares(|at| at.1, self.log_y));
        let mut distances: Vec<f64> = ys.iter().map(|y| 2.0 + y).collect();
        let mut chosen = Vec::new();
        while chosen.len() < count {
            let candidates = (0..points.len()).rev().filter(|at| distances[*at] > 0.0);
            let Some(next) = candidates.max_by(|a, b| distances[*a].total_cmp(&distances[*b]))
            else {
                break;
            };
            for (at, distance) in distances.iter_mut().enumerate() {
                let (dx, dy) = (xs[at] - xs[next], ys[at] - ys[next]);
                *distance = distance.min(dx * dx + dy * dy);
            }
            chosen.push(points[next]);
        }
        chosen
    }

    fn names(&self, rows: &Rows, points: &[(usize, Point)]) -> Result<Vec<Mark>, StageError> {
        let cells = rows.optional(self.label.as_ref(), Rows::texts)?;
        let name = |row: usize| cells[row].as_deref().unwrap_or_default();
        let labelled = points.iter().copied().filter(|(row, _)| cells[*row].is_some());
        let chosen = match &self.named {
            Named::Count(count) => self.far_apart(&labelled.collect::<Vec<_>>(), *count),
            Named::These(names) => {
                labelled.filter(|(row, _)| names.iter().any(|it| it == name(*row))).collect()
            }
        };
        at_most(chosen.len(), MOST_NAMES, "points to name", "list fewer in `named`")?;
        Ok(chosen.into_iter().map(|(row, at)| Mark::Name(at, self.labels.of(name(row)))).collect())
    }
}

impl Stage for Scatter {
    const DECLARATION: Declaration = declaration("report.scatter");

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Table).output("figure", PortType::Figure)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let (named, listed) = match &self.named {
            Named::Count(count) => (*count, false),
            Named::These(names) => (names.len(), true),
        };
        let problems = [
            self.by.as_ref().and_then(|by| by.problem("by", 0)),
            ParamProblem::outside("named", named, 0..=MOST_NAMES),
            (listed && self.label.is_none())
                .then(|| ParamProblem::new("named", "`named` needs a column of names in `label`")),
            (self.diagonal && self.log_x != self.log_y).then(|| {
                ParamProblem::new("diagonal", "`diagonal` needs both axes logarithmic, or neither")
            }),
            range_problem("x_range", self.x_range, self.log_x),
            range_problem("y_range", self.y_range, self.log_y),
            self.filter.problem(),
        ];
        problems.into_iter().flatten().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let rows = Rows::read(context, &self.filter, &self.labels)?;
        let (xs, ys) = (rows.numbers(&self.x)?, rows.numbers(&self.y)?);
        let points = (0..rows.count()).filter_map(|row| Some((row, (xs[row]?, ys[row]?))));
        let points =
            points.filter(|(_, (x, y))| (*x > 0.0 || !self.log_x) && (*y > 0.0 || !self.log_y));
        let points: Vec<(usize, Point)> = points.collect();
        at_most(points.len(), MOST_POINTS, "points", "choose some with `where`, or sample them")?;
        let series = series(&rows, &self.by)?;
        let colour = |series: usize| Colour::nth(series, Colour::DISTINCT);

        let (mut marks, mut remarks) = (vec![room(self.x_range, self.y_range)], Vec::new());
        if self.diagonal {
            let held = [self.x_range, self.y_range].into_iter().flatten().flatten();
            let range = extent(points.iter().flat_map(|(_, (x, y))| [*x, *y]).chain(held));
            marks.extend(range.map(|(low, high)| Mark::Diagonal(low, high)));
            remarks.push("On the dashed line the two are equal.".to_owned());
        }
        for index in (0..series.names.len()).filter(|_| self.join) {
            let own = points.iter().filter(|(row, _)| series.of[*row] == index);
            let mut line: Vec<Point> = own.map(|(_, at)| *at).collect();
            line.sort_by(|a, b| a.0.total_cmp(&b.0));
            marks.push(Mark::Line(colour(index), line));
        }
        let sizes = rows.optional(self.size.as_ref(), Rows::numbers)?;
        let largest = points.iter().filter_map(|(row, _)| sizes[*row]).fold(0.0, f64::max);
        let usual = if points.len() > 300 { 2.25 } else { 4.0 };
        let radius = |row: usize| match largest > 0.0 {
            true => (10.0 * (sizes[row].unwrap_or(0.0).max(0.0) / largest).sqrt()).max(2.0),
            false => usual,
        };
        // The rarest series is drawn last, so that the others do not bury it.
        let (members, mut layered) = (series.members(), points.clone());
        layered.sort_by_key(|(row, _)| std::cmp::Reverse(members[series.of[*row]].len()));
        marks.extend(layered.into_iter().map(|(row, at)| Mark::Spot {
            colour: colour(series.of[row]),
            at,
            radius: radius(row),
        }));
        marks.extend(self.names(&rows, &points)?);
        remarks
            .extend(self.size.iter().map(|name| format!("Area shows {}.", self.labels.of(name))));
        remarks.push(left_out(rows.count() - points.len()));

        let x_label = self.labels.axis(&self.x_label, &self.x);
        let y_label = self.labels.axis(&self.y_label, &self.y);
        let title = or(&self.title, format!("{y_label} against {x_label}"));
        if rows.count() == 0 {
            return write_blank(context, &title);
        }
        let chart = Chart {
            title,
            subtitle: remarks.join(" "),
            x: Axis { label: x_label, format: self.x_format, logarithmic: self.log_x },
            y: Vertical::Numbers(Axis {
                label: y_label,
                format: self.format,
                logarithmic: self.log_y,
            }),
            marks,
            legend: legend(&series, |_, colour| Symbol::Dot(colour, Shape::Circle)),
        };
        write_figure(context, chart.to_svg()?)
    }
}
