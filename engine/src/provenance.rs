//! From a number to what it rests on: its nodes, all that they read, their parameters and the inputs.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::{Manifest, Node, Source};
use arbiter_artifacts::summary::{Basis, Metric, Sheet, Summary};
use arbiter_artifacts::{Artifact, Digest, Key, Params, shortened};
use arbiter_stage::StageError;
use serde::Serialize;

use crate::EngineError;
use crate::select::{find_nodes, find_output, names_metric};

/// What to trace.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    /// Metrics, nodes, or the node of a sheet or a gate.
    pub what: &'a str,
    /// A row of that sheet, or a criterion: its number from 1, or its labels between commas, each
    /// as `TEXT` or `HEADING=TEXT`.
    pub row: Option<&'a str>,
    /// A column: its heading, the start of that, or its number from 1.
    pub column: Option<&'a str>,
}

/// Gives the metric that a node shows at a row and a column, if it is one, and which of the node's
/// reads it comes from.
pub type FindOrigin<'a> =
    &'a dyn Fn(&Node, usize, usize) -> Result<(Option<String>, Vec<usize>), StageError>;

/// The answer to a [`Question`].
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Trail<'a> {
    /// The cell or the criterion, if one was asked for.
    pub cell: Option<TracedCell<'a>>,
    /// The metrics that were asked for, or that the cell is made of.
    pub metrics: Vec<&'a Metric>,
    /// The nodes on the way, each before what it reads.
    pub nodes: Vec<Step<'a>>,
    /// The inputs that any of those reads.
    pub inputs: BTreeMap<&'a str, Artifact>,
    /// The run's params.
    pub params: Params,
}

/// One cell of a sheet, or one criterion.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct TracedCell<'a> {
    /// The node that made it.
    pub node: &'a str,
    /// Its row, from 1.
    pub row: usize,
    /// Its column's heading, or the criterion's name.
    pub column: &'a str,
    /// What it shows.
    pub text: String,
    /// What its number rests on; none for a label.
    pub basis: Option<Basis>,
}

/// One node on the way.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Step<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its stage.
    pub stage: &'a str,
    /// Its kind.
    pub kind: &'a str,
    /// Its key.
    pub key: Key,
    /// Its parameters, with defaults filled in.
    pub params: &'a Params,
    /// The digests of the programs, fingerprints and variables that it took from the machine.
    pub outside: &'a BTreeMap<String, Digest>,
    /// What each port read.
    pub reads: &'a BTreeMap<String, Vec<Source>>,
}

/// Answers a question about a run.
pub fn trace<'a>(
    manifest: &'a Manifest,
    summary: &'a Summary,
    question: Question<'a>,
    origin: FindOrigin,
) -> Result<Trail<'a>, EngineError> {
    let mut trail = Trail { params: manifest.params.clone(), ..Trail::default() };
    let what = question.what;
    if question.row.is_some() || question.column.is_some() {
        let (nodes, _) = find_nodes(manifest, what)?;
        let node = if let [node] = nodes[..] { node } else { find_output(manifest, what)?.0 };
        let (cell, column) = locate(node, summary, question)?;
        let (metric, reads) = origin(node, cell.row - 1, column)
            .map_err(|error| EngineError::call(format!("`{}`: {error}", node.name), None))?;
        let all = Vec::from_iter(node.reads.values().flatten());
        let sources = Vec::from_iter(reads.iter().filter_map(|index| all.get(*index).copied()));
        let makers = BTreeSet::from_iter(sources.iter().filter_map(|it| it.node.as_ref()));
        let is_shown =
            |it: &&Metric| Some(&it.name) == metric.as_ref() && makers.contains(&it.node);
        trail.metrics = summary.metrics.iter().filter(is_shown).collect();
        trail.cell = Some(cell);
        trail.follow(manifest, BTreeSet::new(), sources);
        return Ok(trail);
    }
    let is_named = |metric: &&Metric| names_metric(what, &metric.node, &metric.name);
    let metrics = Vec::from_iter(summary.metrics.iter().filter(is_named));
    let names = match find_nodes(manifest, what) {
        Ok((nodes, port)) if port.is_none_or(|port| nodes[0].outputs.contains_key(port)) => {
            nodes.iter().map(|node| node.name.as_str()).collect()
        }
        _ if !metrics.is_empty() => {
            trail.metrics = metrics;
            trail.metrics.iter().map(|&metric| metric.node.as_str()).collect()
        }
        _ => {
            let message = format!("`{what}` is no metric, stage, node or output of this run");
            return Err(EngineError::call(message, "`arbiter show` lists its metrics".to_owned()));
        }
    };
    trail.follow(manifest, names, Vec::new());
    Ok(trail)
}

