//! Runs one node. A run, a cluster's job and an audit all prepare an [`Action`], and give it to an
//! [`Executor`]. This crate knows no store and no scheduler.

mod action;
mod contract;
mod gpus;
mod leftovers;
mod loans;
mod local;
mod log;
pub mod machine;
mod process;
mod shell;
mod strict;

pub use action::{Action, Executor, Inputs};
pub use contract::{GPU_VARIABLES, Home, command_sources};
pub use gpus::Gpus;
pub use local::{ExecError, Files, Local};
pub use log::{LogReader, tail};
pub use shell::{CommandError, CommandFolder, NOT_TRACED};
