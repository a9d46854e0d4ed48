//! The metrics that a gate reads, and the choice of some of them.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::{Cell, plain_text, printable, shortened};
use arbiter_stage::{Context, MetricRow, StageError};
use arbiter_tables::load_metrics;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::axes::{choices, node_name, same};

/// For each axis, the value to keep or a list of them.
pub(super) type Filters = BTreeMap<String, Value>;

/// The most metrics that one gate reads, over all its nodes.
const METRIC_LIMIT: usize = 5_000_000;

/// One end of an interval.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum End {
    /// The lower end.
    Low,
    /// The upper end.
    High,
}

struct Node {
    /// Its place among all that the gate reads.
    input: usize,
    axes: Cell,
    /// Each value, and its interval's ends. An undefined one is NaN, so that it spoils every mean
    /// that it enters.
    metrics: BTreeMap<String, [f64; 3]>,
}

impl Node {
    fn axis(&self, name: &str) -> Option<&Value> {
        self.axes.iter().find(|axis| axis.name == name).map(|axis| &axis.value)
    }
}

/// Text that is equal for values that are the [`same`].
fn identity(value: &Value) -> String {
    let text = value.to_string();
    text.strip_suffix(".0").map_or_else(|| text.clone(), str::to_owned)
}

/// `1/2/3`, or the first few and how many there are.
pub(super) fn listed(values: &[&Value]) -> String {
    const SHOWN: usize = 6;
    let first =
        values.iter().take(SHOWN).map(|value| shortened(&plain_text(value), 40).to_string());
    let first = Vec::from_iter(first).join("/");
    if values.len() > SHOWN { format!("{first}/... ({} values)", values.len()) } else { first }
}

/// The values that a filter lists. A list that is itself a value of the axis stands for itself.
fn wanted<'a>(filter: &'a Value, present: &[&Value]) -> &'a [Value] {
    match filter {
        Value::Array(items) if !present.contains(&filter) => items,
        one => std::slice::from_ref(one),
    }
}

fn no_axis(port: &str, nodes: &[&Node], axis: &str) -> StageError {
    let axes = nodes.iter().take(1).flat_map(|node| &node.axes).map(|axis| axis.name.as_str());
    StageError::new(format!("`{port}` is not gathered over an axis `{axis}`")).with_hint(choices(
        axis,
        "gathered axes",
        axes,
    ))
}

/// The metrics of every node on every port.
pub(super) struct Evidence(BTreeMap<String, Vec<Node>>);

impl Evidence {
    pub fn read(context: &Context) -> Result<Self, StageError> {
        let (mut ports, mut count) = (BTreeMap::<String, Vec<Node>>::new(), 0);
        let mut numbers = 0..;
        for (port, inputs) in &context.inputs {
            for (input, number) in inputs.iter().zip(&mut numbers) {
                let rows = load_metrics(&input.path);
                let rows = rows.map_err(|error| error.at(node_name(port, &input.axes)))?;
                count += rows.len();
                if count > METRIC_LIMIT {
                    return Err(StageError::new("a gate reads at most 5,000,000 metrics"));
                }
                let metrics =
                    rows.into_iter().map(|MetricRow { name, value, interval, .. }| {
                        let (low, high) = interval.unzip();
                        (name, [value, low, high].map(|it| it.unwrap_or(f64::NAN)))
                    });
                let node =
                    Node { input: number, axes: input.axes.clone(), metrics: metrics.collect() };
                ports.entry(port.clone()).or_default().push(node);
            }
        }
        Ok(Self(ports))
    }

    pub fn has(&self, port: &str, metric: &str) -> bool {
        self.0.get(port).into_iter().flatten().any(|node| node.metrics.contains_key(metric))
    }

    fn port(&self, named: Option<&str>, metric: &str) -> Result<(&str, &[Node]), StageError> {
        let is_named = |port: &str| named.is_none_or(|named| named == port);
        let ports: Vec<_> = self.0.iter().filter(|(port, _)| is_named(port)).collect();
        if let (Some(named), []) = (named, &ports[..]) {
            return Err(StageError::new(format!("no port is named `{named}`")).with_hint(choices(
                named,
                "ports",
                self.0.keys().map(String::as_str),
            )));
        }
        let having: Vec<_> = ports.iter().filter(|(port, _)| self.has(port, metric)).collect();
        match having[..] {
            [&(port, nodes)] => Ok((port, nodes)),
            [] => {
                let nodes = ports.iter().flat_map(|(_, nodes)| nodes.iter());
                let known = nodes.flat_map(|node| node.metrics.keys()).map(String::as_str);
                let place = named.map(|port| format!(" on `{port}`")).unwrap_or_default();
                Err(StageError::new(format!("there is no metric `{metric}`{place}"))
                    .with_hint(choices(metric, "metrics", known)))
            }
            [(one, _), (other, _), ..] => Err(StageError::new(format!(
                "both `{one}` and `{other}` have the metric `{metric}`"
            ))
            .with_hint(format!("choose one, as in `from: {one}`"))),
        }
    }

