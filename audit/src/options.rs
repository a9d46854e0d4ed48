//! What an auditor asks for.

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use arbiter_artifacts::{Artifact, Digest, printable};
use arbiter_bundle::BundleError;
use arbiter_bundle::signatures::TrustedKeys;
use arbiter_bundle::timestamp::Roots;
use arbiter_stage::{Level, NoProgress, Progress};

/// Downloads the input at an address, and gives the path of a copy that lasts as long as it does.
pub type Fetch = dyn Fn(&str, &Artifact) -> Result<PathBuf, AuditError> + Send + Sync;

/// What an auditor asks for. All of it comes from outside the bundle.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// How far to go.
    pub level: Level,
    /// The stages or nodes to take to that level; the rest stop at `results`. Empty for all.
    pub nodes: Vec<String>,
    /// How many of each node's segments to replay, drawn at random, if not all.
    pub spot: Option<NonZeroUsize>,
    /// Decides that draw, in place of the system's randomness. A forger must not be able to guess it.
    pub spot_seed: Option<u64>,
    /// The run id that the bundle must have.
    pub expect: Option<Digest>,
    /// The digest that its lock must have.
    pub expect_lock: Option<Digest>,
    /// The keys, one of which must have signed it.
    pub trusted: TrustedKeys,
    /// The roots, under one of which its lock must have been time-stamped.
    pub timestamp_roots: Roots,
    /// The auditor's own copies of withheld files or folders, by name.
    pub supplied: Vec<(String, PathBuf)>,
    /// What fetches the inputs that the bundle holds by reference. Without it, they are not read.
    pub fetch: Option<Arc<Fetch>>,
    /// Whether commands and outside programs that the bundle names may be run.
    pub allow_commands: bool,
    /// Whether a page or a figure that this build draws differently may go unverified.
    pub accept_other_code: bool,
    /// Whether an exposed criterion may count as met.
    pub accept_exposed: bool,
    /// Whether an asserted criterion may count as met.
    pub accept_asserted: bool,
    /// The device that models are rerun on.
    pub device: String,
    /// How many cores reruns may keep busy.
    pub cores: usize,
    /// Hears how many nodes have been checked, and may stop the audit.
    pub monitor: Arc<dyn Progress>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            level: Level::Results,
            nodes: Vec::new(),
            spot: None,
            spot_seed: None,
            expect: None,
            expect_lock: None,
            trusted: TrustedKeys::default(),
            timestamp_roots: Roots::default(),
            supplied: Vec::new(),
            fetch: None,
            allow_commands: false,
            accept_other_code: false,
            accept_exposed: false,
            accept_asserted: false,
            device: "cpu".to_owned(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            monitor: Arc::new(NoProgress),
        }
    }
}

/// Why there is no report. None of these says anything about the bundle. Messages are safe to print.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuditError {
    /// The options do not fit the bundle.
    #[error("{}", printable(.message))]
    Call {
        /// What is wrong.
        message: String,
        /// What to do about it.
        hint: Option<String>,
    },
    /// The bundle could not be opened.
    #[error(transparent)]
    Bundle(#[from] BundleError),
    /// There is no room for temporary files, or for another open file.
    #[error("cannot work in the temporary folder: {0}")]
    Scratch(#[from] io::Error),
    /// The monitor asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl AuditError {
    pub(crate) fn call(message: impl ToString, hint: impl Into<Option<String>>) -> Self {
        Self::Call { message: message.to_string(), hint: hint.into() }
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Call { hint, .. } => hint.as_deref().map(printable),
            Self::Bundle(error) => error.hint().map(str::to_owned),
            Self::Scratch(_) => {
                Some("set TMPDIR to a folder with room, or raise `ulimit -n`".to_owned())
            }
            Self::Interrupted => None,
        }
    }
}
