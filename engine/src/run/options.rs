//! How to run.

use std::path::PathBuf;
use std::time::Duration;

use arbiter_slurm::Profile;
use serde::Serialize;

use crate::ExportOptions;

/// What a run's models compute on. The caller has checked that it is present.
#[derive(Clone, Debug, Serialize)]
pub struct Device {
    /// What kinds are told.
    pub name: String,
    /// What goes in their keys.
    pub backend: String,
    /// What goes in the receipt.
    pub description: String,
}

/// How to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunOptions {
    /// The cores that all running nodes share.
    pub jobs: usize,
    /// What models compute on.
    pub device: Device,
    /// The stages or nodes to make, with all that they read. None means the whole plan.
    pub targets: Vec<String>,
    /// A name for the run in the store, which is taken from any run that has it.
    pub name: Option<String>,
    /// Whether to rerun the targets even if they are cached.
    pub force: bool,
    /// The stages or nodes whose commands resume from their latest state, whatever has changed.
    pub resume: Vec<String>,
    /// The stages or nodes whose latest results count although their environment has changed.
    pub keep_cached: Vec<String>,
    /// Whether to go on after a failure with the nodes that do not depend on it.
    pub keep_going: bool,
    /// How often a node saves what lets it resume, where the plan does not say.
    pub snapshot_every: Duration,
    /// The bytes of a lock that the run must not depart from.
    pub lock: Option<Vec<u8>>,
    /// The bytes of a time stamp of that lock.
    pub timestamp: Option<Vec<u8>>,
    /// Where to write the bundle.
    pub bundle: Option<PathBuf>,
    /// What the bundle withholds, and may replace.
    pub export: ExportOptions,
    /// Where trainings write their curves as they go, for TensorBoard.
    pub tensorboard: Option<PathBuf>,
    /// Makes Slurm jobs of the nodes that are not cheap. Unless the profile names another, they
    /// run this program, whose command `worker` must call [`serve`](crate::serve).
    pub slurm: Option<Profile>,
}

impl RunOptions {
    /// Runs the whole plan on `jobs` cores.
    pub fn new(jobs: usize, device: Device) -> Self {
        Self {
            jobs,
            device,
            targets: Vec::new(),
            name: None,
            force: false,
            resume: Vec::new(),
            keep_cached: Vec::new(),
            keep_going: false,
            snapshot_every: Duration::from_secs(60),
            lock: None,
            timestamp: None,
            bundle: None,
            export: ExportOptions::default(),
            tensorboard: None,
            slurm: None,
        }
    }
}