    /// The nodes that pass `filters`, and also `inherited` where that names another of their axes.
    pub fn select<'a>(
        &'a self,
        port: Option<&str>,
        metric: &'a str,
        filters: &Filters,
        inherited: &Filters,
    ) -> Result<Selection<'a>, StageError> {
        let (port, nodes) = self.port(port, metric)?;
        let mut nodes: Vec<&Node> = nodes.iter().collect();
        let mut all = inherited.clone();
        all.retain(|axis, _| nodes[0].axis(axis).is_some());
        all.extend(filters.clone());
        for (axis, filter) in &all {
            let present: Option<Vec<&Value>> = nodes.iter().map(|node| node.axis(axis)).collect();
            let present = present.ok_or_else(|| no_axis(port, &nodes, axis))?;
            let wanted = wanted(filter, &present);
            let absent = wanted.iter().find(|value| !present.iter().any(|it| same(it, value)));
            if let Some(absent) = absent {
                let known: Vec<String> = present.iter().map(ToString::to_string).collect();
                let hint = choices(&absent.to_string(), "values", known.iter().map(String::as_str));
                let message = format!("no node on `{port}` has {axis} = {absent}");
                return Err(StageError::new(message).with_hint(hint));
            }
            nodes.retain(|node| {
                wanted.iter().any(|it| node.axis(axis).is_some_and(|v| same(it, v)))
            });
        }
        if let Some(node) = nodes.iter().find(|node| !node.metrics.contains_key(metric)) {
            let message = format!("{} has no metric `{metric}`", node_name(port, &node.axes));
            return Err(StageError::new(message).with_hint("leave that node out with `where`"));
        }
        Ok(Selection { port, metric, end: None, nodes })
    }
}

/// One metric of one or more nodes, each of which has it.
pub(super) struct Selection<'a> {
    pub port: &'a str,
    pub metric: &'a str,
    /// The end of its interval that stands in for its value.
    pub end: Option<End>,
    nodes: Vec<&'a Node>,
}

/// Both sides of a difference at one value of an axis.
pub(super) struct Pair<'a> {
    pub value: &'a Value,
    pub first: Vec<f64>,
    pub second: Option<Vec<f64>>,
}

type Groups<'a> = BTreeMap<String, (&'a Value, Vec<f64>)>;

impl<'a> Selection<'a> {
    fn value(&self, node: &Node) -> f64 {
        node.metrics[self.metric][self.end.map_or(0, |end| 1 + end as usize)]
    }

    pub fn values(&self) -> Vec<f64> {
        self.nodes.iter().map(|node| self.value(node)).collect()
    }

    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().map(|node| node.input)
    }

    /// The gathered axes.
    pub fn axes(&self) -> impl Iterator<Item = &'a str> {
        self.nodes.iter().take(1).flat_map(|node| &node.axes).map(|axis| axis.name.as_str())
    }

    /// The distinct values of an axis, in the matrix's order; none if it is not gathered.
    pub fn values_of(&self, axis: &str) -> Vec<&'a Value> {
        let mut seen = BTreeSet::new();
        let values = self.nodes.iter().filter_map(|node| node.axis(axis));
        values.filter(|value| seen.insert(identity(value))).collect()
    }

    /// Refuses a difference whose sides have other values of one axis, unless the criterion chose
    /// them. Sides that have no name in common, as `model=ours` and `model=forest`, are two arms.
    pub fn demand_same_values(
        &self,
        second: &Self,
        is_chosen: impl Fn(&str) -> bool,
    ) -> Result<(), StageError> {
        for axis in self.axes().filter(|axis| !is_chosen(axis)) {
            let (ours, theirs) = (self.values_of(axis), second.values_of(axis));
            let [one, other] =
                [&ours, &theirs].map(|all| BTreeSet::from_iter(all.iter().map(|it| identity(it))));
            let are_names = ours.iter().chain(&theirs).all(|value| value.is_string());
            if other.is_empty() || (are_names && one.is_disjoint(&other)) {
                continue;
            }
            if let Some(lone) = one.symmetric_difference(&other).next() {
                let (ours, theirs) = (listed(&ours), listed(&theirs));
                return Err(StageError::new(printable(&format!(
                    "{axis} = {lone} is on only one side: it takes {axis}={ours} minus {theirs}"
                )))
                .with_hint(printable(&format!(
                    "run both sides with the same values of `{axis}`, or choose them in `where` \
                     and `minus`"
                ))));
            }
        }
        Ok(())
    }

    pub fn is(&self, other: &Self) -> bool {
        let places = |side: &Self| side.nodes.iter().map(|node| &node.axes).collect::<Vec<_>>();
        (self.port, self.metric) == (other.port, other.metric) && places(self) == places(other)
    }

    fn grouped(&self, axis: &str) -> Option<Groups<'a>> {
        let mut groups = Groups::new();
        for node in &self.nodes {
            let value = node.axis(axis)?;
            let group = groups.entry(identity(value)).or_insert((value, Vec::new()));
            group.1.push(self.value(node));
        }
        Some(groups)
    }

    /// One pair for each value of `axis`. A `second` side without that axis, such as one baseline
    /// for all seeds, is paired with every value.
    pub fn paired(&self, second: Option<&Self>, axis: &str) -> Result<Vec<Pair<'a>>, StageError> {
        let ours = self.grouped(axis).ok_or_else(|| no_axis(self.port, &self.nodes, axis))?;
        let theirs = second.and_then(|second| second.grouped(axis));
        if let Some(theirs) = &theirs {
            let mut values = ours.keys().chain(theirs.keys());
            if let Some(lone) = values.find(|it| ours.contains_key(*it) != theirs.contains_key(*it))
            {
                return Err(StageError::new(format!("{axis} = {lone} is on only one side"))
                    .with_hint(format!("run both sides with the same values of `{axis}`")));
            }
        }
        // Only the mean of a side without the axis matters, so it is not copied for each value.
        let shared = second.map(|second| vec![arbiter_stats::mean(&second.values())]);
        let pair = |(key, (value, first)): (String, (&'a Value, Vec<f64>))| {
            let second = theirs.as_ref().map(|theirs| theirs[&key].1.clone());
            Pair { value, first, second: second.or_else(|| shared.clone()) }
        };
        Ok(ours.into_iter().map(pair).collect())
    }
}
