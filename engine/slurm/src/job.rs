//! One job's script, and the arguments that submit it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::process::{Command, Stdio};

use arbiter_plan::Request;

/// The options of `sbatch` that are ours to set, or under which a job could not be followed.
const RESERVED: [&str; 12] = [
    "array",
    "chdir",
    "clusters",
    "error",
    "export",
    "job-name",
    "open-mode",
    "output",
    "quiet",
    "test-only",
    "wait",
    "wrap",
];

/// In a job, the names of the variables that the profile's `setup` has exported.
const EXPORTED: &str = "ARBITER_EXPORTED";

/// A variable counts if `setup` changes it, or exports the value that the caller had already, as
/// when a module is loaded on the login node too.
const BEFORE_SETUP: &str = r#"declare -A arbiter_was
for arbiter_name in $(compgen -e); do arbiter_was[$arbiter_name]=${!arbiter_name-}; done
export() {
    builtin export "$@"
    for arbiter_name; do
        arbiter_name=${arbiter_name%%[+=]*}
        [[ $arbiter_name == -* ]] || unset "arbiter_was[$arbiter_name]"
    done
}"#;
const AFTER_SETUP: &str = r#"unset -f export
arbiter_names=
for arbiter_name in $(compgen -e); do
    [[ ${arbiter_was[$arbiter_name]+set} && ${arbiter_was[$arbiter_name]} == "${!arbiter_name-}" ]] ||
        arbiter_names+=" $arbiter_name"
done"#;

/// What the profile's `setup` has exported in the job that this process belongs to.
pub fn exported_by_setup() -> BTreeMap<String, OsString> {
    exported(|name| env::var_os(name))
}

/// What `setup` exports when it is run here and now, or why it fails.
pub fn try_setup(setup: &str) -> Result<BTreeMap<String, OsString>, String> {
    const START: &str = "ARBITER_VARIABLES";
    let script =
        script(setup, &format!(r"/bin/sh -c 'printf \\0{START}\\0; exec /usr/bin/env -0'"));
    let output = Command::new("/bin/bash").args(["-c", &script]).stdin(Stdio::null()).output();
    let output = output.map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(output.status.to_string());
    }
    let entries = output.stdout.split(|byte| *byte == 0).skip_while(|it| *it != START.as_bytes());
    Ok(exported(|name| {
        let value =
            |entry: &[u8]| Some(entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?.to_vec());
        entries.clone().find_map(value).map(OsString::from_vec)
    }))
}

fn exported(value: impl Fn(&str) -> Option<OsString>) -> BTreeMap<String, OsString> {
    let names = value(EXPORTED).unwrap_or_default();
    let names = names.to_string_lossy();
    names.split_whitespace().filter_map(|name| Some((name.to_owned(), value(name)?))).collect()
}

/// The script that runs `setup`, and then becomes `command`.
fn script(setup: &str, command: &str) -> String {
    let setup = match setup.trim().is_empty() {
        true => format!("unset {EXPORTED}"),
        false => {
            format!("{BEFORE_SETUP}\n{setup}\n{AFTER_SETUP}\nexport {EXPORTED}=$arbiter_names")
        }
    };
    format!("#!/bin/bash\nset -e\n{setup}\nexec {command}\n")
}

/// Whether a profile must not give this long option to `sbatch`, which also takes abbreviations.
pub(crate) fn is_reserved_option(option: &str) -> bool {
    let name = option.trim_start_matches('-').split('=').next().unwrap_or_default();
    RESERVED.iter().any(|reserved| reserved.starts_with(name))
}

/// A job to submit. Its paths are absolute, and mean the same on every machine.
#[derive(Clone, Debug)]
pub struct Job<'a> {
    /// A name that no other job has or will have.
    pub name: &'a str,
    /// What it asks for.
    pub request: &'a Request,
    /// The program that it runs, and its arguments.
    pub command: &'a [&'a str],
    /// The folder that it starts in.
    pub folder: &'a str,
    /// Where its script is written.
    pub script: &'a str,
    /// The file that all its output is added to.
    pub log: &'a str,
}

impl Job<'_> {
    /// `sbatch` reads directives only above the first command, so no text below can become one.
    /// With `exec`, Slurm's signals reach the program itself.
    pub(crate) fn text(&self, setup: &str) -> String {
        let quoted = |word: &&str| format!("'{}'", word.replace('\'', r"'\''"));
        let command: Vec<String> = self.command.iter().map(quoted).collect();
        script(setup, &command.join(" "))
    }

    pub(crate) fn arguments(&self) -> Vec<String> {
        let Request { cores, memory, gpus, time, partition, options, .. } = self.request;
        let mut arguments = Vec::from(
            [
                "--parsable",
                "--nodes=1",
                "--ntasks=1",
                "--requeue",
                "--export=ALL",
                "--open-mode=append",
            ]
            .map(str::to_owned),
        );
        arguments.push(format!("--job-name={}", self.name));
        arguments.push(format!("--chdir={}", self.folder));
        arguments.push(format!("--output={}", literal_pattern(self.log)));
        arguments.extend(cores.map(|cores| format!("--cpus-per-task={cores}")));
        arguments.extend(memory.map(|memory| format!("--mem={memory}M")));
        let gpus = gpus.as_ref().filter(|_| self.request.wants_gpus());
        arguments.extend(gpus.map(|gpus| format!("--gres=gpu:{gpus}")));
        // Slurm counts minutes, and takes 0 for no limit.
        arguments.extend(time.map(|time| format!("--time={}", time.as_secs().div_ceil(60).max(1))));
        arguments.extend(partition.as_ref().map(|name| format!("--partition={name}")));
        arguments.extend(options.iter().cloned());
        arguments.push(self.script.to_owned());
        arguments
    }
}

/// The file name pattern that stands for `path`. Slurm expands `%j` and its like unless the pattern
/// holds a backslash, and then it takes one backslash off each pair.
fn literal_pattern(path: &str) -> String {
    if path.contains('\\') { path.replace('\\', r"\\") } else { path.replace('%', "%%") }
}
