//! `arbiter graph`.

use arbiter_engine::Vertex;
use serde_json::json;

use super::plan::PlanArguments;
use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;

/// Show a plan's stages and what each reads
#[derive(clap::Args)]
#[command(after_help = "Example:\n  arbiter graph plan.yaml --nodes --dot | dot -Tsvg > graph.svg")]
pub(crate) struct Graph {
    #[command(flatten)]
    plan: PlanArguments,
    /// Show every node, rather than every stage
    #[arg(long)]
    nodes: bool,
    /// Print Graphviz's DOT language
    #[arg(long, conflicts_with = "json")]
    dot: bool,
}

impl Graph {
    pub fn run(self, app: &App) -> Outcome {
        let graph = self.plan.load(app)?.graph;
        if app.json {
            print::json(
                &json!({ "name": graph.name, "stages": graph.vertices(false), "nodes": graph.vertices(true) }),
            )?;
        } else if self.dot {
            print::line(graph.dot(self.nodes).trim_end())?;
        } else {
            let row = |vertex: Vertex| {
                let reads = Vec::from_iter(vertex.reads).join(", ");
                match self.nodes {
                    true => vec![vertex.name, vertex.kind, reads],
                    false => vec![
                        vertex.name,
                        vertex.kind,
                        vertex.nodes.to_string(),
                        vertex.axes.join(", "),
                        reads,
                    ],
                }
            };
            let header: &[&str] = if self.nodes {
                &["node", "kind", "reads"]
            } else {
                &["stage", "kind", "nodes", "axes", "reads"]
            };
            print::line(&print::table(
                header,
                &graph.vertices(self.nodes).into_iter().map(row).collect::<Vec<_>>(),
            ))?;
        }
        Ok(exit::SUCCESS)
    }
}
