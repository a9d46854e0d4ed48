//! Runs one node. A run, a cluster's job and an audit all prepare an [`Action`], and give it to an
//! [`Executor`]. This crate knows no store and no scheduler.

mod action;
mod contract;
mod local;
mod log;
pub mod machine;
mod process;
mod shell;

pub use action::{Action, Executor, Inputs};
pub use contract::command_sources;
pub use local::{ExecError, Files, Local};
pub use shell::{CommandError, CommandFolder};
