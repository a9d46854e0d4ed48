//! The metrics of a stage with many nodes, summed up.

use std::collections::BTreeMap;

use arbiter_artifacts::summary::Metric;
use arbiter_artifacts::{printable, stage_of};

use crate::print;

/// A stage with more nodes than this is a sweep.
pub(super) const FEW_NODES: usize = 50;

/// A table for each sweep, and the metrics of the other stages.
pub(super) fn sum_up<'a>(metrics: &[&'a Metric]) -> (Vec<String>, Vec<&'a Metric>) {
    let (mut tables, mut others) = (Vec::new(), Vec::new());
    for stage in metrics.chunk_by(|one, other| stage_of(&one.node) == stage_of(&other.node)) {
        match stage.chunk_by(|one, other| one.node == other.node).count() {
            nodes if nodes > FEW_NODES => tables.push(table(stage, nodes)),
            _ => others.extend(stage),
        }
    }
    (tables, others)
}

fn table(metrics: &[&Metric], nodes: usize) -> String {
    let (mut places, mut by_name) = (BTreeMap::new(), Vec::<Vec<&Metric>>::new());
    for metric in metrics {
        let place = *places.entry(&metric.name).or_insert(by_name.len());
        by_name.resize(places.len(), Vec::new());
        by_name[place].push(metric);
    }
    let header = ["metric", "lowest", "median", "highest", "lowest at", "highest at", ""];
    let rows = Vec::from_iter(by_name.iter().map(|metrics| row(metrics)));
    let stage = printable(stage_of(&metrics[0].node));
    format!("{stage}: {nodes} nodes, which --all lists\n{}", print::table(&header, &rows))
}

/// One metric over all nodes.
fn row(metrics: &[&Metric]) -> Vec<String> {
    let mut defined = Vec::from_iter(metrics.iter().filter_map(|it| Some((it.value?, *it))));
    defined.sort_by(|one, other| one.0.total_cmp(&other.0));
    let mut values = Vec::from_iter(defined.iter().map(|(value, _)| *value));
    let median = (!values.is_empty()).then(|| arbiter_stats::median(&mut values));
    let ends = [defined.first(), defined.last()];
    let [lowest, highest] = ends.map(|end| print::number(end.map(|(value, _)| *value)));
    let axes = |metric: &Metric| metric.node[stage_of(&metric.node).len()..].to_owned();
    let [lowest_at, highest_at] = ends.map(|end| end.map(|(_, it)| axes(it)).unwrap_or_default());
    let mut remarks = Vec::new();
    if defined.len() < metrics.len() {
        remarks.push(format!("undefined in {}", metrics.len() - defined.len()));
    }
    if metrics.iter().any(|metric| metric.asserted) {
        remarks.push("asserted by a command".to_owned());
    }
    if metrics.iter().any(|metric| metric.exposed.is_some()) {
        remarks.push("exposed".to_owned());
    }
    let (name, median) = (metrics[0].name.clone(), print::number(median));
    vec![name, lowest, median, highest, lowest_at, highest_at, remarks.join("; ")]
}
