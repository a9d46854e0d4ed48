//! `arbiter name`.

use arbiter_artifacts::printable;
use arbiter_store::Access;
use serde_json::json;

use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;

/// Name a run in the store, or take a name away
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter name baseline             # the latest run
  arbiter name submitted 3f9a1c
  arbiter name baseline --remove")]
pub(crate) struct Name {
    /// What other commands then take in place of the run's id
    name: String,
    /// The run
    #[arg(default_value = "latest")]
    run: String,
    /// Take the name away, so that `gc --keep-last` may forget its run
    #[arg(long, conflicts_with = "run")]
    remove: bool,
}

impl Name {
    pub fn run(self, app: &App) -> Outcome {
        // Looking first keeps a wrong call from making a store.
        let wanted = if self.remove { &self.name } else { &self.run };
        let run = app.store(Access::Read)?.find_run(wanted)?.id();
        let store = app.store(Access::Write)?;
        if self.remove {
            store.remove_name(&self.name)?;
        } else if let Some(earlier) = store.name_run(&self.name, run)? {
            print::note(&format!("`{}` was the name of run {}", self.name, earlier.short()));
        }
        if app.json {
            print::json(&json!({ "run": run, "name": self.name, "removed": self.remove }))?;
        } else {
            let verb = if self.remove { "is no longer called" } else { "is called" };
            print::line(&format!("run {} {verb} {}", run.short(), printable(&self.name)))?;
        }
        Ok(exit::SUCCESS)
    }
}
