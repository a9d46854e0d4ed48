//! How one site's cluster is used. None of it is in any key.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use arbiter_plan::Request;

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
