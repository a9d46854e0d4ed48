//! Computes one node: takes its key's lock, makes its attempts, and hands over its outputs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use arbiter_artifacts::{Form, Key, Read as PortRead, Recipe};
use arbiter_stage::{Configured, Context, Monitor, Snapshots, StageError};
use arbiter_store::{Batch, KeyLock, Outputs, StoreError};

use super::{Execution, Failure, NodeReport, NodeStatus, Observer};
use crate::pins::Pins;
use crate::{Attempt, Command, CommandError, Node, Outside, Reason, Work};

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
}

pub(super) struct Worked {
    pub task: Task,
    pub report: NodeReport,
    pub ending: Ending,
}

pub(super) enum Ending {
    Outputs(Outputs),
    /// It failed or was interrupted, as its report says.
    Nothing,
    /// The store is at fault, so the node has no verdict.
    StoreFailed(StoreError),
}

/// Why an attempt gave no outputs.
enum Setback {
    Failed(Failure),
    /// By the user or by its time limit.
    Stopped(Option<PathBuf>),
    Store(StoreError),
}

impl From<StoreError> for Setback {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<StageError> for Setback {
    fn from(error: StageError) -> Self {
        match error {
            StageError::Interrupted => Self::Stopped(None),
            other => Self::Failed(Failure::new(&other, other.hint())),
        }
    }
}

/// What one attempt reports to, and is stopped by.
struct Watch {
    node: String,
    observer: Arc<dyn Observer>,
    deadline: Option<Instant>,
    notes: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Monitor for Watch {
    fn progress(&self, done: u64, total: u64) {
        self.observer.progress(&self.node, done, total);
    }

    fn note(&self, name: &str, value: &str) {
        self.notes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.to_owned(), value.to_owned());
    }

