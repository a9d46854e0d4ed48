//! One attempt at a command: its folder, its process and its log.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use arbiter_artifacts::{Artifact, Read as PortRead, Recipe};
use arbiter_plan::Command;
use arbiter_secrets::Secrets;

use crate::process::supervise;
use crate::{contract, log};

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
    #[error("the command {}", describe(*.0))]
    Failed(ExitStatus),
    /// It was stopped because the caller asked.
    #[error("the command was stopped")]
    Stopped,
    /// It ended well without writing a declared output.
    #[error("the command ended well, but {0}")]
    Output(String),
}

fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(9)) => "was killed by signal 9, as happens when memory runs out".to_owned(),
        (None, signal) => format!("was killed by signal {}", signal.unwrap_or_default()),
    }
}

/// The files of one attempt at a command.
pub struct CommandFolder<'a> {
    pub(crate) command: &'a Command,
    /// Where it runs.
    pub(crate) work: &'a Path,
    /// Where its home and its log lie.
    pub(crate) scratch: &'a Path,
}

impl CommandFolder<'_> {
    /// Makes the folders, and says where each input must be copied.
    pub(crate) fn make(&self, recipe: &Recipe) -> Result<Vec<(PathBuf, Artifact)>, CommandError> {
        if let Some(name) = self.command.secrets.iter().find(|it| std::env::var_os(it).is_none()) {
            return Err(CommandError::NoSecret(name.clone()));
        }
        contract::make_folders(self.command, self.work, &self.scratch.join("home"))?;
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

    /// Runs the command until it ends or `stop` says so, and gives the path of each output by
    /// port. Nothing that it started is left running.
    pub(crate) fn run(
        &self,
        cores: usize,
        variables: &[&str],
        stop: &dyn Fn() -> bool,
    ) -> Result<BTreeMap<String, PathBuf>, CommandError> {
        let log = File::options().create_new(true).append(true).open(self.log())?;
        let mut shell = contract::shell(self.command, self.work, &self.scratch.join("home"), cores);
        for name in variables {
            let is_set = shell.get_envs().any(|(set, _)| set == *name);
            shell.envs(std::env::var_os(name).filter(|_| !is_set).map(|value| (name, value)));
        }
        let status =
            log::capture(shell, log, self.secrets().as_ref(), |shell| supervise(shell, stop));
        match status? {
            None => Err(CommandError::Stopped),
            Some(status) if !status.success() => Err(CommandError::Failed(status)),
            Some(_) => self.command.out.iter().map(|file| self.output(file)).collect(),
        }
    }

    /// The file with all that the command printed, on either stream. Secrets' values read `***`.
    pub fn log(&self) -> PathBuf {
        self.scratch.join("log")
    }

    /// The last lines of a command's log.
    pub fn tail(log: &Path, count: usize) -> io::Result<Vec<String>> {
        let (mut file, mut bytes) = (File::open(log)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(8 << 10)))?;
        file.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        // A progress bar redraws its line after a carriage return; the last state is what was seen.
        let lines = Vec::from_iter(text.trim_end().lines().filter_map(|it| it.rsplit('\r').next()));
        Ok(lines[lines.len().saturating_sub(count)..].iter().map(|it| (*it).to_owned()).collect())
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

    /// The secrets that the command is given.
    pub fn secrets(&self) -> Option<Secrets> {
        Secrets::of_environment(self.command.secrets.iter().map(String::as_str))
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
