//! A job's worker: computes the node of one ticket, if this machine would give it the same key.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arbiter_artifacts::{Key, Recipe, lock};
use arbiter_exec::{Action, Executor};
use arbiter_plan::Outside;
use arbiter_slurm::exported_by_setup;
use arbiter_stage::{Registry, StageError};
use arbiter_store::{Batch, JobFolder, Store, StoreError};

use super::ticket::{self, ID, PROGRESS, REPORT, Report, TICKET, Ticket, Verdict, appears};
use crate::environments::{Environments, Jobs};
use crate::pins::Pins;
use crate::run::compute::{AttemptError, Computation, Made, Notes};
use crate::{Device, EngineError, Failure, Node, Project, Reason, RunOptions, RunProgress};

/// How often a worker tells the run how far it is.
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// What a worker is given.
pub struct Assignment<'a> {
    /// The key of the job's node.
    pub key: Key,
    /// The job's name.
    pub name: &'a str,
    /// How long a file that the run wrote may take to show here.
    pub latency: Duration,
    /// The kinds of this build.
    pub registry: &'a Registry,
    /// Finds the device with a name on this machine.
    pub find_device: &'a dyn Fn(&str) -> Result<Device, StageError>,
    /// Hears the worker's notices, and says when it is to stop.
    pub observer: Arc<dyn RunProgress>,
}

/// Keeps the latest progress, for another thread to write: a slow file system must not slow a node.
struct Relay {
    observer: Arc<dyn RunProgress>,
    unwritten: Mutex<Option<(u64, u64)>>,
}

impl RunProgress for Relay {
    fn progress(&self, _node: &str, done: u64, total: u64) {
        *lock(&self.unwritten) = Some((done, total));
    }

    fn notice(&self, message: &str) {
        self.observer.notice(message);
    }

    fn interrupted(&self) -> bool {
        self.observer.interrupted()
    }
}

/// Computes the node of a job and reports to the run that submitted it, through a store that is
/// open for writing. Gives the node's failure, if it failed.
pub fn serve(store: &Store, assignment: &Assignment) -> Result<Option<Failure>, EngineError> {
    let Assignment { key, name, latency, observer, .. } = assignment;
    let folder = store.job(*key, name);
    let Some(ticket) = appears(*latency, &|| observer.interrupted(), || folder.read(TICKET)) else {
        let message = format!("there is no ticket at {}", folder.path(TICKET).display());
        let hint =
            "the job was given up, the store is not shared, or the program is of another release";
        return Err(EngineError::call(message, hint.to_owned()));
    };
    // A requeued job starts again here, and what it said before no longer counts.
    folder.withdraw(REPORT)?;
    let number = |name| std::env::var(name).ok()?.parse::<u64>().ok();
    if let Some(id) = number("SLURM_JOB_ID") {
        folder.jot(ID, &id);
    }
    let notes = Notes::default();
    if let Some(restarts) = number("SLURM_RESTART_COUNT").filter(|restarts| *restarts > 0) {
        notes.set("restarts", restarts);
    }
    let result =
        relaying(&folder, observer, |relay| assignment.compute(store, &ticket, relay, &notes));
    let (verdict, batch, failure) = match result {
        Ok(Made { outputs, about, batch }) => {
            (Verdict::Made(outputs, about.into(), ticket::host()), batch, None)
        }
        Err(AttemptError::Stopped(log)) => {
            if let Some(log) = log {
                observer.notice(&format!("what the command printed is in {}", log.display()));
            }
            return Err(EngineError::Interrupted);
        }
        Err(AttemptError::Store(error @ StoreError::Damaged(digest))) => {
            (Verdict::Damaged(digest), Batch::default(), Some(Failure::new(error, None)))
        }
        Err(AttemptError::Store(error)) => failed(Failure::new(&error, error.hint())),
        Err(AttemptError::Failed(failure)) => failed(failure),
    };
    let needs = match &verdict {
        Verdict::Made(outputs, ..) => outputs.values().copied().collect(),
        _ => Vec::new(),
    };
    folder.publish(REPORT, &Report { verdict, notes: notes.take() }, needs, batch)?;
    Ok(failure)
}

fn failed(failure: Failure) -> (Verdict, Batch, Option<Failure>) {
    (Verdict::Failed(failure.clone()), Batch::default(), Some(failure))
}

/// Does `work` with an observer whose progress reaches the job's folder.
fn relaying<T>(
    folder: &JobFolder,
    observer: &Arc<dyn RunProgress>,
    work: impl FnOnce(&Arc<dyn RunProgress>) -> T,
) -> T {
    let relay = Arc::new(Relay { observer: observer.clone(), unwritten: Mutex::default() });
    let (working, ended) = std::sync::mpsc::channel::<()>();
    let unwritten = &relay.unwritten;
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(PROGRESS_EVERY) == Err(RecvTimeoutError::Timeout) {
                let latest = lock(unwritten).take();
                if let Some(progress) = latest {
                    folder.jot(PROGRESS, &progress);
                }
            }
        });
        let _working = working;
        work(&(relay.clone() as Arc<dyn RunProgress>))
    })
}

