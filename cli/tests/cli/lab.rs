//! A project in a temporary folder, worked on through the real binary.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use arbiter_artifacts::Digest;
use rustix::process::{Pid, Signal};
use serde_json::Value;
use tempfile::TempDir;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub struct Lab(TempDir);

impl Lab {
    pub fn empty() -> Self {
        Self(TempDir::with_prefix("a lab é ").unwrap())
    }

    pub fn with_plan(plan: &str) -> Self {
        let lab = Self::empty();
        lab.write("plan.yaml", plan);
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn write_program(&self, name: &str, script: &str) {
        self.write(name, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The bytes of every regular file at or below `name`, by its path in the lab.
    pub fn files(&self, name: &str) -> BTreeMap<String, Vec<u8>> {
        let path = self.path(name);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_file() => [(name.to_owned(), fs::read(path).unwrap())].into(),
            Ok(found) if found.is_dir() => {
                let inside = fs::read_dir(path).unwrap().map(|it| it.unwrap().file_name());
                inside
                    .flat_map(|it| self.files(Path::new(name).join(it).to_str().unwrap()))
                    .collect()
            }
            _ => BTreeMap::new(),
        }
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "{name} does not hold {from}");
        self.write(name, &self.read(name).replace(from, to));
    }

    /// Copies a file or a folder into the lab.
    pub fn copy(&self, from: &Path, to: &str) {
        assert!(
            Command::new("cp").arg("-R").arg(from).arg(self.path(to)).status().unwrap().success()
        );
    }

    /// The binary, with the lab's `bin` first on PATH. A stage with `secrets: [LAB]` learns the
    /// lab's folder, through which it can signal to the test without changing its key.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_arbiter"));
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env("PATH", path)
            .env("LAB", self.0.path());
        command.env("ARBITER_OFFLINE", "1").env_remove("ARBITER_REMOTE");
        command.env_remove("ARBITER_STORE").stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn arbiter(&self, arguments: &[&str]) -> Said {
        Said::of(self.command(arguments).output().unwrap())
    }

    /// The same for arguments that hold no spaces, given as one line.
    pub fn call(&self, line: &str) -> Said {
        self.call_with(line, &[])
    }

    pub fn call_with(&self, line: &str, variables: &[(&str, &str)]) -> Said {
        let mut command = self.command(&Vec::from_iter(line.split_whitespace()));
        Said::of(command.envs(variables.iter().copied()).output().unwrap())
    }

    /// The same in one of the lab's folders.
    pub fn call_in(&self, folder: &str, line: &str, variables: &[(&str, &str)]) -> Said {
        let mut command = self.command(&Vec::from_iter(line.split_whitespace()));
        command.current_dir(self.path(folder)).envs(variables.iter().copied());
        Said::of(command.output().unwrap())
    }

    /// Runs the plan, which must succeed.
    pub fn run(&self) -> Said {
        self.run_with(&[])
    }

    pub fn run_with(&self, arguments: &[&str]) -> Said {
        self.start(arguments).finish().expect(0)
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::of(&mut self.command(&[&["run", "plan.yaml", "--json"], arguments].concat()))
    }

    /// The bytes of `NODE.OUTPUT` in the latest run.
    pub fn output(&self, what: &str) -> String {
        self.arbiter(&["show", what, "--raw"]).expect(0).stdout
    }

    /// The store's file that holds `text`.
    pub fn object(&self, text: &str) -> PathBuf {
        self.path(&format!(".arbiter/v1/objects/{}", Digest::of(text.as_bytes())))
    }

    pub fn wait_for(&self, name: &str) {
        wait_until(name, || self.path(name).exists());
    }
}

/// Waits for something that is bound to happen. The limit only turns a hang into a failure.
pub fn wait_until(what: &str, happened: impl Fn() -> bool) {
    for _ in 0..120_000 {
        if happened() {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    panic!("waited in vain for {what}");
}

/// Changes one byte of a file, and keeps its size, mode and modification time.
pub fn flip_a_byte(path: &Path) {
    let (before, mut bytes) = (fs::metadata(path).unwrap(), fs::read(path).unwrap());
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
    fs::write(path, bytes).unwrap();
    fs::File::options()
        .write(true)
        .open(path)
        .unwrap()
        .set_modified(before.modified().unwrap())
        .unwrap();
    fs::set_permissions(path, before.permissions()).unwrap();
}

/// A run in progress, which is killed if the test ends first.
pub struct Running(Option<Child>);

impl Running {
    pub fn of(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
    }

    pub fn finish(mut self) -> Said {
        Said::of(self.0.take().unwrap().wait_with_output().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

pub struct Said {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Said {
    pub fn of(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn saying(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}{}",
            self.stderr,
            self.stdout
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.stdout))
    }

    pub fn id(&self) -> String {
        self.json()["run"].as_str().unwrap().to_owned()
    }

    pub fn with_status(&self, status: &str) -> Vec<String> {
        let json = self.json();
        let nodes =
            json["nodes"].as_array().unwrap().iter().filter(|node| node["status"] == status);
        nodes.map(|node| node["name"].as_str().unwrap().to_owned()).collect()
    }

    pub fn executed(&self) -> Vec<String> {
        self.with_status("ran")
    }
}

pub const NOTHING: [&str; 0] = [];
