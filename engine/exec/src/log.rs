//! A command's two streams on their way into its log, which never holds a secret.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use arbiter_secrets::Secrets;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// No pipe holds more than this, unless root has allowed it.
const PIPE_BYTES: usize = 1 << 20;

/// Lets `run` run the shell with both its streams going to `log`.
pub(crate) fn capture<T>(
    mut shell: Command,
    log: File,
    secrets: Option<&Secrets>,
    run: impl FnOnce(&mut Command) -> io::Result<T>,
) -> io::Result<T> {
    let Some(secrets) = secrets else { return run(shell.stdout(log.try_clone()?).stderr(log)) };
    let ((pipe, writer), has_ended) = (io::pipe()?, AtomicBool::new(false));
    shell.stdout(writer.try_clone()?).stderr(writer);
    let printed = Printed { pipe, has_ended: &has_ended, left: PIPE_BYTES };
    std::thread::scope(|scope| {
        let blanking = scope.spawn(|| secrets.blank(printed, log));
        let result = run(&mut shell);
        drop(shell);
        has_ended.store(true, Ordering::Release);
        blanking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(result)
    })
}

/// What the command prints until it ends. A daemon that it started may hold the pipe for longer.
struct Printed<'a> {
    pipe: PipeReader,
    has_ended: &'a AtomicBool,
    /// How much more is read after the end.
    left: usize,
}

impl Read for Printed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left > 0 {
            let has_ended = self.has_ended.load(Ordering::Acquire);
            let patience = Timespec { tv_sec: 0, tv_nsec: if has_ended { 0 } else { 50_000_000 } };
            match poll(&mut [PollFd::new(&self.pipe, PollFlags::IN)], Some(&patience)) {
                Ok(0) if has_ended => break,
                Ok(0) | Err(rustix::io::Errno::INTR) => {}
                ready => {
                    let count =
                        ready.map_err(io::Error::from).and_then(|_| self.pipe.read(buffer))?;
                    self.left = self.left.saturating_sub(if has_ended { count } else { 0 });
                    return Ok(count);
                }
            }
        }
        Ok(0)
    }
}
