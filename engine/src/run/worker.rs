//! Obtains one node: takes its key's lock, makes its attempts, and hands over its outputs.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use arbiter_artifacts::{Key, Recipe};
use arbiter_exec::{Action, Executor};
use arbiter_plan::Request;
use arbiter_stage::StageError;
use arbiter_store::{Batch, KeyLock, Record, StoreError};

use super::cluster::{Cluster, SlurmJob};
use super::compute::{AttemptError, Computation, Made, Notes};
use super::execution::Execution;
use super::state::Wish;
use super::{Failure, NodeReport, NodeStatus};
use crate::pins::Pins;
use crate::{Node, Reason};

/// How many of a failed command's last lines are shown.
const TAIL_LINES: usize = 20;

/// A node that is not cached.
pub(super) struct Task {
    pub index: usize,
    pub recipe: Recipe,
    pub key: Key,
    pub reason: Reason,
    pub forced: bool,
    pub cores: usize,
    /// What tells a command which GPUs are its own.
    pub variables: BTreeMap<String, OsString>,
    /// What its job asks for, unless it runs on this machine.
    pub job: Option<Request>,
}

pub(super) struct Worked {
    pub task: Task,
    pub report: NodeReport,
    pub ending: Ending,
}

pub(super) enum Ending {
    Outputs(Record),
    /// It failed or was interrupted, as its report says.
    Nothing,
    /// The store is at fault, so the node has no verdict.
    StoreFailed(StoreError),
}

struct Worker<'a> {
    execution: &'a Execution<'a>,
    node: &'a Node,
    task: &'a Task,
    action: Action,
    computation: Computation<'a>,
}

impl Execution<'_> {
    /// Does a task. If the node ran, its outputs are in the batch, which the lock must outlive.
    pub(super) fn work(&self, pins: &Pins, mut task: Task) -> (Worked, Option<(Batch, KeyLock)>) {
        let node = &self.project.graph.nodes[task.index];
        let mut report =
            NodeReport::new(&node.name, NodeStatus::Ran, std::mem::take(&mut task.reason));
        let action = Action {
            node: node.name.clone(),
            recipe: task.recipe.clone(),
            cores: task.cores,
            device: self.options.device.name.clone(),
            programs: pins.programs_of(node),
            variables: std::mem::take(&mut task.variables),
        };
        let computation = Computation {
            project: self.project,
            store: self.store,
            options: self.options,
            observer: self.observer,
            environments: self.cache.environments,
            pins,
            node,
            key: task.key,
            attempts: Computation::attempts(self.store, self.project, &action),
            log: Default::default(),
            wish: Cell::new(match (self.resumed[task.index], task.forced) {
                (true, _) => Wish::CarryOver,
                (_, true) => Wish::Afresh,
                _ => Wish::Nothing,
            }),
            notes: Notes::default(),
        };
        let worker = Worker { execution: self, node, task: &task, action, computation };
        // The scheduler waits for every node that it started, so even a fault of ours must end one.
        let result = StageError::contain(|| worker.obtain(&mut report.seconds));
        report.notes = worker.computation.notes.take();
        let mut uncommitted = None;
        let ending = match result {
            Ok((record, None)) => {
                report = NodeReport::cached(&node.name, &record);
                report.reason = Reason::new("made by another run meanwhile");
                Ending::Outputs(record)
            }
            Ok((record, made)) => {
                report.note_record(&record);
                uncommitted = made;
                Ending::Outputs(record)
            }
            Err(AttemptError::Store(error)) => {
                worker.tell_kept("");
                Ending::StoreFailed(error)
            }
            Err(AttemptError::Stopped(_)) => {
                worker.tell_kept("");
                (report.status, report.reason) = (NodeStatus::Skipped, Reason::new("interrupted"));
                Ending::Nothing
            }
            Err(AttemptError::Failed(mut failure)) => {
                failure.tail = failure
                    .log
                    .as_deref()
                    .and_then(|log| arbiter_exec::tail(log, TAIL_LINES).ok())
                    .unwrap_or_default();
                failure.kept = worker.computation.kept();
                (report.status, report.error) = (NodeStatus::Failed, Some(failure));
                Ending::Nothing
            }
        };
        (Worked { task, report, ending }, uncommitted)
    }
}

