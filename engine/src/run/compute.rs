//! One attempt at a node in this process, which is the run's own or a job's worker.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use arbiter_artifacts::{Artifact, Digest, Form, Key, lock, to_json};
use arbiter_exec::{
    Action, CommandError, CommandFolder, ExecError, Executor, Files, Inputs, Local, LogReader,
};
use arbiter_plan::{Node, Work};
use arbiter_stage::{Progress, StageError};
use arbiter_store::{Attempts, Batch, Outputs, States, Store, StoreError};
use arbiter_trace::Trace;

use super::state::{About, State, Wish};
use super::{Failure, RunOptions, RunProgress};
use crate::Project;
use crate::environments::Environments;
use crate::pins::{Pins, Statuses};
use crate::tensorboard::{CurveFolder, Live};

/// Why an attempt gave no outputs.
pub(crate) enum AttemptError {
    Failed(Failure),
    /// By the user or by its time limit.
    Stopped(Option<PathBuf>),
    Store(StoreError),
}

impl From<StoreError> for AttemptError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<StageError> for AttemptError {
    fn from(error: StageError) -> Self {
        match error {
            StageError::Interrupted => Self::Stopped(None),
            other => Self::Failed(Failure::new(&other, other.hint())),
        }
    }
}

/// What a node's attempts say of themselves, for the receipt.
#[derive(Clone, Default)]
pub(crate) struct Notes(Arc<Mutex<BTreeMap<String, String>>>);

impl Notes {
    pub fn set(&self, name: &str, value: impl ToString) {
        lock(&self.0).insert(name.to_owned(), value.to_string());
    }

    pub fn take(&self) -> BTreeMap<String, String> {
        std::mem::take(&mut lock(&self.0))
    }
}

/// What one attempt reports to, and is stopped by.
struct NodeProgress {
    node: String,
    observer: Arc<dyn RunProgress>,
    deadline: Option<Instant>,
    notes: Notes,
    curves: Mutex<Live>,
}

impl Progress for NodeProgress {
    fn progress(&self, done: u64, total: u64) {
        self.observer.progress(&self.node, done, total);
    }

    fn note(&self, name: &str, value: &str) {
        self.notes.set(name, value);
    }

    fn figures(&self, step: u64, figures: &[(&str, f64)]) {
        if let Err(error) = lock(&self.curves).append(step, figures) {
            self.observer
                .notice(&format!("the curves of {} cannot be written: {error}", self.node));
        }
    }

    fn interrupted(&self) -> bool {
        self.observer.interrupted()
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// What a node reads, out of the store. A kind's copies of folders go in `scratch`.
pub(crate) struct StoredInputs<'a> {
    pub store: &'a Store,
    pub scratch: &'a Path,
}

impl Inputs for StoredInputs<'_> {
    type Error = StoreError;

    fn path(&self, _: &str, _: usize, artifact: &Artifact) -> Result<PathBuf, StoreError> {
        if artifact.form != Form::Folder {
            return self.store.verified(artifact.digest);
        }
        let copy = self.scratch.join(format!(".input-{}", artifact.digest));
        if copy.exists() { Ok(copy) } else { self.copy(artifact, &copy).map(|()| copy) }
    }

    fn copy(&self, artifact: &Artifact, to: &Path) -> Result<(), StoreError> {
        self.store.copy_out(artifact, to)
    }

    fn lend(&self, artifact: &Artifact, to: &Path, time: SystemTime) -> Result<(), StoreError> {
        self.store.lend(artifact, to, time)
    }
}

/// What an attempt has made.
pub(crate) struct Made {
    pub outputs: Outputs,
    /// What they depend on beside the node's key.
    pub about: About,
    pub batch: Batch,
}

/// Runs a node on this machine, and brings its outputs into a batch for the store.
pub(crate) struct Computation<'a> {
    pub project: &'a Project,
    pub store: &'a Store,
    pub options: &'a RunOptions,
    pub observer: &'a Arc<dyn RunProgress>,
    pub environments: &'a Environments<'a>,
    pub pins: &'a Pins,
    pub node: &'a Node,
    pub key: Key,
    pub attempts: Attempts<'a>,
    /// How much of the attempt's log the observer has been told.
    pub log: RefCell<LogReader>,
    pub wish: Cell<Wish>,
    pub notes: Notes,
}

