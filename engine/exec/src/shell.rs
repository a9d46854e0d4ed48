//! One attempt at a command: its folder, its process and its log.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus};

use arbiter_artifacts::{Artifact, Read as PortRead, Recipe};
use arbiter_plan::Command;
use arbiter_secrets::Secrets;
use arbiter_stage::Progress;
use arbiter_trace::{Options, Trace, Traces};

use crate::contract::{self, Home};
use crate::loans::Loans;
use crate::process::{Group, WRITERS_GRACE};
use crate::strict::Strict;
use crate::{Action, log, machine};

/// Linux takes no argument of more than 128 KiB.
const LONGEST_ARGUMENT: usize = 127 << 10;

/// The gap in the trace of a command that its stage keeps from being watched.
pub const NOT_TRACED: &str = "its stage says `trace: false`";

/// Why a command did not give its outputs.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// Its folder could not be made, or its shell started.
    #[error("the command could not be run: {0}")]
    Io(#[from] io::Error),
    /// It needs a secret that is not set.
    #[error("the command needs the secret `{0}`, and no such variable is set")]
    NoSecret(String),
    /// It ended with another status than 0.
    #[error("{} {}", .culprit.as_deref().unwrap_or("the command"), describe(*.status))]
    Failed {
        /// How its shell ended.
        status: ExitStatus,
        /// The program whose failure ended it, if that is known.
        culprit: Option<String>,
        /// What it tried that does not work while it is watched.
        hindrance: Option<String>,
    },
    /// A process that it left behind did not finish writing.
    #[error(
        "the command ended while `{0}` was still writing an output in the background, \
         and that did not end well within {WRITERS_GRACE:?}"
    )]
    CutShort(String),
    /// An input that it shared with the store was written to from outside.
    #[error("`{0}` was changed by a process that the command did not start")]
    InputChanged(String),
    /// It was stopped because the caller asked.
    #[error("the command was stopped")]
    Stopped,
    /// It ended well without writing a declared output.
    #[error("the command ended well, but {0}")]
    Output(String),
}

impl CommandError {
    /// What to do about it.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Failed { hindrance: Some(hindrance), .. } => {
                format!("{hindrance}; give the stage `trace: false`")
            }
            Self::Failed { culprit: Some(_), .. } => "`arbiter shell NODE` opens its folder; if \
                that line or part of a pipe is allowed to fail, write `|| true` after it"
                .to_owned(),
            Self::CutShort(_) => {
                "end the command with `wait`, or let it write elsewhere".to_owned()
            }
            Self::InputChanged(_) => "with `trace: false` the stage gets copies".to_owned(),
            _ => return None,
        })
    }
}

fn describe(status: ExitStatus) -> String {
    // A shell gives 128 and the signal's number as the status of what a signal has killed.
    let reported = status.code().filter(|code| (129..=159).contains(code)).map(|code| code - 128);
    match (status.signal().or(reported), status.code()) {
        (Some(9), _) => "was killed by signal 9, as happens when memory runs out".to_owned(),
        (Some(signal), _) => format!("was killed by signal {signal}"),
        (None, code) => format!("exited with status {}", code.unwrap_or_default()),
    }
}

/// The files of one attempt at a command.
pub struct CommandFolder<'a> {
    pub(crate) command: &'a Command,
    /// Where it runs.
    pub(crate) work: &'a Path,
    /// Where its home lies.
    pub(crate) scratch: &'a Path,
    /// The file with all that it printed, on either stream. Secrets' values read `***`.
    pub log: &'a Path,
    pub(crate) secrets: Option<&'a Secrets>,
    /// The folder that outlives a failed attempt, if there is one.
    pub(crate) state: Option<&'a Path>,
}