impl<'a> Trail<'a> {
    /// Adds the `wanted` nodes, the `sources`, and all that they read.
    fn follow(
        &mut self,
        manifest: &'a Manifest,
        mut wanted: BTreeSet<&'a str>,
        mut sources: Vec<&'a Source>,
    ) {
        // A manifest lists each node after all that it reads.
        let mut nodes = manifest.nodes.iter().rev();
        loop {
            for Source { node, port } in sources.drain(..) {
                match node {
                    Some(name) => _ = wanted.insert(name),
                    None => self.inputs.extend(manifest.inputs.get(port).map(|it| (&**port, *it))),
                }
            }
            let Some(Node { name, stage, key, recipe, reads, .. }) =
                nodes.find(|node| wanted.contains(&*node.name))
            else {
                return;
            };
            let (kind, params, outside) = (&recipe.kind, &recipe.params, &recipe.outside);
            self.nodes.push(Step { name, stage, kind, key: *key, params, outside, reads });
            sources.extend(reads.values().flatten());
        }
    }
}

/// The cell that a question means, and its column's index.
fn locate<'a>(
    node: &'a Node,
    summary: &'a Summary,
    question: Question,
) -> Result<(TracedCell<'a>, usize), EngineError> {
    if let Some(sheet) = summary.tables.iter().find(|sheet| sheet.node == node.name) {
        let (row, column) = (row_of(sheet, question.row)?, column_of(sheet, question.column)?);
        let text = sheet.rows[row].get(column).cloned().unwrap_or_default();
        let (heading, basis) = (&sheet.columns[column], sheet.basis(row, column));
        let cell = TracedCell { node: &node.name, row: row + 1, column: heading, text, basis };
        return Ok((cell, column));
    }
    let gates = Vec::from_iter(summary.gates.iter().filter(|gate| gate.node == node.name));
    if gates.is_empty() {
        let message = format!("`{}` makes no sheet and is no gate", node.name);
        return Err(EngineError::call(message, "leave out --row and --column".to_owned()));
    }
    let names = Vec::from_iter(gates.iter().map(|gate| gate.name.clone()));
    let row = pick("row", question.row, &names, &[&|text, at| names[at] == text])?;
    let gate = gates[row];
    let value = gate.value.map_or_else(|| "undefined".to_owned(), |value| value.to_string());
    let text = format!("{value}, which must be {}", gate.bound);
    let basis = Some(gate.basis);
    Ok((TracedCell { node: &node.name, row: row + 1, column: &gate.name, text, basis }, 0))
}

fn row_of(sheet: &Sheet, text: Option<&str>) -> Result<usize, EngineError> {
    let has = |row: usize, label: &str| {
        let mut cells = sheet.columns.iter().zip(&sheet.rows[row]);
        cells.any(|(heading, cell)| cell == label || label == format!("{heading}={cell}"))
    };
    let has_all = |text: &str, row: usize| text.split(',').all(|label| has(row, label.trim()));
    let firsts = sheet.rows.iter().map(|row| row.first().cloned().unwrap_or_default());
    pick("row", text, &Vec::from_iter(firsts), &[&|text, row| has(row, text), &has_all])
}

fn column_of(sheet: &Sheet, text: Option<&str>) -> Result<usize, EngineError> {
    let headings = &sheet.columns;
    let is_whole = |text: &str, at: usize| headings[at] == text;
    // A heading ends in what stands beside the mean, such as `± sd`.
    let is_word = |text: &str, at: usize| {
        headings[at].strip_prefix(text).is_some_and(|it| it.starts_with(' '))
    };
    let is_start = |text: &str, at: usize| headings[at].starts_with(text);
    pick("column", text, headings, &[&is_whole, &is_word, &is_start])
}

type Test<'a> = &'a dyn Fn(&str, usize) -> bool;

/// The index that `text` means: by its number, or else by the first of the `tests` that any meets.
fn pick(
    what: &str,
    text: Option<&str>,
    names: &[String],
    tests: &[Test],
) -> Result<usize, EngineError> {
    let all = || 0..names.len();
    let number = text.and_then(|text| text.parse::<usize>().ok()?.checked_sub(1));
    let found: Vec<usize> = match (text, number) {
        (_, Some(index)) if index < names.len() => vec![index],
        (Some(text), _) => {
            let mut answers = tests.iter().map(|test| all().filter(|at| test(text, *at)).collect());
            answers.find(|found: &Vec<usize>| !found.is_empty()).unwrap_or_default()
        }
        (None, _) => all().collect(),
    };
    let message = match (&found[..], text) {
        ([index], _) => return Ok(*index),
        (_, None) => format!("--{what} is missing"),
        ([], Some(text)) => format!("there is no {what} `{text}`"),
        (_, Some(text)) => format!("{} {what}s match `{text}`", found.len()),
    };
    let listed = if found.is_empty() { all().collect() } else { found };
    let listed =
        listed.iter().take(20).map(|at| format!("{} ({})", at + 1, shortened(&names[*at], 40)));
    Err(EngineError::call(message, format!("give one of {}", Vec::from_iter(listed).join(", "))))
}
