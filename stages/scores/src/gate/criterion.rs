//! One criterion: what it measures, and what it demands.

use std::collections::BTreeMap;

use arbiter_artifacts::plain_text;
use arbiter_stage::{GateRow, Origin, ParamProblem, StageError};
use arbiter_stats::mean;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{End, Evidence, Filters, Selection, listed};

/// A value this near a bound, relative to the numbers it came from, is on the bound: in binary,
/// 0.15 - 0.12 is not quite 0.03.
const ROUNDING: f64 = 1e-14;

/// One thing that must hold. It measures the mean of a metric over the chosen nodes, less a second
/// mean if any of `minus`, `minus_metric` and `minus_from` is given.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Criterion {
    /// What the verdict calls it.
    pub name: String,
    /// The metric to measure.
    metric: String,
    /// Measures this end of the metric's interval, and not its value. Ends are never averaged, so it
    /// takes one node, or one for each value of `each`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    end: Option<End>,
    /// The port to read it from. Needed only if several ports have the metric.
    from: Option<String>,
    /// The nodes to measure: for each axis named, a value or a list of values. By default, all.
    #[serde(default, rename = "where")]
    filters: Filters,
    /// The nodes to subtract: those of `where`, with these axes changed.
    minus: Option<Filters>,
    /// The metric to subtract, if it is another.
    minus_metric: Option<String>,
    /// The port to subtract from, if it is another.
    minus_from: Option<String>,
    /// An axis, usually the seed. The bound must hold for each of its values, with both sides of a
    /// difference paired by it. The worst is shown.
    each: Option<String>,
    /// The value must be this or more.
    at_least: Option<f64>,
    /// The value must be this or less.
    at_most: Option<f64>,
    /// The value must be more than this.
    above: Option<f64>,
    /// The value must be less than this.
    below: Option<f64>,
}

struct Bound {
    sign: &'static str,
    limit: f64,
}

impl Bound {
    /// How far `value` is on the right side.
    fn margin(&self, value: f64) -> f64 {
        if self.sign.starts_with('>') { value - self.limit } else { self.limit - value }
    }

    fn holds(&self, value: f64) -> bool {
        if self.sign.ends_with('=') { self.margin(value) >= 0.0 } else { self.margin(value) > 0.0 }
    }
}

impl Criterion {
    fn bounds(&self) -> Vec<Bound> {
        let all =
            [(">=", self.at_least), (">", self.above), ("<=", self.at_most), ("<", self.below)];
        all.into_iter().filter_map(|(sign, limit)| Some(Bound { sign, limit: limit? })).collect()
    }

    fn subtracts(&self) -> bool {
        self.minus.is_some() || self.minus_metric.is_some() || self.minus_from.is_some()
    }

    pub fn problems(&self, path: &str) -> Vec<ParamProblem> {
        let mut problems = Vec::new();
        let mut report = |fault: &str, hint: &str| {
            let message = format!("criterion `{}` {fault}", self.name);
            problems.push(ParamProblem::new(path, message).with_hint(hint));
        };
        let bounds = self.bounds();
        match &bounds[..] {
            [] => report("has no bound", "add `at_least`, `at_most`, `above` or `below`"),
            [_] => {}
            [low, high] if low.sign.starts_with('>') && high.sign.starts_with('<') => {
                if !low.holds(high.limit) || !high.holds(low.limit) {
                    report("has bounds that no value meets", "put the lower one below the upper");
                }
            }
            _ => report("has two bounds on one side", "keep one of them"),
        }
        if self.end.is_some() && self.subtracts() {
            let hint = "for a difference's interval, use `score.compare`";
            report("subtracts from an interval's `end`", hint);
        }
        if self.name.trim().is_empty() {
            report("has an empty name", "say in a few words what must hold");
        }
        let filters = self.filters.values().chain(self.minus.iter().flat_map(BTreeMap::values));
        if filters.into_iter().any(|filter| filter.as_array().is_some_and(Vec::is_empty)) {
            report("filters by an empty list", "list the values to keep");
        }
        problems
    }

