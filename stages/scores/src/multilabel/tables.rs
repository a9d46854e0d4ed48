//! The tables that `score.multilabel` writes.

use arbiter_artifacts::table::arrow::array::ArrayRef;
use arbiter_artifacts::table::{Table, column};
use arbiter_stage::{Context, StageError};
use arbiter_tables::write_spreadsheet;

use super::measure::{MEASURES, Scores};
use super::options::Method;
use crate::metrics::Point;

/// The names that the tables' own columns have.
pub(super) const COLUMNS: [&str; 20] = [
    "label",
    "group",
    "set",
    "support",
    "predicted",
    "precision",
    "recall",
    "f1",
    "jaccard",
    "area",
    "threshold",
    "f1_fixed",
    "f1_global",
    "f1_per_label",
    "always_yes_f1",
    "published_f1",
    "fixed",
    "global",
    "per_label",
    "tune_support",
];
/// The most points kept of one curve.
const CURVE_POINTS: usize = 200;

type Columns = Vec<(String, ArrayRef)>;

pub(super) fn write(scores: &Scores, context: &Context) -> Result<(), StageError> {
    let described = |columns: Columns| {
        let rows = columns[0].1.len();
        let constant = |(name, text): (&String, &String)| {
            (name.clone(), column(std::iter::repeat_n(text.as_str(), rows)))
        };
        Table::new(scores.options.describe.iter().map(constant).chain(columns))
    };
    let mut ranked: Vec<usize> = (0..scores.labels.names.len()).collect();
    let rank = |label: usize| (scores.of(label).f1().max(0.0), scores.of(label).support());
    ranked.sort_by(|one, other| {
        let (one, other) = (rank(*one), rank(*other));
        other.0.total_cmp(&one.0).then(other.1.cmp(&one.1))
    });
    described(labels(scores, &ranked))?.write(context.output("labels")?)?;
    described(curves(scores, &ranked))?.write(context.output("curves")?)?;
    let thresholds = described(thresholds(scores))?;
    thresholds.write(context.output("thresholds")?)?;
    write_spreadsheet(&thresholds, context.output("thresholds.csv")?)
}

/// A column with a figure for each label, which is empty where that is undefined.
fn figures(name: &str, labels: &[usize], figure: impl Fn(usize) -> f64) -> (String, ArrayRef) {
    let cells = labels.iter().map(|label| Some(figure(*label)).filter(|value| !value.is_nan()));
    (name.to_owned(), column(cells))
}

fn counts(name: &str, labels: &[usize], count: impl Fn(usize) -> u64) -> (String, ArrayRef) {
    (name.to_owned(), column(labels.iter().map(|label| count(*label) as i64)))
}

fn names(scores: &Scores, labels: &[usize]) -> Columns {
    let groups = labels.iter().map(|label| scores.labels.groups[*label].as_deref());
    let names = labels.iter().map(|label| scores.labels.names[*label].as_str());
    vec![("label".to_owned(), column(names)), ("group".to_owned(), column(groups))]
}

fn labels(scores: &Scores, labels: &[usize]) -> Columns {
    let mut sets = vec![None; labels.len()];
    for (set, names) in scores.options.sets.iter().rev() {
        scores.places(names).into_iter().for_each(|label| sets[label] = Some(set.as_str()));
    }
    let mut columns = names(scores, labels);
    columns.extend([
        ("set".to_owned(), column(labels.iter().map(|label| sets[*label]))),
        counts("support", labels, |label| scores.of(label).support()),
        counts("predicted", labels, |label| scores.of(label).predicted()),
    ]);
    columns.extend(MEASURES.map(|(name, of)| figures(name, labels, |label| of(&scores.of(label)))));
    columns.push(figures("area", labels, |label| scores.areas[label]));
    columns.push(figures("threshold", labels, |label| scores.threshold(label)));
    columns.extend(Method::ALL.map(|(method, name)| {
        figures(&format!("f1_{name}"), labels, |label| scores.by(label, method).f1())
    }));
    columns.push(figures("always_yes_f1", labels, |label| scores.always_yes(label)));
    columns.push(figures("published_f1", labels, |label| {
        scores.published.get(&label).copied().unwrap_or(f64::NAN)
    }));
    columns
}

fn thresholds(scores: &Scores) -> Columns {
    let labels = &Vec::from_iter(0..scores.labels.known);
    let mut columns = names(scores, labels);
    columns.push(figures("threshold", labels, |label| scores.threshold(label)));
    columns.extend(
        Method::ALL.map(|(method, name)| {
            figures(name, labels, |label| scores.thresholds.of(label, method))
        }),
    );
    columns.push(counts("tune_support", labels, |label| scores.thresholds.tune_support(label)));
    columns
}

fn curves(scores: &Scores, ranked: &[usize]) -> Columns {
    let least = scores.options.least_support.max(1);
    let best = ranked.iter().filter(|label| scores.of(**label).support() >= least);
    let (mut labels, mut points) = (Vec::new(), Vec::new());
    for &label in best.take(scores.options.curves) {
        let curve = scores.answers.by_label[label].curve(scores.answers.ids.len());
        points.extend(thinned(curve.points()));
        labels.resize(points.len(), label);
    }
    let along =
        |name: &str, of: fn(&Point) -> f64| (name.to_owned(), column(points.iter().map(of)));
    let mut columns = names(scores, &labels);
    columns.extend([
        along("recall", |point| point.counts.recall()),
        along("precision", |point| point.counts.precision()),
        along("threshold", |point| point.threshold),
        figures("f1", &labels, |label| scores.of(label).f1()),
        figures("area", &labels, |label| scores.areas[label]),
    ]);
    columns
}

/// A curve's corners, or evenly many of them with both its ends.
fn thinned(points: &[Point]) -> Vec<Point> {
    let hits = |at: usize| points.get(at).map(|point| point.counts.hits);
    let is_corner = |at: &usize| *at == 0 || hits(at - 1) != hits(*at) || hits(at + 1) != hits(*at);
    let corners: Vec<Point> = (0..points.len()).filter(is_corner).map(|at| points[at]).collect();
    if corners.len() <= CURVE_POINTS {
        return corners;
    }
    (0..CURVE_POINTS).map(|at| corners[at * (corners.len() - 1) / (CURVE_POINTS - 1)]).collect()
}
