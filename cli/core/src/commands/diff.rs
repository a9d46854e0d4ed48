//! `arbiter diff`.

use std::path::PathBuf;

use arbiter_artifacts::{Change, printable};
use arbiter_bundle::names::ENVIRONMENT;
use arbiter_engine::{Difference, MetricChange, NodeChange, RunEnvironment};

use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;

/// Compare two runs: params, inputs, code, environments, nodes, metrics and gates
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  arbiter diff                  # the last two runs\n  arbiter diff published.zip latest"
)]
pub(crate) struct Diff {
    /// The earlier run or bundle
    #[arg(default_value = "latest~1")]
    old: PathBuf,
    /// The later run or bundle
    #[arg(default_value = "latest")]
    new: PathBuf,
}

impl Diff {
    pub fn run(self, app: &App) -> Outcome {
        let (old, new) = (app.open_run(Some(&self.old))?, app.open_run(Some(&self.new))?);
        let mut difference = arbiter_engine::diff(
            (&old.manifest, &old.results(app)?),
            (&new.manifest, &new.results(app)?),
        );
        (difference.old, difference.new) = (old.id, new.id);
        let environments = [&old, &new]
            .map(|run| RunEnvironment::parse(&run.contents.get(ENVIRONMENT)?.read().ok()?).ok());
        if let [Some(old), Some(new)] = &environments {
            difference.add_environments(old, new);
        }
        if app.json {
            print::json(&difference)?
        } else {
            print::line(&text(&difference))?
        }
        Ok(exit::SUCCESS)
    }
}

fn text(difference: &Difference) -> String {
    let Difference { old, new, .. } = difference;
    if old == new && difference.environment.is_empty() {
        return format!("both are run {}", old.short());
    }
    let plan =
        if difference.plan_changed { "the plan file changed" } else { "the plan file is the same" };
    let mut sections = vec![format!("{} -> {}: {plan}", old.short(), new.short())];
    let changes = [
        ("Params", &difference.params),
        ("Inputs", &difference.inputs),
        ("Code", &difference.code),
        ("Environment", &difference.environment),
        ("Gates", &difference.gates),
    ];
    for (title, changes) in changes.into_iter().filter(|(_, changes)| !changes.is_empty()) {
        let lines: Vec<String> =
            changes.iter().map(|change| printable(&change.to_string())).collect();
        sections.push(format!("{title}\n{}", lines.join("\n")));
    }
    sections.push(match &difference.first {
        None => "No node differs.".to_owned(),
        Some(first) => {
            let rows: Vec<_> = difference.nodes.iter().map(node_row).collect();
            format!("The first node that differs is {}\n{}", printable(first), print::rows(&rows))
        }
    });
    if !difference.metrics.is_empty() {
        let rows: Vec<_> = difference.metrics.iter().map(metric_row).collect();
        sections.push(print::table(&["node", "metric", "old", "new", "change"], &rows));
    }
    sections.join("\n\n")
}

fn node_row(node: &NodeChange) -> Vec<String> {
    let (what, why) = match (node.status, node.changes.is_empty(), node.outputs.is_empty()) {
        ("changed", true, _) => {
            ("other outputs", "the same recipe: it is not deterministic".to_owned())
        }
        ("changed", false, same) => {
            let changes: Vec<String> = node.changes.iter().map(Change::to_string).collect();
            (if same { "same outputs" } else { "other outputs" }, changes.join("; "))
        }
        (status, ..) => (status, String::new()),
    };
    vec![node.name.clone(), what.to_owned(), why]
}

fn metric_row(metric: &MetricChange) -> Vec<String> {
    let change = metric.new.zip(metric.old).map(|(new, old)| new - old);
    let cell =
        |value: Option<f64>| value.map_or_else(String::new, |value| print::number(Some(value)));
    vec![metric.node.clone(), metric.name.clone(), cell(metric.old), cell(metric.new), cell(change)]
}
