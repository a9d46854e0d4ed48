//! `arbiter gc`.

use arbiter_store::{Access, CollectOptions, Collected};
use serde::Serialize;

use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// Remove from the store what no kept run needs
#[derive(clap::Args)]
#[command(after_help = "Every run is kept, whichever project made it, unless --keep-last is given.

Example:\n  arbiter gc --keep-last 3 --dry-run")]
pub(crate) struct Gc {
    /// Keep only this many of each plan file's latest runs, and its latest whole run
    #[arg(long, value_name = "N")]
    keep_last: Option<usize>,
    /// Also remove what failed or interrupted runs left in the last 14 days
    #[arg(long)]
    unfinished: bool,
    /// Only say what would be removed
    #[arg(short = 'n', long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Document {
    dry_run: bool,
    #[serde(flatten)]
    collected: Collected,
}

impl Gc {
    pub fn run(self, app: &App) -> Outcome {
        let mut options = CollectOptions::default();
        (options.keep_last, options.unfinished) = (self.keep_last, self.unfinished);
        options.dry_run = self.dry_run;
        let store = app.store(if self.dry_run { Access::Read } else { Access::Remove })?;
        let folder = app.store_folder();
        if !store.exists() && folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            let failure = Failure::call(format!("{} is no store", print::path(folder)));
            return Err(failure.hint("name a store with --store or ARBITER_STORE"));
        }
        let collected = store.collect(options)?;
        for path in &collected.foreign {
            print::note(&format!(
                "Arbiter did not make {}, so it stays",
                print::path(path.as_ref())
            ));
        }
        for path in &collected.denied {
            print::note(&format!(
                "{} is another user's, and their `gc` removes it",
                print::path(path.as_ref())
            ));
        }
        if app.json {
            print::json(&Document { dry_run: self.dry_run, collected })?;
            return Ok(exit::SUCCESS);
        }
        let verb = if self.dry_run { "would remove" } else { "removed" };
        for run in &collected.runs {
            print::line(&format!("{verb} run {}", run.short()))?;
        }
        print::line(&format!(
            "{verb} {}, {} and {} ({}); {} kept",
            print::count(collected.runs.len(), "run"),
            print::count(collected.nodes, "cached node"),
            print::count(collected.objects, "object"),
            print::bytes(collected.bytes),
            print::count(collected.kept_runs, "run"),
        ))?;
        if collected.kept_attempts > 0 {
            let folders = print::count(collected.kept_attempts, "folder");
            print::message(&format!("hint: --unfinished removes {folders} that commands left"));
        }
        if self.keep_last.is_none() && collected.kept_runs > 1 {
            print::message(
                "hint: --keep-last N forgets each plan's older runs, and frees what only they need",
            );
        }
        Ok(exit::SUCCESS)
    }
}
