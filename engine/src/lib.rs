//! Runs what is not cached of a plan, and records the run: pins, scheduling, locks and bundles.
//!
//! `arbiter-plan` compiles the plan, and `arbiter-exec` runs one node. This crate knows nothing of
//! chess, burn or terminals. Kinds implement `arbiter_stage::Stage`.

mod checkout;
mod diff;
mod environments;
mod error;
mod export;
mod freeze;
mod get;
mod history;
mod import;
mod listing;
mod pins;
mod project;
mod provenance;
mod read_through;
mod run;
mod select;
mod status;
mod swaps;
mod tensorboard;
mod words;

pub use arbiter_environment::{RunEnvironment, upgrades};
pub use arbiter_exec::command_sources;
pub use arbiter_exec::machine::find_program;
pub use arbiter_plan::{
    CompileOptions, Graph, Lock, Node, Outside, PLAN_BYTES, Problems, Vertex, Work, compile,
    parse_duration, plan_schema,
};
pub use arbiter_slurm::Profile;
pub use checkout::{CHECKOUT_FILE, CheckedOut, checkout};
pub use diff::{Difference, MetricChange, NodeChange, diff};
pub use error::EngineError;
pub use export::{Export, ExportOptions};
pub use freeze::freeze;
pub use get::Wanted;
pub use history::Reason;
pub use import::import;
pub use listing::{Listed, Listing, Measured, Query, list_runs};
pub use project::{Project, read_profile};
pub use provenance::{FindOrigin, Question, Step, TracedCell, Trail, trace};
pub use run::{
    Assignment, Device, Failure, NoRunProgress, NodeReport, NodeStatus, Outcome, RunOptions,
    RunProgress, Shell, run, serve, shell,
};
pub use select::{find_nodes, find_output, names_metric};
pub use status::{Forecast, Prospect, status};
pub use tensorboard::CurveFolder;
pub use words::shell_word;
