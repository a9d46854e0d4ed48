//! The verdict, the sheets and the metrics, as the page shows them.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::PortType;
use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::summary::{Basis, Exposure, Gate, Metric, Sheet, Summary};
use serde::Serialize;

use super::capped::{Capped, NAME, NOTE, Nodes};
use crate::number::{Format, Style, alone};
use crate::summary::{caption, is_command};
use crate::text::{count, shorten};

const MOST_GATES: usize = 200;
const MOST_GRIDS: usize = 50;
const MOST_ROWS: usize = 200;
const FEW_ROWS: usize = 20;
const MOST_COLUMNS: usize = 80;
/// The most cells in all sheets, and again in all tables of metrics.
const MOST_CELLS: usize = 10_000;

/// The outcome of the gates.
#[derive(Serialize)]
pub struct Verdict {
    passed: Option<bool>,
    tally: String,
    asserted: bool,
    criteria: Capped<Criterion>,
}

#[derive(Serialize)]
struct Criterion {
    name: String,
    /// Empty unless several nodes have criteria.
    node: String,
    passed: bool,
    value: String,
    measure: String,
    bound: String,
    tags: Vec<String>,
    /// The way by which the answers travelled, if they did.
    path: String,
    scripts: String,
}

/// The words that a reader must see beside a number. One that is recomputed has none.
fn tags(basis: Basis, exposed: Option<&String>) -> Vec<String> {
    let all = BTreeSet::from_iter([basis].into_iter().chain(exposed.map(|_| Basis::Exposed)));
    all.iter().filter(|basis| **basis != Basis::Recomputed).map(Basis::to_string).collect()
}

/// The first exposure of each stage, and how many more of its nodes have one.
pub fn exposures(summary: &Summary) -> Capped<(Exposure, usize)> {
    let shown = |alike: &[Exposure]| {
        let Exposure { node, path, cure, undecided } = &alike[0];
        let (node, path, cure) = (shorten(node, NAME), shorten(path, NOTE), shorten(cure, NOTE));
        (Exposure { node, path, cure, undecided: *undecided }, alike.len() - 1)
    };
    Capped::of(Vec::from_iter(summary.exposures.chunk_by(Exposure::is_like)), FEW_ROWS, shown)
}

impl Verdict {
    /// Every criterion or, if they are too many, the failed ones first.
    pub fn of(summary: &Summary) -> Self {
        let mut gates: Vec<&Gate> = summary.gates.iter().collect();
        if gates.len() > MOST_GATES {
            gates.sort_by_key(|gate| gate.passed);
        }
        let met = gates.iter().filter(|gate| gate.passed).count();
        let several = gates.iter().any(|gate| gate.node != gates[0].node);
        Self {
            passed: summary.passed,
            tally: format!("{met} of {} met", count(gates.len(), "criterion", "criteria")),
            asserted: gates.iter().any(|gate| gate.asserted),
            criteria: Capped::of(gates, MOST_GATES, |gate| Criterion {
                name: shorten(&gate.name, NAME),
                node: if several { shorten(&gate.node, NAME) } else { String::new() },
                passed: gate.passed,
                value: measured(gate),
                measure: shorten(&gate.measure, NOTE),
                bound: shorten(&gate.bound, NAME).replace(">=", "≥").replace("<=", "≤"),
                tags: tags(gate.basis, gate.exposed.as_ref()),
                path: shorten(gate.exposed.as_deref().unwrap_or_default(), NOTE),
                scripts: shorten(&gate.scripts.join(", "), NOTE),
            }),
        }
    }
}

/// A criterion's value, in full if rounding would put it on its bound or on the other side.
fn measured(gate: &Gate) -> String {
    let Some(value) = gate.value else { return "undefined".to_owned() };
    let text = alone(value);
    let rounded: f64 = text.replace(',', "").parse().unwrap_or(value);
    let mut bounds = gate.bound.split_whitespace().filter_map(|word| word.parse::<f64>().ok());
    let misleads = bounds.any(|bound| value.partial_cmp(&bound) != rounded.partial_cmp(&bound));
    if misleads { format!("{value:?}") } else { text }
}

/// A table on the page.
#[derive(Serialize)]
pub struct Grid {
    title: String,
    note: String,
    /// The node or the kind that made it.
    source: String,
    asserted: bool,
    /// What all of its numbers rest on, if that is one thing and they are not recomputed.
    tags: Vec<String>,
    /// Otherwise the same for each cell.
    marks: Vec<Vec<Vec<String>>>,
    /// Whether it is for looking things up: it then scrolls, and stands after the figures.
    long: bool,
    columns: Capped<Heading>,
    /// Each cell, and the spread or interval that follows it.
    rows: Capped<Vec<(String, String)>>,
}

