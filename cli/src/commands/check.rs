//! `arbiter check`.

use arbiter_artifacts::printable;
use serde_json::json;

use super::plan::PlanArguments;
use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;

/// List everything that is wrong with a plan, without running it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  arbiter check plan.yaml --set epochs=5")]
pub(crate) struct Check {
    #[command(flatten)]
    plan: PlanArguments,
}

impl Check {
    pub fn run(self, app: &App) -> Outcome {
        let project = self.plan.load(app)?;
        let graph = &project.graph;
        // A plan is sound without its data, which may be given only when it runs.
        let absent = graph.inputs.keys().filter_map(|name| project.input_path(name).err());
        let warnings: Vec<String> = absent.map(|error| error.to_string()).collect();
        for warning in &warnings {
            print::message(&format!("warning: {}", printable(warning)));
        }
        let (stages, nodes) = (graph.vertices(false).len(), graph.nodes.len());
        if app.json {
            print::json(
                &json!({ "name": graph.name, "stages": stages, "nodes": nodes, "warnings": warnings }),
            )?;
        } else {
            let (stages, nodes) = (print::count(stages, "stage"), print::count(nodes, "node"));
            print::line(&format!("{}: no problems; {stages}, {nodes}", printable(&graph.name)))?;
        }
        Ok(exit::SUCCESS)
    }
}
