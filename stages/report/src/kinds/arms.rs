//! Sorts gathered metrics into arms: the rows of a table or of a per-seed chart.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::{Coordinate, plain_text};
use arbiter_stage::{Context, Input, MetricRow, StageError};

use super::labels::{Labels, Names, place, unknown};

/// The most metrics that one sheet or figure takes from its inputs.
pub const MOST_METRICS: usize = 64;

/// The inputs that share a row.
pub struct Arm<'a> {
    /// One label for each of [`Arms::by`], or the port's if there is no such axis.
    pub labels: Vec<String>,
    /// Whether its port lacks an axis that tells the other arms apart.
    pub baseline: bool,
    /// The values of each metric, in the matrix's order.
    values: BTreeMap<String, Vec<Sample<'a>>>,
}

/// One node's value of one metric.
pub struct Sample<'a> {
    port: &'a str,
    /// Its artifact's place among all that the node reads.
    pub input: usize,
    /// The axes that the arm is averaged over.
    pub rest: Vec<&'a Coordinate>,
    /// The value; none where it is undefined.
    pub value: Option<f64>,
    /// The ends of its interval.
    pub interval: Option<(f64, f64)>,
}

/// Every arm of a node's inputs, with the baselines last.
pub struct Arms<'a> {
    /// The axes that tell arms apart.
    pub by: Vec<String>,
    /// The arms, in the matrix's order.
    pub arms: Vec<Arm<'a>>,
    /// The metrics that were kept, in the order first met.
    pub metrics: Vec<String>,
}

fn axes_of(inputs: &[Input]) -> impl Iterator<Item = &str> {
    inputs.first().into_iter().flat_map(|input| &input.axes).map(|axis| axis.name.as_str())
}

/// The axes asked for or, by default, all but `seed` of the port with the most nodes.
pub fn grouping_axes(context: &Context, by: Option<&Names>) -> Vec<String> {
    by.map(|names| names.all().to_vec()).unwrap_or_else(|| {
        let largest = context.inputs.values().rev().max_by_key(|inputs| inputs.len());
        let axes = axes_of(largest.map_or(&[], Vec::as_slice));
        axes.filter(|axis| *axis != "seed").map(str::to_owned).collect()
    })
}

impl<'a> Arms<'a> {
    /// Reads the `wanted` metrics (all, if none is named) of every port.
    pub fn read(
        context: &'a Context,
        by: Option<&Names>,
        wanted: &[&str],
        labels: &Labels,
    ) -> Result<Self, StageError> {
        let by = grouping_axes(context, by);
        let mut ports_with = BTreeMap::<&str, usize>::new();
        for axis in context.inputs.values().flat_map(|inputs| axes_of(inputs)) {
            *ports_with.entry(axis).or_default() += 1;
        }
        if let Some(name) = by.iter().find(|name| !ports_with.contains_key(name.as_str())) {
            return Err(unknown("gathered axis", name, ports_with.into_keys()));
        }
        let is_main = |inputs: &[Input]| match &by[..] {
            // With nothing to group by, an axis that no other port has marks a list of baselines.
            [] if context.inputs.len() > 1 => {
                axes_of(inputs).all(|axis| axis == "seed" || ports_with[axis] > 1)
            }
            names => names.iter().all(|name| axes_of(inputs).any(|axis| axis == name)),
        };
        let (main, baselines): (Vec<_>, Vec<_>) =
            context.inputs.iter().partition(|(_, inputs)| is_main(inputs));
        let mut shared: BTreeSet<&str> = main.iter().flat_map(|(_, all)| axes_of(all)).collect();
        shared.extend(by.iter().map(String::as_str).chain(["seed"]));

        let mut sorted = Self { by: by.clone(), arms: Vec::new(), metrics: Vec::new() };
        let first = |next: &mut usize, (port, inputs): (&'a String, &Vec<Input>)| {
            Some((port, std::mem::replace(next, *next + inputs.len())))
        };
        let firsts = BTreeMap::from_iter(context.inputs.iter().scan(0, first));
        let (mut places, mut seen) = (BTreeMap::new(), BTreeSet::new());
        for (order, &(port, inputs)) in main.iter().chain(&baselines).enumerate() {
            let baseline = order >= main.len();
            for (input, number) in inputs.iter().zip(firsts[port]..) {
                // An axis that only a baseline's port has tells its baselines apart.
                let (naming, rest): (Vec<_>, Vec<_>) = input.axes.iter().partition(|axis| {
                    by.contains(&axis.name) || !shared.contains(axis.name.as_str())
                });
                let identity: BTreeMap<&str, String> = naming
                    .iter()
                    .map(|axis| (axis.name.as_str(), axis.value.to_string()))
                    .collect();
                let owner = (baseline || by.is_empty()).then_some(port);
                let at = *places.entry((owner, identity)).or_insert(sorted.arms.len());
                if at == sorted.arms.len() {
                    let labels = row_labels(&by, port, &naming, labels);
                    sorted.arms.push(Arm { labels, baseline, values: BTreeMap::new() });
                }
                let rows = arbiter_tables::load_metrics(&input.path)
                    .map_err(|error| error.at(place(port, input)))?;
                for row in rows {
                    if wanted.is_empty() || wanted.contains(&row.name.as_str()) {
                        sorted.add(at, (port, number), &rest, row)?;
                    } else if seen.len() < 1000 {
                        seen.insert(row.name);
                    }
                }
            }
        }
        match wanted.iter().find(|name| !sorted.metrics.iter().any(|kept| kept == *name)) {
            Some(name) => {
                Err(unknown("metric", name, seen.iter().chain(&sorted.metrics).map(String::as_str)))
            }
            None => Ok(sorted),
        }
    }

