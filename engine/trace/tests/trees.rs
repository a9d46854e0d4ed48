//! Real shells are watched.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use arbiter_trace::{Access, Options, SpawnError, Streams, Trace, Tree};

const PATIENCE: Duration = Duration::from_secs(60);

fn start(command: &Command, options: Options) -> Result<Tree, SpawnError> {
    let null = File::options().read(true).write(true).open("/dev/null").unwrap();
    let null = null.as_fd();
    Tree::spawn(command, Streams { stdin: null, stdout: null, stderr: null }, options)
}

fn shell(script: &str, folder: &Path, options: Options) -> Tree {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script]).current_dir(folder).env("PATH", "/usr/bin:/bin");
    start(&shell, options).unwrap()
}

fn run(script: &str, folder: &Path, options: Options) -> Trace {
    let tree = shell(script, folder, options);
    assert!(tree.wait_empty(PATIENCE));
    tree.finish()
}

fn access<'a>(trace: &'a Trace, end: &str) -> Option<&'a Access> {
    trace.paths.iter().find(|(path, _)| path.ends_with(end)).map(|(_, access)| access)
}

#[test]
fn reads_listings_absences_and_writes_are_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("listed")).unwrap();
    for name in ["read", "asked", "listed/one"] {
        fs::write(folder.path().join(name), name).unwrap();
    }
    let script = "cat listed/../read; test -f asked; cat gone; ls listed; echo > made; cat made";
    let trace = run(script, folder.path(), Options::default());
    let facts = |name| access(&trace, name).map(|it| (it.before.is_some(), it.read, it.written));
    assert_eq!(facts("read"), Some((true, true, false)));
    assert_eq!(facts("asked"), Some((true, false, false)));
    assert_eq!(facts("gone"), Some((false, true, false)));
    assert_eq!(facts("made"), Some((false, false, true)));
    assert_eq!(access(&trace, "listed").unwrap().listing, Some(vec!["one".into()]));
    assert!(access(&trace, "/usr/bin/cat").unwrap().executed);
    assert_eq!(trace.gap, None);
}

#[test]
fn a_link_out_of_its_own_folder_is_followed() {
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("own");
    fs::create_dir(&own).unwrap();
    fs::write(folder.path().join("data"), "1").unwrap();
    let options = Options { own: vec![own.clone()], ..Options::default() };
    let trace = run("echo > mine; ln -s .. up; cat up/data mine; rm up", &own, options);
    assert!(access(&trace, "data").unwrap().read);
    assert!(access(&trace, "mine").is_none());
}

#[test]
fn each_process_has_its_program_parent_and_ending() {
    let script = "sh -c 'kill -9 $$' | cat; (exit 3); exit 4";
    let trace = run(script, Path::new("/"), Options::default());
    let mut endings = Vec::from_iter(trace.processes.iter().map(|it| {
        let (name, ending) = (it.program.file_name().unwrap(), it.ending.unwrap());
        (it.parent, name.to_str().unwrap(), ending.code(), ending.signal())
    }));
    endings.sort();
    assert_eq!(
        endings,
        [
            (None, "sh", Some(4), None),
            (Some(0), "cat", Some(0), None),
            (Some(0), "sh", None, Some(9)),
            (Some(0), "sh", Some(3), None)
        ]
    );
}

#[test]
fn a_process_in_another_session_is_seen_and_killed() {
    let tree = shell("setsid sleep 600 &", Path::new("/"), Options::default());
    assert!(tree.wait_first(PATIENCE).unwrap().success());
    assert!(!tree.wait_empty(Duration::from_millis(20)));
    let last = tree.finish().processes.pop().unwrap();
    assert!(last.outlived_first && last.was_killed);
    assert_eq!(last.ending.unwrap().signal(), Some(9));
}

#[test]
fn a_stopped_process_stays_stopped_until_it_is_continued() {
    let tree = shell("kill -STOP $$; exit 7", Path::new("/"), Options::default());
    assert_eq!(tree.wait_first(Duration::from_millis(100)), None);
    let id = rustix::process::Pid::from_raw(tree.processes()[0].id).unwrap();
    while tree.wait_first(Duration::from_millis(20)).is_none() {
        let _ = rustix::process::kill_process(id, rustix::process::Signal::CONT);
    }
    assert_eq!(tree.wait_first(PATIENCE).unwrap().code(), Some(7));
}

#[test]
fn the_hook_comes_before_a_change_and_can_forbid_it() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kept");
    fs::write(&file, "before").unwrap();
    let forbid = Box::new(|_: &arbiter_trace::Change| Err(std::io::Error::other("no")));
    let options = Options { before_change: Some(forbid), ..Options::default() };
    let trace = run("cat kept > new; echo after > kept", folder.path(), options);
    assert_eq!(trace.error.unwrap().to_string(), "no");
    assert_eq!(fs::read_to_string(file).unwrap(), "before");
    assert_eq!(fs::read_to_string(folder.path().join("new")).unwrap(), "before");
}

#[test]
fn a_missing_program_is_an_error_of_the_start() {
    let error = start(&Command::new("/no/such/program"), Options::default()).err().unwrap();
    assert!(matches!(error, SpawnError::Io(it) if it.kind() == std::io::ErrorKind::NotFound));
}
