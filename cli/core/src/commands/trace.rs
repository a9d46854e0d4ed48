//! `arbiter trace`.

use std::collections::BTreeSet;
use std::path::Path;

use arbiter_artifacts::manifest::{Node, Output, Source};
use arbiter_artifacts::{Form, PortType, printable, shortened, stage_of};
use arbiter_engine::{Question, Step, Trail};
use arbiter_stage::StageError;
use serde_json::{Value, json};

use super::results::{Detail, metric_tables};
use crate::app::{App, OpenRun};
use crate::failure::{Outcome, exit};
use crate::print;

/// How many nodes of a stage, or values of a parameter, are listed.
const LISTED: usize = 6;

/// Trace a table's cell, a criterion or a metric to its nodes, params and inputs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter trace results --row network --column accuracy
  arbiter trace study.zip verdict --row 1
  arbiter trace 'score[seed=2].log_loss'")]
pub(crate) struct Trace {
    /// A run or a bundle [default: latest], then a sheet's or a gate's stage, a metric, or any NODE
    #[arg(value_name = "[RUN] WHAT", num_args = 1..=2, required = true)]
    subjects: Vec<String>,
    /// The row or criterion: its number from 1, its label, or HEADING=LABEL,HEADING=LABEL
    #[arg(long)]
    row: Option<String>,
    /// The column: its heading, the start of that, or its number from 1
    #[arg(long)]
    column: Option<String>,
}

impl Trace {
    pub fn run(self, app: &App) -> Outcome {
        let (what, run) = self.subjects.split_last().expect("one is required");
        let run = app.open_run(run.first().map(Path::new))?;
        run.note_unaudited();
        let origin = |node: &Node, row, column| {
            let origins = arbiter_basis::origins(node, &app.registry, &|it| open(&run, it))?;
            let origin = origins.at(row, column);
            Ok((origin.metric.clone(), origin.inputs.clone()))
        };
        let question = Question { what, row: self.row.as_deref(), column: self.column.as_deref() };
        let summary = run.results(app)?;
        let trail = arbiter_engine::trace(&run.manifest, &summary, question, &origin)?;
        if app.json {
            let mut document = json!(trail);
            document["run"] = json!(run.id);
            print::json(&document)?;
        } else {
            print::line(&text(&run, &trail))?;
        }
        Ok(exit::SUCCESS)
    }
}

fn open(run: &OpenRun, source: &Source) -> Result<std::path::PathBuf, StageError> {
    let unknown = || StageError::new(format!("the run has no `{}`", source.port));
    let output = match &source.node {
        Some(name) => run.manifest.node(name).and_then(|it| it.outputs.get(&source.port)).cloned(),
        None => run.manifest.inputs.get(&source.port).map(|&artifact| Output {
            file: format!("inputs/{}", source.port),
            port_type: PortType::File,
            artifact,
        }),
    };
    Ok(run.file(&output.ok_or_else(unknown)?)?.to_owned())
}

fn text(run: &OpenRun, trail: &Trail) -> String {
    let mut sections = Vec::new();
    if let Some(cell) = &trail.cell {
        let basis = cell.basis.map(|basis| format!(" ({basis})")).unwrap_or_default();
        let line =
            format!("{}, row {}, {}: {}{basis}", cell.node, cell.row, cell.column, cell.text);
        sections.push(printable(&line));
    }
    sections.extend(metric_tables(trail.metrics.clone(), Detail::Usual));
    sections.extend(trail.nodes.chunk_by(|one, other| one.stage == other.stage).map(stage));
    let mut facts = Vec::from_iter(trail.inputs.iter().map(|(name, input)| {
        let size = if input.form == Form::Folder {
            "a folder".to_owned()
        } else {
            print::bytes(input.size)
        };
        vec!["input".to_owned(), format!("{name}: {size}, {}", input.digest.short())]
    }));
    let params = trail.params.iter().map(|(name, value)| format!("{name} = {value}"));
    facts.extend(params.map(|param| vec!["param".to_owned(), param]));
    facts.push(vec!["run".to_owned(), run.id.to_string()]);
    sections.push(print::rows(&facts));
    sections.join("\n\n")
}

/// The nodes of one stage, with what they read and each value that a parameter has among them.
fn stage(steps: &[Step]) -> String {
    let steps = || steps.iter().rev();
    let mut facts = vec![("nodes", some(steps().map(|step| step.name.to_owned())))];
    let source = |Source { node, port }: &Source| {
        format!("{}.{port}", node.as_deref().map_or("inputs", stage_of))
    };
    facts.push(("reads", some(steps().flat_map(|it| it.reads.values().flatten()).map(source))));
    let is_set = |value: &Value| !(value.is_null() || *value == json!([]) || *value == json!({}));
    let names = steps().flat_map(|step| step.params).filter(|(_, value)| is_set(value));
    for name in BTreeSet::from_iter(names.map(|(name, _)| name)) {
        let values = steps().filter_map(|step| step.params.get(name));
        let values = some(values.map(|value| shortened(&value.to_string(), 200)));
        facts.push(("param", format!("{name} = {values}")));
    }
    let outside = steps().flat_map(|step| step.outside);
    facts.push(("outside", some(outside.map(|(name, it)| format!("{name}, {}", it.short())))));
    facts.retain(|(_, fact)| !fact.is_empty());
    let rows = Vec::from_iter(facts.into_iter().map(|(it, fact)| vec![format!("  {it}"), fact]));
    let title = steps().next().map(|it| format!("{} ({})", it.stage, it.kind)).unwrap_or_default();
    format!("{}\n{}", printable(&title), print::rows(&rows))
}

/// The first few that differ.
fn some(texts: impl Iterator<Item = String>) -> String {
    let mut seen = BTreeSet::new();
    let mut texts = Vec::from_iter(texts.filter(|text| seen.insert(text.clone())));
    if texts.len() > LISTED {
        texts.truncate(LISTED);
        texts.push(format!("and {} more, which --json lists", seen.len() - LISTED));
    }
    texts.join("; ")
}