impl CommandFolder<'_> {
    /// Makes the folders, and says where each input must be copied.
    pub(crate) fn make(&self, recipe: &Recipe) -> Result<Vec<(PathBuf, Artifact)>, CommandError> {
        if let Some(name) = self.command.secrets.iter().find(|it| std::env::var_os(it).is_none()) {
            return Err(CommandError::NoSecret(name.clone()));
        }
        contract::make_folders(self.command, self.work)?;
        let places = self.inputs(recipe);
        let parents = places.iter().filter_map(|(path, _)| path.parent());
        parents.filter(|it| *it != self.work.join("in")).try_for_each(fs::create_dir_all)?;
        Ok(places)
    }

    /// Where the command finds each artifact of the recipe.
    pub fn inputs(&self, recipe: &Recipe) -> Vec<(PathBuf, Artifact)> {
        let root = self.work.join("in");
        let mut places = Vec::new();
        for (port, read) in &recipe.inputs {
            match read {
                PortRead::One(artifact) => places.push((root.join(port), *artifact)),
                PortRead::Gathered(items) => places.extend(items.iter().map(|item| {
                    (root.join(port).join(item.file.as_deref().unwrap_or_default()), item.artifact)
                })),
            }
        }
        places
    }

    /// `program` as the command's shell is started: in its folder, and with its variables.
    pub fn environment(
        &self,
        program: &Path,
        action: &Action,
    ) -> io::Result<(process::Command, Home)> {
        let home = Home::make(self.scratch.join("home"))?;
        let state = self.state.map_or_else(|| self.scratch.join("state"), Path::to_owned);
        if self.state.is_none() {
            fs::create_dir(&state)?;
        }
        Ok((contract::environment(program, self.command, action, (self.work, &home, &state)), home))
    }

    /// Runs the command until it ends or is to stop, and gives the path of each output by port.
    /// Nothing that it started is left running. `meanwhile` is called several times a second, with
    /// what gives the trace so far.
    pub(crate) fn run(
        &self,
        action: &Action,
        progress: &dyn Progress,
        traces: &Traces,
        meanwhile: &dyn Fn(&dyn Fn() -> Trace),
    ) -> Result<BTreeMap<String, PathBuf>, CommandError> {
        let loans = Loans::settle(&self.work.join("in"))?;
        let (strict, failures) = (Strict::of(&self.command.script), self.scratch.join("failures"));
        let (mut shell, home) = self.environment("/bin/sh".as_ref(), action)?;
        if strict.text.len() > LONGEST_ARGUMENT {
            fs::write(self.scratch.join("failures.sh"), &strict.text)?;
            shell.args(["-c", r#"eval "$(cat "$1.sh")""#]);
        } else {
            shell.args(["-c", &strict.text]);
        }
        shell.arg("/bin/sh").args([&*failures, self.log]).arg(machine::callers_open_files());
        let own = [self.work, self.scratch, home.temporary()].into_iter().chain(self.state);
        let own = own.map(Path::to_owned).collect();
        let options = Options { own, before_change: loans.hook() };
        let options = if self.command.trace { Ok(options) } else { Err(NOT_TRACED.to_owned()) };
        let own = || Secrets::of_environment(self.command.secrets.iter().map(String::as_str));
        let own = self.secrets.is_none().then(own).flatten();
        let log = File::options().create(true).append(true).open(self.log)?;
        let (status, leftovers, mut trace) =
            log::capture(log, self.secrets.or(own.as_ref()), |log| {
                let mut group = Group::spawn(shell, log, options, || loans.copy_all())?;
                let status = group.wait(&|group| {
                    meanwhile(&|| group.so_far());
                    progress.interrupted()
                })?;
                let leftovers = match status.is_some_and(|status| status.success()) {
                    true => group.leftovers(&self.work.join("out"), &|| progress.interrupted()),
                    false => Vec::new(),
                };
                Ok((status, leftovers, group.finish()))
            })?;
        let (error, hindrance) = (trace.error.take(), trace.hindrance.clone());
        traces.add(trace);
        error.map_or(Ok(()), Err)?;
        let status = status.filter(|_| leftovers.is_empty() || !progress.interrupted());
        let status = status.ok_or(CommandError::Stopped)?;
        if !status.success() {
            let culprit = status.code().and_then(|code| strict.culprit(&failures, code));
            return Err(CommandError::Failed { status, culprit, hindrance });
        }
        if let Some(writer) = leftovers.iter().find(|it| it.is_writer) {
            return Err(CommandError::CutShort(writer.program.clone()));
        }
        if let Some(input) = loans.changed() {
            let input = input.strip_prefix(self.work).unwrap_or(input);
            return Err(CommandError::InputChanged(input.display().to_string()));
        }
        if let Some(first) = leftovers.first() {
            progress.note("ended", &format!("`{}`, which was left running", first.program));
        }
        self.command.out.iter().map(|file| self.output(file)).collect()
    }

    fn output(&self, file: &str) -> Result<(String, PathBuf), CommandError> {
        let port = Command::port(file);
        // Each part is looked at without following links, so that nothing outside `out/` is taken.
        let mut path = self.work.to_owned();
        for part in ["out"].into_iter().chain(port.split('/')) {
            path.push(part);
            match fs::symlink_metadata(&path) {
                Ok(found) if found.is_symlink() => {
                    return Err(CommandError::Output(format!(
                        "`out/{port}` is a symbolic link, or lies behind one"
                    )));
                }
                Ok(_) => {}
                Err(_) => return Err(CommandError::Output(format!("did not write `out/{port}`"))),
            }
        }
        if file.ends_with('/') && !path.is_dir() {
            return Err(CommandError::Output(format!("`out/{port}` is not a folder")));
        }
        Ok((port.to_owned(), path))
    }

    /// What it wrote in `out/` beside its outputs, as paths in its folder.
    pub fn undeclared(&self) -> Vec<PathBuf> {
        let ports = Vec::from_iter(
            self.command.out.iter().map(|it| Path::new("out").join(Command::port(it))),
        );
        files_in(self.work, "out", |path| ports.iter().any(|port| port == path))
    }

    /// Whether its folder holds any file but `params.json`.
    pub fn has_written(&self) -> bool {
        !files_in(self.work, "", |path| path == Path::new("params.json")).is_empty()
    }
}

/// The regular files below `start` in `top`, relative to `top`. Links are not followed.
fn files_in(top: &Path, start: &str, skip: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut files, mut waiting) = (Vec::new(), vec![PathBuf::from(start)]);
    while let Some(path) = waiting.pop() {
        match fs::symlink_metadata(top.join(&path)) {
            Ok(found) if found.is_file() => files.push(path),
            Ok(found) if found.is_dir() => {
                let entries = fs::read_dir(top.join(&path)).into_iter().flatten().flatten();
                waiting.extend(entries.map(|it| path.join(it.file_name())).filter(|it| !skip(it)));
            }
            _ => {}
        }
    }
    files.sort();
    files
}