fn refusal(cause: impl std::fmt::Display) -> AttemptError {
    let hint = "a job needs the same build of Arbiter, programs and variables as the run; \
        after a rebuild, run again";
    AttemptError::Failed(Failure::new(format!("the worker is refused: {cause}"), Some(hint)))
}

impl Assignment<'_> {
    fn compute(
        &self,
        store: &Store,
        ticket: &Ticket,
        observer: &Arc<dyn RunProgress>,
        notes: &Notes,
    ) -> Result<Made, AttemptError> {
        let (path, plan) = (Path::new(&ticket.plan_path), ticket.plan.as_bytes());
        let project = Project::of_bytes(
            path,
            plan,
            self.registry,
            ticket.assignments.clone(),
            BTreeMap::new(),
        )
        .map_err(|error| {
            let cause = error.to_string();
            refusal(format!(
                "its build cannot read the plan: {}",
                cause.lines().next().unwrap_or_default()
            ))
        })?;
        let node = project.graph.nodes.iter().find(|node| node.name == ticket.action.node);
        let node = node.ok_or_else(|| refusal("its build finds no such node in the plan"))?;
        // A node that does not compute on the device runs on a machine without it.
        let on_device = node.declaration().is_some_and(|declaration| declaration.on_device);
        let device = (self.find_device)(if on_device { &ticket.action.device } else { "cpu" })?;
        if on_device {
            notes.set("device", &device.description);
        }
        let pins = self.verify(store, &project, node, &ticket.action.recipe, &device.backend)?;
        let stop = || observer.interrupted();
        let inputs = ticket::inputs(&ticket.action.recipe);
        if let Some(digest) = ticket::first_missing(store, &inputs, self.latency, &stop) {
            return Err(if stop() {
                AttemptError::Stopped(None)
            } else {
                StoreError::Damaged(digest).into()
            });
        }
        let mut options = RunOptions::new(ticket.action.cores, device);
        options.snapshot_every = ticket.snapshot_every;
        options.tensorboard = ticket.tensorboard.clone().map(Into::into);
        let (nodes, setup) = ([node.name.clone()].into(), ticket.setup.clone());
        let jobs = Jobs { nodes, setup, exports: exported_by_setup().into() };
        let environments = Environments::new(&project, store, Some(jobs), |it| observer.notice(it));
        let computation = Computation {
            project: &project,
            store,
            options: &options,
            observer,
            environments: &environments,
            pins: &pins,
            node,
            key: self.key,
            attempts: Computation::attempts(store, &project, &ticket.action),
            log: Default::default(),
            wish: Default::default(),
            notes: notes.clone(),
        };
        let (programs, variables) = (pins.programs_of(node), exported_by_setup());
        match computation.execute(&Action { programs, variables, ..ticket.action.clone() }) {
            // Slurm signals every process of a job, and a command may answer that by exiting with 0.
            Ok(_) if stop() && node.command().is_some() => Err(AttemptError::Stopped(None)),
            Err(AttemptError::Failed(failure)) if stop() => Err(AttemptError::Stopped(failure.log)),
            other => other,
        }
    }

    /// Pins what the node takes from this machine, and refuses if that, or this build's code, would
    /// give another recipe than the run's.
    fn verify(
        &self,
        store: &Store,
        project: &Project,
        node: &Node,
        wanted: &Recipe,
        backend: &str,
    ) -> Result<Pins, AttemptError> {
        let pin = || {
            let pins = Pins::of_outside(project, node, store, &|| self.observer.interrupted());
            let pins = pins.map_err(|error| match error {
                EngineError::Interrupted => AttemptError::Stopped(None),
                other => refusal(other),
            })?;
            let recipe = pins.bare_recipe(node, backend);
            let recipe = recipe.ok_or_else(|| refusal("its build lacks the kind"))?;
            Ok::<_, AttemptError>((pins, Recipe { inputs: wanted.inputs.clone(), ..recipe }))
        };
        let (pins, mut own) = pin()?;
        // What `setup` exports stays out of the key. The node's record has it instead.
        let exported = exported_by_setup();
        for (name, outside) in &node.outside {
            if matches!(outside, Outside::Variable(it) if exported.contains_key(it)) {
                own.outside.extend(wanted.outside.get(name).map(|it| (name.clone(), *it)));
            }
        }
        if own.outside != wanted.outside {
            // A fingerprint that never prints the same twice asks for a rerun, and pins nothing.
            let (_, again) = pin()?;
            for (name, digest) in
                own.outside.iter_mut().filter(|(it, was)| again.outside[*it] != **was)
            {
                *digest = wanted.outside.get(name).copied().unwrap_or(*digest);
            }
        }
        match own.changes_since(wanted) {
            changes if !changes.is_empty() => Err(refusal(Reason::of_changes(changes).text)),
            _ if own.key() != self.key => Err(refusal("its build computes another key")),
            _ => Ok(pins),
        }
    }
}
