//! `arbiter freeze`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use arbiter_artifacts::{Digest, to_json};
use arbiter_bundle::timestamp::{Token, path_beside};
use arbiter_bundle::{check_file, limits, write_file};
use arbiter_engine::{Lock, Node, Project, upgrades};
use arbiter_remote::{Address, request_timestamp};
use arbiter_store::Access;
use serde_json::json;

use super::plan::PlanArguments;
use super::remote::RemoteArgument;
use super::site::SiteArguments;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;
use crate::progress::catch_interrupts;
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
    /// Have the RFC 3161 authority at this URL date the lock; it is sent only a digest
    #[arg(long, value_name = "URL")]
    timestamp: Option<String>,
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
        let authority = self.timestamp.as_deref().map(Address::parse).transpose()?;
        let mut project = self.plan.load(app)?;
        project.site = self.site.profile()?;
        self.remote.connect(&mut project, Transfers::default(), self.refresh)?;
        download_inputs(app, &project)?;
        let lock = arbiter_engine::freeze(&project, &app.store(Access::Read)?)?;
        let (bytes, path) =
            (to_json(&lock), self.lock.clone().unwrap_or_else(|| project.lock_path()));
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
        check_file(&path, &|it| it == bytes || may_replace(it))?;
        let stamp_path = path_beside(&path);
        let (reply, token) = self.stamp(authority.as_ref(), &bytes, &stamp_path)?;
        write_file(&path, &bytes, &may_replace)?;
        reply.iter().try_for_each(|reply| write_file(&stamp_path, reply, &|_| true))?;
        let digest = Digest::of(&bytes);
        if app.json {
            let mut document = json!({ "lock": digest, "file": path.to_string_lossy(), "nodes": lock.nodes.len() });
            if let Some(Token { time, authority, .. }) = &token {
                let (time, file) = (time.to_string(), stamp_path.to_string_lossy());
                document["timestamp"] =
                    json!({ "time": time, "authority": authority, "file": file });
            }
            print::json(&document)?;
        } else {
            let (nodes, inputs) =
                (print::count(lock.nodes.len(), "node"), print::count(lock.inputs.len(), "input"));
            let pinned = match lock.packages.values().map(|versions| versions.len()).sum() {
                0 => format!("{nodes} and {inputs}"),
                count => format!("{nodes}, {inputs} and {}", print::count(count, "package")),
            };
            print::message(&format!("pinned {pinned} in {}", print::path(&path)));
            if let Some(Token { time, authority, .. }) = &token {
                let file = print::path(&stamp_path);
                print::message(&format!("stamped at {time} by {authority}, in {file}"));
            }
            print::message("publish this digest, then run the plan with --frozen:");
            print::line(&digest.to_string())?;
        }
        Ok(exit::SUCCESS)
    }

    /// The reply that is to be written at `path`, if any, and the lock's time stamp. One that is
    /// there already stays, since its date can never be had again.
    fn stamp(
        &self,
        authority: Option<&Address>,
        lock: &[u8],
        path: &Path,
    ) -> Result<(Option<Vec<u8>>, Option<Token>), Failure> {
        let earlier = read_stamp(path)?.map(|reply| Token::open(&reply, lock));
        let shown = print::path(path);
        match (authority, earlier) {
            (Some(_), Some(Ok(token))) if !self.overwrite => {
                print::note(&format!("{shown} dates this lock already; --overwrite replaces it"));
                Ok((None, Some(token)))
            }
            (Some(authority), _) => {
                // Whatever else starts as DER does is an earlier lock's time stamp.
                check_file(path, &|it| self.overwrite || self.force && it.starts_with(b"0\x82"))?;
                let transfers =
                    Transfers { interrupted: catch_interrupts(), ..Transfers::default() };
                let (reply, token) = request_timestamp(&transfers.client(), authority, lock)?;
                Ok((Some(reply), Some(token)))
            }
            (None, Some(Err(cause))) => {
                print::note(&format!("{shown}: {cause}; {STALE_STAMP}"));
                Ok((None, None))
            }
            (None, earlier) => Ok((None, earlier.and_then(Result::ok))),
        }
    }
}

const STALE_STAMP: &str =
    "move it away, or replace it with `arbiter freeze --force --timestamp URL`";

/// The time stamp beside the lock at `path`, if there is one. It must be of that lock's `bytes`.
pub(super) fn stamp_of(path: &Path, bytes: &[u8]) -> Result<Option<Vec<u8>>, Failure> {
    let path = path_beside(path);
    let Some(reply) = read_stamp(&path)? else { return Ok(None) };
    match Token::open(&reply, bytes) {
        Ok(_) => Ok(Some(reply)),
        Err(cause) => {
            Err(Failure::call(format!("{}: {cause}", print::path(&path))).hint(STALE_STAMP))
        }
    }
}

/// The file at `path`, or enough of it to be refused as too large.
fn read_stamp(path: &Path) -> Result<Option<Vec<u8>>, Failure> {
    if !path.is_file() {
        return Ok(None);
    }
    let mut reply = Vec::new();
    let read =
        File::open(path).and_then(|it| it.take(limits::TIMESTAMP + 1).read_to_end(&mut reply));
    read.map_err(|error| Failure::call(format!("cannot read {}: {error}", print::path(path))))?;
    Ok(Some(reply))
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
