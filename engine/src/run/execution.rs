//! One run under way, as the scheduler and its workers share it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use arbiter_artifacts::{Digest, Key, Recipe};
use arbiter_stage::Reporter;
use arbiter_store::{Store, StoreError};

use super::cluster::Cluster;
use super::{NodeReport, RunOptions, RunProgress};
use crate::Project;
use crate::history::History;
use crate::read_through::ReadThrough;

/// What stays the same throughout a run.
pub(super) struct Execution<'a> {
    pub project: &'a Project,
    pub store: &'a Store,
    pub cache: ReadThrough<'a>,
    pub reporter: &'a dyn Reporter,
    pub options: &'a RunOptions,
    pub observer: &'a Arc<dyn RunProgress>,
    pub cluster: Option<&'a Cluster<'a>>,
    pub needed: Vec<bool>,
    pub forced: Vec<bool>,
    /// The nodes whose latest results count in any environment.
    pub kept: Vec<bool>,
    pub resumed: Vec<bool>,
    pub started: SystemTime,
}

/// What a run carries from one pass over the graph to the next.
pub(super) struct RunState<'a> {
    pub reports: Vec<Option<NodeReport>>,
    /// The keys started so far. `force` reruns a key once, however many nodes have it.
    pub started: HashSet<Key>,
    pub history: History<'a>,
    pub damaged: BTreeSet<Digest>,
    /// In a checkout, the recipes of the nodes that were forced and have run.
    pub recomputed: Vec<Recipe>,
}

impl Execution<'_> {
    pub fn set_aside(&self, digest: Digest, progress: &mut RunState) -> Result<(), StoreError> {
        self.store.set_aside(digest)?;
        progress.damaged.insert(digest);
        self.observer.notice(&format!(
            "object {digest} in the store is damaged; it is set aside and will be recomputed"
        ));
        Ok(())
    }
}
