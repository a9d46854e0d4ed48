//! `arbiter freeze`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use arbiter_artifacts::{Digest, to_json};
use arbiter_engine::{Lock, Node, Project, upgrades};
use arbiter_store::Access;
use serde_json::json;

use super::plan::PlanArguments;
use super::remote::RemoteArgument;
use super::site::SiteArguments;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;
use crate::transfers::Transfers;

/// Pin a plan, its inputs, the code, programs and packages, before running it
#[derive(clap::Args)]
#[command(after_help = "Example:
  arbiter freeze plan.yaml             # publish the digest that this prints
  arbiter run plan.yaml --frozen --out bundle")]
pub(crate) struct Freeze {
    #[command(flatten)]
    plan: PlanArguments,
    /// Where to write the lock [default: beside the plan, ending in .lock]
    #[arg(long, value_name = "FILE", alias = "out")]
    lock: Option<PathBuf>,
    /// Replace a lock that pins something else
    #[arg(long)]
    force: bool,
    /// Replace any file in the lock's place
    #[arg(long)]
    overwrite: bool,
    /// First download unpinned inputs again if they have changed
    #[arg(long)]
    refresh: bool,
    #[command(flatten)]
    site: SiteArguments,
    #[command(flatten)]
    remote: RemoteArgument,
}

impl Freeze {
    pub fn run(self, app: &App) -> Outcome {
        let mut project = self.plan.load(app)?;
        project.site = self.site.profile()?;
        self.remote.connect(&mut project, Transfers::default(), self.refresh)?;
        download_inputs(app, &project)?;
        let lock = arbiter_engine::freeze(&project, &app.store(Access::Read)?)?;
        let (bytes, path) = (to_json(&lock), self.lock.unwrap_or_else(|| project.lock_path()));
        // Its digest may be published already, and no other bytes will ever have that digest.
        let earlier = path.is_file().then(|| std::fs::read(&path).ok()).flatten();
        let earlier = earlier.filter(|earlier| *earlier != bytes && !self.force && !self.overwrite);
        if let Some(earlier) = earlier.and_then(|earlier| Lock::parse(&earlier).ok()) {
            let failure = Failure::call(format!("{} already pins something else", path.display()));
            let mut drift = earlier.drift(&lock);
            drift.extend(
                upgrades(&earlier.packages, &lock.packages).iter().map(ToString::to_string),
            );
            if drift.is_empty() && earlier.packages != lock.packages {
                drift.push("packages were installed or removed".to_owned());
            }
            return Err(failure
                .details(drift)
                .hint("replace it with --force, or write another with --lock FILE"));
        }
        let may_replace = |it: &[u8]| self.overwrite || self.force && Lock::parse(it).is_ok();
        arbiter_bundle::write_file(&path, &bytes, &may_replace)?;
        let digest = Digest::of(&bytes);
        if app.json {
            print::json(
                &json!({ "lock": digest, "file": path.to_string_lossy(), "nodes": lock.nodes.len() }),
            )?;
        } else {
            let (nodes, inputs) =
                (print::count(lock.nodes.len(), "node"), print::count(lock.inputs.len(), "input"));
            let pinned = match lock.packages.values().map(|versions| versions.len()).sum() {
                0 => format!("{nodes} and {inputs}"),
                count => format!("{nodes}, {inputs} and {}", print::count(count, "package")),
            };
            print::message(&format!("pinned {pinned} in {}", print::path(&path)));
            print::message("publish this digest, then run the plan with --frozen:");
            print::line(&digest.to_string())?;
        }
        Ok(exit::SUCCESS)
    }
}

/// Only a plan that reads an address makes freezing write to the store.
fn download_inputs(app: &App, project: &Project) -> Result<(), Failure> {
    let edges = project.graph.nodes.iter().flat_map(Node::edges);
    let names: BTreeSet<_> =
        edges.filter(|edge| edge.node.is_none()).map(|edge| &edge.port).collect();
    for name in names.into_iter().filter(|name| project.input_address(name).is_some()) {
        project.download(name, &app.store(Access::Write)?, None)?;
    }
    Ok(())
}
