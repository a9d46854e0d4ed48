//! The documents that a run and a job's worker leave each other in the store.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use arbiter_artifacts::{Artifact, Digest, Recipe};
use arbiter_exec::Action;
use arbiter_store::{Outputs, Store};
use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::run::state::About;

/// A [`Ticket`], written before the job is submitted.
pub(super) const TICKET: &str = "ticket";
/// The job's id, from whichever of the two learns it.
pub(super) const ID: &str = "id";
/// The units of work that are done, and their total.
pub(super) const PROGRESS: &str = "progress";
/// A [`Report`], written after the objects that it names.
pub(super) const REPORT: &str = "report";

/// What a job is to compute. It holds the plan itself, which may be edited while the job waits.
#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub plan_path: String,
    pub plan: String,
    pub assignments: BTreeMap<String, String>,
    #[serde(flatten)]
    pub action: Action,
    pub snapshot_every: Duration,
    pub tensorboard: Option<String>,
    /// The profile's `setup`.
    pub setup: String,
}

/// What a worker says of its job.
///
/// It is no record: the run writes that, once it knows that Slurm has nothing against the job.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub verdict: Verdict,
    pub notes: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Verdict {
    /// The outputs, what they depend on, and the name of the machine on which that was seen.
    Made(Outputs, Box<About>, String),
    Failed(Failure),
    /// An object that the node reads is damaged.
    Damaged(Digest),
}

/// The name of this machine.
pub(super) fn host() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// Everything that a recipe reads.
pub(super) fn inputs(recipe: &Recipe) -> Vec<Artifact> {
    recipe.inputs.values().flat_map(|read| read.artifacts()).copied().collect()
}

/// Waits up to `latency` for something that another machine has written to show on this one.
pub(super) fn appears<T>(
    latency: Duration,
    stop: &dyn Fn() -> bool,
    find: impl Fn() -> Option<T>,
) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = find();
        if found.is_some() || start.elapsed() >= latency || stop() {
            return found;
        }
        let pause =
            (start.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(500));
        std::thread::sleep(pause);
    }
}

/// Waits likewise for artifacts, and gives the first that did not show.
pub(super) fn first_missing(
    store: &Store,
    artifacts: &[Artifact],
    latency: Duration,
    stop: &dyn Fn() -> bool,
) -> Option<Digest> {
    let missing = || artifacts.iter().find(|artifact| !matches!(store.holds(artifact), Ok(true)));
    match appears(latency, stop, || missing().is_none().then_some(())) {
        Some(()) => None,
        None => missing().map(|artifact| artifact.digest),
    }
}