#[derive(Serialize)]
struct Heading {
    text: String,
    numeric: bool,
    /// The column's widest spread, in tenths of a digit. Every cell leaves that room, so means line up.
    spread: usize,
}

/// At least the width of a character in the page's fonts, in tenths of a digit's.
fn tenths(character: char) -> usize {
    match character {
        ' ' | '.' | ',' | '[' | ']' | '(' | ')' => 6,
        '±' | '%' | '=' => 16,
        _ => 10,
    }
}

impl Grid {
    /// A table with no captions. A column of numbers is one whose cells all begin like one.
    fn new(headings: Capped<String>, rows: Capped<Vec<String>>) -> Self {
        let is_number = |cell: &str| {
            matches!(cell, "" | "undefined")
                || cell.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit())
        };
        let whole = |row: Vec<String>| row.into_iter().map(|cell| (cell, String::new())).collect();
        let mut cells: Vec<Vec<(String, String)>> = rows.items.into_iter().map(whole).collect();
        let mut columns = Vec::new();
        for (at, text) in headings.items.into_iter().enumerate() {
            let numeric =
                at > 0 && cells.iter().filter_map(|row| row.get(at)).all(|cell| is_number(&cell.0));
            let mut spread = 0;
            for (cell, rest) in
                cells.iter_mut().filter_map(|row| row.get_mut(at)).filter(|_| numeric)
            {
                let start = cell.find(' ').filter(|at| cell[at + 1..].starts_with(['±', '(', '[']));
                *rest = cell.split_off(start.unwrap_or(cell.len()));
                spread = spread.max(rest.chars().map(tenths).sum());
            }
            columns.push(Heading { text: text.replace("± ", "±\u{a0}"), numeric, spread });
        }
        Self {
            title: String::new(),
            note: String::new(),
            source: String::new(),
            asserted: false,
            tags: Vec::new(),
            marks: Vec::new(),
            long: cells.len() > FEW_ROWS,
            columns: Capped { items: columns, more: headings.more },
            rows: Capped { items: cells, more: rows.more },
        }
    }

    /// The same table with the `tags` of each row and column, or none for a cell that is no number.
    fn tagged(mut self, tags: impl Fn(usize, usize) -> Option<Vec<String>>) -> Self {
        let row = |(row, cells): (usize, &Vec<_>)| {
            Vec::from_iter((0..cells.len()).map(|column| tags(row, column)))
        };
        let all = Vec::from_iter(self.rows.items.iter().enumerate().map(row));
        let mut distinct = BTreeSet::from_iter(all.iter().flatten().flatten().cloned());
        if distinct.len() == 1 {
            self.tags = distinct.pop_first().unwrap_or_default();
        }
        let own =
            |tags: Option<Vec<String>>| tags.filter(|_| self.tags.is_empty()).unwrap_or_default();
        self.marks = all.into_iter().map(|row| row.into_iter().map(own).collect()).collect();
        self
    }
}

/// How many rows of `columns` cells a table may show, which are taken from `cells`.
fn afford(cells: &mut usize, rows: usize, columns: usize) -> usize {
    let rows = rows.min(MOST_ROWS).min(*cells / columns.max(1));
    *cells -= rows * columns;
    rows
}

/// The sheets.
pub fn sheets(summary: &Summary, nodes: &Nodes) -> Capped<Grid> {
    let mut cells = MOST_CELLS;
    Capped::of(&summary.tables, MOST_GRIDS, |sheet: &Sheet| {
        let width = sheet.columns.len().min(MOST_COLUMNS);
        let rows = Capped::of(&sheet.rows, afford(&mut cells, sheet.rows.len(), width), |row| {
            row.iter().take(width).map(|cell| shorten(cell, NAME)).collect()
        });
        let columns = Capped::of(&sheet.columns, width, |text| shorten(text, NAME));
        let node = nodes.get(sheet.node.as_str());
        Grid {
            title: shorten(&sheet.title, NAME),
            note: shorten(node.and_then(|node| caption(node, "note")).unwrap_or_default(), NOTE),
            source: shorten(&sheet.node, NAME),
            ..Grid::new(columns, rows)
        }
        .tagged(|row, column| Some(tags(sheet.basis(row, column)?, None)))
    })
}

/// Distinct names, numbered in the order first met.
#[derive(Default)]
struct Order<'a> {
    names: Vec<&'a str>,
    numbers: BTreeMap<&'a str, usize>,
}

impl<'a> Order<'a> {
    fn number(&mut self, name: &'a str) -> usize {
        *self.numbers.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() - 1
        })
    }
}

