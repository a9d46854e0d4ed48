//! `arbiter check`.

use arbiter_artifacts::printable;
use arbiter_remote::Address;
use serde_json::json;

use super::exposure;
use super::plan::PlanArguments;
use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;
use crate::transfers::Transfers;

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
        let client = Transfers::default().client();
        let warning = |name: &String| match project.input_address(name) {
            Some(address) => {
                let error = Address::parse(address).and_then(|it| client.permits(&it)).err()?;
                Some(format!("input `{name}`: {error}"))
            }
            None => project.input_path(name).err().map(|error| error.to_string()),
        };
        let warnings: Vec<String> = graph.inputs.keys().filter_map(warning).collect();
        for warning in &warnings {
            print::message(&format!("warning: {}", printable(warning)));
        }
        let exposures = exposure::warn(&project, &vec![true; graph.nodes.len()]);
        let (stages, nodes) = (graph.vertices(false).len(), graph.nodes.len());
        if app.json {
            print::json(
                &json!({ "name": graph.name, "stages": stages, "nodes": nodes, "warnings": warnings, "exposures": exposures }),
            )?;
        } else {
            let (stages, nodes) = (print::count(stages, "stage"), print::count(nodes, "node"));
            let undecided = exposures.iter().filter(|it| it.undecided).count();
            let outcome = match (exposures.len() - undecided, undecided) {
                (0, 0) => "no problems".to_owned(),
                (0, _) => {
                    format!("no problems, with {} undecided", print::count(undecided, "score"))
                }
                (exposed, _) => {
                    format!("valid, but with {} exposed", print::count(exposed, "score"))
                }
            };
            print::line(&format!("{}: {outcome}; {stages}, {nodes}", printable(&graph.name)))?;
        }
        Ok(exit::SUCCESS)
    }
}
