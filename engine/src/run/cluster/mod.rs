//! Nodes as Slurm jobs over a shared store: which become jobs, and what each asks for.
//!
//! The run holds a node's lock, leaves a ticket in the store, and submits a job. The job's worker
//! publishes objects and a report. The run records the node if the report and the job's state agree.

mod serve;
mod submit;
mod ticket;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use arbiter_plan::syntax::yaml;
use arbiter_plan::{Problems, Request};
use arbiter_slurm::{PROGRAMS, Profile, Queue};
use arbiter_stage::Level;
use arbiter_store::Store;
pub use serve::{Assignment, serve};
pub(crate) use submit::SlurmJob;

use super::RunOptions;
use crate::environments::Jobs;
use crate::{EngineError, Graph, Node, Project};

/// What a job's time limit adds to its node's `timeout`, for starting and for publishing.
const MARGIN: Duration = Duration::from_secs(300);

/// The cluster, as one run uses it. Its paths are absolute.
pub(crate) struct Cluster<'a> {
    profile: &'a Profile,
    queue: Queue,
    /// How many of the run's devices are GPUs.
    gpus: usize,
    program: String,
    folder: String,
    store: String,
    plan_path: String,
    plan: String,
    tensorboard: Option<String>,
}

impl<'a> Cluster<'a> {
    pub fn new(
        profile: &'a Profile,
        project: &Project,
        store: &Store,
        options: &RunOptions,
    ) -> Result<Self, EngineError> {
        if let Some(program) = PROGRAMS.iter().find(|program| which::which(program).is_err()) {
            let hint = "run this on a login node of the cluster, or leave out `--executor slurm`";
            return Err(EngineError::call(format!("`{program}` is not on PATH"), hint.to_owned()));
        }
        let given = |path: &Path| text_of(Ok(path.to_owned()));
        let plan_path = given(&project.path)?;
        let plan = yaml::decode(&project.graph.plan)
            .map_err(|problem| Problems::one(&plan_path, "", problem))?;
        Ok(Self {
            profile,
            queue: Queue::new(profile.clone()),
            gpus: options.device.name.split(',').filter(|it| !it.trim().starts_with("cpu")).count(),
            program: text_of(profile.program.clone().map_or_else(std::env::current_exe, Ok))?,
            folder: text_of(std::env::current_dir())?,
            store: given(store.folder())?,
            plan_path,
            plan,
            tensorboard: options.tensorboard.as_deref().map(given).transpose()?,
        })
    }

    /// The most jobs in the queue at once.
    pub fn places(&self) -> usize {
        self.profile.max_jobs.max(1)
    }

    /// Whether the run has a job in the queue.
    pub fn has_jobs(&self) -> bool {
        !self.queue.is_empty()
    }

    /// The nodes that become jobs.
    pub fn jobs(&self, graph: &Graph) -> Jobs {
        jobs(self.profile, self.gpus, graph)
    }

    /// What the node's job asks for; none if the node runs on this machine.
    pub fn request(&self, node: &Node) -> Option<Request> {
        request(self.profile, self.gpus, node)
    }
}

/// The nodes that would become jobs at the project's site, if it has one.
pub(crate) fn jobs_of(project: &Project) -> Option<Jobs> {
    project.site.as_ref().map(|profile| jobs(profile, 0, &project.graph))
}

fn jobs(profile: &Profile, gpus: usize, graph: &Graph) -> Jobs {
    let is_job = |node: &&Node| node.runs_a_program() && request(profile, gpus, node).is_some();
    let nodes = graph.nodes.iter().filter(is_job).map(|node| node.name.clone()).collect();
    Jobs { nodes, setup: profile.setup.clone(), exports: Default::default() }
}

/// What the default audit reruns is cheap enough for an auditor's laptop, and so is not worth a wait
/// in the queue.
fn request(profile: &Profile, gpus: usize, node: &Node) -> Option<Request> {
    let declaration = node.declaration()?;
    let mut own = match profile.stages.get(&node.stage) {
        Some(site) => site.or(&node.resources.request),
        None => node.resources.request.clone(),
    };
    let is_cheap = declaration.level <= Level::Results && !own.needs_a_cluster();
    let on_gpus = declaration.on_device && gpus > 0;
    if on_gpus {
        let given = own.gpus.take().or_else(|| profile.gpu.gpus.clone());
        own.gpus = given.or_else(|| Some(gpus.to_string()));
    }
    if !declaration.parallel {
        own.cores.get_or_insert(1);
    }
    let timeout = node.resources.timeout.map(|timeout| timeout.saturating_add(MARGIN));
    own.time = own.time.or(timeout);
    if own.wants_gpus() {
        own = own.or(&profile.gpu);
    }
    let mut request = own.or(&profile.defaults);
    request.cores.get_or_insert(1);
    (!request.local.unwrap_or(is_cheap)).then_some(request)
}

/// A path as another machine is told it.
fn text_of(path: io::Result<PathBuf>) -> Result<String, EngineError> {
    let path = path.and_then(std::path::absolute).map_err(|error| {
        EngineError::call(format!("cannot tell jobs where to find their files: {error}"), None)
    })?;
    path.into_os_string().into_string().map_err(|path| {
        let message = format!("the path {} is not UTF-8, which a job's must be", path.display());
        EngineError::call(message, "rename the folder".to_owned())
    })
}
