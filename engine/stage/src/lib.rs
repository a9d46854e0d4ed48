//! The [`Stage`] trait: what a kind declares, and what it sees when it runs.
//!
//! Kinds depend on this crate rather than on the engine, so they cannot know the scheduler or the
//! store's layout, and an edit to either leaves every key as it was.

mod context;
mod error;
mod flow;
mod kind;
mod placeholder;
mod ports;
mod process;
mod program;
mod random;
mod registry;
mod results;
mod revisions;

use std::fmt;
use std::path::Path;

pub use arbiter_artifacts::PortType;
pub use arbiter_artifacts::manifest::Phase;
pub use context::{Context, Input, NoProgress, Progress, Segment, Snapshots};
pub use error::{ParamProblem, StageError, closest};
pub use flow::{Answers, Columns, Flow, Origin, Origins, Route, Scoring};
pub use kind::{Configured, Kind};
pub use ports::{InputPort, OutputPort, Ports};
pub use process::Supervised;
pub use program::{Pipes, Program};
pub use random::Stream;
pub use registry::{Outline, Registry, Reporter, RunView};
pub use results::{GateRow, MetricRow};
pub use revisions::{Amendment, History, REPORTER, Revisions};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A kind of stage. The implementing type is its parameters: one documented struct with
/// `#[serde(deny_unknown_fields)]`, from which the schema and the reference come.
///
/// A node must depend on nothing but its parameters and its [`Context`]. Its outputs must not
/// hold a key, a time, a path or a random id. An audit hands a stranger's parameters and files to
/// every method, so [`Stage::validate`] bounds whatever decides time or memory.
///
/// A parameter that is added after a release takes `#[serde(default, skip_serializing_if = ...)]`,
/// which keeps it out of the key and the lineage while it has its default.
pub trait Stage: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// The kind's name, phase, audit level and code.
    const DECLARATION: Declaration;

    /// What the node reads and writes.
    fn ports(&self) -> Ports;

    /// How rows and columns pass from its inputs to its outputs. By default it is taken for a
    /// command, which passes everything to everything.
    fn flow(&self) -> Flow {
        Flow::default()
    }

    /// What each cell of its sheet, or each of its criteria, is computed from. The context has no
    /// outputs. `None` means that every cell may come from every input.
    fn origins(&self, _context: &Context) -> Result<Option<Origins>, StageError> {
        Ok(None)
    }

    /// Everything that is wrong with the parameters, beyond their types.
    fn validate(&self) -> Vec<ParamProblem> {
        Vec::new()
    }

    /// The parameters whose text names an outside program. The engine finds each program, puts
    /// its digest in the key and its bare file name in the parameter, and gives its path to
    /// [`Context::program`].
    fn programs(&self) -> Vec<&'static str> {
        Vec::new()
    }

    /// Writes every output.
    fn run(&self, context: &Context) -> Result<(), StageError>;

    /// How many segments the work falls into. An audit then reruns them side by side, or only some:
    /// it calls [`Stage::run`] once for each, with [`Context::segment`] set.
    ///
    /// The number must follow from the parameters and the inputs alone. If every segment gives the
    /// recorded outputs, then so must a whole run.
    fn segments(&self, _context: &Context) -> Result<usize, StageError> {
        Ok(1)
    }

    /// The invariants that finished outputs break, one sentence each, found without a rerun.
    /// They are checked after every run and by every audit from level `results` on.
    fn check(&self, _context: &Context) -> Result<Vec<String>, StageError> {
        Ok(Vec::new())
    }

    /// Compares a recorded output with a rerun whose bytes differ. `None` leaves it to the
    /// audit's comparison for the port's type.
    fn compare(
        &self,
        _port: &str,
        _recorded: &Path,
        _rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        Ok(None)
    }
}

