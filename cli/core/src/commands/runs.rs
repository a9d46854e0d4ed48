//! `arbiter runs`.

use arbiter_artifacts::summary::Basis;
use arbiter_artifacts::{Digest, plain_text, shortened};
use arbiter_engine::{Listed, Listing, Measured, Query, list_runs};
use arbiter_store::Access;
use serde_json::json;

use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;

/// The most characters of a param's value in a cell.
const WIDEST: usize = 32;

/// List and compare the runs in the store, the latest first
#[derive(clap::Args)]
#[command(
    after_help = "A KEY is a param, a metric, or one of run, name, finished, verdict and plan. A metric is
METRIC, STAGE.METRIC or 'STAGE[AXIS=VALUE].METRIC'; the values of several nodes are averaged.

Other commands take a run by its name, by the start of its id, as `latest`, or as `latest~1` for the
one before.

Examples:
  arbiter runs --metric accuracy
  arbiter runs --where 'lr<0.1' --where verdict=passed --sort 'score[arm=ours].f1' --reverse"
)]
pub(crate) struct Runs {
    /// Show this metric; may be repeated
    #[arg(short, long = "metric", value_name = "METRIC", alias = "metrics")]
    metrics: Vec<String>,
    /// List only runs that meet this: KEY=VALUE, or with !=, <, <=, >, >=, or ~ for "contains"
    #[arg(long = "where", value_name = "CONDITION", alias = "filter")]
    filters: Vec<String>,
    /// Sort by this, the smallest first; may be repeated
    #[arg(long, value_name = "KEY")]
    sort: Vec<String>,
    /// Put the largest first or, without --sort, the earliest
    #[arg(short, long)]
    reverse: bool,
    /// List only the first N
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

impl Runs {
    pub fn run(self, app: &App) -> Outcome {
        let Self { metrics, filters, sort, reverse, limit } = self;
        let store = app.store(Access::Read)?;
        let listing = list_runs(&store, &Query { metrics, filters, sort, reverse, limit })?;
        if app.json {
            print::json(&json!({ "runs": listing.runs }))?;
        } else if listing.total == 0 {
            print::message(&format!("the store {} holds no run", print::path(store.folder())));
        } else if listing.runs.is_empty() {
            print::message(&format!("none of {} is listed", print::count(listing.total, "run")));
        } else {
            print::line(&table(&listing))?;
        }
        Ok(exit::SUCCESS)
    }
}

fn table(listing: &Listing) -> String {
    let mut columns = Vec::<(String, Vec<String>)>::new();
    let mut add = |heading: &str, cell: &dyn Fn(&Listed) -> Option<String>| {
        let cells = Vec::from_iter(listing.runs.iter().map(|run| cell(run).unwrap_or_default()));
        if cells.iter().any(|cell| !cell.is_empty()) {
            columns.push((heading.to_owned(), cells));
        }
    };
    add("run", &|run| Some(run.run.short()));
    add("name", &|run| Some(run.names.join(", ")));
    add("finished", &|run| Some(run.finished.clone()));
    add("verdict", &|run| Some(run.verdict.to_owned()));
    add("plan", &|run| Some(run.plan.clone()));
    add("plan digest", &|run| run.plan_digest.filter(|_| listing.has_edits).as_ref().map(start));
    add("targets", &|run| Some(shortened(&run.targets.join(" "), WIDEST)));
    add("imported", &|run| (run.imported > 0).then(|| print::count(run.imported, "node")));
    for name in &listing.params {
        add(name, &|run| Some(shortened(&plain_text(run.params.get(name)?), WIDEST)));
    }
    for name in &listing.inputs {
        add(&format!("inputs.{name}"), &|run| run.inputs.get(name).map(start));
    }
    for name in &listing.metrics {
        add(name, &|run| run.metrics.get(name).map(measured));
    }
    let row = |index: usize| columns.iter().map(|(_, cells)| cells[index].clone()).collect();
    let header = Vec::from_iter(columns.iter().map(|(heading, _)| heading));
    print::table(&header, &Vec::from_iter((0..listing.runs.len()).map(row)))
}

/// Enough of a digest to tell it from the others in a column.
fn start(digest: &Digest) -> String {
    format!("@{}", &digest.short()[..6])
}

fn measured(metric: &Measured) -> String {
    let mean = (metric.nodes > 1).then(|| format!("mean of {}", metric.nodes));
    let basis = (metric.basis != Basis::Recomputed).then(|| metric.basis.to_string());
    match Vec::from_iter(mean.into_iter().chain(basis)).join(", ") {
        remark if remark.is_empty() => print::number(metric.value),
        remark => format!("{} ({remark})", print::number(metric.value)),
    }
}
