//! `arbiter store`.

use arbiter_artifacts::printable;
use arbiter_store::Access;

use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// Look after the store
#[derive(clap::Subcommand)]
pub(crate) enum StoreCommand {
    /// Hash every object, and read every record and run
    #[command(after_help = "Example:\n  arbiter store check --repair")]
    Check {
        /// Set aside what is damaged, so that the next run makes it again
        #[arg(long)]
        repair: bool,
    },
}

impl StoreCommand {
    pub fn run(self, app: &App) -> Outcome {
        let Self::Check { repair } = self;
        if !app.store_folder().exists() {
            return Err(Failure::call(format!(
                "there is no store at {}",
                app.store_folder().display()
            )));
        }
        let checked = app.store(if repair { Access::Remove } else { Access::Read })?.check()?;
        if app.json {
            print::json(&checked)?;
        } else {
            for problem in &checked.problems {
                print::line(&printable(problem))?;
            }
            for cause in &checked.unreadable {
                print::line(&format!("not checked: {}", printable(cause)))?;
            }
            print::line(&format!(
                "checked {} ({}), {} and {}: {}",
                print::count(checked.objects, "object"),
                print::bytes(checked.bytes),
                print::count(checked.nodes, "cached node"),
                print::count(checked.runs, "run"),
                print::count(checked.problems.len(), "problem"),
            ))?;
        }
        if checked.problems.is_empty() {
            return Ok(if checked.unreadable.is_empty() { exit::SUCCESS } else { exit::UNCHECKED });
        }
        print::message(match repair {
            true => "hint: the damage is set aside; run the plans again to remake what is missing",
            false => "hint: --repair sets damage aside, and running the plans again remakes it",
        });
        Ok(exit::FAILED)
    }
}
