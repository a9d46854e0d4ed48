//! Waiting for a process, and ending it when asked.

use std::io;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use arbiter_stage::Supervised;

/// How long a command has to end by itself after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// How often a waiting attempt asks whether it should stop.
const POLL: Duration = Duration::from_millis(50);

/// Runs a process to its end; none if `stop` ended it first.
pub(crate) fn supervise(
    command: &mut std::process::Command,
    stop: &dyn Fn() -> bool,
) -> io::Result<Option<ExitStatus>> {
    let mut process = Supervised::spawn(command)?;
    while !stop() {
        if let Some(status) = wait(&mut process.child, POLL)? {
            return Ok(Some(status));
        }
    }
    process.terminate();
    wait(&mut process.child, GRACE)?;
    Ok(None)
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
