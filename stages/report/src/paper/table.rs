//! A run's results as tables of text, in which each number has its basis.

use std::collections::BTreeMap;

use arbiter_artifacts::manifest::Node;
use arbiter_artifacts::summary::{Basis, Gate, Metric, Sheet, Summary};
use arbiter_stage::StageError;

use crate::summary::caption;

/// A table for a paper.
#[derive(Clone, Debug)]
pub struct Table {
    /// What a document refers to it by.
    pub label: String,
    /// Its caption.
    pub title: String,
    /// A remark under it, or nothing.
    pub note: String,
    /// The headings.
    pub columns: Vec<String>,
    /// The cells, row by row.
    pub rows: Vec<Vec<Cell>>,
}

/// One cell.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// What it shows.
    pub text: String,
    /// What its number rests on; none for a label.
    pub basis: Option<Basis>,
}

/// The sheets of these nodes or, if they have none, their metrics, or else their criteria. `write`
/// gives a number's text.
pub fn results(
    summary: &Summary,
    nodes: &[&Node],
    write: &dyn Fn(Option<f64>) -> String,
) -> Vec<Table> {
    let nodes = BTreeMap::from_iter(nodes.iter().map(|node| (&node.name, *node)));
    let sheets = Vec::from_iter(summary.tables.iter().filter_map(|sheet| {
        Some(Table::of_sheet(sheet, caption(nodes.get(&sheet.node)?, "note").unwrap_or_default()))
    }));
    let metrics = Vec::from_iter(summary.metrics.iter().filter(|it| nodes.contains_key(&it.node)));
    let gates = Vec::from_iter(summary.gates.iter().filter(|it| nodes.contains_key(&it.node)));
    match (&sheets[..], &metrics[..], &gates[..]) {
        ([], [_, ..], _) => vec![Table::of_metrics(&metrics, write)],
        ([], [], [_, ..]) => vec![Table::of_gates(&gates, write)],
        _ => sheets,
    }
}

impl Cell {
    fn label(text: impl Into<String>) -> Self {
        Self { text: text.into(), basis: None }
    }
}

impl Table {
    fn new(label: &str, title: &str, columns: &[impl AsRef<str>], rows: Vec<Vec<Cell>>) -> Self {
        let columns = Vec::from_iter(columns.iter().map(|it| it.as_ref().to_owned()));
        // A stranger's rows may have any length.
        let fit = |mut row: Vec<Cell>| {
            row.resize(columns.len(), Cell::default());
            row
        };
        let rows = rows.into_iter().map(fit).collect();
        Self {
            label: label.to_owned(),
            title: title.to_owned(),
            note: String::new(),
            columns,
            rows,
        }
    }

    /// A sheet, with the `note` that the plan gives it.
    fn of_sheet(sheet: &Sheet, note: &str) -> Self {
        let row = |(row, cells): (usize, &Vec<String>)| {
            let cell = |(column, text): (usize, &String)| Cell {
                text: text.clone(),
                basis: match sheet.bases.is_empty() {
                    // A summary of format 1 says no more of its numbers than this.
                    true => is_number(text).then_some(Basis::Recorded),
                    false => sheet.basis(row, column),
                },
            };
            cells.iter().enumerate().map(cell).collect()
        };
        let rows = sheet.rows.iter().enumerate().map(row).collect();
        Self { note: note.to_owned(), ..Self::new(&sheet.node, &sheet.title, &sheet.columns, rows) }
    }

    /// A row for each metric.
    fn of_metrics(metrics: &[&Metric], write: &dyn Fn(Option<f64>) -> String) -> Self {
        let has_intervals = metrics.iter().any(|metric| metric.low.is_some());
        let has_notes = metrics.iter().any(|metric| metric.note.is_some());
        let row = |metric: &&Metric| {
            let value = Cell { text: write(metric.value), basis: Some(metric.basis) };
            let mut row = vec![Cell::label(&metric.node), Cell::label(&metric.name), value];
            for end in [metric.low, metric.high].into_iter().filter(|_| has_intervals) {
                row.push(Cell::label(end.map(|end| write(Some(end))).unwrap_or_default()));
            }
            row.extend(metric.note.as_ref().map(Cell::label));
            row
        };
        let mut columns = vec!["node", "metric", "value"];
        if has_intervals {
            columns.extend(["low", "high"]);
        }
        if has_notes {
            columns.push("note");
        }
        Self::new("metrics", "Metrics", &columns, metrics.iter().map(row).collect())
    }

    /// A row for each criterion.
    fn of_gates(gates: &[&Gate], write: &dyn Fn(Option<f64>) -> String) -> Self {
        let row = |gate: &&Gate| {
            vec![
                Cell::label(&gate.name),
                Cell::label(&gate.measure),
                Cell { text: write(gate.value), basis: Some(gate.basis) },
                Cell::label(&gate.bound),
                Cell::label(if gate.passed { "passed" } else { "failed" }),
            ]
        };
        let columns = ["criterion", "measure", "value", "bound", "outcome"];
        Self::new("criteria", "Criteria", &columns, gates.iter().map(row).collect())
    }

    /// The first rows of any table, whose cells have no basis.
    pub fn of_rows(
        name: &str,
        table: &arbiter_artifacts::table::Table,
        most: usize,
    ) -> Result<Self, StageError> {
        let mut rows = vec![Vec::new(); table.rows().min(most)];
        for column in table.names() {
            for (row, cell) in rows.iter_mut().zip(table.display(column)?) {
                row.push(Cell::label(cell.unwrap_or_default()));
            }
        }
        Ok(Self::new(name, name, &table.names(), rows))
    }

    pub(super) fn has_bases(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].basis.is_some())
    }

    /// Whether a column holds numbers, which are set flush right.
    pub(super) fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().map(|row| &row[column].text).all(|it| it.is_empty() || is_number(it))
    }
}

fn is_number(text: &str) -> bool {
    let digits = text.trim_start_matches(['-', '−', '+']);
    text == "undefined" || digits.starts_with(|c: char| c.is_ascii_digit())
}
