//! What a node takes from this machine: programs, fingerprints and variables.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use arbiter_artifacts::Digest;
use arbiter_plan::{Command, Node, Outside, Work, file_name};

use crate::contract::fingerprint_shell;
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
            return Some((fingerprint(text, command, folder, stop).ok()?, None));
        }
        (Outside::Variable(name), _) => return Some((variable(name), None)),
        _ => return None,
    };
    Some((Digest::of_file(&path).ok()?.0, Some(std::path::absolute(path).ok()?)))
}

/// The digest of a variable's value. None can hold a NUL, so that stands for one that is not set.
pub fn variable(name: &str) -> Digest {
    Digest::of(env::var_os(name).as_ref().map_or(b"\0", |it| it.as_bytes()))
}

/// The digest of what a fingerprint prints. Both streams count: many programs give their version
/// on standard error.
pub fn fingerprint(
    text: &str,
    command: &Command,
    folder: &Path,
    stop: &dyn Fn() -> bool,
) -> io::Result<Digest> {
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
    let mut digests = Vec::new();
    for stream in streams {
        digests.extend(Digest::of_copy(stream, io::sink())?.0.as_bytes());
    }
    Ok(Digest::of(&digests))
}
