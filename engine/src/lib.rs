//! Compiles a plan into a content-hashed graph and runs what is not cached.
//!
//! This crate knows nothing of chess, burn or terminals. Kinds implement `arbiter_stage::Stage`.

mod command;
mod diff;
mod error;
mod export;
mod graph;
mod history;
mod lock;
mod pins;
mod plan;
mod project;
mod read_through;
mod run;
mod status;
mod tensorboard;

pub use arbiter_slurm::{Profile, Request};
pub use command::{Attempt, Command, CommandError};
pub use diff::{Difference, MetricChange, NodeChange, diff};
pub use error::EngineError;
pub use export::{Export, ExportOptions};
pub use graph::{
    CompileOptions, Edge, FOR_PEOPLE, Graph, Node, Outside, Resources, Slot, UnknownTarget, Vertex,
    Wire, Work, compile,
};
pub use history::Reason;
pub use lock::{Lock, LockedNode};
pub use pins::{find_program, probe};
pub use plan::fields::parse_duration;
pub use plan::limits::PLAN_BYTES;
pub use plan::problems::{Problem, Problems};
pub use plan::profile::read_profile;
pub use plan::schema::plan_schema;
pub use project::Project;
pub use run::{
    Assignment, Device, Failure, NodeReport, NodeStatus, Observer, Outcome, RunOptions, Unobserved,
    run, serve,
};
pub use status::{Forecast, Prospect, status, status_observed};
pub use tensorboard::CurveFolder;
