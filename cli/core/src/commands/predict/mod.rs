//! `arbiter predict`.

mod table;

use std::io::IsTerminal;
use std::path::PathBuf;

use arbiter_artifacts::printable;
use arbiter_learn::{WITHOUT_BURN, without_burn};

use super::anchors::Anchors;
use crate::app::{App, Loaded};
use crate::failure::Outcome;
use crate::print;

const EXAMPLES: &str = "\
Each row gives one line of JSON, in order, with its id, `prediction` and `probability_<class>`. On a
terminal the lines are shortened for reading, unless --json is given.

Example:
  arbiter predict latest --table new.csv --out predictions.csv";

/// Ask a trained model about the rows of a table
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("questions").required(true))]
pub struct Predict {
    /// A run's id, `latest`, or a bundle
    run: PathBuf,
    /// The model's node, or `NODE.step_64` for a kept checkpoint [default: the first trained model]
    #[arg(long, value_name = "N")]
    node: Option<String>,
    #[command(flatten)]
    anchors: Anchors,
    /// Where to compute; `arbiter devices` lists the choices
    #[arg(long, default_value = "cpu", value_name = "D")]
    device: String,
    #[command(flatten)]
    table: table::TableOptions,
}

impl Predict {
    pub(crate) fn run(self, app: &App) -> Outcome {
        self.ask(app, |model| self.table.answer(&model))
    }

    /// Loads the model, and has `answer` print what it says.
    pub fn ask(&self, app: &App, answer: impl FnOnce(Loaded) -> Outcome) -> Outcome {
        if WITHOUT_BURN.is_some() {
            return Err(without_burn().into());
        }
        let run = &self.anchors.open(app, &self.run)?;
        let trained = run.trained(app, self.node.as_deref())?;
        super::machine::find_device(&self.device)?;
        let brief = !app.json && std::io::stdout().is_terminal();
        if brief || self.node.is_none() {
            print::message(&format!("{} of run {}", printable(&trained.node.name), run.id.short()));
        }
        answer(Loaded { run, trained, device: &self.device, brief })
    }
}
