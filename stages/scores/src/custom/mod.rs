//! The `score.custom` kind.

mod allocator;
mod budget;
mod library;
mod patterns;
mod reads;
mod results;
mod rows;
mod script;
mod signs;

use std::hash::{DefaultHasher, Hasher};

pub use allocator::Metered;
use arbiter_stage::{
    Answers, Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports,
    Scoring, Stage, StageError,
};
use arbiter_stats::{jackknife, mean};
use arbiter_tables::{Keep, column_name, quoted};
use results::Results;
use rows::Rows;
use schemars::JsonSchema;
use script::{Function, Script};
use serde::{Deserialize, Serialize};

use crate::axes::choices;
use crate::intervals::errors::LEAST_OBSERVATIONS;
use crate::intervals::{Design, GroupColumns, Intervals, Measurement, Spread, group_columns};
use crate::joined::{self, Columns, Side};

/// The most observations that `finish` is called without, one at a time.
const JACKKNIFE_LIMIT: usize = 10_000;

/// Scores predictions with a Rhai script of your own, which an audit reruns. Joins `predictions` to
/// `truth` by id, and demands exactly one prediction for each row.
///
/// The script's `score(truth, prediction)` takes two rows, as maps by column, and returns a map of
/// numbers. `metrics` holds the mean of each, and whatever an optional `finish(means)` returns, with
/// intervals. None may have the name of a built-in metric.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Custom {
    /// The column, in both tables, that tells rows apart.
    id: String,
    /// Columns of a CSV file that the script gets as written, even if they look like numbers.
    text: Vec<String>,
    /// The column of `truth`, or a list of them, whose equal values mark rows that are not
    /// independent. Intervals count a group as one observation. By default it is the `group` of each
    /// split upstream; `[]` treats rows as independent.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<GroupColumns>,
    /// The intervals' `confidence`; `{ resamples: 0 }` turns them off.
    bootstrap: Intervals,
}

impl Default for Custom {
    fn default() -> Self {
        Self { id: "id".to_owned(), text: Vec::new(), group: None, bootstrap: Intervals::default() }
    }
}

struct Scores {
    /// What `score` returned for each row.
    rows: Results,
    /// What `finish` returned for all rows, and then without each observation.
    finished: Results,
    design: Design,
}

impl Scores {
    /// Each metric's name, and its place among `rows` and among `finished`. One that `finish` hands
    /// on unchanged is still a mean.
    fn places(&self) -> Vec<(&str, Option<usize>, Option<usize>)> {
        let place = |results: &Results, name| results.names.iter().position(|it| it == name);
        let mut places = Vec::new();
        for (at, name) in self.rows.names.iter().enumerate() {
            let value = mean(&self.rows.columns[at]);
            let finished = place(&self.finished, name);
            let is_changed = |it: &usize| self.finished.columns[*it][0] != value;
            places.push((name.as_str(), Some(at), finished.filter(is_changed)));
        }
        let names = self.finished.names.iter().enumerate();
        let new = names.filter(|(_, name)| place(&self.rows, name).is_none());
        places.extend(new.map(|(at, name)| (name.as_str(), None, Some(at))));
        places
    }
}

fn is_binary(values: &[f64]) -> bool {
    values.iter().all(|value| *value == 0.0 || *value == 1.0)
}

fn finish(
    script: &Script,
    rows: &Results,
    design: &Design,
    context: &Context,
) -> Result<Results, StageError> {
    let (argument, _) = script.budget.apart(|| {
        let mut means = vec![Vec::from_iter(rows.columns.iter().map(|column| mean(column)))];
        if let Some(sample) = &design.sample {
            means.extend(sample.groups.at_most(JACKKNIFE_LIMIT).means_without_each(&rows.columns));
        }
        let (names, count) = (rows.names.clone(), means.len());
        let map = move |call: usize, _| {
            names.iter().zip(&means[call]).map(|it| (it.0.into(), (*it.1).into())).collect()
        };
        (count, Box::new(map))
    });
    let about = |call| if call == 0 { "for all rows" } else { "for an interval" }.to_owned();
    script.call(Function::Finish, argument.0, argument.1, about, &*context.monitor)
}

fn score(script: &Script, sides: [&Side; 2], context: &Context) -> Result<Results, StageError> {
    let count = sides[0].table.rows();
    let (tables, _) = script.budget.apart(|| {
        sides.map(|side| {
            let order = Vec::from_iter((0..count).map(|row| side.row(row) as u32));
            Rows::new(&side.table).map(|rows| (rows, order))
        })
    });
    let [truth, given] = tables;
    let tables = [truth?, given?];
    let argument = move |row: usize, side: usize| tables[side].0.row(tables[side].1[row] as usize);
    let about = |row: usize| format!("on row {} (id {})", row + 1, sides[0].quoted_id(row));
    script.call(Function::Score, count, Box::new(argument), about, &*context.monitor)
}

