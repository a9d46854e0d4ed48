//! `arbiter runs`.

use arbiter_artifacts::Digest;
use arbiter_store::Access;
use serde::Serialize;
use serde_json::json;

use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;

/// List the runs in the store, the latest first
#[derive(clap::Args)]
#[command(
    after_help = "Other commands name a run by the start of its id, as `latest`, or as `latest~1` for the one before.

Example:
  arbiter runs"
)]
pub(crate) struct Runs {}

#[derive(Serialize)]
struct Listed {
    run: Digest,
    finished: String,
    plan: String,
    /// None if the run's summary is damaged.
    name: Option<String>,
    passed: Option<bool>,
}

impl Runs {
    pub fn run(self, app: &App) -> Outcome {
        let store = app.store(Access::Read)?;
        let describe = |visit: arbiter_store::Visit| {
            let summary = store.run(visit.run).and_then(|run| run.summary()).ok();
            Listed {
                run: visit.run,
                finished: format!(
                    "{:.0}",
                    jiff::Timestamp::try_from(visit.finished).unwrap_or_default()
                ),
                plan: visit.plan,
                passed: summary.as_ref().and_then(|summary| summary.passed),
                name: summary.map(|summary| summary.name),
            }
        };
        let runs: Vec<Listed> = store.visits()?.into_iter().map(describe).collect();
        let row = |listed: &Listed| {
            let verdict = match (&listed.name, listed.passed) {
                (None, _) => "damaged",
                (_, None) => "no gate",
                (_, Some(true)) => "passed",
                (_, Some(false)) => "failed",
            };
            let name = listed.name.clone().unwrap_or_default();
            vec![
                listed.run.short(),
                listed.finished.clone(),
                name,
                verdict.to_owned(),
                listed.plan.clone(),
            ]
        };
        if app.json {
            print::json(&json!({ "runs": runs }))?;
        } else if runs.is_empty() {
            print::message(&format!("the store {} holds no run", print::path(store.folder())));
        } else {
            let rows: Vec<_> = runs.iter().map(row).collect();
            print::line(&print::table(&["run", "finished", "name", "verdict", "plan"], &rows))?;
        }
        Ok(exit::SUCCESS)
    }
}
