//! An outside program that a kind talks to, such as a chess engine.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use arbiter_trace::{Options, SpawnError, Streams, Trace, Traces, Tree};

use crate::{Context, Supervised};

/// Our ends of a program's standard streams.
pub struct Pipes {
    /// What it reads.
    pub stdin: PipeWriter,
    /// What it prints.
    pub stdout: PipeReader,
    /// What it complains of.
    pub stderr: PipeReader,
}

enum Process {
    Watched(Tree),
    Unwatched(Supervised),
}

/// A running program. Dropping this kills it and all that it started, and makes the files that they
/// used dependencies of the node.
pub struct Program {
    process: Option<Process>,
    traces: Traces,
}

impl Program {
    /// Starts the program at `path`, in our folder and with our variables.
    pub fn start(path: &Path, context: &Context) -> io::Result<(Self, Pipes)> {
        let ((input, stdin), (stdout, output), (stderr, errors)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let mut command = Command::new(path);
        command.envs(std::env::vars_os());
        let streams =
            Streams { stdin: input.as_fd(), stdout: output.as_fd(), stderr: errors.as_fd() };
        let traces = context.traces.clone();
        let process = match Tree::spawn(&command, streams, Options::default()) {
            Ok(tree) => Process::Watched(tree),
            Err(SpawnError::Io(error)) => return Err(error),
            Err(SpawnError::Unwatchable(why)) => {
                traces.add(Trace::unwatched(why));
                command.stdin(input).stdout(output).stderr(errors);
                Process::Unwatched(Supervised::spawn(&mut command)?)
            }
        };
        Ok((Self { process: Some(process), traces }, Pipes { stdin, stdout, stderr }))
    }

    /// How it has ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        match &mut self.process {
            Some(Process::Watched(tree)) => Ok(tree.wait_first(Duration::ZERO)),
            Some(Process::Unwatched(process)) => process.child.try_wait(),
            None => Ok(None),
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if let Some(Process::Watched(tree)) = self.process.take() {
            self.traces.add(tree.finish());
        }
    }
}