impl Custom {
    fn read(&self, context: &Context, port: &'static str) -> Result<Scores, StageError> {
        let is_text = |name: &str| self.text.iter().any(|it| it.eq_ignore_ascii_case(name));
        let choose = |name: &str| if is_text(name) { Keep::Text } else { Keep::Label };
        let groups = group_columns(self.group.as_ref());
        let columns = Columns { target: None, ..Columns::new(&self.id, "", groups, &choose) };
        let (truth, given) = joined::join(context, [joined::PORTS[0], port], columns)?;
        for name in &self.text {
            column_name(&truth.table, name).or_else(|_| column_name(&given.table, name))?;
        }
        let design = Design::new(&self.bootstrap, &truth, groups)?;
        let (rows, finished) = Script::with(context.input("script")?, |script| {
            let rows = score(script, [&truth, &given], context)?;
            let finished = match script.has(Function::Finish) {
                true => finish(script, &rows, &design, context)?,
                false => Results::default(),
            };
            Ok((rows, finished))
        })?;
        Ok(Scores { rows, finished, design })
    }

    /// One metric of the predictions on `port`, for a comparison.
    pub fn measure(
        &self,
        context: &Context,
        port: &'static str,
        metric: &str,
    ) -> Result<(Measurement, Design), StageError> {
        let scores = self.read(context, port)?;
        let (places, columns) = (scores.places(), &scores.rows.columns);
        let measurement = match places.iter().find(|place| place.0 == metric) {
            Some(&(_, _, Some(at))) => {
                let (value, left_out) = scores.finished.columns[at].split_at(1);
                let spread = match left_out {
                    [] => Spread::Unknown,
                    _ => Spread::jackknife(left_out.to_vec()),
                };
                let mark = |row: usize| {
                    let mut hasher = DefaultHasher::new();
                    columns.iter().for_each(|it| hasher.write_u64((it[row] + 0.0).to_bits()));
                    (hasher.finish() >> 11) as f64
                };
                let marks = (0..columns[0].len()).map(mark).collect();
                let count = Some(JACKKNIFE_LIMIT as f64);
                Measurement { value: value[0], spread, marks, count, range: None, is_binary: false }
            }
            Some(&(_, Some(at), _)) => {
                let range = is_binary(&columns[at]).then_some(1.0);
                Measurement::of_mean(&scores.design, columns[at].clone(), range)
            }
            _ => {
                let hint = choices(metric, "script's metrics", places.iter().map(|place| place.0));
                let message = format!("`script` has no metric {}", quoted(metric));
                return Err(StageError::new(message).with_hint(hint));
            }
        };
        Ok((measurement, scores.design))
    }
}

impl Stage for Custom {
    const DECLARATION: Declaration =
        Declaration::new("score.custom", Phase::Report, Level::Results, env!("ARBITER_CODE"))
            .inherits_groups("group");

    fn ports(&self) -> Ports {
        joined::ports().input("script", PortType::File)
    }

    fn flow(&self) -> Flow {
        let scoring = Scoring::new(joined::PORTS[0], Answers::InScript(reads::of_truth), &self.id);
        let scoring = scoring.of(joined::PORTS[1], arbiter_stage::Columns::all());
        Flow::mixing().scores(scoring.likely_in(&["target"]).defined_by("script"))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = self.bootstrap.problems();
        if self.text.len() > 1000 {
            problems.push(ParamProblem::new("text", "`text` lists at most 1,000 columns"));
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let scores = self.read(context, joined::PORTS[1])?;
        let Scores { rows, finished, design } = &scores;
        let sample = design.sample.as_ref().filter(|it| it.effective_count >= LEAST_OBSERVATIONS);
        let unbounded = |name: &str, value: f64, left_out: &[f64]| {
            let interval = sample.and_then(|sample| {
                let count = sample.effective_count.min(left_out.len() as f64);
                jackknife(value, left_out, count, sample.confidence)
            });
            design.metric(name, value, interval)
        };
        let mut metrics = Vec::new();
        for (name, of_rows, of_means) in scores.places() {
            if let Some(values) = of_means.map(|at| &finished.columns[at]) {
                metrics.push(unbounded(name, values[0], &values[1..]));
            } else if let Some(values) = of_rows.map(|at| &rows.columns[at]) {
                metrics.push(if is_binary(values) {
                    design.mean_share(name, values)
                } else {
                    let column = std::slice::from_ref(values);
                    let left_out =
                        sample.iter().flat_map(|it| it.groups.means_without_each(column));
                    unbounded(name, mean(values), &Vec::from_iter(left_out.flatten()))
                });
            }
        }
        metrics.extend(design.group_count());
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
