//! The processes of a tree, as its owner and the thread that watches it share them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use rustix::process::{Pid, Signal, kill_process};

use crate::{Access, Process, Trace};

#[derive(Default)]
pub(crate) struct State {
    pub processes: Vec<Process>,
    /// Whether every process is to be killed, those still to be born too.
    pub is_doomed: bool,
    pub is_empty: bool,
}

impl State {
    pub fn signal(&mut self, signal: Signal) {
        self.is_doomed |= signal == Signal::KILL;
        for process in self.processes.iter_mut().filter(|it| it.ending.is_none()) {
            process.was_killed = true;
            // It may have ended since we last heard of it.
            let _ = Pid::from_raw(process.id).map(|id| kill_process(id, signal));
        }
    }
}

/// What a tree has done with files so far.
#[derive(Default)]
pub(crate) struct Usage {
    pub paths: HashMap<OsString, Access>,
    pub scripts: BTreeSet<PathBuf>,
    pub gap: Option<String>,
    pub hindrance: Option<String>,
}

#[derive(Default)]
pub(crate) struct Shared {
    state: Mutex<State>,
    usage: Mutex<Usage>,
    /// Told when the first process ends, and when the last does.
    pub changed: Condvar,
}

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the tree has done so far.
    pub fn trace(&self) -> Trace {
        let processes = self.lock().processes.clone();
        let usage = self.usage();
        let paths =
            usage.paths.iter().map(|(path, access)| (path.into(), access.clone())).collect();
        let (gap, hindrance) = (usage.gap.clone(), usage.hindrance.clone());
        let scripts = usage.scripts.iter().cloned().collect();
        Trace { paths, scripts, processes, gap, hindrance, error: None }
    }

    /// The state once `is_over` holds, or after `longest`.
    pub fn wait(&self, longest: Duration, is_over: fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = self.changed.wait_timeout_while(self.lock(), longest, |it| !is_over(it));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
