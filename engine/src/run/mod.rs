//! Runs a project: pins what it takes from the machine, computes what is not cached, and records
//! the manifest.

mod cluster;
mod compute;
mod execution;
mod finish;
mod options;
mod report;
mod schedule;
mod shell;
mod state;
mod worker;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use arbiter_artifacts::summary::Summary;
use arbiter_artifacts::{Digest, shortened};
use arbiter_bundle::BundleError;
use arbiter_environment::departures;
use arbiter_stage::Reporter;
use arbiter_store::{Store, StoreError, StoredRun, check_run_name};
use cluster::Cluster;
pub(crate) use cluster::jobs_of;
pub use cluster::{Assignment, serve};
use execution::{Execution, RunState};
pub use options::{Device, RunOptions};
pub use report::{Failure, NoRunProgress, NodeReport, NodeStatus, RunProgress};
pub use shell::{Shell, shell};

use crate::checkout::imports::Demand;
use crate::checkout::pinning::pin;
use crate::environments::Environments;
use crate::history::History;
use crate::pins::Pins;
use crate::read_through::ReadThrough;
use crate::{EngineError, Lock, Project};

/// How a run ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// What happened to each node that the targets need, in the graph's order.
    pub nodes: Vec<NodeReport>,
    /// The recorded run and its summary, if every node finished.
    pub run: Option<(StoredRun, Summary)>,
    /// The damaged objects that were found and set aside.
    pub damaged: Vec<Digest>,
}

/// Runs a project in a store that is open for writing.
pub fn run(
    project: &Project,
    store: &Store,
    reporter: &dyn Reporter,
    options: &RunOptions,
    observer: &Arc<dyn RunProgress>,
) -> Result<Outcome, EngineError> {
    arbiter_exec::machine::raise_open_files();
    options.name.as_deref().map_or(Ok(()), check_run_name)?;
    let (graph, forces_all) = (&project.graph, options.targets.is_empty());
    let options =
        &RunOptions { targets: project.targets(&options.targets).to_vec(), ..options.clone() };
    let needed = graph.needed(&options.targets)?;
    let named = if forces_all { needed.clone() } else { graph.named(&options.targets)? };
    let forced = named.into_iter().map(|named| named && options.force).collect();
    let cluster = options.slurm.as_ref().map(|site| Cluster::new(site, project, store, options));
    let cluster = cluster.transpose()?;
    let jobs = cluster.as_ref().map(|cluster| cluster.jobs(graph));
    let environments = Environments::new(project, store, jobs, |it| observer.notice(it));
    let execution = Execution {
        project,
        store,
        cache: ReadThrough::new(project, store, &environments, &**observer),
        reporter,
        options,
        observer,
        cluster: cluster.as_ref(),
        needed,
        forced,
        kept: graph.named(&options.keep_cached)?,
        resumed: graph.named(&options.resume)?,
        started: SystemTime::now(),
    };
    let mut progress = RunState {
        reports: vec![None; graph.nodes.len()],
        started: HashSet::new(),
        history: History::new(store, project),
        damaged: BTreeSet::new(),
        recomputed: Vec::new(),
    };
    observer.planned(execution.needed.iter().filter(|needed| **needed).count());
    // An object is found damaged only when it is read. It is then set aside, which makes its
    // producer run in another pass. The same object failing twice is beyond mending.
    loop {
        match execution.pass(&mut progress) {
            Err(
                EngineError::Store(StoreError::Damaged(digest))
                | EngineError::Bundle(BundleError::Damaged { digest }),
            ) if !progress.damaged.contains(&digest) => {
                execution.set_aside(digest, &mut progress)?;
            }
            // The same goes for one that a remote cache owed, and which is not asked for again.
            Err(EngineError::Store(StoreError::Unfetched(_))) => {}
            result => {
                let nodes = progress.reports.into_iter().flatten().collect();
                return Ok(Outcome {
                    nodes,
                    run: result?,
                    damaged: progress.damaged.into_iter().collect(),
                });
            }
        }
    }
}

