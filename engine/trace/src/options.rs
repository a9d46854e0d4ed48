//! How a tree is started.

use std::fs::Metadata;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

/// The standard streams of a tree's first process.
#[derive(Clone, Copy, Debug)]
pub struct Streams<'a> {
    /// What it reads.
    pub stdin: BorrowedFd<'a>,
    /// Where it prints.
    pub stdout: BorrowedFd<'a>,
    /// Where it complains.
    pub stderr: BorrowedFd<'a>,
}

/// An existing regular file whose bytes, mode, owner or times a stopped process is about to change.
#[derive(Debug)]
pub struct Change<'a> {
    /// The absolute path by which the process names it.
    pub path: &'a Path,
    /// Its status, with links followed.
    pub found: &'a Metadata,
    /// Whether the process has it open already, so that another file at `path` diverts nothing.
    pub by_descriptor: bool,
}

/// Hears of a change before it is made. An error kills the tree, and the change is not made.
pub type Hook = Box<dyn FnMut(&Change) -> io::Result<()> + Send>;

/// What else there is to say about a tree.
#[derive(Default)]
pub struct Options {
    /// The tree's own folders. What it does in them is left out of the trace.
    pub own: Vec<PathBuf>,
    /// Called before each change to a file.
    pub before_change: Option<Hook>,
}

/// Why a tree was not started. Its program has not run.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// This machine does not let us watch. The program can still be run in the ordinary way.
    #[error("{0}")]
    Unwatchable(String),
    /// The program could not be started.
    #[error(transparent)]
    Io(#[from] io::Error),
}