/// A table for each stage that has metrics.
pub fn metrics(summary: &Summary, nodes: &Nodes) -> Capped<Grid> {
    let (mut order, mut stages) = (Order::default(), Vec::<Vec<&Metric>>::new());
    for metric in &summary.metrics {
        let at =
            order.number(nodes.get(metric.node.as_str()).map_or(&metric.node, |node| &node.stage));
        stages.resize_with(order.names.len(), Vec::new);
        stages[at].push(metric);
    }
    let mut cells = MOST_CELLS;
    Capped::of(order.names.iter().zip(&stages), MOST_GRIDS, |(stage, metrics)| {
        let kind = nodes.get(metrics[0].node.as_str()).map_or("", |node| &node.recipe.kind);
        stage_grid(stage, kind, metrics, &mut cells)
    })
}

/// Nodes down the side and metrics along the top, or the other way if that is much narrower.
fn stage_grid(stage: &str, kind: &str, metrics: &[&Metric], cells: &mut usize) -> Grid {
    let (mut nodes, mut names) = (Order::default(), Order::default());
    let mut found = BTreeMap::<(usize, usize), Vec<&Metric>>::new();
    let mut values = Vec::<Vec<f64>>::new();
    for &metric in metrics {
        let name = names.number(&metric.name);
        values.resize_with(names.names.len(), Vec::new);
        values[name].extend(metric.value);
        found.entry((nodes.number(&metric.node), name)).or_default().push(metric);
    }
    let styles: Vec<Style> =
        values.into_iter().map(|all| Style::fitting(Format::Number, None, all)).collect();
    let cell = |node: usize, name: usize| {
        let write = |metric: &&Metric| {
            let value =
                metric.value.map_or("undefined".to_owned(), |value| styles[name].write(value));
            match metric.low.zip(metric.high) {
                Some((low, high)) => {
                    format!("{value} [{}, {}]", styles[name].write(low), styles[name].write(high))
                }
                None => value,
            }
        };
        // A node with several metrics outputs can give one name more than once.
        let all: Vec<String> =
            found.get(&(node, name)).into_iter().flatten().take(NAME).map(write).collect();
        shorten(&all.join("; "), NAME)
    };
    let node_label = |node: &str| {
        let axes =
            node.strip_prefix(stage).and_then(|rest| rest.strip_prefix('[')?.strip_suffix(']'));
        shorten(&axes.unwrap_or(node).replace(',', ", "), NAME)
    };
    let turned = names.names.len() > nodes.names.len().max(6);
    let (down, across) =
        if turned { (&names.names, &nodes.names) } else { (&nodes.names, &names.names) };
    let label =
        |text: &str, is_node: bool| if is_node { node_label(text) } else { shorten(text, NAME) };

    let mut columns = Capped::of(across, MOST_COLUMNS, |text| label(text, turned));
    let width = columns.items.len();
    columns.items.insert(0, if turned { "metric" } else { "node" }.to_owned());
    let rows =
        Capped::of(down.iter().enumerate(), afford(cells, down.len(), width), |(row, text)| {
            let values = (0..width).map(|at| if turned { cell(at, row) } else { cell(row, at) });
            std::iter::once(label(text, !turned)).chain(values).collect()
        });
    Grid {
        title: shorten(stage, NAME),
        note: remarks(metrics),
        source: shorten(kind, NAME),
        asserted: metrics.iter().any(|metric| metric.asserted),
        ..Grid::new(columns, rows)
    }
    .tagged(|row, column| {
        let at = column.checked_sub(1)?;
        let all = found.get(&if turned { (at, row) } else { (row, at) })?;
        let worst = all.iter().max_by_key(|metric| metric.basis)?;
        Some(tags(worst.basis, worst.exposed.as_ref()))
    })
}

/// What the brackets mean, and each of the metrics' notes after the names that it is about.
fn remarks(metrics: &[&Metric]) -> String {
    let mut names = BTreeMap::<&str, BTreeSet<&str>>::new();
    for metric in metrics {
        if let Some(note) = &metric.note {
            names.entry(note).or_default().insert(&metric.name);
        }
    }
    let mut remarks = Vec::new();
    if metrics.iter().any(|metric| metric.low.is_some()) {
        remarks.push("Brackets hold the interval.".to_owned());
    }
    for (note, names) in names {
        let names = match names.len() {
            ..=6 => Vec::from_iter(names).join(", "),
            many => format!("{many} metrics"),
        };
        remarks.push(format!("{names}: {note}."));
    }
    shorten(&remarks.join(" "), NOTE)
}

/// The metrics files of the commands that gave no metrics.
pub fn unread(manifest: &Manifest, summary: &Summary) -> Capped<String> {
    let read: BTreeSet<&str> = summary.metrics.iter().map(|metric| metric.node.as_str()).collect();
    let silent =
        manifest.nodes.iter().filter(|node| is_command(node) && !read.contains(node.name.as_str()));
    let files = silent
        .flat_map(|node| node.outputs.values())
        .filter(|output| output.port_type == PortType::Metrics);
    Capped::of(files, 5, |output| shorten(&output.file, NAME))
}
