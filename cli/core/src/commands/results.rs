//! A run's results as text: its tables and its verdict.

use arbiter_artifacts::printable;
use arbiter_artifacts::summary::{Gate, Metric, Summary};

use super::sweeps;
use crate::print;

/// A run without sheets shows its metrics instead, if they are no more than this.
const FEW_METRICS: usize = 40;
/// What is shown of a list that is too long for its [`Detail`].
const FIRST_ROWS: usize = 10;

/// How much of a run's results to show.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    /// After a run: short sheets, and metrics only in their place.
    Brief,
    /// Everything, but with sweeps summed up.
    Usual,
    All,
}

impl Detail {
    /// How many of a list's `rows` to show, and a line about the rest.
    fn cut(self, rows: usize) -> (usize, String) {
        let most = match self {
            Self::Brief => 50,
            Self::Usual => 200,
            Self::All => usize::MAX,
        };
        if rows <= most {
            return (rows, String::new());
        }
        let more = rows - FIRST_ROWS;
        (FIRST_ROWS, format!("\nand {more} more rows, which `arbiter show --all` prints"))
    }
}

/// The sheets, the metrics and the verdict, each followed by an empty line.
pub(super) fn text(summary: &Summary, detail: Detail) -> String {
    let mut sections = Vec::new();
    for sheet in &summary.tables {
        let (shown, rest) = detail.cut(sheet.rows.len());
        let table = print::table(&sheet.columns, &sheet.rows[..shown]);
        sections.push(format!("{}\n{table}{rest}", printable(&sheet.title)));
    }
    let stands_in = summary.tables.is_empty() && summary.metrics.len() <= FEW_METRICS;
    if detail != Detail::Brief || stands_in {
        sections.extend(metric_tables(Vec::from_iter(&summary.metrics), detail));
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
        let mut gates = Vec::from_iter(&summary.gates);
        let (shown, rest) = detail.max(Detail::Usual).cut(gates.len());
        if shown < gates.len() {
            gates.sort_by_key(|gate| gate.passed);
        }
        let rows = print::rows(&Vec::from_iter(gates.into_iter().take(shown).map(row)));
        sections.push(format!(
            "Verdict: {} ({met} of {} criteria met)\n{rows}{rest}",
            word(passed),
            summary.gates.len()
        ));
    }
    sections.iter().map(|section| format!("{section}\n\n")).collect()
}

/// A table for each sweep among `listed`, and one for the rest.
pub(super) fn metric_tables(listed: Vec<&Metric>, detail: Detail) -> Vec<String> {
    let (mut tables, others) = match detail {
        Detail::All => (Vec::new(), listed),
        _ => sweeps::sum_up(&listed),
    };
    if !others.is_empty() {
        tables.push(metrics(others.into_iter()));
    }
    tables
}

fn metrics<'a>(metrics: impl Iterator<Item = &'a Metric>) -> String {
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
