//! The independent observations among the scored rows, or why there can be no intervals.

use std::collections::BTreeSet;

use arbiter_stage::{MetricRow, StageError};
use arbiter_stats::{Groups, Interval, Share, mean};
use arbiter_tables::{column_name, quoted};

use super::options::Intervals;
use crate::joined::Side;

/// Two or more independent observations: groups of rows, or single rows.
pub(crate) struct Sample {
    pub groups: Groups,
    /// How many observations of equal size would say as much.
    pub effective_count: f64,
    pub confidence: f64,
}

impl Sample {
    /// The share that a value from 0 to 1 in each row has on average.
    pub fn share(&self, value: impl Fn(usize) -> f64) -> Share {
        self.groups.iter().map(|rows| (rows.clone().map(&value).sum(), rows.len() as f64)).collect()
    }

    /// How far a value from 0 to 1 would fall if one more observation scored 0, and rise if 1.
    pub fn pull(&self, value: f64) -> [f64; 2] {
        [value, 1.0 - value].map(|room| room / (self.effective_count + 1.0))
    }
}

/// What a scorer's intervals rest on.
pub(crate) struct Design {
    /// None where there are no intervals.
    pub sample: Option<Sample>,
    /// Why a metric has no interval, unless the plan wants none.
    pub excuse: Option<String>,
    /// How many groups there are, if rows are grouped.
    groups: Option<usize>,
}

impl Design {
    /// Rows of `truth` that share a value in one of `columns` are one observation.
    pub fn new(options: &Intervals, truth: &Side, columns: &[String]) -> Result<Self, StageError> {
        let without = |excuse| Ok(Self { sample: None, excuse, groups: None });
        if options.are_off() {
            return without(None);
        }
        let (mut numbers, mut seen) = (Vec::new(), BTreeSet::new());
        for column in columns {
            let Ok(name) = column_name(&truth.table, column) else {
                let (port, column) = (truth.port, quoted(column));
                return without(Some(format!("`{port}` lacks the `group` column {column}")));
            };
            if seen.insert(name) {
                numbers.push(truth.labels(name, "group")?.of_rows);
            }
        }
        let groups = Groups::sharing(truth.table.rows(), &numbers);
        let (count, effective_count) = (groups.count(), groups.effective_count());
        let units = if columns.is_empty() { "rows" } else { "groups" };
        Ok(Self {
            sample: (count > 1).then_some(Sample {
                groups,
                effective_count,
                confidence: options.confidence,
            }),
            excuse: Some(format!("too few {units} that differ")),
            groups: (!columns.is_empty()).then_some(count),
        })
    }

    /// A metric with its interval, or with a note on why it has none.
    pub fn metric(&self, name: &str, value: f64, interval: Option<Interval>) -> MetricRow {
        let mut metric = MetricRow::new(name, value);
        if metric.value.is_some() {
            let finite = interval.filter(|(low, high)| low.is_finite() && high.is_finite());
            metric.interval = finite.map(|(low, high)| (low.min(value), high.max(value)));
            let excuse = self.excuse.as_ref().filter(|_| finite.is_none());
            metric.note = excuse.map(|excuse| format!("no interval: {excuse}"));
        }
        metric
    }

    /// The mean of a value from 0 to 1 in each row.
    pub fn mean_share(&self, name: &str, values: &[f64]) -> MetricRow {
        let interval = |it: &Sample| it.share(|row| values[row]).interval(it.confidence);
        self.metric(name, mean(values), self.sample.as_ref().and_then(interval))
    }

    /// The metric `groups`, if the intervals rest on groups.
    pub fn group_count(&self) -> Option<MetricRow> {
        self.groups.map(|count| MetricRow::new("groups", count as f64))
    }
}