    fn interrupted(&self) -> bool {
        self.observer.interrupted()
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

struct Worker<'a> {
    execution: &'a Execution<'a>,
    pins: &'a Pins,
    node: &'a Node,
    task: &'a Task,
    notes: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Execution<'_> {
    /// Does a task. If the node ran, its outputs are in the batch, which the lock must outlive.
    pub(super) fn work(&self, pins: &Pins, mut task: Task) -> (Worked, Option<(Batch, KeyLock)>) {
        let node = &self.project.graph.nodes[task.index];
        let mut report =
            NodeReport::new(&node.name, NodeStatus::Ran, std::mem::take(&mut task.reason));
        let worker = Worker { execution: self, pins, node, task: &task, notes: Arc::default() };
        // The scheduler waits for every node that it started, so even a fault of ours must end one.
        let result = catch_unwind(AssertUnwindSafe(|| worker.obtain(&mut report.seconds)))
            .unwrap_or_else(|_| Err(StageError::new("internal error").into()));
        report.notes =
            std::mem::take(&mut worker.notes.lock().unwrap_or_else(PoisonError::into_inner));
        let mut uncommitted = None;
        let ending = match result {
            Ok((outputs, None)) => {
                report = NodeReport::new(
                    &node.name,
                    NodeStatus::Cached,
                    Reason::new("made by another run meanwhile"),
                );
                Ending::Outputs(outputs)
            }
            Ok((outputs, made)) => {
                uncommitted = made;
                Ending::Outputs(outputs)
            }
            Err(Setback::Store(error)) => Ending::StoreFailed(error),
            Err(Setback::Stopped(_)) => {
                (report.status, report.reason) = (NodeStatus::Skipped, Reason::new("interrupted"));
                Ending::Nothing
            }
            Err(Setback::Failed(mut failure)) => {
                failure.tail =
                    failure.log.as_deref().and_then(|log| tail(log).ok()).unwrap_or_default();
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
    ) -> Result<(Outputs, Option<(Batch, KeyLock)>), Setback> {
        let (store, key) = (self.execution.store, self.task.key);
        let lock = self.wait_for_lock()?;
        if self.task.forced {
            let _ = std::fs::remove_file(store.snapshot_path(key));
        } else if let Some(outputs) = store.lookup(key)? {
            return Ok((outputs, None));
        }
        self.execution.observer.started(&self.node.name);
        let start = Instant::now();
        let result = self.attempts();
        *seconds = Some((start.elapsed().as_secs_f64() * 1e3).round() / 1e3);
        let (outputs, mut batch) = result?;
        store.record(key, &outputs, &mut batch)?;
        Ok((outputs, Some((batch, lock))))
    }

    fn wait_for_lock(&self) -> Result<KeyLock, Setback> {
        let mut waited = Duration::ZERO;
        loop {
            if let Some(lock) = self.execution.store.try_lock(self.task.key)? {
                return Ok(lock);
            }
            if self.execution.observer.interrupted() {
                return Err(Setback::Stopped(None));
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

    fn attempts(&self) -> Result<(Outputs, Batch), Setback> {
        let (observer, resources) = (self.execution.observer, self.node.resources);
        let mut number = 1;
        loop {
            let deadline =
                resources.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
            let watch = Watch {
                node: self.node.name.clone(),
                observer: observer.clone(),
                deadline,
                notes: self.notes.clone(),
            };
            if number > 1 {
                watch.note("attempts", &number.to_string());
            }
            let failure = match self.attempt(Arc::new(watch)) {
                Err(Setback::Failed(failure)) => failure,
                Err(Setback::Stopped(log)) if !observer.interrupted() => {
                    let message =
                        format!("it timed out after {:?}", resources.timeout.unwrap_or_default());
                    Failure { log, ..Failure::new(message, Some("raise the stage's `timeout`")) }
                }
                other => return other,
            };
            if number > resources.retries || observer.interrupted() {
                return Err(Setback::Failed(failure));
            }
            observer.notice(&format!(
                "{} failed, and is tried again: {}",
                self.node.name, failure.message
            ));
            number += 1;
        }
    }

    fn attempt(&self, watch: Arc<Watch>) -> Result<(Outputs, Batch), Setback> {
        let store = self.execution.store;
        let scratch = store.scratch()?;
        let files = match &self.node.work {
            Work::Kind { configured, .. } => self.run_kind(&**configured, scratch.path(), watch)?,
            Work::Command(command) => self.run_command(command, scratch.path(), &watch)?,
            Work::Unknown(kind) => {
                return Err(StageError::new(format!("there is no kind `{kind}`")).into());
            }
        };
        let stop = || self.execution.observer.interrupted();
        match self.pins.changed(self.execution.project, self.node, &stop) {
            Some(_) if stop() => return Err(Setback::Stopped(None)),
            Some(name) => {
                let message =
                    format!("{name} changed during the run, so its result has no true key");
                return Err(Setback::Failed(Failure::new(message, Some("run again"))));
            }
            None => {}
        }
        let (mut outputs, mut batch) = (Outputs::new(), Batch::default());
        for (port, path) in files {
            let artifact = store.adopt(&path, &mut batch).map_err(|error| match error {
                StoreError::Refused(cause) => Setback::Failed(Failure::new(
                    format!("output `{port}` is refused: {cause}"),
                    None,
                )),
                other => other.into(),
            })?;
            outputs.insert(port, artifact);
        }
        Ok((outputs, batch))
    }

    fn run_kind(
        &self,
        kind: &dyn Configured,
        scratch: &Path,
        watch: Arc<Watch>,
    ) -> Result<BTreeMap<String, PathBuf>, Setback> {
        let Execution { store, options, .. } = self.execution;
        let mut context = Context::new(self.task.recipe.lineage()).writing(&kind.ports(), scratch);
        let mut folders = 0;
        for (port, read) in &self.task.recipe.inputs {
            let items = match read {
                PortRead::One(artifact) => vec![(artifact, Vec::new())],
                PortRead::Gathered(items) => {
                    items.iter().map(|item| (&item.artifact, item.axes.clone())).collect()
                }
            };
            for (artifact, axes) in items {
                let path = if artifact.form == Form::Folder {
                    folders += 1;
                    let copy = scratch.join(format!(".input-{folders}"));
                    store.copy_out(artifact, &copy).map(|()| copy)?
                } else {
                    store.verified(artifact.digest)?
                };
                context = context.reading(port, path, axes);
            }
        }
        for outside in self.node.outside.values() {
            if let (Outside::Program { param, .. }, Some(program)) =
                (outside, self.pins.programs.get(outside))
            {
                context.programs.insert(param.clone(), program.path.clone());
            }
        }
        let every = self.node.resources.snapshot_every.unwrap_or(options.snapshot_every);
        context.snapshots = Some(Snapshots::new(store.snapshot_path(self.task.key), every));
        context.device.clone_from(&options.device.name);
        context.cores = self.task.cores;
        context.monitor = watch;
        kind.run(&context)?;
        if let Some((port, _)) = context.outputs.iter().find(|(_, path)| !path.exists()) {
            return Err(
                StageError::new(format!("the kind did not write its output `{port}`")).into()
            );
        }
        // What an audit would refuse is better refused now.
        let broken = kind.check(&context)?;
        if !broken.is_empty() {
            return Err(StageError::new(format!(
                "its outputs break an invariant: {}",
                broken.join("; ")
            ))
            .into());
        }
        Ok(context.outputs)
    }

    fn run_command(
        &self,
        command: &Command,
        scratch: &Path,
        watch: &Watch,
    ) -> Result<BTreeMap<String, PathBuf>, Setback> {
        let store = self.execution.store;
        let failed = |error: CommandError| Setback::Failed(Failure::new(error, None));
        let attempt = Attempt::new(command, scratch).map_err(failed)?;
        for (path, artifact) in
            attempt.inputs(&self.task.recipe).map_err(|error| failed(error.into()))?
        {
            store.copy_out(&artifact, &path)?;
        }
        let result = attempt.run(self.task.cores, &|| watch.interrupted());
        let log = store.keep_log(self.task.key, &self.node.name, result.is_err(), attempt.log())?;
        result.map_err(|error| match error {
            CommandError::Stopped => Setback::Stopped(log),
            other => Setback::Failed(Failure { log, ..Failure::new(other, None) }),
        })
    }
}

fn tail(log: &Path) -> std::io::Result<Vec<String>> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(8 << 10)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // A progress bar redraws its line after a carriage return; the last state is what was seen.
    let lines: Vec<&str> = text.lines().filter_map(|line| line.rsplit('\r').next()).collect();
    Ok(lines[lines.len().saturating_sub(TAIL_LINES)..]
        .iter()
        .map(|line| (*line).to_owned())
        .collect())
}
