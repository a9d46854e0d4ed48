//! A node that is ready to run, and the trait of whatever runs it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use arbiter_artifacts::{Artifact, Read, Recipe};
use arbiter_stage::Context;
use serde::{Deserialize, Serialize};

/// A node that is ready to run, as plain data that can be sent to another machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Action {
    /// The node's name.
    pub node: String,
    /// Everything that it may see.
    pub recipe: Recipe,
    /// How many threads it may keep busy.
    pub cores: usize,
    /// The device, as `--device` names it.
    pub device: String,
    /// The path of each outside program, by parameter. Each machine finds its own.
    #[serde(skip)]
    pub programs: BTreeMap<String, PathBuf>,
    /// What the machine tells a command, such as which GPUs are its own. None of it is in the key.
    #[serde(skip)]
    pub variables: BTreeMap<String, OsString>,
}

/// One way to run actions: on this machine, into a store, or as a cluster's job.
pub trait Executor {
    /// The outputs, wherever this executor leaves them.
    type Outputs;
    /// Why there are none.
    type Error;

    /// Makes one attempt.
    fn execute(&self, action: &Action) -> Result<Self::Outputs, Self::Error>;
}

/// Where the verified bytes of what an action reads come from.
pub trait Inputs {
    /// Why they cannot be had.
    type Error;

    /// Where a kind can read the artifact, which is number `index` on `port`.
    fn path(&self, port: &str, index: usize, artifact: &Artifact) -> Result<PathBuf, Self::Error>;

    /// Makes a private, writable copy for a command.
    fn copy(&self, artifact: &Artifact, to: &Path) -> Result<(), Self::Error>;

    /// The same for a command that is watched. A file that is given the time of all inputs may be a
    /// hard link, which is replaced by a copy before the command changes it.
    fn lend(&self, artifact: &Artifact, to: &Path, _time: SystemTime) -> Result<(), Self::Error> {
        self.copy(artifact, to)
    }
}

impl Action {
    /// The node on one core of the CPU.
    pub fn new(node: String, recipe: Recipe) -> Self {
        let (programs, variables) = Default::default();
        Self { node, recipe, cores: 1, device: "cpu".to_owned(), programs, variables }
    }

    /// What a kind sees of the action, for running it or for checking its outputs.
    pub fn context<I: Inputs>(&self, inputs: &I) -> Result<Context, I::Error> {
        let mut context = Context::new(self.recipe.lineage());
        for (port, read) in &self.recipe.inputs {
            for (index, artifact) in read.artifacts().into_iter().enumerate() {
                let axes = match read {
                    Read::One(_) => Vec::new(),
                    Read::Gathered(items) => items[index].axes.clone(),
                };
                context = context.reading(port, inputs.path(port, index, artifact)?, axes);
            }
        }
        context.programs.clone_from(&self.programs);
        context.device.clone_from(&self.device);
        context.cores = self.cores;
        Ok(context)
    }
}