impl Executor for Computation<'_> {
    type Outputs = Made;
    type Error = AttemptError;

    /// Makes one attempt within the node's `timeout`.
    fn execute(&self, action: &Action) -> Result<Made, AttemptError> {
        let (store, resources, scratch) = (self.store, &self.node.resources, self.store.scratch()?);
        let monitor = NodeProgress {
            node: self.node.name.clone(),
            observer: self.observer.clone(),
            deadline: resources.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            notes: self.notes.clone(),
            curves: Mutex::new(match &self.options.tensorboard {
                Some(root) => Live::Waiting(CurveFolder::new(root, &self.node.folder, self.key)),
                None => Live::Off,
            }),
        };
        let inputs = StoredInputs { store, scratch: scratch.path() };
        let mut local = Local::new(&self.node.work, inputs, scratch.path(), Arc::new(monitor));
        let every = resources.snapshot_every.unwrap_or(self.options.snapshot_every);
        local.snapshots = Some((store.snapshot_path(self.key), every));
        // What an audit would refuse is better refused now.
        local.checks_outputs = true;
        // A command can come by another stage's secret through a file.
        local.secrets = self.project.secrets();
        let before = self.pins.statuses(self.node);
        if local.command().is_none() {
            let made = local.execute(action).map_err(|error| self.failure(error, None))?;
            let discovered = self.environments.discover(self.node, &local.traces.take());
            let (outputs, batch) = self.take(made, &before, Store::adopt)?;
            return Ok(Made { outputs, about: About { discovered, is_carried: false }, batch });
        }
        let state = self.state();
        state.grant(self.wish.take())?;
        let in_use = state.open()?;
        if in_use.earlier.is_some() {
            self.notes.set("resumed", "from its state");
        }
        let log = store.start_log(self.key, &self.node.name)?;
        let meanwhile = |so_far: &dyn Fn() -> Trace| {
            self.relay(&log);
            in_use.meanwhile(so_far);
        };
        let (folder, state_path) = (self.attempts.start()?, Some(state.states.path().to_owned()));
        let local =
            Local { folder, log: log.clone(), state: state_path, meanwhile: &meanwhile, ..local };
        let made = local.execute(action);
        let (traces, command) = (local.traces.take(), local.command().expect("it is a command"));
        let has_state = state.states.is_used();
        // Discovering hashes all that was read, which a failure need not wait for.
        let telling = if made.is_ok() || has_state { &traces[..] } else { &[] };
        let discovered = self.environments.discover(self.node, telling);
        if has_state {
            in_use.note(discovered.clone())?;
        }
        let about = in_use.total(discovered);
        let result = self.conclude(&command, &local.folder, &before, made).inspect_err(|_| {
            let inputs = command.inputs(&action.recipe);
            inputs.iter().for_each(|(path, artifact)| store.remove_copy(artifact, path));
            if traces.is_empty() || !command.has_written() {
                self.attempts.discard(&local.folder);
            }
            state.states.tidy();
        });
        let (outputs, mut batch) = result?;
        state.states.succeed(&mut batch);
        Ok(Made { outputs, about, batch })
    }
}