    pub fn decide(&self, evidence: &Evidence) -> Result<GateRow, StageError> {
        let none = Filters::new();
        let mut first =
            evidence.select(self.from.as_deref(), &self.metric, &self.filters, &none)?;
        first.end = self.end;
        let second = self.subtracted(evidence, &first)?;
        if let Some(second) = &second {
            let is_chosen = |axis: &str| self.minus.iter().any(|it| it.contains_key(axis));
            first.demand_same_values(second, is_chosen)?;
        }
        let bounds = self.bounds();
        let measure = |first: &[f64], second: Option<&[f64]>| {
            let value = mean(first) - second.map_or(0.0, mean);
            let operands = first.iter().chain(second.into_iter().flatten());
            let slack = ROUNDING * operands.fold(0.0, |most: f64, value| most.max(value.abs()));
            let mut limits = bounds.iter().map(|bound| bound.limit);
            let near = limits.find(|limit| (value - limit).abs() <= slack);
            value.is_finite().then(|| near.unwrap_or(value))
        };
        let mut outcomes = Vec::new();
        match &self.each {
            None => {
                let second = second.as_ref().map(Selection::values);
                outcomes.push((String::new(), measure(&first.values(), second.as_deref())));
            }
            Some(axis) => {
                let all = listed(&first.values_of(axis));
                for pair in first.paired(second.as_ref(), axis)? {
                    let place = format!(", worst {axis}={} of {all}", plain_text(pair.value));
                    outcomes.push((place, measure(&pair.first, pair.second.as_deref())));
                }
            }
        }
        let without_a_mean = match self.end {
            Some(_) => Some("the ends of several nodes' intervals"),
            None => (self.metric == "p_value").then_some("several nodes' p-values"),
        };
        if let Some(what) = without_a_mean.filter(|_| outcomes.len() < first.values().len()) {
            return Err(StageError::new(format!("it would average {what}"))
                .with_hint("choose one node with `where`, or bound all of them with `each`"));
        }
        let margin = |value: Option<f64>| {
            let margins = bounds.iter().map(|bound| value.map(|value| bound.margin(value)));
            margins.map(|margin| margin.unwrap_or(f64::NEG_INFINITY)).fold(f64::INFINITY, f64::min)
        };
        let meets = |value: f64| bounds.iter().all(|bound| bound.holds(value));
        let passed = outcomes.iter().all(|(_, value)| value.is_some_and(meets));
        let worst = outcomes.into_iter().min_by(|a, b| margin(a.1).total_cmp(&margin(b.1)));
        let (place, value) = worst.unwrap_or_default();
        let bound = bounds.iter().map(|bound| format!("{} {}", bound.sign, bound.limit));
        Ok(GateRow {
            name: self.name.clone(),
            passed,
            value,
            measure: self.in_words(&first, second.as_ref()) + place.as_str(),
            bound: bound.collect::<Vec<_>>().join(" and "),
        })
    }

    /// The artifacts that it measures.
    pub fn origin(&self, evidence: &Evidence) -> Result<Origin, StageError> {
        let none = Filters::new();
        let first = evidence.select(self.from.as_deref(), &self.metric, &self.filters, &none)?;
        let second = self.subtracted(evidence, &first)?;
        let inputs = first.inputs().chain(second.iter().flat_map(Selection::inputs)).collect();
        Ok(Origin { metric: Some(self.metric.clone()), inputs })
    }

    fn subtracted<'a>(
        &'a self,
        evidence: &'a Evidence,
        first: &Selection<'a>,
    ) -> Result<Option<Selection<'a>>, StageError> {
        if !self.subtracts() {
            return Ok(None);
        }
        let metric = self.minus_metric.as_ref().unwrap_or(&self.metric);
        let same_port = Some(first.port).filter(|port| evidence.has(port, metric));
        let port = self.minus_from.as_deref().or(same_port);
        let filters = self.minus.clone().unwrap_or_default();
        let second = evidence.select(port, metric, &filters, &self.filters)?;
        if second.is(first) {
            return Err(StageError::new("it subtracts the same values from themselves")
                .with_hint("change an axis in `minus`, or set `minus_metric` or `minus_from`"));
        }
        Ok(Some(second))
    }

    /// `agreement, arm=circuit minus arm=rewired, mean over seed=17/29/43`. It names every gathered
    /// axis, so that nothing is averaged in or filtered out unseen.
    fn in_words(&self, first: &Selection, second: Option<&Selection>) -> String {
        let each = self.each.as_deref();
        let mut ours = Axes::of(first, each);
        let Some(second) = second else {
            let port = self.from.as_ref().map(|_| first.port);
            let nodes =
                joined(port.map(str::to_owned).into_iter().chain(ours.fixed.drain(..)), " ");
            let end = self.end.map_or("", |end| ["low end of ", "high end of "][end as usize]);
            return joined([format!("{end}{}", self.metric), nodes, ours.mean()], ", ");
        };
        let mut theirs = Axes::of(second, each);
        let mut shared = Axes::default();
        if ours.averaged == theirs.averaged {
            shared.averaged = std::mem::take(&mut ours.averaged);
            theirs.averaged.clear();
        }
        let side = |side: &Selection, axes: Axes| {
            let metric = if first.metric == second.metric { "" } else { side.metric };
            let port = if first.port == second.port { "" } else { side.port };
            let mean = Some(axes.mean()).filter(|it| !it.is_empty()).map(|it| format!("({it})"));
            let nodes = joined([port.to_owned()].into_iter().chain(axes.fixed), " ");
            let named = joined([metric.to_owned(), nodes], " of ");
            joined([named].into_iter().chain(mean), " ")
        };
        let metric = if first.metric == second.metric { first.metric } else { "" };
        let difference = format!("{} minus {}", side(first, ours), side(second, theirs));
        joined([metric.to_owned(), difference, shared.mean()], ", ")
    }
}

/// The axes of one side in words, such as `seed=1/2/3`.
#[derive(Default)]
struct Axes {
    /// Those with one value.
    fixed: Vec<String>,
    averaged: Vec<String>,
}

impl Axes {
    fn of(side: &Selection, each: Option<&str>) -> Self {
        let mut axes = Self::default();
        for axis in side.axes().filter(|axis| Some(*axis) != each) {
            let values = side.values_of(axis);
            let words = if values.len() == 1 { &mut axes.fixed } else { &mut axes.averaged };
            words.push(format!("{axis}={}", listed(&values)));
        }
        axes
    }

    fn mean(&self) -> String {
        match self.averaged.is_empty() {
            true => String::new(),
            false => format!("mean over {}", self.averaged.join(" and ")),
        }
    }
}

fn joined(parts: impl IntoIterator<Item = String>, joint: &str) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(joint)
}
