//! `arbiter schema`.

use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;

/// Print the JSON Schema of plans, with which an editor completes and validates them
#[derive(clap::Args)]
#[command(after_help = "Example:
  arbiter schema > plan.schema.json

An editor with the YAML language server then takes it from this first line of a plan:
  # yaml-language-server: $schema=plan.schema.json")]
pub(crate) struct Schema {}

impl Schema {
    pub fn run(self, app: &App) -> Outcome {
        print::json(&arbiter_engine::plan_schema(&app.registry))?;
        Ok(exit::SUCCESS)
    }
}
