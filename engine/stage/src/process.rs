//! Child processes that cannot outlive Arbiter, even when it is killed outright.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::process::{Pid, Signal, kill_process_group, setsid};

/// Marks a child and all that it starts, so that those which leave its process group are found.
const MARK: &str = "ARBITER_PROCESS";

/// The guard is told the child's process group through a pipe that only we hold. However we end,
/// the pipe closes. It then kills that group, and whatever carries the mark (where there is a `/proc`).
const GUARD: &str = r#"trap '' HUP INT TERM
read -r group && read -r _
kill -9 "-$group"
for pass in 1 2; do
    for found in $(grep -lzxF "$1" /proc/[0-9]*/environ); do
        found=${found#/proc/}
        kill -9 "${found%/environ}"
    done
done"#;

/// A child process. Dropping this kills the child and everything it started.
pub struct Supervised {
    /// The child.
    pub child: Child,
    /// The variable, with its value, that the child and all that it starts have.
    pub mark: String,
    guard: Child,
}

impl Supervised {
    /// Starts `command` in a session of its own, which has no terminal.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let value =
            format!("{}-{now}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let mark = format!("{MARK}={value}");
        let mut guard = Command::new("/bin/sh")
            .args(["-c", GUARD, "arbiter-guard", &mark])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        // SAFETY: between `fork` and `exec`, the closure makes one system call and allocates nothing.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(|| Ok(setsid().map(drop)?));
        }
        match command.env(MARK, value).spawn() {
            Ok(child) => {
                let _ = guard.stdin.as_ref().map(|mut pipe| writeln!(pipe, "{}", child.id()));
                Ok(Self { child, mark, guard })
            }
            Err(error) => {
                let _ = guard.kill();
                let _ = guard.wait();
                Err(error)
            }
        }
    }

    /// Asks the child's process group to end, with SIGTERM.
    pub fn terminate(&self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::TERM);
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        // Searching `/proc` is slow, so it is left out after a child that ended well. Otherwise
        // the guard does it: waiting closes its pipe.
        if matches!(self.child.try_wait(), Ok(Some(status)) if status.success()) {
            let _ = self.guard.kill();
        }
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.guard.wait();
        let _ = self.child.wait();
    }
}
