//! A run's results as text: its tables and its verdict.

use arbiter_artifacts::printable;
use arbiter_artifacts::summary::{Gate, Metric, Summary};

use crate::print;

/// A run without sheets shows its metrics instead, if they are no more than this.
const FEW_METRICS: usize = 40;
/// Unless results are wanted in full, a longer sheet shows only its first rows.
const FEW_ROWS: usize = 50;
const FIRST_ROWS: usize = 10;

/// The sheets, the metrics and the verdict, each followed by an empty line.
pub(super) fn text(summary: &Summary, in_full: bool) -> String {
    let mut sections = Vec::new();
    for sheet in &summary.tables {
        let cut = !in_full && sheet.rows.len() > FEW_ROWS;
        let rows = if cut { &sheet.rows[..FIRST_ROWS] } else { &sheet.rows };
        let mut table = print::table(&sheet.columns, rows);
        if cut {
            let more = sheet.rows.len() - FIRST_ROWS;
            table += &format!("\nand {more} more rows, which `arbiter show` prints");
        }
        sections.push(format!("{}\n{table}", printable(&sheet.title)));
    }
    let stands_in = summary.tables.is_empty() && summary.metrics.len() <= FEW_METRICS;
    if !summary.metrics.is_empty() && (in_full || stands_in) {
        sections.push(metrics(summary.metrics.iter()));
    }
    if let Some(passed) = summary.passed {
        let word = |passed| if passed { "passed" } else { "failed" }.to_owned();
        let several = has_several_nodes(summary.gates.iter());
        let row = |gate: &Gate| {
            let basis = if gate.asserted { " (asserted)" } else { "" };
            let measure = format!("{}{basis}", gate.measure);
            vec![
                word(gate.passed),
                gate_name(gate, several),
                print::number(gate.value),
                gate.bound.clone(),
                measure,
            ]
        };
        let met = summary.gates.iter().filter(|gate| gate.passed).count();
        let rows = print::rows(&summary.gates.iter().map(row).collect::<Vec<_>>());
        sections.push(format!(
            "Verdict: {} ({met} of {} criteria met)\n{rows}",
            word(passed),
            summary.gates.len()
        ));
    }
    sections.iter().map(|section| format!("{section}\n\n")).collect()
}

pub(super) fn metrics<'a>(metrics: impl Iterator<Item = &'a Metric>) -> String {
    let row = |metric: &Metric| {
        let interval = match metric.low.zip(metric.high) {
            _ if metric.asserted => Some("asserted by a command".to_owned()),
            Some((low, high)) => {
                Some(format!("{} to {}", print::number(Some(low)), print::number(Some(high))))
            }
            None => None,
        };
        let remark = Vec::from_iter(interval.into_iter().chain(metric.note.clone())).join("; ");
        vec![metric.node.clone(), metric.name.clone(), print::number(metric.value), remark]
    };
    print::table(&["node", "metric", "value", ""], &metrics.map(row).collect::<Vec<_>>())
}

pub(super) fn has_several_nodes<'a>(mut gates: impl Iterator<Item = &'a Gate>) -> bool {
    gates.next().is_some_and(|first| gates.any(|gate| gate.node != first.node))
}

/// A criterion's name, with its node's where several nodes have criteria.
pub(super) fn gate_name(gate: &Gate, several: bool) -> String {
    if several { format!("{}: {}", gate.node, gate.name) } else { gate.name.clone() }
}
