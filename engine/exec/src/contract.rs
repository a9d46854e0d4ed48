//! All that a command can observe of Arbiter: its folder and its environment.
//!
//! This file's digest is the identity of the sources of every command node.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::{env, fs, io, process};

use arbiter_artifacts::{Digest, Params, to_json};
use arbiter_plan::Command;

/// The identity of what a command can observe of Arbiter. It covers this contract alone, so that a
/// change elsewhere in the engine reruns nobody's program.
pub fn command_sources() -> BTreeSet<Digest> {
    [Digest::of(include_str!("contract.rs").replace("\r\n", "\n").as_bytes())].into()
}

/// A shell with nothing of our environment but `PATH`, and with settings that would otherwise
/// follow the machine pinned.
fn base_environment(script: &str) -> process::Command {
    // The shell starts in another folder, where a relative entry would find other programs.
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let folders =
        env::split_paths(&path).map(|folder| std::path::absolute(&folder).unwrap_or(folder));
    let path: OsString = env::join_paths(folders).unwrap_or_else(|_| path.clone());
    let mut shell = process::Command::new("/bin/sh");
    shell.args(["-c", "--", script]).env_clear().env("PATH", path);
    shell.envs([("LC_ALL", "C.UTF-8"), ("TZ", "UTC"), ("PYTHONHASHSEED", "0")]);
    shell.stdin(process::Stdio::null());
    shell
}

fn values(command: &Command) -> Params {
    command.axes.clone().into_iter().chain(command.with.clone()).collect()
}

/// Makes `work`, with an empty `in/`, an empty `out/` and `params.json`, and an empty `home`.
pub(crate) fn make_folders(command: &Command, work: &Path, home: &Path) -> io::Result<()> {
    for folder in [work, home, &work.join("in"), &work.join("out")] {
        fs::create_dir(folder)?;
    }
    fs::write(work.join("params.json"), to_json(&values(command)))
}

pub(crate) fn shell(command: &Command, work: &Path, home: &Path, cores: usize) -> process::Command {
    let mut shell = base_environment(&command.script);
    shell.current_dir(work).env("HOME", home).env("TMPDIR", home);
    // Without this, git would find the project's repository above the store.
    shell.env("GIT_CEILING_DIRECTORIES", work.parent().unwrap_or(work));
    shell.envs(["ARBITER_CORES", "OMP_NUM_THREADS"].map(|name| (name, cores.to_string())));
    let values = values(command);
    // A shell cannot read `$learning-rate`, and dash does not even pass it on.
    let spelt_out = values.iter().filter(|(name, _)| name.contains(['-', '.']));
    shell.envs(spelt_out.map(|(name, value)| (Command::variable(name), command.text(name, value))));
    pass_through(command.passed.iter().chain(&command.secrets), &mut shell);
    shell.envs(values.iter().map(|(name, value)| (name, command.text(name, value))));
    shell
}

/// A fingerprint sees the machine as the command will: with no home of the user's, unless the
/// stage passes that through.
pub(crate) fn fingerprint_shell(command: &Command, script: &str) -> process::Command {
    let mut shell = base_environment(script);
    shell.env("HOME", "/nonexistent");
    pass_through(command.passed.iter(), &mut shell);
    shell
}

fn pass_through<'a>(names: impl Iterator<Item = &'a String>, shell: &mut process::Command) {
    for name in names {
        match env::var_os(name) {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
}
