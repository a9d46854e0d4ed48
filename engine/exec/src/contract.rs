//! All that a command can observe of Arbiter: its folder and its environment.
//!
//! The digest of this file and of [`strict`] is the identity of the sources of every command node.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs, io, process};

use arbiter_artifacts::{Digest, Params, to_json};
use arbiter_plan::Command;
use tempfile::TempPath;

use crate::{Action, strict};

/// The variables that say which GPUs a process may use. They are in no key.
pub const GPU_VARIABLES: [&str; 5] = [
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "ROCR_VISIBLE_DEVICES",
];

/// What a command gets from us, whatever a cluster's `setup` exports.
const PINNED: [&str; 9] =
    ["HOME", "LC_ALL", "OLDPWD", "PATH", "PWD", "PYTHONHASHSEED", "SHLVL", "TZ", "_"];

/// The time of every input: the start of 2000, since a zip file can hold none before 1980.
pub(crate) fn input_time() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(946_684_800)
}

/// The identity of what a command can observe of Arbiter. It covers this contract alone, so that a
/// change elsewhere in the engine reruns nobody's program.
pub fn command_sources() -> BTreeSet<Digest> {
    let text = include_str!("contract.rs").to_owned() + &strict::SOURCES.concat();
    [Digest::of(text.replace("\r\n", "\n").as_bytes())].into()
}

/// A command's `PATH`. It starts in another folder, where a relative entry would find other programs.
pub(crate) fn search_path() -> OsString {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let folders =
        env::split_paths(&path).map(|folder| std::path::absolute(&folder).unwrap_or(folder));
    env::join_paths(folders).unwrap_or_else(|_| path.clone())
}

/// The program with nothing of our environment but `PATH`, and with settings that would otherwise
/// follow the machine pinned.
fn base_environment(program: &Path) -> process::Command {
    let mut shell = process::Command::new(program);
    shell.env_clear().env("PATH", search_path());
    shell.envs([("LC_ALL", "C.UTF-8"), ("TZ", "UTC"), ("PYTHONHASHSEED", "0")]);
    shell
}

fn values(command: &Command) -> Params {
    command.axes.clone().into_iter().chain(command.with.clone()).collect()
}

/// Makes `work`, with an empty `in/`, an empty `out/` and `params.json`, unless it has them.
pub(crate) fn make_folders(command: &Command, work: &Path) -> io::Result<()> {
    for folder in [work, &work.join("in"), &work.join("out")] {
        fs::DirBuilder::new().recursive(true).create(folder)?;
    }
    let mut params = fs::File::create(work.join("params.json"))?;
    io::Write::write_all(&mut params, &to_json(&values(command)))?;
    params.set_modified(input_time())
}

/// A command's `HOME`, and the same folder under a short name, its `TMPDIR`.
///
/// The path of a socket has room for 107 bytes, and Python's `multiprocessing` puts one there.
pub struct Home {
    folder: PathBuf,
    link: Option<TempPath>,
}

impl Home {
    pub(crate) fn make(folder: PathBuf) -> io::Result<Self> {
        fs::create_dir(&folder)?;
        let link_in = |place: &PathBuf| {
            let link = |path: &Path| std::os::unix::fs::symlink(&folder, path);
            tempfile::Builder::new().prefix("arbiter-").make_in(place, link).ok()
        };
        let places = [env::temp_dir(), "/tmp".into(), "/dev/shm".into()];
        let mut short = places.iter().filter(|it| it.is_absolute() && it.as_os_str().len() <= 24);
        let link = short.find_map(link_in).map(|link| link.into_temp_path());
        Ok(Self { folder, link })
    }

    pub(crate) fn temporary(&self) -> &Path {
        self.link.as_deref().unwrap_or(&self.folder)
    }
}

/// The `program`, in the command's folder and with its variables.
pub(crate) fn environment(
    program: &Path,
    command: &Command,
    action: &Action,
    (work, home, state): (&Path, &Home, &Path),
) -> process::Command {
    let mut shell = base_environment(program);
    shell.current_dir(work).env("HOME", &home.folder).env("TMPDIR", home.temporary());
    // Without this, git would find the project's repository above the store.
    shell.env("GIT_CEILING_DIRECTORIES", work.parent().unwrap_or(work));
    // What Python prints is in the log at once, and is not lost when it is killed.
    shell.env("PYTHONUNBUFFERED", "1").env("OMP_NUM_THREADS", action.cores.to_string());
    let given = command.passed.iter().chain(&command.secrets).map(String::as_str);
    pass_through(GPU_VARIABLES.into_iter().chain(["CUDA_DEVICE_ORDER"]).chain(given), &mut shell);
    shell.envs(action.variables.iter().filter(|(name, _)| !PINNED.contains(&name.as_str())));
    shell.env("ARBITER_CORES", action.cores.to_string()).env("ARBITER_STATE", state);
    let mut values: BTreeMap<_, _> = values(command)
        .into_iter()
        .map(|(name, value)| (name.clone(), command.text(&name, &value)))
        .collect();
    // A shell cannot read `$learning-rate`, and dash does not even pass it on.
    for (name, value) in values.clone() {
        let spelt_out = Command::variable(&name);
        if !command.passed.contains(&spelt_out) && !command.secrets.contains(&spelt_out) {
            values.entry(spelt_out).or_insert(value);
        }
    }
    shell.envs(values);
    shell
}

/// A fingerprint sees the machine as the command will: with no home of the user's, unless the
/// stage passes that through.
pub(crate) fn fingerprint_shell(command: &Command, script: &str) -> process::Command {
    let mut shell = base_environment("/bin/sh".as_ref());
    shell.args(["-c", "--", script]).env("HOME", "/nonexistent").stdin(process::Stdio::null());
    pass_through(command.passed.iter().map(String::as_str), &mut shell);
    shell
}

fn pass_through<'a>(names: impl Iterator<Item = &'a str>, shell: &mut process::Command) {
    for name in names {
        match env::var_os(name) {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
}
