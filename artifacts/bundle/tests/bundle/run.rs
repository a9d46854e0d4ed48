//! A stored run small enough to know by heart.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Artifact, Digest, Entry, Listing, to_json};
use arbiter_bundle::Contents;
use serde_json::json;
use tempfile::TempDir;

/// `clean` reads the input `patients`, `score` reads `clean`, and `count` reads the folder `notes`.
pub struct Run {
    pub folder: TempDir,
    pub manifest: Manifest,
}

impl Run {
    /// Runs with different `patients` have different ids.
    pub fn new(patients: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("objects")).unwrap();
        let keep = |text: &str| {
            let artifact = Artifact::of(text.as_bytes());
            fs::write(folder.path().join(format!("objects/{}", artifact.digest)), text).unwrap();
            artifact
        };
        let notes = Listing(BTreeMap::from([
            ("a.txt".to_owned(), Entry::File(keep("first note\n"))),
            ("empty".to_owned(), Entry::Folder),
            ("link".to_owned(), Entry::Link("a.txt".to_owned())),
            ("Thumbs.db".to_owned(), Entry::File(keep("part of the input\n"))),
        ]));
        let (patients, rows) = (keep(patients), keep("rows\n"));
        let node = |name: &str, source, read: Artifact, port_type: &str, made: Artifact| {
            json!({
                "name": name, "stage": name, "phase": "data", "key": Digest::of(b""),
                "recipe": { "kind": "k", "code": Digest::of(b""), "params": {}, "inputs": { "in": read } },
                "reads": { "in": [source] },
                "outputs": { "out": { "file": format!("outputs/{name}/out"), "type": port_type, "artifact": made } },
            })
        };
        let manifest = json!({
            "format": 1, "name": "small", "plan": Digest::of(b"plan\n"), "reporter": Digest::of(b""),
            "params": { "seed": u64::MAX },
            "inputs": { "notes": notes.artifact(), "patients": patients },
            "nodes": [
                node("clean", json!({ "port": "patients" }), patients, "table", rows),
                node("score", json!({ "node": "clean", "port": "out" }), rows, "metrics", keep("0.5\n")),
                node("count", json!({ "port": "notes" }), notes.artifact(), "table", keep("2\n")),
            ],
            "folders": { notes.artifact().digest.to_string(): notes },
        });
        Self { folder, manifest: serde_json::from_value(manifest).unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn contents(&self) -> Contents {
        let documents = vec![
            ("manifest.json", to_json(&self.manifest)),
            ("plan.yaml", b"plan\n".to_vec()),
            ("summary.json", b"{}\n".to_vec()),
            ("report.html", b"<p>\n".to_vec()),
            ("receipt.json", b"{}\n".to_vec()),
        ];
        Contents::of_run(&self.manifest, documents, &|digest| {
            self.path(&format!("objects/{digest}"))
        })
    }
}

/// Every file's bytes by name.
pub fn files(contents: &Contents) -> BTreeMap<String, Vec<u8>> {
    contents.members().map(|(name, member)| (name.to_owned(), member.read().unwrap())).collect()
}

pub fn files_at(path: &Path) -> BTreeMap<String, Vec<u8>> {
    files(&Contents::open(path).unwrap())
}
