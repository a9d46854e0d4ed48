//! A private copy of an honest bundle, and the binary to audit it with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use arbiter_artifacts::Digest;
use arbiter_bundle::{Contents, Member};
use serde_json::Value;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};
use tempfile::TempDir;

const LEVELS: [&str; 4] = ["bytes", "results", "models", "replay"];

/// A folder with a bundle called `bundle` in it.
pub struct Lab(TempDir);

pub struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn source(name: &str) -> String {
    format!("{}/tests/tamper/{name}", env!("CARGO_MANIFEST_DIR"))
}

impl Lab {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// The bundle of `houses/plan.yaml`.
    pub fn houses() -> Self {
        static FILES: LazyLock<Contents> =
            LazyLock::new(|| Lab::running("houses/plan.yaml", &[]).in_memory());
        Self::holding(&FILES)
    }

    /// The bundle of `students.yaml`.
    #[cfg(feature = "models")]
    pub fn students() -> Self {
        static FILES: LazyLock<Contents> =
            LazyLock::new(|| Lab::running("students.yaml", &[]).in_memory());
        Self::holding(&FILES)
    }

    /// The bundle of a fresh run, whose store is gone.
    pub fn running(plan: &str, arguments: &[&str]) -> Self {
        let lab = Self::empty();
        lab.succeed(&[&["run", &source(plan), "--out", "bundle"], arguments].concat());
        fs::remove_dir_all(lab.path(".arbiter")).unwrap();
        lab
    }

    /// The bundle of a frozen run of the houses, and the digest of its lock.
    pub fn frozen(arguments: &[&str]) -> (Self, String) {
        let (lab, plan) = (Self::empty(), source("houses/plan.yaml"));
        let digest = lab.succeed(&[&["freeze", &plan, "--lock", "plan.lock"], arguments].concat());
        lab.succeed(
            &[&["run", &plan, "--frozen", "--lock", "plan.lock", "--out", "bundle"], arguments]
                .concat(),
        );
        (lab, digest.trim().to_owned())
    }

    pub fn in_memory(&self) -> Contents {
        let mut copy = Contents::default();
        for (name, member) in self.contents().members() {
            copy.insert(name, Member::in_memory(member.read().unwrap()));
        }
        copy
    }

    pub fn holding(contents: &Contents) -> Self {
        let lab = Self::empty();
        contents.members().for_each(|(name, member)| lab.write(name, member.read().unwrap()));
        lab
    }

    pub fn contents(&self) -> Contents {
        Contents::open(&self.path("bundle")).unwrap()
    }

    /// A path beside the bundle.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A path in the bundle.
    pub fn file(&self, name: &str) -> PathBuf {
        self.path("bundle").join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.file(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.file(name).parent().unwrap()).unwrap();
        fs::write(self.file(name), bytes).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.file(name)).unwrap();
    }

    /// Replaces the first `from` in a text file.
    #[track_caller]
    pub fn replace(&self, name: &str, from: &str, to: &str) {
        let text = String::from_utf8(self.read(name)).unwrap();
        assert!(text.contains(from), "{name} has no {from}");
        self.write(name, text.replacen(from, to, 1));
    }

    pub fn id(&self) -> String {
        Digest::of(&self.read("manifest.json")).to_string()
    }

    /// Signs the bundle with a key, whose public half is then beside it as `NAME.pub`. Gives the
    /// names of the manifest's signature, the envelope, the list and the list's signature.
    pub fn sign(&self, name: &str) -> [String; 4] {
        self.make_key(name);
        let signed: Value =
            serde_json::from_str(&self.succeed(&["sign", "bundle", "--key", name, "--json"]))
                .unwrap();
        ["signature", "statement", "list", "list_signature"]
            .map(|file| signed[file].as_str().unwrap().to_owned())
    }

    pub fn make_key(&self, name: &str) {
        let key =
            PrivateKey::from(Ed25519Keypair::from_seed(Digest::of(name.as_bytes()).as_bytes()));
        fs::write(self.path(name), key.to_openssh(LineEnding::LF).unwrap()).unwrap();
        fs::write(self.path(&format!("{name}.pub")), key.public_key().to_openssh().unwrap())
            .unwrap();
    }

    /// Runs the binary, which must not panic, print an escape or leave a temporary file.
    pub fn arbiter(&self, arguments: &[&str]) -> Done {
        self.arbiter_in(self.0.path(), arguments)
    }

    pub fn arbiter_in(&self, folder: &Path, arguments: &[&str]) -> Done {
        let scratch = TempDir::new().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_arbiter"));
        command.args(arguments).current_dir(folder).env_remove("ARBITER_STORE");
        command.env("ARBITER_OFFLINE", "1").env_remove("ARBITER_REMOTE");
        let output = command.env("TMPDIR", scratch.path()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let steers = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
        assert!(!stdout.contains(steers) && !stderr.contains(steers), "{stdout:?}{stderr:?}");
        assert!(!stderr.contains("panicked"), "{stderr}");
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
        Done { code: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn succeed(&self, arguments: &[&str]) -> String {
        let done = self.arbiter(arguments);
        assert_eq!(done.code, 0, "{}{}", done.stdout, done.stderr);
        done.stdout
    }

    /// Audits `bundle`, demands the exit code, and gives the report.
    #[track_caller]
    pub fn audit_of(&self, bundle: &str, arguments: &[&str], code: i32) -> Value {
        let done = self.arbiter(&[&["audit", bundle, "--json"], arguments].concat());
        let mut document: Value = serde_json::from_str(&done.stdout).expect(&done.stderr);
        let report = document["audits"][0].take();
        assert_eq!(
            done.code, code,
            "{arguments:?}: {:#} {:#} {}",
            report["findings"], report["unchecked"], done.stderr
        );
        report
    }

    #[track_caller]
    pub fn audit(&self, arguments: &[&str], code: i32) -> Value {
        self.audit_of("bundle", arguments, code)
    }

    /// Demands that the level before `level` finds nothing, and that `level` and the default find
    /// exactly `expected`, each written `CODE SUBJECT`.
    #[track_caller]
    pub fn assert_caught(&self, level: &str, expected: &[&str]) -> Value {
        let at = LEVELS.iter().position(|name| *name == level).unwrap();
        match at.checked_sub(1) {
            Some(before) => drop(self.audit(&["--level", LEVELS[before]], 0)),
            None => drop(self.assert_found(&[], expected)),
        }
        self.assert_found(&["--level", level, "--allow-commands"], expected)
    }

    #[track_caller]
    pub fn assert_found(&self, arguments: &[&str], expected: &[&str]) -> Value {
        let report = self.audit(arguments, 1);
        assert_eq!(listed(&report["findings"], "code"), expected, "{:#}", report["findings"]);
        report
    }
}

/// Each finding or gap as `CODE SUBJECT`.
pub fn listed(entries: &Value, key: &str) -> Vec<String> {
    let line = |entry: &Value| {
        format!("{} {}", entry[key].as_str().unwrap(), entry["subject"].as_str().unwrap())
    };
    entries.as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
pub fn assert_says(report: &Value, words: &str) {
    let message = report["findings"][0]["message"].as_str().unwrap();
    assert!(message.contains(words), "{message}");
}
