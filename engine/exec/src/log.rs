//! A command's two streams on their way into its log, which never holds a secret.

use std::fs::File;
use std::io::{self, PipeReader, Read, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use arbiter_secrets::Secrets;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// No pipe holds more than this, unless root has allowed it.
const PIPE_BYTES: usize = 1 << 20;

/// Gives `run` a file that leads to `log`.
pub(crate) fn capture<T>(
    log: File,
    secrets: Option<&Secrets>,
    run: impl FnOnce(File) -> io::Result<T>,
) -> io::Result<T> {
    let Some(secrets) = secrets else { return run(log) };
    let ((pipe, writer), has_ended) = (io::pipe()?, AtomicBool::new(false));
    let printed = Printed { pipe, has_ended: &has_ended, left: PIPE_BYTES };
    std::thread::scope(|scope| {
        let blanking = scope.spawn(|| secrets.blank(printed, log));
        let result = run(OwnedFd::from(writer).into());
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

/// The last lines of a command's log.
pub fn tail(log: &Path, count: usize) -> io::Result<Vec<String>> {
    let (mut file, mut bytes) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(8 << 10)))?;
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = Vec::from_iter(text.trim_end().lines().map(as_seen));
    Ok(lines[lines.len().saturating_sub(count)..].iter().map(|it| (*it).to_owned()).collect())
}

/// Reads a log as it grows.
#[derive(Default)]
pub struct LogReader {
    offset: u64,
    /// The line that has not ended yet.
    pending: Vec<u8>,
}

impl LogReader {
    /// The lines that have ended since the last call, and the start of the next; none if nothing
    /// is new. A log that has shrunk is another attempt's, and is read from its start.
    pub fn read(&mut self, log: &Path) -> Option<(Vec<String>, String)> {
        let mut file = File::open(log).ok()?;
        if file.metadata().ok()?.len() < self.offset {
            *self = Self::default();
        }
        file.seek(SeekFrom::Start(self.offset)).ok()?;
        let count = file.take(PIPE_BYTES as u64).read_to_end(&mut self.pending).ok()?;
        self.offset += count as u64;
        let ended = self.pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let text = String::from_utf8_lossy(&self.pending[..ended]);
        let lines = text.lines().map(|line| as_seen(line).to_owned()).collect();
        self.pending.drain(..ended.max(self.pending.len().saturating_sub(PIPE_BYTES)));
        (count > 0).then(|| (lines, as_seen(&String::from_utf8_lossy(&self.pending)).to_owned()))
    }

    /// The line that the log's end has cut off. The reader then starts afresh.
    pub fn finish(&mut self) -> Option<String> {
        let rest = std::mem::take(self).pending;
        (!rest.is_empty()).then(|| as_seen(&String::from_utf8_lossy(&rest)).to_owned())
    }
}

/// A progress bar redraws its line after a carriage return; the last state is what was seen.
fn as_seen(line: &str) -> &str {
    line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default()
}
