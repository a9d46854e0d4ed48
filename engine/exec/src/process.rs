//! Waiting for a process and all that it starts, and ending them when asked.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use arbiter_stage::Supervised;
use arbiter_trace::{Options, SpawnError, Streams, Trace, Tree};
use rustix::process::{Pid, Signal, kill_process};

use crate::leftovers::Leftover;

/// How long a process has to end by itself after its command's shell.
const GRACE: Duration = Duration::from_secs(2);
/// The same for one that writes an output, or that may be saving a checkpoint after SIGTERM.
pub(crate) const WRITERS_GRACE: Duration = Duration::from_secs(10);
/// How often a waiting attempt asks whether it should stop.
const POLL: Duration = Duration::from_millis(50);

/// A process and all that it starts. Dropping this kills them.
pub(crate) enum Group {
    Watched(Tree),
    /// With the reason.
    Unwatched(Supervised, String),
}

impl Group {
    /// Starts a command that reads nothing and prints to `log`, watched if the machine allows it.
    /// If not, `unwatched` is called first.
    pub fn spawn(
        mut command: Command,
        log: File,
        options: Result<Options, String>,
        unwatched: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<Self> {
        let nothing = File::open("/dev/null")?;
        let streams = Streams { stdin: nothing.as_fd(), stdout: log.as_fd(), stderr: log.as_fd() };
        let why = match options.map(|options| Tree::spawn(&command, streams, options)) {
            Ok(Ok(tree)) => return Ok(Self::Watched(tree)),
            Ok(Err(SpawnError::Io(error))) => return Err(error),
            Ok(Err(SpawnError::Unwatchable(why))) | Err(why) => why,
        };
        unwatched()?;
        command.stdin(nothing).stdout(log.try_clone()?).stderr(log);
        Ok(Self::Unwatched(Supervised::spawn(&mut command)?, why))
    }

    /// How the first process ends; none if `stop` ended it first.
    pub fn wait(&mut self, stop: &dyn Fn(&Self) -> bool) -> io::Result<Option<ExitStatus>> {
        while !stop(self) {
            if let Some(status) = self.wait_first(POLL)? {
                return Ok(Some(status));
            }
        }
        match self {
            Self::Watched(tree) => {
                tree.terminate();
                tree.wait_empty(WRITERS_GRACE);
            }
            Self::Unwatched(process, _) => {
                process.terminate();
                wait(&mut process.child, WRITERS_GRACE)?;
            }
        }
        Ok(None)
    }

    fn wait_first(&mut self, longest: Duration) -> io::Result<Option<ExitStatus>> {
        match self {
            Self::Watched(tree) => Ok(tree.wait_first(longest)),
            Self::Unwatched(process, _) => wait(&mut process.child, longest),
        }
    }

    /// Once the first process has ended, gives the others time to end. Gives those that do not, and
    /// the writers of `outputs` that fail.
    pub fn leftovers(&self, outputs: &Path, stop: &dyn Fn() -> bool) -> Vec<Leftover> {
        if matches!(self, Self::Watched(tree) if tree.wait_empty(Duration::ZERO)) {
            return Vec::new();
        }
        let outputs = outputs.canonicalize().unwrap_or_else(|_| outputs.to_owned());
        let (start, mut writers) = (Instant::now(), Vec::<Leftover>::new());
        let mut living = loop {
            let living = self.living(&outputs);
            let has_writer = living.iter().any(|it| it.is_writer);
            let patience = if has_writer { WRITERS_GRACE } else { GRACE };
            if living.is_empty() || start.elapsed() > patience || stop() {
                break living;
            }
            let is_new = |it: &Leftover| it.is_writer && writers.iter().all(|old| old.id != it.id);
            writers.extend(Vec::from_iter(living.into_iter().filter(is_new)));
            std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(1), POLL));
        };
        match self {
            Self::Watched(tree) => {
                let mut failed = tree.processes();
                failed.retain(|it| it.outlived_first && it.ending.is_some_and(|it| !it.success()));
                living
                    .extend(writers.into_iter().filter(|it| failed.iter().any(|p| p.id == it.id)));
            }
            Self::Unwatched(..) => {
                let ids = living.iter().filter_map(|it| Pid::from_raw(it.id));
                ids.for_each(|id| _ = kill_process(id, Signal::KILL));
            }
        }
        living
    }

    fn living(&self, outputs: &Path) -> Vec<Leftover> {
        match self {
            Self::Watched(tree) => {
                let living = tree.processes().into_iter().filter(|it| it.ending.is_none());
                living.filter_map(|it| Leftover::of(it.id, outputs)).collect()
            }
            Self::Unwatched(process, _) => Leftover::search(&process.mark, outputs),
        }
    }

    /// What it has done so far.
    pub fn so_far(&self) -> Trace {
        match self {
            Self::Watched(tree) => tree.so_far(),
            Self::Unwatched(_, why) => Trace::unwatched(why),
        }
    }

    /// Kills what is left, and says what it did.
    pub fn finish(self) -> Trace {
        match self {
            Self::Watched(tree) => tree.finish(),
            Self::Unwatched(_, why) => Trace::unwatched(why),
        }
    }
}

/// Runs a process to its end, unwatched; none if `stop` ended it first.
pub(crate) fn supervise(
    command: &mut Command,
    stop: &dyn Fn() -> bool,
) -> io::Result<Option<ExitStatus>> {
    Group::Unwatched(Supervised::spawn(command)?, String::new()).wait(&|_| stop())
}

fn wait(child: &mut Child, longest: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    #[cfg(target_os = "linux")]
    {
        use rustix::event::{PollFd, PollFlags, poll};
        use rustix::process::{Pid, PidfdFlags, pidfd_open};
        // Wakes at the very moment of the exit. Where it fails, the loop below does the waiting.
        if let Ok(handle) = pidfd_open(Pid::from_child(child), PidfdFlags::empty()) {
            let _ =
                poll(&mut [PollFd::new(&handle, PollFlags::IN)], longest.try_into().ok().as_ref());
        }
    }
    loop {
        let status = child.try_wait()?;
        if status.is_some() || start.elapsed() >= longest {
            return Ok(status);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
