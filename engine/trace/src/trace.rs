//! What a tree of processes did.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, PoisonError};

/// What a tree of processes did.
#[derive(Debug, Default)]
pub struct Trace {
    /// Each absolute path that it named outside its own folders. None holds `.` or `..`.
    pub paths: Vec<(PathBuf, Access)>,
    /// The first few files in its own folders that it read and that may be Python code.
    pub scripts: Vec<PathBuf>,
    /// Its processes, in order of birth.
    pub processes: Vec<Process>,
    /// Why `paths` may lack something.
    pub gap: Option<String>,
    /// What it tried that does not work while it is watched.
    pub hindrance: Option<String>,
    /// The error with which the hook ended it.
    pub error: Option<io::Error>,
}

impl Trace {
    /// The trace of a program that was run without being watched.
    pub fn unwatched(why: impl Into<String>) -> Self {
        Self { gap: Some(why.into()), ..Self::default() }
    }
}

/// What a tree did with one path. With no flag set, it only asked for the status.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// What was there when it was first named, with links followed.
    pub before: Option<Metadata>,
    /// Whether it was opened in a way that can read what was there.
    pub read: bool,
    /// Whether it was run, or would have been had it existed.
    pub executed: bool,
    /// Whether it was created, replaced, removed, or opened only for writing.
    pub written: bool,
    /// Whether every write kept what was there, as appending does.
    pub appended: bool,
    /// Whether it was opened for reading after a write. The write may have failed, or changed nothing.
    pub read_back: bool,
    /// The names in the folder when it was first listed.
    pub listing: Option<Vec<OsString>>,
    /// Whether the folder was opened as Python's `import` opens those that it searches: right after
    /// three looks at its status.
    pub searched: bool,
    /// Whether it was opened in any other way, except by such a search after a change.
    pub browsed: bool,
}

impl Access {
    /// Whether reading it now would give bytes that were there at first.
    pub(crate) fn has_old_bytes(&self) -> bool {
        !self.written || self.appended
    }

    /// Notes a write, which may keep what was there.
    pub(crate) fn write(&mut self, appends: bool) {
        (self.appended, self.written) = (appends && self.has_old_bytes(), true);
    }

    /// Adds what a later tree did with the same path.
    pub fn add(&mut self, later: &Self) {
        self.read |= later.read && self.has_old_bytes();
        self.read_back |= later.read_back || later.read && self.written;
        self.executed |= later.executed;
        if later.written {
            self.write(later.appended);
        }
        self.listing = self.listing.take().or_else(|| later.listing.clone());
        self.searched |= later.searched;
        self.browsed |= later.browsed;
    }
}

/// One process of a tree.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// Its process id.
    pub id: i32,
    /// The place of the process that started it.
    pub parent: Option<usize>,
    /// The last program that it ran, or else its parent's.
    pub program: PathBuf,
    /// Whether it ran a program of its own. A subshell does not.
    pub has_executed: bool,
    /// How it ended; none while it lives.
    pub ending: Option<ExitStatus>,
    /// Whether it was alive at some time after the first process had ended.
    pub outlived_first: bool,
    /// Whether it was alive when we signalled the tree.
    pub was_killed: bool,
}

/// Collects the traces of all the programs that one node runs. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Traces(Arc<Mutex<Vec<Trace>>>);

impl Traces {
    /// Adds one.
    pub fn add(&self, trace: Trace) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(trace);
    }

    /// Takes all that were added.
    pub fn take(&self) -> Vec<Trace> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