/// What is true of a kind whatever its parameters.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Declaration {
    /// What a plan writes after `uses:`.
    pub name: &'static str,
    /// The part of an experiment that it belongs to.
    pub phase: Phase,
    /// The lowest audit level that reruns it.
    pub level: Level,
    /// The identity of its sources: `env!("ARBITER_CODE")`, which `arbiter-identity` sets.
    pub code: &'static str,
    /// Whether it gains from more than one core. Its bits must not depend on how many it gets.
    pub parallel: bool,
    /// Whether it computes on the run's device, which then is part of its key.
    pub on_device: bool,
    /// The backend whose bits it gives on every device, if any. That is then in its key instead.
    pub backend: Option<&'static str>,
    /// Why this build cannot run it, if it cannot. It can still check it.
    pub unavailable: Option<&'static str>,
    /// The parameter, if any, that names a column which tells rows or groups apart.
    pub identifier: Option<&'static str>,
    /// The parameter, a list of names, to which a plan adds each such column upstream of the node.
    pub identifiers: Option<&'static str>,
    /// Whether the rows of one value of its [`identifier`](Self::identifier) belong together.
    pub is_grouping: bool,
    /// The parameter in which a plan lists the columns of such groups upstream of the node.
    pub groups: Option<&'static str>,
}

impl Declaration {
    /// A kind that uses one core and no device.
    pub const fn new(name: &'static str, phase: Phase, level: Level, code: &'static str) -> Self {
        Self {
            name,
            phase,
            level,
            code,
            parallel: false,
            on_device: false,
            backend: None,
            unavailable: None,
            identifier: None,
            identifiers: None,
            is_grouping: false,
            groups: None,
        }
    }

    /// The same kind, taking a share of the free cores.
    pub const fn parallel(mut self) -> Self {
        self.parallel = true;
        self
    }

    /// The same kind, computing on the run's device.
    pub const fn on_device(mut self) -> Self {
        self.on_device = true;
        self
    }

    /// The same kind, giving the bits of `backend` on whichever device it computes.
    pub const fn with_backend(mut self, backend: &'static str) -> Self {
        self.backend = Some(backend);
        self
    }

    /// The same kind, whose parameter `param` names a column of ids or groups.
    pub const fn names_identifier(mut self, param: &'static str) -> Self {
        self.identifier = Some(param);
        self
    }

    /// The same kind, told in its parameter `param` of the columns that nodes upstream
    /// [name so](Self::names_identifier). A model can thus leave out a split's `group`.
    pub const fn inherits_identifiers(mut self, param: &'static str) -> Self {
        self.identifiers = Some(param);
        self
    }

    /// The same kind, whose parameter `param` names an [identifier](Self::names_identifier) of rows
    /// that are not independent of each other, such as a patient's.
    pub const fn names_group(mut self, param: &'static str) -> Self {
        self.is_grouping = true;
        self.names_identifier(param)
    }

    /// The same kind, told in its parameter `param` of the columns that nodes upstream
    /// [name so](Self::names_group), unless the plan sets it. A scorer's intervals rest on them.
    pub const fn inherits_groups(mut self, param: &'static str) -> Self {
        self.groups = Some(param);
        self
    }

    /// The same kind in a build that, given a reason, cannot run it.
    pub const fn unavailable(mut self, reason: Option<&'static str>) -> Self {
        self.unavailable = reason;
        self
    }
}

/// How far an audit goes. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Rehashes files, recomputes keys and expands the plan.
    Bytes,
    /// Reruns whatever needs no model and no outside program, and checks invariants.
    Results,
    /// Reloads checkpoints and recomputes predictions.
    Models,
    /// Reruns data generation and training.
    Replay,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bytes => "bytes",
            Self::Results => "results",
            Self::Models => "models",
            Self::Replay => "replay",
        })
    }
}

/// How a rerun's output relates to the recorded one, when their bytes differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// Every value is equal; only the encoding differs.
    SameValues,
    /// Values differ by no more than this build tolerates. The text says where and by how much.
    WithinTolerance(String),
    /// Values differ. The text says where and by how much.
    Differs(String),
}
