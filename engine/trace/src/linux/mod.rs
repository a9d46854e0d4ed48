//! The thread that starts a tree and follows its processes. The kernel ties a tracee to one thread.

mod calls;
mod files;
mod sys;

use std::ffi::{CString, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, LazyLock, mpsc};
use std::thread::JoinHandle;

use files::{Files, Task};
use foldhash::HashMap;
use rustix::process::{Pid, Signal, kill_process};
use sys::{Child, Launch};

use crate::state::Shared;
use crate::{Options, Process, SpawnError, Streams, Trace};

/// Starts the program, and returns once it runs. The thread ends when the tree is empty.
pub(crate) fn start(
    command: &Command,
    streams: Streams,
    options: Options,
    shared: Arc<Shared>,
) -> Result<JoinHandle<Trace>, SpawnError> {
    let launch = launch(command, streams)?;
    let (tell, started) = mpsc::sync_channel(1);
    let watch = move || {
        let files = Files::new(shared.clone(), options.own, options.before_change);
        let mut watcher = Watcher {
            shared,
            files,
            error: None,
            tasks: HashMap::default(),
            unannounced: HashMap::default(),
        };
        let _ = tell.send(watcher.begin(launch));
        while watcher.step() {}
        watcher.end()
    };
    let watcher = std::thread::Builder::new().name("tracer".to_owned()).spawn(watch)?;
    started.recv().map_err(io::Error::other)?.map(|()| watcher)
}

fn launch(command: &Command, streams: Streams) -> io::Result<Launch> {
    static FILTER: LazyLock<Vec<libc::sock_filter>> = LazyLock::new(calls::filter);
    let text = |text: &OsStr| CString::new(text.as_bytes());
    let variables = command.get_envs().filter_map(|(name, value)| {
        Some(CString::new([name.as_bytes(), b"=", value?.as_bytes()].concat()))
    });
    let arguments = [command.get_program()].into_iter().chain(command.get_args());
    let copy = |stream| rustix::io::fcntl_dupfd_cloexec(stream, 3);
    Ok(Launch {
        program: text(command.get_program())?,
        arguments: arguments.map(text).collect::<Result<_, _>>()?,
        environment: variables.collect::<Result<_, _>>()?,
        folder: text(command.get_current_dir().unwrap_or(Path::new(".")).as_os_str())?,
        streams: [copy(streams.stdin)?, copy(streams.stdout)?, copy(streams.stderr)?],
        filter: &FILTER,
    })
}

struct Watcher {
    shared: Arc<Shared>,
    files: Files,
    /// The error with which the hook ended the tree.
    error: Option<io::Error>,
    /// Every living thread, with the place of its process if that is known.
    tasks: HashMap<i32, (Task, Option<usize>)>,
    /// The tasks that were heard of before their parents told of them, with their own processes.
    unannounced: HashMap<i32, Option<usize>>,
}

impl Watcher {
    /// Follows the child until it has run its program.
    fn begin(&mut self, launch: Launch) -> Result<(), SpawnError> {
        let child = Child::start(launch)?;
        self.admit(child.id);
        let seized = child.seize();
        if seized.is_err() {
            self.shared.lock().signal(Signal::KILL);
        }
        while !self.shared.lock().processes[0].has_executed && self.step() {
            // A program whose calls cannot be read is better run unwatched, at full speed.
            if self.shared.usage().gap.is_some() {
                self.shared.lock().signal(Signal::KILL);
            }
        }
        let refused = |what, error| SpawnError::Unwatchable(format!("{what} is refused: {error}"));
        match (child.release(), seized) {
            ([_, Some(error)], _) => Err(error.into()),
            ([Some(error), _], _) => Err(refused("seccomp", error)),
            (_, Err(error)) => Err(refused("ptrace", error)),
            _ => {
                self.shared.usage().gap.take().map_or(Ok(()), |it| Err(SpawnError::Unwatchable(it)))
            }
        }
    }

    /// Handles the next stop or end of a task, unless none is left.
    fn step(&mut self) -> bool {
        let Some((id, status)) = sys::wait() else { return false };
        if !self.tasks.contains_key(&id) {
            let process = self.admit(id);
            self.unannounced.insert(id, process);
        }
        if !libc::WIFSTOPPED(status) {
            self.ended(id, ExitStatus::from_raw(status));
            return true;
        }
        let signal = libc::WSTOPSIG(status);
        match status >> 16 {
            0 => {
                sys::resume(id, signal);
                return true;
            }
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => {
                sys::listen(id);
                return true;
            }
            libc::PTRACE_EVENT_SECCOMP => self.called(id),
            libc::PTRACE_EVENT_EXEC => self.executed(id),
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
                self.forked(id);
            }
            _ => {}
        }
        sys::resume(id, 0);
        true
    }

    /// Takes in a new task, and gives the place of its process if it is a new one.
    fn admit(&mut self, id: i32) -> Option<usize> {
        let mut state = self.shared.lock();
        let place = sys::is_process(id).then_some(state.processes.len());
        if place.is_some() {
            let outlived_first = state.processes.first().is_some_and(|it| it.ending.is_some());
            let was_killed = state.is_doomed;
            state.processes.push(Process { id, outlived_first, was_killed, ..Process::default() });
            if was_killed {
                let _ = Pid::from_raw(id).map(|id| kill_process(id, Signal::KILL));
            }
        }
        self.tasks.insert(id, (Task::new(id, None), place));
        place
    }

    fn called(&mut self, id: i32) {
        let Some((task, _)) = self.tasks.get_mut(&id) else { return };
        if let Err(error) = self.files.observe(task) {
            self.error.get_or_insert(error);
            self.shared.lock().signal(Signal::KILL);
        }
    }

    fn forked(&mut self, id: i32) {
        let Ok(child) = sys::message(id).map(|child| child as i32) else { return };
        let parent = self.tasks[&id].1;
        match self.unannounced.remove(&child).unwrap_or_else(|| self.admit(child)) {
            Some(place) => {
                let processes = &mut self.shared.lock().processes;
                processes[place].parent = parent;
                if let Some(parent) = parent.filter(|_| !processes[place].has_executed) {
                    processes[place].program = processes[parent].program.clone();
                }
            }
            None => drop(self.tasks.entry(child).and_modify(|(_, process)| *process = parent)),
        }
    }

    fn executed(&mut self, id: i32) {
        // A thread that runs a program takes its process's id.
        let former = sys::message(id).map_or(id, |former| former as i32);
        let place = self.tasks[&id].1;
        let program = self.tasks.remove(&former).and_then(|(task, _)| task.program);
        self.tasks.insert(id, (Task::new(id, program.as_deref()), place));
        if let Some(place) = place {
            let process = &mut self.shared.lock().processes[place];
            (process.program, process.has_executed) = (program.unwrap_or_default(), true);
        }
    }

    fn ended(&mut self, id: i32, status: ExitStatus) {
        let Some((_, Some(place))) = self.tasks.remove(&id) else { return };
        let processes = &mut self.shared.lock().processes;
        if processes[place].id != id {
            return;
        }
        processes[place].ending = Some(status);
        if place == 0 {
            for other in processes.iter_mut().filter(|it| it.ending.is_none()) {
                other.outlived_first = true;
            }
            self.shared.changed.notify_all();
        }
    }

    fn end(self) -> Trace {
        self.shared.lock().is_empty = true;
        self.shared.changed.notify_all();
        Trace { error: self.error, ..self.shared.trace() }
    }
}
