//! One attempt at a command: its folder, its process and its log.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use arbiter_artifacts::Artifact;
use arbiter_artifacts::{Read as PortRead, Recipe};
use arbiter_secrets::Secrets;
use arbiter_stage::Supervised;

use super::{Command, log, port_of};

/// How long a command has to end by itself after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// How often a waiting attempt asks whether it should stop.
const POLL: Duration = Duration::from_millis(50);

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

/// One attempt at a command. Make it, copy the [`Attempt::inputs`] into place, and run it.
pub struct Attempt<'a> {
    command: &'a Command,
    work: PathBuf,
    home: PathBuf,
    log: PathBuf,
    secrets: Option<Secrets>,
    variables: &'a [&'a str],
}

impl<'a> Attempt<'a> {
    /// Lays out the command's folder at `work`, where nothing is yet, and its home and its log in
    /// the empty `scratch`. Both are absolute.
    pub fn new(command: &'a Command, work: &Path, scratch: &Path) -> Result<Self, CommandError> {
        if let Some(name) = command.secrets.iter().find(|name| std::env::var_os(name).is_none()) {
            return Err(CommandError::NoSecret(name.clone()));
        }
        let [home, log] = ["home", "log"].map(|name| scratch.join(name));
        command.make_folders(work, &home)?;
        let secrets = Secrets::of_environment(command.secrets.iter().map(String::as_str));
        Ok(Self { command, work: work.to_owned(), home, log, secrets, variables: &[] })
    }

    /// The same attempt, with those of our `variables` that the stage does not set. Like its cores,
    /// they say where the command may compute, and are in no key.
    pub(crate) fn passing(self, variables: &'a [&'a str]) -> Self {
        Self { variables, ..self }
    }

    /// Where each artifact of the recipe must be copied. The folders above those paths are made.
    pub fn inputs(&self, recipe: &Recipe) -> io::Result<Vec<(PathBuf, Artifact)>> {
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
        for parent in
            places.iter().filter_map(|(path, _)| path.parent()).filter(|parent| *parent != root)
        {
            fs::create_dir_all(parent)?;
        }
        Ok(places)
    }

    /// Runs the command until it ends or `stop` says so, and gives the path of each output by
    /// port. Nothing that it started is left running.
    pub fn run(
        &self,
        cores: usize,
        stop: &dyn Fn() -> bool,
    ) -> Result<BTreeMap<String, PathBuf>, CommandError> {
        let log = File::options().create_new(true).append(true).open(&self.log)?;
        let mut shell = self.command.shell(&self.work, &self.home, cores);
        for name in self.variables {
            let is_set = shell.get_envs().any(|(set, _)| set == *name);
            shell.envs(std::env::var_os(name).filter(|_| !is_set).map(|value| (name, value)));
        }
        let status = log::capture(shell, log, self.secrets(), |shell| supervise(shell, stop));
        match status? {
            None => Err(CommandError::Stopped),
            Some(status) if !status.success() => Err(CommandError::Failed(status)),
            Some(_) => self.command.out.iter().map(|file| self.output(file)).collect(),
        }
    }

    /// The file with all that the command printed, on either stream. Secrets' values read `***`.
    pub fn log(&self) -> &Path {
        &self.log
    }

    fn output(&self, file: &str) -> Result<(String, PathBuf), CommandError> {
        let port = port_of(file);
        // Each part is looked at without following links, so that nothing outside `out/` is taken.
        let mut path = self.work.clone();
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
    pub(crate) fn secrets(&self) -> Option<&Secrets> {
        self.secrets.as_ref()
    }

    /// What it wrote in `out/` beside its outputs, as paths in its folder.
    pub(crate) fn undeclared(&self) -> Vec<PathBuf> {
        let ports =
            Vec::from_iter(self.command.out.iter().map(|it| Path::new("out").join(port_of(it))));
        files_in(&self.work, "out", |path| ports.iter().any(|port| port == path))
    }

    /// Whether its folder holds any file but `params.json`.
    pub(crate) fn has_written(&self) -> bool {
        !files_in(&self.work, "", |path| path == Path::new("params.json")).is_empty()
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
