//! `arbiter run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arbiter_artifacts::Digest;
use arbiter_artifacts::summary::{Gate, Summary};
use arbiter_engine::{
    EngineError, NodeReport, NodeStatus, Outcome as RunOutcome, Project, RunOptions, RunProgress,
};
use arbiter_remote::PushOptions;
use arbiter_store::{Access, StoredRun};
use serde::Serialize;

use super::machine::{DeviceArgument, all_cores};
use super::plan::PlanArguments;
use super::publishing::Exporting;
use super::remote::{self, RemoteArgument};
use super::results;
use super::site::SiteArguments;
use crate::Pages;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;
use crate::progress::Display;

/// Run what is not cached, and record the run
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter run plans/students.yaml
  arbiter run plan.yaml --set epochs=5 --input data=big.csv --out bundle
  arbiter run plan.yaml --set lr=0.1 --name fast
  arbiter run plan.yaml fit --force
  arbiter run plan.yaml --executor slurm --profile site.yaml")]
pub(crate) struct Run {
    #[command(flatten)]
    plan: PlanArguments,
    /// Make only these stages or nodes, and what they read
    targets: Vec<String>,
    /// Name the run, so that other commands can take the name in place of its id
    #[arg(long)]
    name: Option<String>,
    /// Also write the bundle: a folder, or a .zip, .tar, .tar.gz or .tar.zst archive
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The cores that all running nodes share [default: all]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    device: DeviceArgument,
    #[command(flatten)]
    site: SiteArguments,
    #[command(flatten)]
    remote: RemoteArgument,
    /// Push the finished run to the remote cache
    #[arg(long)]
    push: bool,
    /// Download unpinned inputs again if they have changed
    #[arg(long)]
    refresh: bool,
    /// Rerun the targets even if they are cached; without targets, everything
    #[arg(long)]
    force: bool,
    /// Let this stage's or node's command resume from its $ARBITER_STATE, whatever has changed
    #[arg(long, value_name = "NODE")]
    resume: Vec<String>,
    /// Keep this stage's or node's latest result, although a package or a file that it read has changed
    #[arg(long, value_name = "NODE", conflicts_with = "frozen")]
    keep_cached: Vec<String>,
    /// Show what commands print, as they do
    #[arg(short, long)]
    follow: bool,
    /// After a failure, go on with the nodes that do not depend on it
    #[arg(short, long)]
    keep_going: bool,
    /// Exit with 4 unless the run has gates and all of them pass, even if exposed or asserted
    #[arg(long)]
    require_gates: bool,
    /// Refuse to run if anything differs from the lock that `arbiter freeze` wrote
    #[arg(long)]
    frozen: bool,
    /// The lock for --frozen [default: beside the plan, ending in .lock]
    #[arg(long, value_name = "FILE", requires = "frozen")]
    lock: Option<PathBuf>,
    /// How often training saves a snapshot, where the plan does not say
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration)]
    snapshot_every: Duration,
    /// Write training curves to this folder as they grow, for TensorBoard
    #[arg(long, value_name = "DIR")]
    tensorboard: Option<PathBuf>,
    #[command(flatten)]
    exporting: Exporting,
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    arbiter_engine::parse_duration(text).ok_or("write a time such as 90s, 15m or 2h")
}

#[derive(Serialize)]
struct Document<'a> {
    run: Option<Digest>,
    passed: Option<bool>,
    gates: &'a [Gate],
    report: Option<String>,
    store: String,
    damaged: &'a [Digest],
    nodes: &'a [NodeReport],
}

impl Run {
    pub fn run(self, app: &App) -> Outcome {
        let mut project = self.plan.load(app)?;
        let options = self.options(&project)?;
        let store = app.store(Access::Write)?;
        // The run itself reports a target that does not exist.
        if let Ok(needed) = project.graph.needed(&self.targets) {
            super::exposure::warn(&project, &needed);
        }
        let mut display = Display::new(&project.graph);
        display.follows = self.follow;
        let display = Arc::new(display);
        let cache = self.remote.connect(&mut project, display.transfers(), self.refresh)?;
        let destination = self.push.then(|| cache.ok_or_else(remote::no_cache)).transpose()?;
        destination.iter().try_for_each(|cache| cache.prepare())?;
        let outcome = arbiter_engine::run(
            &project,
            &store,
            &Pages::of(&app.registry),
            &options,
            &(display.clone() as Arc<dyn RunProgress>),
        );
        display.close();
        if let Err(EngineError::Bundle(_) | EngineError::Refused(_)) = outcome {
            print::note("the run is in the store, so trying again computes nothing");
        }
        let outcome = outcome?;
        report_nodes(&outcome.nodes);
        if app.json {
            self.print_json(app, &outcome)?;
        }
        let Some((run, summary)) = &outcome.run else {
            if !display.interrupted() {
                return Ok(exit::FAILED);
            }
            print::message("interrupted; run the same command again to go on from here");
            return Ok(exit::INTERRUPTED);
        };
        if let Some(folder) = &self.tensorboard {
            // Cached trainings and commands' logs wrote nothing on the way.
            super::tensorboard::export(
                &app.open_run(Some(run.id().to_string().as_ref()))?,
                folder,
            )?;
        }
        if !app.json {
            self.print_results(app, run, summary)?;
        }
        if let Some(cache) = &destination {
            let mut pushing = PushOptions::default();
            pushing.request = options.export.request;
            match super::push::push(cache, &store, std::slice::from_ref(run), &pushing) {
                Ok(moved) => print::message(&remote::sentence("pushed", "to", cache, &moved)),
                // The run's own document is on standard output already.
                Err(failure) => return Ok(print::failure(&failure, false)),
            }
        }
        if self.require_gates && summary.passed != Some(true) {
            let cause =
                if summary.gates.is_empty() { "the run has no gate" } else { "a gate failed" };
            print::error(&format!("{cause}, and --require-gates was given"), &[], None);
            return Ok(exit::GATE_FAILED);
        }
        let doubts = results::doubts(summary.gates.iter());
        if self.require_gates && !doubts.is_empty() {
            print::note(&format!(
                "every criterion passed{doubts}; `audit --require-gates` refuses such criteria \
                 unless the auditor gives --accept"
            ));
        }
        Ok(exit::SUCCESS)
    }

