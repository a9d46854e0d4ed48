//! What jobs ask for, and how one site's cluster is used. None of it is in any key.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// What a job asks for. Whatever is not given is left to Slurm.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// Whether to run on the submitting machine instead.
    pub local: Option<bool>,
    /// The cores, all on one machine.
    pub cores: Option<usize>,
    /// The memory, in MiB.
    pub memory: Option<u64>,
    /// A number of GPUs, or a type and a number: `a100:2`.
    pub gpus: Option<String>,
    /// How long the job may run.
    pub time: Option<Duration>,
    /// A partition, or several with commas between them.
    pub partition: Option<String>,
    /// More options for `sbatch`, one argument each.
    pub options: Vec<String>,
}

impl Request {
    /// This request, with its gaps filled from `fallback`. Options add up, and these come last.
    pub fn or(&self, fallback: &Self) -> Self {
        Self {
            local: self.local.or(fallback.local),
            cores: self.cores.or(fallback.cores),
            memory: self.memory.or(fallback.memory),
            gpus: self.gpus.as_ref().or(fallback.gpus.as_ref()).cloned(),
            time: self.time.or(fallback.time),
            partition: self.partition.as_ref().or(fallback.partition.as_ref()).cloned(),
            options: [&fallback.options[..], &self.options].concat(),
        }
    }

    /// Whether it asks for something that only a cluster grants.
    pub fn needs_a_cluster(&self) -> bool {
        self.memory.is_some()
            || self.wants_gpus()
            || self.time.is_some()
            || self.partition.is_some()
    }

    /// Whether it asks for at least one GPU.
    pub fn wants_gpus(&self) -> bool {
        self.gpus.as_ref().is_some_and(|gpus| gpus != "0")
    }
}

/// How one site's cluster is used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// What a job asks for where nothing else says.
    pub defaults: Request,
    /// The same for a job that uses GPUs. It goes before `defaults`.
    pub gpu: Request,
    /// What the jobs of a stage ask for, by its name. It goes before what the plan says.
    pub stages: BTreeMap<String, Request>,
    /// The most jobs that one run has in the queue at once.
    pub max_jobs: usize,
    /// Shell commands that a job runs before its worker.
    pub setup: String,
    /// The program that jobs run, if not the one that submits them.
    pub program: Option<PathBuf>,
    /// The longest pause between two looks at the queue.
    pub poll: Duration,
    /// How long the controller may fail to answer.
    pub outage: Duration,
    /// How long a file that one machine wrote may take to show on another.
    pub latency: Duration,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            defaults: Request::default(),
            gpu: Request::default(),
            stages: BTreeMap::new(),
            max_jobs: 64,
            setup: String::new(),
            program: None,
            poll: Duration::from_secs(30),
            outage: Duration::from_secs(600),
            // The longest that NFS, as mounted by default, keeps what it knows of a folder.
            latency: Duration::from_secs(60),
        }
    }
}

impl Profile {
    /// The pause between two looks at the queue while news is expected.
    pub(crate) fn shortest_pause(&self) -> Duration {
        (self.poll / 30).clamp(Duration::from_millis(1), Duration::from_secs(5))
    }

    /// How long a job may stay in a state that could be an ending or a passing one.
    pub fn grace(&self) -> Duration {
        10 * self.shortest_pause()
    }
}
