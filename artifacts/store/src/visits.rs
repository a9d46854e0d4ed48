//! Which plan file led to each run, in what order, and which call has not led to one yet.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use arbiter_artifacts::Digest;
use serde::{Deserialize, Serialize};

use crate::error::StoreError;
use crate::runs::INDEX;
use crate::{Batch, Store, files};

/// The last time that one plan file led to one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Visit {
    /// The run id.
    pub run: Digest,
    /// The plan file: relative to the folder that holds the store if it lies there, else absolute.
    /// Where the store does not know it, `?#` and the plan's name.
    pub plan: String,
    /// When the run ended, by the clock of its machine.
    pub finished: SystemTime,
    /// One more than that of any earlier visit, so that no clock decides which run is the latest.
    #[serde(default)]
    order: u64,
}

/// A call that has started a node, and after which no run was recorded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    /// The plan file.
    pub plan: PathBuf,
    /// The params that it overrides.
    pub params: BTreeMap<String, String>,
    /// The inputs that it gives other paths.
    pub inputs: BTreeMap<String, PathBuf>,
}

const UNFINISHED: &str = "unfinished";

impl Store {
    /// Notes a call, until the next run is recorded. One whose paths are no text is not noted.
    pub fn begin_call(&self, call: &Call) -> Result<(), StoreError> {
        let Ok(call) = serde_json::to_value(call) else { return Ok(()) };
        self.replace(&files::seal(&call), self.root.join(UNFINISHED))
    }

    /// The last call that started a node, if no run has been recorded since.
    pub fn unfinished_call(&self) -> Option<Call> {
        files::unseal(&self.root.join(UNFINISHED))
    }

    /// How visits and memos name a plan file, so that they survive moving the whole project.
    pub fn plan_name(&self, plan: &Path) -> String {
        let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let (plan, project) = (real(plan), self.folder().parent().map(real));
        let inside = project.and_then(|project| plan.strip_prefix(project).ok());
        inside.unwrap_or(&plan).to_string_lossy().into_owned()
    }

    pub(crate) fn visit_path(&self, visit: &Visit) -> PathBuf {
        self.path("history", format!("{}-{}", visit.run, Digest::of(visit.plan.as_bytes()).short()))
    }

    /// Notes that the plan at `plan` has just led to `run`, which makes that the latest run.
    pub fn save_visit(&self, run: Digest, plan: &Path) -> Result<(), StoreError> {
        if self.unfinished_call().is_some() {
            let _ = fs::remove_file(self.root.join(UNFINISHED));
        }
        let last = self.saved_visits()?.iter().map(|visit| visit.order).max();
        let order = last.unwrap_or(0).saturating_add(1);
        let visit = Visit { run, plan: self.plan_name(plan), finished: SystemTime::now(), order };
        let (bytes, path) = (files::seal(&visit), self.visit_path(&visit));
        // Even without a sync, ext4 and its like keep the old file or the new when one replaces
        // another; a first visit has no old file to fall back on.
        if path.exists() {
            return self.replace(&bytes, path);
        }
        let mut batch = Batch::default();
        batch.contents.push(self.write_aside(&bytes, path)?);
        self.commit(batch)
    }

    pub(crate) fn saved_visits(&self) -> Result<Vec<Visit>, StoreError> {
        let files = files::entries(&self.root.join("history"))?;
        Ok(files.iter().filter_map(|(_, path)| files::unseal(path)).collect())
    }

    /// A visit to each run at least, and to nothing else, the latest first.
    pub fn visits(&self) -> Result<Vec<Visit>, StoreError> {
        let mut visits = self.saved_visits()?;
        let ids: BTreeSet<Digest> = self.run_ids()?.into_iter().collect();
        visits.retain(|visit| ids.contains(&visit.run));
        let visited = visits.iter().map(|visit| visit.run).collect();
        // A crash can come between recording a run and its visit.
        for &run in ids.difference(&visited) {
            let name = self.run(run).and_then(|run| run.summary()).map(|summary| summary.name);
            let index = fs::metadata(self.path("runs", run).join(INDEX));
            let finished = index.and_then(|it| it.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
            let plan = format!("?#{}", name.unwrap_or_default());
            visits.push(Visit { run, plan, finished, order: 0 });
        }
        visits.sort_by_key(|visit| Reverse((visit.order, visit.finished)));
        Ok(visits)
    }

    /// Whether one plan file has led to both runs.
    pub fn share_a_plan(&self, one: Digest, other: Digest) -> bool {
        let visits = self.saved_visits().unwrap_or_default();
        let plans = |run| visits.iter().filter(move |it| it.run == run).map(|it| &it.plan);
        plans(one).any(|plan| plans(other).any(|it| it == plan))
    }
}