impl Computation<'_> {
    /// A node's attempts. Mending its script or its inputs leads to the same ones, so its success
    /// clears them; other parameters make it another piece of work.
    pub fn attempts<'a>(store: &'a Store, project: &Project, action: &Action) -> Attempts<'a> {
        let work = (project.name_in(store), &action.node, action.recipe.params.get("with"));
        store.attempts(Digest::of(&to_json(&work)))
    }

    /// A node's states, whatever its parameters were.
    pub fn states<'a>(store: &'a Store, project: &Project, node: &str, key: Key) -> States<'a> {
        store.states(Digest::of(&to_json(&(project.name_in(store), node))), key)
    }

    pub fn state(&self) -> State<'_> {
        let states = Self::states(self.store, self.project, &self.node.name, self.key);
        let (node, environments, observer) = (self.node, self.environments, &**self.observer);
        State { states, node, environments, observer }
    }

    /// Tells the observer what is new in the attempt's log, and whether anything was.
    pub fn relay(&self, log: &Path) -> bool {
        let mut reader = self.log.borrow_mut();
        let news = self.observer.reads_logs().then(|| reader.read(log)).flatten();
        news.map(|(lines, start)| self.observer.printed(&self.node.name, &lines, &start)).is_some()
    }

    /// The same for all that is left, once the attempt has ended with outputs or with `error`.
    pub fn relay_rest(&self, error: Option<&AttemptError>) {
        let log = match error {
            None => Some(self.store.log_path(self.key)),
            Some(_) => self.store.last_attempt(&self.node.name).map(|attempt| attempt.log),
        };
        while log.as_ref().is_some_and(|log| self.relay(log)) {}
        if let Some(line) = self.log.borrow_mut().finish() {
            self.observer.printed(&self.node.name, &[line], "");
        }
    }

    /// The folder of the latest attempt that wrote something, and gave no outputs.
    pub fn kept(&self) -> Option<PathBuf> {
        self.node.command().and_then(|_| self.attempts.kept().pop())
    }

    fn failure(&self, error: ExecError<StoreError>, log: Option<PathBuf>) -> AttemptError {
        let failure = match (error, &self.node.work) {
            (ExecError::Input(error), _) => return error.into(),
            (
                ExecError::Kind(StageError::Interrupted)
                | ExecError::Command(CommandError::Stopped),
                _,
            ) => {
                if self.observer.interrupted() {
                    return AttemptError::Stopped(log);
                }
                let timeout = self.node.resources.timeout.unwrap_or_default();
                Failure::new(
                    format!("it timed out after {timeout:?}"),
                    Some("raise the stage's `timeout`"),
                )
            }
            (ExecError::Kind(error), _) => return error.into(),
            (ExecError::Command(error), Work::Command(command)) => {
                let hint = command.hint().or_else(|| error.hint());
                Failure::new(error, hint.as_deref())
            }
            (ExecError::Command(error), _) => Failure::new(error, None),
        };
        AttemptError::Failed(Failure { log, ..failure })
    }

    /// Keeps a command's log and, if it ended well, its outputs and whatever else is in `out/`.
    fn conclude(
        &self,
        command: &CommandFolder,
        folder: &Path,
        before: &Statuses,
        made: Result<Files, ExecError<StoreError>>,
    ) -> Result<(Outputs, Batch), AttemptError> {
        let store = self.store;
        let log = store.keep_log(self.key, &self.node.name, made.is_err())?;
        let (outputs, mut batch) =
            self.take(made.map_err(|it| self.failure(it, log))?, before, Store::link)?;
        if let Some(secrets) = self.project.secrets()
            && store.note_secrets(secrets, &mut batch)?
        {
            self.notes.set("secret", "in an output, which will not be published");
        }
        let undeclared = command.undeclared();
        if let Some(first) = undeclared.first() {
            let kept =
                store.attempts(Digest::of(&to_json(&self.key))).rescue(folder, &undeclared)?;
            let others = if undeclared.len() > 1 { " and more" } else { "" };
            let (first, kept) = (first.display(), kept.display());
            self.notes.set("undeclared", format!("`{first}`{others}: kept in {kept}"));
        }
        self.attempts.succeed(&mut batch);
        Ok((outputs, batch))
    }

    /// Brings the outputs into a batch, if the node's key is still true.
    fn take(
        &self,
        files: Files,
        before: &Statuses,
        bring: fn(&Store, &Path, &mut Batch) -> Result<Artifact, StoreError>,
    ) -> Result<(Outputs, Batch), AttemptError> {
        let stop = || self.observer.interrupted();
        match self.pins.changed(self.project, self.node, before, &stop) {
            Some(_) if stop() => return Err(AttemptError::Stopped(None)),
            Some(name) => {
                let message =
                    format!("{name} changed during the run, so its result has no true key");
                return Err(AttemptError::Failed(Failure::new(message, Some("run again"))));
            }
            None => {}
        }
        let (mut outputs, mut batch) = (Outputs::new(), Batch::default());
        for (port, path) in files {
            let artifact = bring(self.store, &path, &mut batch).map_err(|error| match error {
                StoreError::Refused(cause) => AttemptError::Failed(Failure::new(
                    format!("output `{port}` is refused: {cause}"),
                    None,
                )),
                other => other.into(),
            })?;
            outputs.insert(port, artifact);
        }
        Ok((outputs, batch))
    }
}