impl Worker<'_> {
    fn obtain(
        &self,
        seconds: &mut Option<f64>,
    ) -> Result<(Record, Option<(Batch, KeyLock)>), AttemptError> {
        let (store, key) = (self.execution.store, self.task.key);
        let lock = self.wait_for_lock()?;
        let is_true =
            |it: &Record| self.computation.environments.check(self.node, it).changes.is_empty();
        if self.task.forced {
            store.remove_snapshot(key);
        } else if let Some(record) = store.lookup(key, is_true)? {
            return Ok((record, None));
        }
        self.execution.cache.fetch_inputs(&self.task.recipe)?;
        // The folder of a job that is about to be adopted is still in use.
        if self.task.job.is_none() || store.jobs(key)?.is_empty() {
            self.tell_kept(" before");
        }
        self.execution.observer.started(&self.node.name);
        let start = Instant::now();
        let result = self.attempts();
        *seconds = Some((start.elapsed().as_secs_f64() * 1e3).round() / 1e3);
        let (record, batch) = self.record(result?)?;
        Ok((record, Some((batch, lock))))
    }

    /// Adds the node's record to its batch, unless something changed under the node.
    fn record(
        &self,
        Made { outputs, about, mut batch }: Made,
    ) -> Result<(Record, Batch), StoreError> {
        let Computation { environments, notes, store, .. } = &self.computation;
        let mut record =
            Record { is_carried: about.is_carried, ..Record::new(self.task.key, outputs) };
        let changed = about.discovered.changed.first().cloned();
        if let Some(why) = &about.discovered.environment.untraced {
            environments.tell_untraced(self.node, why);
        }
        if self.node.runs_a_program() {
            environments.attach(about.discovered, &mut record, &mut batch)?;
        }
        match changed {
            Some(path) => notes.set("not_cached", format!("since {path} changed while it ran")),
            None => store.keep(std::slice::from_ref(&record), &mut batch)?,
        }
        Ok((record, batch))
    }

    fn tell_kept(&self, when: &str) {
        if let Some(folder) = self.computation.kept() {
            let (node, folder) = (&self.node.name, folder.display());
            let notice = format!("what {node} wrote{when} is kept in {folder} until it succeeds");
            self.execution.observer.notice(&notice);
        }
    }

    fn wait_for_lock(&self) -> Result<KeyLock, AttemptError> {
        let mut waited = Duration::ZERO;
        loop {
            if let Some(lock) = self.execution.store.try_lock(self.task.key)? {
                return Ok(lock);
            }
            if self.execution.observer.interrupted() {
                return Err(AttemptError::Stopped(None));
            }
            if waited == Duration::from_secs(1) {
                self.execution
                    .observer
                    .notice(&format!("another run is making {}; waiting for it", self.node.name));
            }
            let pause = Duration::from_millis(if waited.as_secs() == 0 { 5 } else { 100 });
            std::thread::sleep(pause);
            waited += pause;
        }
    }

    fn attempts(&self) -> Result<Made, AttemptError> {
        let (observer, resources) = (self.execution.observer, &self.node.resources);
        let (work, forced) = (&self.computation, self.task.forced);
        let job = self.execution.cluster.zip(self.task.job.as_ref());
        let job = job.map(|(cluster, request)| SlurmJob { cluster, work, request, forced });
        let executor: &dyn Executor<Outputs = _, Error = _> = match &job {
            Some(job) => job,
            None => work,
        };
        let mut number = 1;
        loop {
            if number > 1 {
                self.computation.notes.set("attempts", number);
            }
            let result = executor.execute(&self.action);
            self.computation.relay_rest(result.as_ref().err());
            let failure = match result {
                Err(AttemptError::Failed(failure)) => failure,
                other => return other,
            };
            if number > resources.retries || observer.interrupted() {
                self.tell_early(&failure);
                return Err(AttemptError::Failed(failure));
            }
            observer.notice(&format!(
                "{} failed, and is tried again: {}",
                self.node.name, failure.message
            ));
            number += 1;
        }
    }

    /// Failures are listed when the run ends, and the jobs in the queue can put that off for days.
    fn tell_early(&self, failure: &Failure) {
        if self.execution.cluster.is_some_and(Cluster::has_jobs) {
            let log = failure.log.as_ref().map(|log| format!("; log: {}", log.display()));
            let (node, log) = (&self.node.name, log.unwrap_or_default());
            self.execution.observer.notice(&format!("{node} failed: {}{log}", failure.message));
        }
    }
}