    fn add(
        &mut self,
        arm: usize,
        (port, input): (&'a str, usize),
        rest: &[&'a Coordinate],
        MetricRow { name, value, interval, .. }: MetricRow,
    ) -> Result<(), StageError> {
        if !self.metrics.contains(&name) {
            if self.metrics.len() == MOST_METRICS {
                let message = format!("the inputs have more than {MOST_METRICS} metrics");
                return Err(StageError::new(message).with_hint("choose some with `metrics`"));
            }
            self.metrics.push(name.clone());
        }
        let sample = Sample { port, input, rest: rest.to_vec(), value, interval };
        self.arms[arm].values.entry(name).or_default().push(sample);
        Ok(())
    }
}

/// A baseline's name stands where the first axis that it lacks would.
fn row_labels(by: &[String], port: &str, naming: &[&Coordinate], labels: &Labels) -> Vec<String> {
    let label = |axis: &&Coordinate| labels.of(&plain_text(&axis.value));
    let own = naming.iter().filter(|axis| !by.contains(&axis.name));
    let own: Vec<String> =
        own.map(|axis| labels.alone(&axis.name, &plain_text(&axis.value))).collect();
    let mut name = Some(if own.is_empty() { labels.of(port) } else { own.join(", ") });
    if by.is_empty() {
        return name.into_iter().collect();
    }
    let cell = |wanted: &String| {
        let value = naming.iter().find(|axis| axis.name == *wanted).map(label);
        value.or_else(|| name.take()).unwrap_or_default()
    };
    by.iter().map(cell).collect()
}

impl<'a> Arm<'a> {
    /// The arm's values of `metric`, from the port `from` if that is given. Two ports' values are
    /// never pooled: a training score averaged with a test score would mean nothing.
    pub fn samples(
        &self,
        metric: &str,
        from: Option<&str>,
    ) -> Result<Vec<&Sample<'a>>, StageError> {
        let all = self.values.get(metric).into_iter().flatten();
        let chosen =
            |sample: &&Sample| self.baseline || from.is_none_or(|port| sample.port == port);
        let samples: Vec<_> = all.filter(chosen).collect();
        match samples.windows(2).find(|pair| pair[0].port != pair[1].port) {
            None => Ok(samples),
            Some(pair) => Err(StageError::new(format!(
                "ports `{}` and `{}` both give the metric `{metric}` for {}",
                pair[0].port,
                pair[1].port,
                self.labels.join(", ")
            ))
            .with_hint("wire only one of them or, in a table, choose one with `from`")),
        }
    }
}

/// The samples' values, unless one is undefined: a mean that quietly left out the seed that
/// diverged would flatter its arm.
pub fn defined(samples: &[&Sample]) -> Option<Vec<f64>> {
    samples.iter().map(|sample| sample.value).collect()
}
