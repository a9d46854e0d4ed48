//! One attempt at a node in this process, which is the run's own or a job's worker.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use arbiter_artifacts::{Artifact, Digest, Form, Key, Read as PortRead, Recipe, to_json};
use arbiter_stage::{Configured, Context, Monitor, Snapshots, StageError};
use arbiter_store::{Attempts, Batch, Outputs, Store, StoreError};

use super::{Failure, Observer, RunOptions};
use crate::pins::Pins;
use crate::tensorboard::{CurveFolder, Live};
use crate::{Attempt, Command, CommandError, Node, Outside, Project, Work};

/// Why an attempt gave no outputs.
pub(super) enum Setback {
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

/// What a node's attempts say of themselves, for the receipt.
#[derive(Clone, Default)]
pub(super) struct Notes(Arc<Mutex<BTreeMap<String, String>>>);

impl Notes {
    pub fn set(&self, name: &str, value: impl ToString) {
        let mut notes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        notes.insert(name.to_owned(), value.to_string());
    }

    pub fn take(&self) -> BTreeMap<String, String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// What one attempt reports to, and is stopped by.
struct Watch {
    node: String,
    observer: Arc<dyn Observer>,
    deadline: Option<Instant>,
    notes: Notes,
    curves: Mutex<Live>,
}

impl Monitor for Watch {
    fn progress(&self, done: u64, total: u64) {
        self.observer.progress(&self.node, done, total);
    }

    fn note(&self, name: &str, value: &str) {
        self.notes.set(name, value);
    }

    fn figures(&self, step: u64, figures: &[(&str, f64)]) {
        let mut curves = self.curves.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = curves.append(step, figures) {
            self.observer
                .notice(&format!("the curves of {} cannot be written: {error}", self.node));
        }
    }

    fn interrupted(&self) -> bool {
        self.observer.interrupted()
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// A node, and all that computing it takes.
pub(super) struct Computation<'a> {
    pub project: &'a Project,
    pub store: &'a Store,
    pub options: &'a RunOptions,
    pub observer: &'a Arc<dyn Observer>,
    pub pins: &'a Pins,
    pub node: &'a Node,
    pub recipe: &'a Recipe,
    pub key: Key,
    pub cores: usize,
    /// The variables that tell a command which of the machine's devices are its own.
    pub variables: &'a [&'a str],
    pub notes: Notes,
}

impl Computation<'_> {
    /// Makes one attempt within the node's `timeout`. The outputs are in the batch.
    pub fn attempt(&self) -> Result<(Outputs, Batch), Setback> {
        let (observer, resources) = (self.observer, self.node.resources);
        let deadline = resources.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let watch = Watch {
            node: self.node.name.clone(),
            observer: observer.clone(),
            deadline,
            notes: self.notes.clone(),
            curves: Mutex::new(match &self.options.tensorboard {
                Some(root) => Live::Waiting(CurveFolder::new(root, &self.node.folder, self.key)),
                None => Live::Off,
            }),
        };
        match self.compute(Arc::new(watch)) {
            Err(Setback::Stopped(log)) if !observer.interrupted() => {
                let message =
                    format!("it timed out after {:?}", resources.timeout.unwrap_or_default());
                let failure = Failure::new(message, Some("raise the stage's `timeout`"));
                Err(Setback::Failed(Failure { log, ..failure }))
            }
            other => other,
        }
    }

    fn compute(&self, watch: Arc<Watch>) -> Result<(Outputs, Batch), Setback> {
        let scratch = self.store.scratch()?;
        match &self.node.work {
            Work::Kind { configured, .. } => {
                self.take(self.run_kind(&**configured, scratch.path(), watch)?, Store::adopt)
            }
            Work::Command(command) => self.compute_command(command, scratch.path(), &watch),
            Work::Unknown(kind) => {
                Err(StageError::new(format!("there is no kind `{kind}`")).into())
            }
        }
    }

    /// Brings the outputs into a batch, if the node's key is still true.
    fn take(
        &self,
        files: BTreeMap<String, PathBuf>,
        bring: fn(&Store, &Path, &mut Batch) -> Result<Artifact, StoreError>,
    ) -> Result<(Outputs, Batch), Setback> {
        let stop = || self.observer.interrupted();
        match self.pins.changed(self.project, self.node, &stop) {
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
            let artifact = bring(self.store, &path, &mut batch).map_err(|error| match error {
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
        let Self { store, options, .. } = self;
        let mut context = Context::new(self.recipe.lineage()).writing(&kind.ports(), scratch);
        let mut folders = 0;
        for (port, read) in &self.recipe.inputs {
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
        context.snapshots = Some(Snapshots::new(store.snapshot_path(self.key), every));
        context.device.clone_from(&options.device.name);
        context.cores = self.cores;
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

    /// The node's attempts. Mending its script or its inputs leads to the same ones, so its success
    /// clears them; other parameters make it another piece of work.
    fn attempts(&self) -> Attempts<'_> {
        let (plan, with) =
            (self.store.plan_name(&self.project.path), self.recipe.params.get("with"));
        self.store.attempts(Digest::of(&to_json(&(plan, &self.node.name, with))))
    }

    /// The folder of the latest attempt that wrote something, and gave no outputs.
    pub fn kept(&self) -> Option<PathBuf> {
        matches!(self.node.work, Work::Command(_)).then(|| self.attempts().kept().pop())?
    }

    fn compute_command(
        &self,
        command: &Command,
        scratch: &Path,
        watch: &Watch,
    ) -> Result<(Outputs, Batch), Setback> {
        let (store, attempts) = (self.store, self.attempts());
        let work = attempts.start()?;
        let failed = |error: CommandError| Setback::Failed(Failure::new(error, None));
        let prepare = || {
            let attempt = Attempt::new(command, &work, scratch).map_err(failed)?;
            let inputs = attempt.inputs(self.recipe).map_err(|error| failed(error.into()))?;
            inputs.iter().try_for_each(|(path, artifact)| store.copy_out(artifact, path))?;
            Ok::<_, Setback>((attempt.passing(self.variables), inputs))
        };
        let (attempt, inputs) = prepare().inspect_err(|_| attempts.discard(&work))?;
        let made = attempt.run(self.cores, &|| watch.interrupted());
        let finish = || {
            let log = store.keep_log(self.key, &self.node.name, made.is_err(), attempt.log())?;
            let files = made.map_err(|error| match error {
                CommandError::Stopped => Setback::Stopped(log),
                other => {
                    let hint = command.hint();
                    Setback::Failed(Failure { log, hint, ..Failure::new(other, None) })
                }
            })?;
            let (outputs, mut batch) = self.take(files, Store::link)?;
            if let Some(secrets) = attempt.secrets()
                && store.note_secrets(secrets, &mut batch)?
            {
                self.notes.set("secret", "in an output, which will not be published");
            }
            let undeclared = attempt.undeclared();
            if let Some(first) = undeclared.first() {
                let kept =
                    store.attempts(Digest::of(&to_json(&self.key))).rescue(&work, &undeclared)?;
                let others = if undeclared.len() > 1 { " and more" } else { "" };
                let (first, kept) = (first.display(), kept.display());
                self.notes.set("undeclared", format!("`{first}`{others}: kept in {kept}"));
            }
            attempts.succeed(&mut batch);
            Ok((outputs, batch))
        };
        finish().inspect_err(|_| {
            inputs.iter().for_each(|(path, artifact)| store.remove_copy(artifact, path));
            if !attempt.has_written() {
                attempts.discard(&work);
            }
        })
    }
}
