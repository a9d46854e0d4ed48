//! `report.points`: one metric by arm, with a point for each seed.

use arbiter_artifacts::plain_text;
use arbiter_stage::{Context, Declaration, Flow, ParamProblem, PortType, Ports, Stage, StageError};
use arbiter_stats::Summation::Scaled;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arms::{Arm, Arms, Sample, defined};
use super::labels::{Labels, Names};
use super::{declaration, or, write_figure};
use crate::chart::{Axis, Chart, Colour, Mark, Row, Shape, Symbol, Vertical};
use crate::number::{Format, Style, whole};

const MOST_ARMS: usize = 100;
/// Of a larger sweep, this many arms are drawn from each end.
const EXTREME_ARMS: usize = 15;

/// An arm with its samples and their mean.
type Shown<'a> = (&'a Arm<'a>, Vec<&'a Sample<'a>>, Option<f64>);

/// A chart of one metric: a row for each arm, with a point for each seed, its interval if it has
/// one, and the arm's mean.
///
/// Wire metrics tables as for `report.table`. A port that lacks an axis in `by` is a baseline,
/// drawn as a dashed line across the chart. Of more than 100 rows, the 15 highest and the 15 lowest
/// are drawn. The output `figure` is an SVG.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Points {
    /// The metric to draw.
    metric: String,
    /// The title. By default, the metric and the axes.
    #[serde(default)]
    title: String,
    /// A remark that the report shows under the chart.
    #[serde(default)]
    note: String,
    /// The gathered axes that make the rows. By default, all but `seed` of the port with the most
    /// nodes. With `[]`, each port is a row, but one with an axis of its own holds baselines.
    #[serde(default)]
    by: Option<Names>,
    /// The label of the metric's axis. By default, the metric's name.
    #[serde(default)]
    label: Option<String>,
    /// How to write the numbers.
    #[serde(default)]
    format: Format,
    /// Digits after the point in each mean, at most 12. By default 2 for percentages, none for whole
    /// numbers, and otherwise enough for four significant digits.
    #[serde(default)]
    decimals: Option<usize>,
    /// What to show in place of the name of an axis, a value, a port or a metric: `{ gru: GRU }`.
    #[serde(default)]
    labels: Labels,
}

impl Points {
    /// `seed 17`
    fn name_of(&self, sample: &Sample) -> String {
        let words = sample.rest.iter().map(|axis| {
            format!("{} {}", self.labels.of(&axis.name), self.labels.of(&plain_text(&axis.value)))
        });
        words.collect::<Vec<_>>().join(", ")
    }

    /// The names of the seeds, if they are few enough to have a colour each.
    fn seeds<'a>(&self, samples: impl Iterator<Item = &'a Sample<'a>>) -> Option<Vec<String>> {
        let mut names = Vec::new();
        for name in samples.map(|sample| self.name_of(sample)) {
            if name.is_empty() || (names.len() == Colour::DISTINCT && !names.contains(&name)) {
                return None;
            } else if !names.contains(&name) {
                names.push(name);
            }
        }
        Some(names)
    }
}

/// Cuts a large sweep down to its highest and lowest arms and its first baselines, and says so.
fn sum_up(shown: &mut Vec<Shown>, style: Style) -> String {
    let total = shown.len();
    let (baselines, mut arms): (Vec<_>, Vec<_>) = shown.drain(..).partition(|row| row.0.baseline);
    let mut means: Vec<f64> = arms.iter().filter_map(|row| row.2).collect();
    let undefined = arms.len() - means.len();
    if !means.is_empty() {
        arms.retain(|row| row.2.is_some());
    }
    arms.sort_by(|one, other| other.2.unwrap_or(0.0).total_cmp(&one.2.unwrap_or(0.0)));
    if arms.len() > 2 * EXTREME_ARMS {
        arms.drain(EXTREME_ARMS..arms.len() - EXTREME_ARMS);
    }
    shown.extend(arms.into_iter().chain(baselines.into_iter().take(EXTREME_ARMS)));
    let mut remark = format!("The highest and the lowest of {} rows.", whole(total));
    if !means.is_empty() {
        remark += &format!(" Median {}.", style.write(arbiter_stats::median(&mut means)));
    }
    if undefined > 0 {
        remark += &format!(" Undefined: {}.", whole(undefined));
    }
    remark
}