impl Execution<'_> {
    fn pass(&self, progress: &mut RunState) -> Result<Option<(StoredRun, Summary)>, EngineError> {
        self.check_frozen_whole()?;
        let (bundle, stop) = (self.options.bundle.as_deref(), || self.observer.interrupted());
        let lock = self.options.lock.as_deref().map(Lock::parse).transpose();
        let lock =
            lock.map_err(|it| EngineError::call(format!("not a valid lock file: {it}"), None))?;
        let digest = self.options.lock.as_deref().map(Digest::of);
        let demand = Demand { needed: &self.needed, forced: &self.forced, lock: digest };
        let (pins, mut inputs) =
            pin(self.project, demand, self.store, bundle, lock.as_ref(), &stop)?;
        pins.remarks.iter().for_each(|remark| self.observer.notice(remark));
        // The bundle's own run was held to its lock when it was checked out.
        if !pins.imports.as_ref().is_some_and(|imports| imports.is_same_run) {
            match lock.as_ref().map(|lock| self.drift(lock.clone(), &pins)) {
                Some(drift) if !drift.is_empty() => return Err(EngineError::Drift(drift)),
                Some(_) => {}
                None => self.mention_lock(&pins),
            }
        }
        if let Some(secrets) = self.project.secrets() {
            self.store.note_secrets(secrets, &mut inputs)?;
        }
        if self.cluster.is_some() {
            // Only this process could read them while they are being published.
            self.store.commit(std::mem::take(&mut inputs))?;
        }
        let done = self.store.commit_during(inputs, || schedule::execute(self, &pins, progress))?;
        if let Some(imports) = &pins.imports {
            imports.withdraw(self.store, &std::mem::take(&mut progress.recomputed))?;
        }
        match done? {
            Some(done) => self.finish(pins, lock, done, progress).map(Some),
            None => Ok(None),
        }
    }

    fn check_frozen_whole(&self) -> Result<(), EngineError> {
        if self.options.lock.is_some() && self.needed.contains(&false) {
            let hint = "leave out the targets; what is cached will not run again".to_owned();
            return Err(EngineError::call("a frozen run covers the whole plan".to_owned(), hint));
        }
        Ok(())
    }

    /// Says so if a run that is not frozen departs from the lock beside its plan.
    fn mention_lock(&self, pins: &Pins) {
        let path = self.project.lock_path();
        let lock = path.is_file().then(|| Lock::parse(&std::fs::read(&path).ok()?).ok());
        let drift = lock.flatten().map(|lock| self.drift(lock, pins)).unwrap_or_default();
        if !drift.is_empty() {
            self.observer.notice(&format!(
                "this run departs from the lock {}, so it is a new experiment: {}",
                path.display(),
                shortened(&drift.join("; "), 120)
            ));
        }
    }

    /// How what is run departs from `lock`. A partial run answers only for its part.
    fn drift(&self, mut lock: Lock, pins: &Pins) -> Vec<String> {
        let mut actual = pins.lock(self.project);
        if self.needed.contains(&false) {
            let nodes = self.project.graph.nodes.iter().zip(&self.needed);
            let needed = HashSet::<_>::from_iter(nodes.filter(|it| *it.1).map(|it| &it.0.name));
            lock.inputs.retain(|name, _| actual.inputs.contains_key(name));
            lock.nodes.retain(|node| needed.contains(&node.name));
            actual.nodes.retain(|node| needed.contains(&node.name));
        }
        let mut drift = lock.drift(&actual);
        if !drift.is_empty() && lock.has_other_line_ends(&self.project.graph.plan) {
            let cause = "the plan's line ends were converted, as git does under core.autocrlf";
            drift.insert(0, cause.to_owned());
        }
        if !lock.packages.is_empty() {
            let changes = departures(&lock.packages, &self.cache.environments.packages());
            drift.extend(changes.iter().map(ToString::to_string));
        }
        drift
    }
}
