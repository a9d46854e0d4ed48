//! `arbiter show`.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use arbiter_artifacts::manifest::{Node, Output};
use arbiter_artifacts::{Form, printable};
use arbiter_engine::{find_nodes, find_output};
use arbiter_store::{Access, Ended, Store};
use serde_json::json;

use super::paper::{self, Format};
use super::results::Detail;
use super::{preview, results, sweeps};
use crate::app::{App, OpenRun};
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// Show a run's results, a node, an output or a log
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter show                                      # the latest run's tables, metrics and verdict
  arbiter show fit                                  # the nodes of a stage
  arbiter show 'fit[arm=gru,seed=17].checkpoint'    # a checkpoint's header
  arbiter show bundle games.train --rows 5          # a table, from a bundle
  arbiter show results --format latex > table.tex
  arbiter show head --log")]
pub(crate) struct Show {
    /// A run or a bundle [default: latest], then a STAGE, a NODE, or either with .OUTPUT
    #[arg(value_name = "[RUN] [WHAT]", num_args = 0..=2)]
    subjects: Vec<String>,
    /// Show what the node's command printed; with no RUN, in its latest attempt
    #[arg(long, conflicts_with = "raw")]
    log: bool,
    /// Write the output's bytes to standard output
    #[arg(long, conflicts_with = "json")]
    raw: bool,
    /// How many rows of a table, or lines of a text, to show [default: 20; with --format, all]
    #[arg(long, value_name = "N")]
    rows: Option<usize>,
    /// Print the results' tables for a paper, with each number's basis marked
    #[arg(long, value_enum, conflicts_with_all = ["log", "raw", "json"])]
    format: Option<Format>,
    /// List every node, metric and row of a large sweep, instead of summing it up
    #[arg(long)]
    all: bool,
}

impl Show {
    pub fn run(self, app: &App) -> Outcome {
        let (run, what) = self.subjects(app)?;
        if let (true, None, Some(node)) = (self.log, run, what)
            && let Some(attempt) = app.store(Access::Read)?.last_attempt(node)
        {
            let ended = match attempt.ended {
                Ended::NotYet => "is still running",
                Ended::Badly => "gave no result",
                Ended::CutOff => "was cut off",
            };
            print::note(&format!("this is from the latest attempt at {node}, which {ended}"));
            return show_log(app, node, &attempt.log).map(|()| exit::SUCCESS);
        }
        let is_named = run.is_some_and(|name| name != "latest");
        let run = app.open_run(run.map(Path::new))?;
        if let Some(call) =
            run.store.as_ref().filter(|_| !is_named).and_then(Store::unfinished_call)
        {
            let (id, plan) = (run.id.short(), print::path(&call.plan));
            print::note(&format!("this is from run {id}; a later run of {plan} has not finished"));
        }
        run.note_unaudited();
        if let Some(format) = self.format {
            return paper::show(app, &run, what, format, self.rows).map(|()| exit::SUCCESS);
        }
        let detail = if self.all { Detail::All } else { Detail::Usual };
        let Some(what) = what else {
            if self.log || self.raw {
                return Err(Failure::call("--log needs a node, and --raw an output"));
            }
            return show_run(app, &run, detail).map(|()| exit::SUCCESS);
        };
        let (nodes, port) = find_nodes(&run.manifest, what)?;
        match (&nodes[..], port) {
            ([node], _) if self.log => {
                let store =
                    run.store.as_ref().ok_or_else(|| Failure::call("a bundle holds no logs"))?;
                show_log(app, &node.name, &store.log_path(node.key))
            }
            (_, None) if !self.log && !self.raw => show_nodes(app, &run, &nodes, detail),
            ([_], None) => Err(Failure::call("--raw needs an output").hint("write NODE.OUTPUT")),
            _ => self.show_output(app, &run, find_output(&run.manifest, what)?.2),
        }?;
        Ok(exit::SUCCESS)
    }

    /// One word alone is a run if it can be one, and otherwise part of the latest run.
    fn subjects(&self, app: &App) -> Result<(Option<&str>, Option<&str>), Failure> {
        Ok(match &self.subjects[..] {
            [run, what] => (Some(run), Some(what)),
            [word] => {
                refuse_two_meanings(app, word)?;
                let path = Path::new(word);
                let is_bundle = path.join("manifest.json").exists()
                    || path.is_file() && arbiter_bundle::Contents::open(path).is_ok();
                let is_run = word.starts_with("latest~")
                    || word == "latest"
                    || app.is_run_name(word)
                    || word.len() >= 4 && app.store(Access::Read)?.find_run(word).is_ok();
                if is_bundle || is_run { (Some(word), None) } else { (None, Some(word)) }
            }
            _ => (None, None),
        })
    }

