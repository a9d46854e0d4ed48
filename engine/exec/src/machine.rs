//! What a node takes from this machine: programs, fingerprints and variables.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};
use std::{env, io};

use arbiter_artifacts::Digest;
use arbiter_environment::{SEARCH_VARIABLES, View};
use arbiter_plan::{Command, Node, Outside, Work, file_name};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::contract::{GPU_VARIABLES, fingerprint_shell, search_path};
use crate::process::supervise;

/// Where Debian and its relatives put chess engines, which is often not on PATH.
const GAMES_FOLDERS: &str = "/usr/games:/usr/local/games";

/// Finds a program by name on PATH, and then in the games folders.
pub fn find_program(name: &str) -> Option<PathBuf> {
    which::which(name).or_else(|_| which::which_in(name, Some(GAMES_FOLDERS), "/")).ok()
}

/// Finds the program of `outside` by its bare `name`. A command finds its tools on PATH, so no other
/// place may be pinned for one.
pub fn look_for(outside: &Outside, name: &str) -> Option<PathBuf> {
    if matches!(outside, Outside::Tool(_)) { which::which(name).ok() } else { find_program(name) }
}

/// What this machine has for something that a node takes from outside, with no project to look in:
/// its digest and, for a program, its path. A fingerprint's command is run, in `folder`.
pub fn probe(
    node: &Node,
    outside: &Outside,
    folder: &Path,
    stop: &dyn Fn() -> bool,
) -> Option<(Digest, Option<PathBuf>)> {
    let path = match (outside, &node.work) {
        (Outside::Program { program: name, .. } | Outside::Tool(name), _) => {
            let given = Some(PathBuf::from(name)).filter(|it| it.is_absolute() && it.is_file());
            given.or_else(|| look_for(outside, file_name(name)))?
        }
        (Outside::Fingerprint(text), Work::Command(command)) => {
            return Some((fingerprint(text, command, folder, stop).ok()?.0, None));
        }
        (Outside::Variable(name), _) => return Some((variable(name), None)),
        _ => return None,
    };
    Some((Digest::of_file(&path).ok()?.0, Some(std::path::absolute(path).ok()?)))
}

/// The digest of a variable's value. None can hold a NUL, so that stands for one that is not set,
/// and for which GPUs are used.
pub fn variable(name: &str) -> Digest {
    let value = env::var_os(name).filter(|_| !GPU_VARIABLES.contains(&name));
    Digest::of(value.as_ref().map_or(b"\0", |it| it.as_bytes()))
}

/// Where a node that is started by this process looks for things, given the paths of its kind's
/// programs and what the machine tells its command.
pub fn view(
    node: &Node,
    programs: &BTreeMap<String, PathBuf>,
    variables: &BTreeMap<String, OsString>,
) -> View {
    static PATH: LazyLock<OsString> = LazyLock::new(search_path);
    let mut view = View { path: PATH.to_string_lossy().into_owned(), ..View::default() };
    let command = node.command();
    for name in SEARCH_VARIABLES {
        if command.is_none_or(|command| command.passed.contains(name)) {
            env::var(name).iter().for_each(|value| _ = view.set(name, value));
        }
    }
    for (name, value) in variables {
        view.set(name, &value.to_string_lossy());
    }
    for (name, value) in command.iter().flat_map(|it| it.axes.iter().chain(&it.with)) {
        if let Some(value) = value.as_str() {
            view.set(name, value);
        }
    }
    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    view.programs = programs.iter().map(|(param, path)| (param.clone(), text(path))).collect();
    view
}

/// All the text in which a node's command may name programs.
pub fn command_text(node: &Node) -> String {
    let Some(command) = node.command() else { return String::new() };
    let values = command.axes.values().chain(command.with.values());
    let values = values.filter_map(|value| Some(value.as_str()?.to_owned()));
    let tools = node.outside.values().filter_map(|outside| match outside {
        Outside::Tool(name) => Some(name.clone()),
        _ => None,
    });
    Vec::from_iter([command.script.clone()].into_iter().chain(values).chain(tools)).join("\n")
}

/// The digest of what a fingerprint prints, and the start of that. Both streams count: many programs
/// give their version on standard error.
pub fn fingerprint(
    text: &str,
    command: &Command,
    folder: &Path,
    stop: &dyn Fn() -> bool,
) -> io::Result<(Digest, String)> {
    use io::{Read, Seek};
    let mut streams = [tempfile::tempfile()?, tempfile::tempfile()?];
    let mut shell = fingerprint_shell(command, text);
    shell.current_dir(folder).stdout(streams[0].try_clone()?).stderr(streams[1].try_clone()?);
    let status = supervise(&mut shell, stop)?;
    streams.iter_mut().try_for_each(Seek::rewind)?;
    if !status.is_some_and(|status| status.success()) {
        let mut complaint = Vec::new();
        (&streams[1]).take(400).read_to_end(&mut complaint)?;
        let status = status.map_or_else(|| "stopped".to_owned(), |status| status.to_string());
        return Err(io::Error::other(format!(
            "{status}; {}",
            String::from_utf8_lossy(&complaint).trim()
        )));
    }
    let (mut digests, mut printed) = (Vec::new(), Vec::new());
    for mut stream in streams {
        (&stream).take(1 << 20).read_to_end(&mut printed)?;
        stream.rewind()?;
        digests.extend(Digest::of_copy(stream, io::sink())?.0.as_bytes());
    }
    Ok((Digest::of(&digests), String::from_utf8_lossy(&printed).into_owned()))
}

/// The limit on open files that this process was started with.
fn open_files() -> Rlimit {
    static CALLERS: OnceLock<Rlimit> = OnceLock::new();
    *CALLERS.get_or_init(|| getrlimit(Resource::Nofile))
}

/// Lets this process open as many files as the system allows: each running node holds several.
pub fn raise_open_files() {
    let Rlimit { current, maximum } = open_files();
    // macOS reports no maximum, and refuses more than this.
    let raised = current.map(|current| current.max(maximum.unwrap_or(10_240)));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: raised, maximum });
}

/// The caller's own soft limit, as `ulimit` takes it. Programs that use `select` rely on a low one.
pub(crate) fn callers_open_files() -> String {
    open_files().current.map_or_else(|| "unlimited".to_owned(), |limit| limit.to_string())
}
