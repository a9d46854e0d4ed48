//! A run's results as text: its tables and its verdict.

use arbiter_artifacts::printable;
use arbiter_artifacts::summary::{Basis, Gate, Metric, Summary};

use super::{exposure, sweeps};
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
        let table = print::table(&sheet.columns, &sheet.marked()[..shown]);
        sections.push(format!("{}\n{table}{rest}", printable(&sheet.title)));
    }
    let stands_in = summary.tables.is_empty() && summary.metrics.len() <= FEW_METRICS;
    if detail != Detail::Brief || stands_in {
        sections.extend(metric_tables(Vec::from_iter(&summary.metrics), detail));
    }
    if !summary.exposures.is_empty() {
        sections.push(exposure::text(&summary.exposures));
    }
    if let Some(passed) = summary.passed {
        let word = |passed| if passed { "passed" } else { "failed" }.to_owned();
        let several = has_several_nodes(summary.gates.iter());
        let row = |gate: &Gate| {
            let basis = if gate.asserted { " (asserted)" } else { "" };
            let measure = format!("{}{basis}{}", gate.measure, caveats(gate));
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
            "Verdict: {} ({met} of {} criteria met){}\n{rows}{rest}",
            word(passed),
            summary.gates.len(),
            doubts(summary.gates.iter())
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
        let exposed = metric.exposed.as_ref().map(|_| Basis::Exposed.to_string());
        let remarks = exposed.into_iter().chain(interval).chain(metric.note.clone());
        let remark = Vec::from_iter(remarks).join("; ");
        vec![metric.node.clone(), metric.name.clone(), print::number(metric.value), remark]
    };
    print::table(&["node", "metric", "value", ""], &metrics.map(row).collect::<Vec<_>>())
}

/// What must stand beside a criterion's measure.
pub(super) fn caveats(gate: &Gate) -> String {
    let scripts = Some(gate.scripts.join(", ")).filter(|names| !names.is_empty());
    let all = [
        ("defined by the script", &scripts),
        ("exposed:", &gate.exposed),
        ("undecided:", &gate.undecided),
    ];
    all.iter().filter_map(|(words, text)| Some(format!("; {words} {}", text.as_ref()?))).collect()
}

/// How many criteria are exposed and how many asserted, to follow a verdict.
pub(super) fn doubts<'a>(gates: impl Iterator<Item = &'a Gate> + Clone) -> String {
    let exposed = gates.clone().filter(|gate| gate.exposed.is_some()).count();
    let counts =
        [(exposed, Basis::Exposed), (gates.filter(|it| it.asserted).count(), Basis::Asserted)];
    counts.iter().filter(|it| it.0 > 0).map(|(count, basis)| format!(", {count} {basis}")).collect()
}

pub(super) fn has_several_nodes<'a>(mut gates: impl Iterator<Item = &'a Gate>) -> bool {
    gates.next().is_some_and(|first| gates.any(|gate| gate.node != first.node))
}

/// A criterion's name, with its node's where several nodes have criteria.
pub(super) fn gate_name(gate: &Gate, several: bool) -> String {
    if several { format!("{}: {}", gate.node, gate.name) } else { gate.name.clone() }
}