    fn options(&self, project: &Project) -> Result<RunOptions, Failure> {
        let jobs = self.jobs.map_or_else(all_cores, NonZeroUsize::get);
        let slurm = self.site.profile()?;
        let device =
            if slurm.is_some() { self.device.elsewhere()? } else { self.device.resolve()? };
        let mut options = RunOptions::new(jobs, device);
        options.slurm = slurm;
        options.targets.clone_from(&self.targets);
        options.name.clone_from(&self.name);
        options.force = self.force;
        options.resume.clone_from(&self.resume);
        options.keep_cached.clone_from(&self.keep_cached);
        options.keep_going = self.keep_going;
        options.snapshot_every = self.snapshot_every;
        options.bundle.clone_from(&self.out);
        options.export = self.exporting.options();
        if let Some(folder) = &self.tensorboard {
            let made = std::fs::create_dir_all(folder).and_then(|()| std::path::absolute(folder));
            options.tensorboard = Some(made.map_err(|error| {
                Failure::call(format!("cannot make the folder {}: {error}", print::path(folder)))
            })?);
        }
        if self.frozen {
            let path = self.lock.clone().unwrap_or_else(|| project.lock_path());
            let lock = std::fs::read(&path).map_err(|error| {
                Failure::call(format!("cannot read the lock {}: {error}", path.display()))
                    .hint("`arbiter freeze PLAN` writes it")
            })?;
            options.timestamp = super::freeze::stamp_of(&path, &lock)?;
            options.lock = Some(lock);
        }
        Ok(options)
    }

    fn print_json(&self, app: &App, outcome: &RunOutcome) -> Result<(), Failure> {
        let (run, summary) = outcome.run.as_ref().map(|(run, summary)| (run, summary)).unzip();
        print::json(&Document {
            run: run.map(StoredRun::id),
            passed: summary.and_then(|summary| summary.passed),
            gates: summary.map_or(&[], |summary| &summary.gates),
            report: run.map(|run| self.report_path(run).to_string_lossy().into_owned()),
            store: app.store_folder().to_string_lossy().into_owned(),
            damaged: &outcome.damaged,
            nodes: &outcome.nodes,
        })
    }

    fn report_path(&self, run: &StoredRun) -> PathBuf {
        let folder = self.out.as_ref().filter(|out| out.is_dir());
        folder.map_or_else(|| run.path("report.html"), |folder| folder.join("report.html"))
    }

    fn print_results(&self, app: &App, run: &StoredRun, summary: &Summary) -> Result<(), Failure> {
        let subject = match (&self.out, &app.store_folder) {
            (Some(out), _) => {
                format!("{} --expect {}", print::shell_word(&print::path(out)), run.id())
            }
            (None, Some(store)) => {
                format!("{} --store {}", run.id().short(), print::shell_word(&print::path(store)))
            }
            (None, None) => run.id().short(),
        };
        print::line(&format!(
            "{}run     {}\nreport  {}\naudit   {} audit {subject}",
            results::text(summary, results::Detail::Brief),
            run.id(),
            print::path(&self.report_path(run)),
            print::program(),
        ))
    }
}

/// Every failure in full, then the count of each status.
fn report_nodes(nodes: &[NodeReport]) {
    for (node, failure) in nodes.iter().filter_map(|node| Some((node, node.error.as_ref()?))) {
        let mut details: Vec<String> =
            failure.tail.iter().map(|line| format!("| {}", print::log_line(line))).collect();
        details.extend(failure.log.as_deref().map(|log| format!("log: {}", print::path(log))));
        details.extend(failure.kept.as_deref().map(|it| format!("its files: {}", print::path(it))));
        print::message("");
        print::error(
            &format!("{} failed: {}", node.name, failure.message),
            &details,
            failure.hint.as_deref(),
        );
    }
    let statuses = [
        (NodeStatus::Ran, "ran"),
        (NodeStatus::Cached, "cached"),
        (NodeStatus::Failed, "failed"),
        (NodeStatus::Skipped, "skipped"),
    ];
    let counts = statuses.iter().filter_map(|(status, word)| {
        let count = nodes.iter().filter(|node| node.status == *status).count();
        (count > 0).then(|| format!("{count} {word}"))
    });
    print::message(&format!(
        "\n{}: {}\n",
        print::count(nodes.len(), "node"),
        counts.collect::<Vec<_>>().join(", ")
    ));
}