    fn show_output(&self, app: &App, run: &OpenRun, output: &Output) -> Result<(), Failure> {
        let preview = match output.artifact.form {
            Form::Folder if self.raw => {
                return Err(
                    Failure::call("that output is a folder").hint("`arbiter get` writes it")
                );
            }
            Form::Folder => preview::folder(run.manifest.folders.get(&output.artifact.digest)),
            _ if self.raw => return print::raw(run.file(output)?),
            _ => preview::file(run.file(output)?, output, self.rows.unwrap_or(20))?,
        };
        if app.json { print::json(&preview.json) } else { print::line(&preview.text) }
    }
}

fn show_run(app: &App, run: &OpenRun, detail: Detail) -> Result<(), Failure> {
    let summary = run.results(app)?;
    if app.json {
        return print::json(&summary);
    }
    let mut facts = vec![
        vec!["name".to_owned(), run.manifest.name.clone()],
        vec!["run".to_owned(), run.id.to_string()],
    ];
    facts.extend(
        run.manifest
            .params
            .iter()
            .map(|(name, value)| vec!["param".to_owned(), format!("{name} = {value}")]),
    );
    facts.push(vec!["nodes".to_owned(), run.manifest.nodes.len().to_string()]);
    print::line(&format!("{}{}", results::text(&summary, detail), print::rows(&facts)))
}

fn show_nodes(app: &App, run: &OpenRun, nodes: &[&Node], detail: Detail) -> Result<(), Failure> {
    let summary = run.results(app)?;
    let names: std::collections::BTreeSet<&String> = nodes.iter().map(|node| &node.name).collect();
    let metrics: Vec<_> =
        summary.metrics.iter().filter(|metric| names.contains(&metric.node)).collect();
    if app.json {
        return print::json(&json!({ "nodes": nodes, "metrics": metrics }));
    }
    let mut sections = Vec::new();
    let is_sweep = nodes.len() > sweeps::FEW_NODES && detail != Detail::All;
    for node in if is_sweep { &nodes[..1] } else { nodes } {
        let mut facts = vec![("kind", node.recipe.kind.clone()), ("key", node.key.to_string())];
        facts.extend(
            node.recipe.params.iter().map(|(name, value)| ("param", format!("{name} = {value}"))),
        );
        facts.extend(
            node.recipe
                .outside
                .iter()
                .map(|(name, digest)| ("outside", format!("{name}, {}", digest.short()))),
        );
        facts.extend(node.outputs.iter().map(|(port, Output { port_type, artifact, .. })| {
            (
                "output",
                format!(
                    "{port}: {port_type}, {}, {}",
                    print::bytes(artifact.size),
                    artifact.digest.short()
                ),
            )
        }));
        let rows: Vec<_> =
            facts.into_iter().map(|(label, fact)| vec![format!("  {label}"), fact]).collect();
        sections.push(format!("{}\n{}", printable(&node.name), print::rows(&rows)));
    }
    if is_sweep {
        sections.push(format!("and {} more nodes, which --all shows", nodes.len() - 1));
    }
    sections.extend(results::metric_tables(metrics, detail));
    print::line(&sections.join("\n\n"))
}

fn show_log(app: &App, node: &str, log: &Path) -> Result<(), Failure> {
    let Ok(file) = std::fs::File::open(log) else {
        print::message(&format!("{} printed nothing", printable(node)));
        return if app.json { print::json(&json!({ "node": node, "log": "" })) } else { Ok(()) };
    };
    let unreadable = |error| Failure::new(exit::FAILED, format!("{}: {error}", log.display()));
    let mut reader = BufReader::new(file);
    if app.json {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map_err(unreadable)?;
        return print::json(&json!({ "node": node, "log": String::from_utf8_lossy(&bytes) }));
    }
    reader
        .split(b'\n')
        .try_for_each(|line| print::line(&preview::text_line(&line.map_err(unreadable)?)))
}

/// Runs and stages get the same names, such as `baseline`, and a guess would print other numbers
/// than were meant.
fn refuse_two_meanings(app: &App, word: &str) -> Result<(), Failure> {
    let Some(named) = app.store(Access::Read).ok().and_then(|store| store.named(word)) else {
        return Ok(());
    };
    let has_stage = |run: OpenRun| run.manifest.nodes.iter().any(|node| node.stage == word);
    if !app.open_run(None).is_ok_and(has_stage) {
        return Ok(());
    }
    let message = format!("`{word}` names both a run and a stage of the latest run");
    let hint = format!("write `{}` for the run, or `latest {word}` for the stage", named.short());
    Err(Failure::call(message).hint(hint.as_str()))
}
