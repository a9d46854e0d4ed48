//! Child processes that cannot outlive Arbiter, even when it is killed outright.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::process::{Pid, Signal, kill_process_group};

/// Marks a child and all that it starts, so that those which leave its process group are found.
const MARK: &str = "ARBITER_PROCESS";

/// The guard leads the child's process group and waits on a pipe that only we hold. However we
/// end, the pipe closes. It then kills whatever carries the mark (where there is a `/proc`), and
/// its own group.
const GUARD: &str = r#"trap '' HUP INT TERM
read -r _
for pass in 1 2; do
    for found in $(grep -lzxF "$1" /proc/[0-9]*/environ); do
        found=${found#/proc/}
        kill -9 "${found%/environ}"
    done
done
kill -9 0"#;

/// A child process. Dropping this kills the child and everything it started.
pub struct Supervised {
    /// The child.
    pub child: Child,
    guard: Child,
}

impl Supervised {
    /// Starts `command` in a process group of its own.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let mark =
            format!("{}-{now}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let mut guard = Command::new("/bin/sh")
            .args(["-c", GUARD, "arbiter-guard", &format!("{MARK}={mark}")])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        match command.env(MARK, mark).process_group(guard.id() as i32).spawn() {
            Ok(child) => Ok(Self { child, guard }),
            Err(error) => {
                let _ = guard.kill();
                let _ = guard.wait();
                Err(error)
            }
        }
    }

    /// Asks the child's process group to end, with SIGTERM.
    pub fn terminate(&self) {
        let _ = kill_process_group(Pid::from_child(&self.guard), Signal::TERM);
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        // Searching `/proc` is slow, so it is left out after a child that ended well. Otherwise
        // the guard does it: waiting closes its pipe. Its id stays ours until it is waited for.
        let group = Pid::from_child(&self.guard);
        if matches!(self.child.try_wait(), Ok(Some(status)) if status.success()) {
            let _ = kill_process_group(group, Signal::KILL);
        } else {
            drop(self.guard.stdin.take());
            let options =
                rustix::process::WaitIdOptions::EXITED | rustix::process::WaitIdOptions::NOWAIT;
            let _ = rustix::process::waitid(rustix::process::WaitId::Pid(group), options);
            let _ = kill_process_group(group, Signal::KILL);
            let _ = self.child.kill();
        }
        let _ = self.guard.wait();
        let _ = self.child.wait();
    }
}
