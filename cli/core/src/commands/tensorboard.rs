//! `arbiter tensorboard`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use arbiter_artifacts::Form;
use arbiter_artifacts::manifest::{COMMAND, Node, Output};
use arbiter_artifacts::table::{Table, column};
use arbiter_engine::CurveFolder;
use arbiter_stage::StageError;
use arbiter_tables::{column_name, numbers};
use serde::Serialize;

use crate::app::{App, OpenRun};
use crate::failure::{Failure, Outcome, exit};
use crate::print;

const EXAMPLES: &str = "\
A log is an output named `log`, `log.csv`, `log.tsv`, `log.jsonl` or `log.parquet`, with a column
`step` or `epoch`. Each other column of numbers becomes a curve.

Examples:
  arbiter tensorboard --out curves && tensorboard --logdir curves
  arbiter tensorboard bundle.zip --out curves";

const LOGS: [&str; 5] = ["log", "log.csv", "log.tsv", "log.jsonl", "log.parquet"];

/// Write a run's training curves as TensorBoard event files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Tensorboard {
    /// A run's id or a bundle [default: the latest run]
    run: Option<PathBuf>,
    /// The folder to add them to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(Serialize)]
pub(super) struct Exported {
    node: String,
    folder: String,
    steps: usize,
}

impl Tensorboard {
    pub fn run(self, app: &App) -> Outcome {
        let exported = export(&app.open_run(self.run.as_deref())?, &self.out)?;
        if exported.is_empty() {
            return Err(Failure::call("the run holds no training log")
                .hint("`arbiter tensorboard --help` says what counts as one"));
        }
        if app.json {
            print::json(&serde_json::json!({ "curves": exported }))?;
        } else {
            let lines = exported.iter().map(|it| format!("{:>8} steps  {}", it.steps, it.folder));
            print::line(&lines.collect::<Vec<_>>().join("\n"))?;
        }
        Ok(exit::SUCCESS)
    }
}

/// Writes the curves of every node that has a log.
pub(super) fn export(run: &OpenRun, root: &Path) -> Result<Vec<Exported>, Failure> {
    let mut exported = Vec::new();
    each_log(run, &mut |node, log, curves| {
        let outputs = log.file.rsplit_once('/').map_or("", |(folder, _)| folder);
        let folder = CurveFolder::new(root, outputs, node.key);
        let path = print::path(folder.path());
        let written = folder.export((0..curves.steps.len()).map(|row| curves.row(row)));
        written.map_err(|error| Failure::call(format!("cannot write to {path}: {error}")))?;
        let node = arbiter_artifacts::printable(&node.name);
        exported.push(Exported { node, folder: path, steps: curves.steps.len() });
        Ok(())
    })?;
    Ok(exported)
}

type Visit<'a> = &'a mut dyn FnMut(&Node, &Output, &Curves) -> Result<(), Failure>;

/// Visits the curves of every node that has a log. One that cannot be read is named and left out.
pub(super) fn each_log(run: &OpenRun, visit: Visit) -> Result<(), Failure> {
    let mut noted = BTreeSet::new();
    for (node, log) in run.manifest.nodes.iter().filter_map(|node| Some((node, log_of(node)?))) {
        let name = arbiter_artifacts::printable(&node.name);
        let curves = arbiter_tables::load(run.file(log)?).and_then(|table| Curves::of(&table));
        let curves = match curves {
            Ok(curves) => curves,
            Err(error) => {
                print::message(&format!("the log of {name} gives no curves: {error}"));
                continue;
            }
        };
        // A kind's texts are digests. A command's may be a mistake, and are named once for a stage.
        let texts = curves.texts.iter().filter(|_| node.recipe.kind == COMMAND);
        for column in texts.filter(|it| noted.insert((&node.stage, (*it).clone()))) {
            let column = arbiter_artifacts::printable(column);
            print::message(&format!(
                "`{column}` in the log of {name} holds text, so it has no curve"
            ));
        }
        visit(node, log, &curves)?;
    }
    Ok(())
}

fn log_of(node: &Node) -> Option<&Output> {
    let mut logs = LOGS.iter().filter_map(|name| node.outputs.get(*name));
    logs.find(|output| output.artifact.form != Form::Folder)
}

pub(super) struct Curves {
    steps: Vec<u64>,
    columns: Vec<(String, Vec<Option<f64>>)>,
    /// The columns that are left out.
    texts: Vec<String>,
}

impl Curves {
    fn of(log: &Table) -> Result<Self, StageError> {
        let across = column_name(log, "step").or_else(|_| column_name(log, "epoch"));
        let across = across.map_err(|_| StageError::new("it has no column `step` or `epoch`"))?;
        let whole = |(row, cell): (usize, Option<f64>)| match cell {
            Some(step) if step.fract() == 0.0 && (0.0..1e18).contains(&step) => Ok(step as u64),
            _ => Err(StageError::new(format!("row {} has no whole number as its step", row + 1))),
        };
        let steps = numbers(log, across)?.into_iter().enumerate().map(whole);
        let others = log.columns().filter(|(name, _)| *name != across);
        let filled = others.filter(|(_, cells)| cells.logical_null_count() < cells.len());
        let (figures, texts): (Vec<_>, Vec<_>) =
            filled.partition(|(_, cells)| cells.data_type().is_numeric());
        let columns =
            figures.into_iter().map(|(name, _)| Ok((name.to_owned(), numbers(log, name)?)));
        Ok(Self {
            steps: steps.collect::<Result<_, _>>()?,
            columns: columns.collect::<Result<_, StageError>>()?,
            texts: texts.into_iter().map(|(name, _)| name.to_owned()).collect(),
        })
    }

    /// Writes them as Parquet, with the column `step` first.
    pub fn write(&self, path: &Path) -> Result<(), StageError> {
        let steps = ("step", column(self.steps.iter().map(|&step| Some(step as i64))));
        let figures = self.columns.iter().map(|(name, it)| (&**name, column(it.iter().copied())));
        Ok(Table::new(std::iter::once(steps).chain(figures))?.write(path)?)
    }

    fn row(&self, row: usize) -> (u64, Vec<(&str, f64)>) {
        let figures = self.columns.iter().filter_map(|(name, cells)| Some((&**name, cells[row]?)));
        (self.steps[row], figures.collect())
    }
}
