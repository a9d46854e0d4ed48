//! A watched tree of processes, as its owner holds it.

use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::Signal;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
use crate::linux::start;
use crate::state::Shared;
use crate::{Options, Process, SpawnError, Streams, Trace};

/// A process and all that it starts, in whatever session. Dropping this kills them, and so does
/// our own death.
pub struct Tree {
    shared: Arc<Shared>,
    watcher: Option<JoinHandle<Trace>>,
}

impl Tree {
    /// Starts a program in a session of its own, which has no terminal.
    ///
    /// Of `command` it takes the program's path, the arguments, the folder, and the variables that
    /// were set on it, which are the whole environment.
    pub fn spawn(
        command: &Command,
        streams: Streams,
        options: Options,
    ) -> Result<Self, SpawnError> {
        let shared = Arc::new(Shared::default());
        let watcher = Some(start(command, streams, options, shared.clone())?);
        Ok(Self { shared, watcher })
    }

    /// How the first process ended, if it does within `longest`. Others may live on.
    pub fn wait_first(&self, longest: Duration) -> Option<ExitStatus> {
        self.shared.wait(longest, |state| state.processes[0].ending.is_some()).processes[0].ending
    }

    /// Whether every process ends within `longest`.
    pub fn wait_empty(&self, longest: Duration) -> bool {
        self.shared.wait(longest, |state| state.is_empty).is_empty
    }

    /// Every process so far, in order of birth.
    pub fn processes(&self) -> Vec<Process> {
        self.shared.lock().processes.clone()
    }

    /// What the tree has done so far.
    pub fn so_far(&self) -> Trace {
        self.shared.trace()
    }

    /// Asks every process to end, with SIGTERM.
    pub fn terminate(&self) {
        self.shared.lock().signal(Signal::TERM);
    }

    /// Kills every process, and any that is born meanwhile.
    pub fn kill(&self) {
        self.shared.lock().signal(Signal::KILL);
    }

    /// Kills what is left, waits until it is gone, and says what the tree did.
    pub fn finish(mut self) -> Trace {
        self.end().unwrap_or_else(|| Trace::unwatched("the tracer failed"))
    }

    fn end(&mut self) -> Option<Trace> {
        let watcher = self.watcher.take()?;
        self.kill();
        watcher.join().ok()
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.end();
    }
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn start(
    _: &Command,
    _: Streams,
    _: Options,
    _: Arc<Shared>,
) -> Result<JoinHandle<Trace>, SpawnError> {
    Err(SpawnError::Unwatchable("tracing needs Linux on x86-64 or ARM64".to_owned()))
}
