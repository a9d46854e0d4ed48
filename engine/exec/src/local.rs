//! Running an action on this machine: a kind in this process, or a command in a shell.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arbiter_plan::Work;
use arbiter_secrets::Secrets;
use arbiter_stage::{Configured, Progress, Segment, Snapshots, StageError};
use arbiter_trace::{Trace, Traces};

use crate::contract::input_time;
use crate::loans::Loans;
use crate::{Action, CommandError, CommandFolder, Executor, Inputs};

/// The file or folder of each output, by port.
pub type Files = BTreeMap<String, PathBuf>;

/// Why an action gave no outputs.
#[derive(Debug)]
pub enum ExecError<E> {
    /// What it reads could not be had, which is no fault of the node.
    Input(E),
    /// Its kind failed.
    Kind(StageError),
    /// Its command failed.
    Command(CommandError),
}

/// Runs one node on this machine.
pub struct Local<'a, I> {
    /// What the node does.
    pub work: &'a Work,
    /// What it reads.
    pub inputs: I,
    /// An empty, absolute folder for a kind's outputs, and a command's home.
    pub scratch: &'a Path,
    /// Where a command's own folder is made.
    pub folder: PathBuf,
    /// Hears of progress, and says when to stop.
    pub monitor: Arc<dyn Progress>,
    /// Where a kind keeps what lets it resume, and how often it does.
    pub snapshots: Option<(PathBuf, Duration)>,
    /// The part of a kind's work to do, if not all. Only the outputs that it writes are given.
    pub segment: Option<Segment>,
    /// Whether a kind fails if its outputs break its invariants.
    pub checks_outputs: bool,
    /// Gets the trace of each program that the node has run.
    pub traces: Traces,
    /// The file that gets what a command prints.
    pub log: PathBuf,
    /// What is blanked in that file, if more than the command's own secrets.
    pub secrets: Option<&'a Secrets>,
    /// A command's `$ARBITER_STATE`, if that is to outlive `scratch`.
    pub state: Option<PathBuf>,
    /// Called several times a second while a command runs, with what gives its trace so far.
    pub meanwhile: &'a dyn Fn(&dyn Fn() -> Trace),
}

impl<'a, I: Inputs> Local<'a, I> {
    /// An executor that keeps nothing outside `scratch`, and leaves checking to its caller.
    pub fn new(work: &'a Work, inputs: I, scratch: &'a Path, monitor: Arc<dyn Progress>) -> Self {
        let (folder, snapshots) = (scratch.join("work"), None);
        Self {
            work,
            inputs,
            scratch,
            folder,
            monitor,
            snapshots,
            segment: None,
            checks_outputs: false,
            traces: Traces::default(),
            log: scratch.join("log"),
            secrets: None,
            state: None,
            meanwhile: &|_| {},
        }
    }

    /// The folder of its command, unless the node is a kind's.
    pub fn command(&self) -> Option<CommandFolder<'_>> {
        let Work::Command(command) = self.work else { return None };
        Some(CommandFolder {
            command,
            work: &self.folder,
            scratch: self.scratch,
            log: &self.log,
            secrets: self.secrets,
            state: self.state.as_deref(),
        })
    }

    /// Makes the command's folder for a person to work in, with a copy of each input that it lacks.
    pub fn furnish(&self, action: &Action) -> Result<(), ExecError<I::Error>> {
        let Some(folder) = self.command() else { return Ok(()) };
        for (path, artifact) in folder.make(&action.recipe).map_err(ExecError::Command)? {
            if path.symlink_metadata().is_err() {
                self.inputs.copy(&artifact, &path).map_err(ExecError::Input)?;
            }
        }
        let copied = Loans::settle(&self.folder.join("in")).and_then(|loans| loans.copy_all());
        copied.map_err(|error| ExecError::Command(error.into()))
    }

    fn run_kind(
        &self,
        kind: &dyn Configured,
        action: &Action,
    ) -> Result<Files, ExecError<I::Error>> {
        let context = action.context(&self.inputs).map_err(ExecError::Input)?;
        let ports = kind.ports().where_wired(|port| context.inputs.contains_key(port));
        let mut context = context.writing(&ports, self.scratch);
        context.snapshots = self.snapshots.clone().map(|(path, every)| Snapshots::new(path, every));
        (context.monitor, context.traces) = (self.monitor.clone(), self.traces.clone());
        context.segment.clone_from(&self.segment);
        if self.segment.is_some() {
            kind.run(&context).map_err(ExecError::Kind)?;
            return Ok(context.outputs.into_iter().filter(|(_, path)| path.exists()).collect());
        }
        let run = || {
            kind.run(&context)?;
            if let Some((port, _)) = context.outputs.iter().find(|(_, path)| !path.exists()) {
                return Err(StageError::new(format!("the kind did not write its output `{port}`")));
            }
            let broken = if self.checks_outputs { kind.check(&context)? } else { Vec::new() };
            if broken.is_empty() {
                return Ok(());
            }
            Err(StageError::new(format!("its outputs break an invariant: {}", broken.join("; "))))
        };
        run().map(|()| context.outputs).map_err(ExecError::Kind)
    }
}

impl<I: Inputs> Executor for Local<'_, I> {
    type Outputs = Files;
    type Error = ExecError<I::Error>;

    fn execute(&self, action: &Action) -> Result<Files, Self::Error> {
        match (self.work, self.command()) {
            (Work::Kind { configured, .. }, _) => self.run_kind(&**configured, action),
            (_, Some(folder)) => {
                for (path, artifact) in folder.make(&action.recipe).map_err(ExecError::Command)? {
                    match folder.command.trace {
                        true => self.inputs.lend(&artifact, &path, input_time()),
                        false => self.inputs.copy(&artifact, &path),
                    }
                    .map_err(ExecError::Input)?;
                }
                folder
                    .run(action, &*self.monitor, &self.traces, self.meanwhile)
                    .map_err(ExecError::Command)
            }
            _ => {
                let message = format!("this build has no kind `{}`", action.recipe.kind);
                Err(ExecError::Kind(StageError::new(message)))
            }
        }
    }
}