fn dot(index: usize) -> Symbol {
    Symbol::Dot(Colour::nth(index, Colour::DISTINCT), Shape::nth(index))
}

impl Stage for Points {
    const DECLARATION: Declaration = declaration("report.points");

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Metrics).output("figure", PortType::Figure)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let by = self.by.iter().filter_map(|by| by.problem("by", 0));
        by.chain(Style::problem("decimals", self.decimals)).collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let Arms { by, arms, .. } =
            Arms::read(context, self.by.as_ref(), &[&self.metric], &self.labels)?;
        let mut shown = Vec::new();
        for arm in &arms {
            let samples = arm.samples(&self.metric, None)?;
            if !samples.is_empty() {
                let centre = defined(&samples).map(|values| Scaled.mean(values.into_iter()));
                shown.push((arm, samples, centre));
            }
        }
        let style =
            Style::fitting(self.format, self.decimals, shown.iter().filter_map(|row| row.2));
        let subtitle =
            if shown.len() > MOST_ARMS { sum_up(&mut shown, style) } else { String::new() };
        let main = || shown.iter().filter(|(arm, ..)| !arm.baseline).map(|(_, samples, _)| samples);
        let seeds = self.seeds(main().flatten().copied());

        let (mut rows, mut marks) = (Vec::new(), Vec::new());
        for (at, (arm, samples, centre)) in shown.iter().enumerate() {
            let names: Vec<&str> =
                arm.labels.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
            let remark = centre.map_or("undefined".to_owned(), |centre| style.write(centre));
            rows.push(Row { label: names.join(", "), remark });
            let y = at as f64;
            if arm.baseline {
                marks.extend(centre.map(Mark::Reference));
                marks.extend(
                    centre.map(|x| Mark::At(Symbol::Dot(Colour::GREY, Shape::Diamond), (x, y))),
                );
                continue;
            }
            marks.extend(
                centre.filter(|_| samples.len() > 1).map(|x| Mark::At(Symbol::Bar, (x, y))),
            );
            for (index, sample) in samples.iter().enumerate() {
                let Some(x) = sample.value else { continue };
                // Each seed has its own height within the row, so that equal values stay visible.
                let band = (0.24 * shown.len() as f64).clamp(0.4, 0.72);
                let y = y + band * ((index as f64 + 0.5) / samples.len() as f64 - 0.5);
                let name = self.name_of(sample);
                let seed = seeds.iter().flatten().position(|seed| *seed == name).unwrap_or(0);
                let colour = Colour::nth(seed, Colour::DISTINCT);
                marks.extend(sample.interval.map(|(low, high)| Mark::Interval {
                    colour,
                    low,
                    high,
                    y,
                }));
                marks.push(Mark::At(dot(seed), (x, y)));
            }
        }

        let mut legend: Vec<(Symbol, String)> = Vec::new();
        let has_mean = main().any(|samples| samples.len() > 1);
        match seeds {
            Some(seeds) => legend.extend((0..).map(dot).zip(seeds)),
            None if has_mean => legend.push((dot(0), "one node".to_owned())),
            None => {}
        }
        let has_interval = marks.iter().any(|mark| matches!(mark, Mark::Interval { .. }));
        let has_baseline = marks.iter().any(|mark| matches!(mark, Mark::Reference(_)));
        legend.extend(has_mean.then(|| (Symbol::Bar, "mean".to_owned())));
        legend.extend(has_interval.then(|| (Symbol::Line(Colour::GREY), "interval".to_owned())));
        legend.extend(has_baseline.then(|| (Symbol::Dashes, "baseline".to_owned())));

        let label = self.labels.of(self.label.as_ref().unwrap_or(&self.metric));
        let axes =
            if by.is_empty() { String::new() } else { format!(" by {}", self.labels.list(&by)) };
        let title = or(&self.title, format!("{label}{axes}"));
        let x = Axis { label, format: self.format, logarithmic: false };
        let chart = Chart { title, subtitle, x, y: Vertical::Rows(rows), marks, legend };
        write_figure(context, chart.to_svg()?)
    }
}
