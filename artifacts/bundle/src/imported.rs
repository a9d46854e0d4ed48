//! Results that were taken from a stranger's bundle. A note in the receipt marks each such node,
//! wherever its run goes.

use std::collections::BTreeMap;

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Digest, is_commit, to_json};
use serde::Deserialize;
use serde_json::{Value, json};

/// The name of the note.
pub const NOTE: &str = "imported";
/// What an author's receipt admits of a result stays with that result.
const ADMISSIONS: [&str; 2] = ["carried", "kept"];

/// A node's notes, by name.
pub type Notes = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
struct Receipt {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    name: String,
    #[serde(default)]
    notes: BTreeMap<String, Value>,
}

fn read(receipt: &[u8]) -> Vec<Node> {
    serde_json::from_slice::<Receipt>(receipt).unwrap_or_default().nodes
}

/// The nodes that a receipt marks as imported.
pub fn nodes(receipt: &[u8]) -> Vec<String> {
    // Most receipts have none, and `runs` reads thousands.
    if !str::from_utf8(receipt).is_ok_and(|text| text.contains(NOTE)) {
        return Vec::new();
    }
    read(receipt).into_iter().filter(|it| it.notes.contains_key(NOTE)).map(|it| it.name).collect()
}

/// The notes that each node of the run `id` gets when it is imported, given that run's receipt.
pub fn notes(id: Digest, manifest: &Manifest, receipt: &[u8]) -> Vec<Notes> {
    let said = BTreeMap::from_iter(read(receipt).into_iter().map(|node| (node.name, node.notes)));
    let of_node = |name: &String| {
        let mut notes = Notes::from([(NOTE.to_owned(), format!("from run {}", id.short()))]);
        for note in ADMISSIONS {
            let text = said.get(name).and_then(|notes| notes.get(note)?.as_str());
            notes.extend(text.map(|text| (note.to_owned(), text.to_owned())));
        }
        notes
    };
    manifest.nodes.iter().map(|node| of_node(&node.name)).collect()
}

/// The commit that a receipt gives for each input from a branch or a tag. It is only a claim.
pub fn commits(receipt: &Value) -> BTreeMap<String, String> {
    let all = receipt["commits"].as_object().into_iter().flatten();
    let of_input = |(name, commit): (&String, &Value)| {
        Some((name.clone(), commit.as_str().filter(|it| is_commit(it))?.to_owned()))
    };
    all.filter_map(of_input).collect()
}

/// The receipt of a checkout, in place of the author's: no node ran here.
pub fn receipt(id: Digest, manifest: &Manifest, authors: &[u8]) -> Vec<u8> {
    let nodes = manifest.nodes.iter().zip(notes(id, manifest, authors));
    let nodes =
        nodes.map(|(node, notes)| json!({ "name": node.name, "status": "cached", "notes": notes }));
    let mut receipt = json!({ "format": 1, "run": id, "nodes": Vec::from_iter(nodes) });
    let commits = commits(&serde_json::from_slice(authors).unwrap_or_default());
    if !commits.is_empty() {
        receipt["commits"] = json!(commits);
    }
    to_json(&receipt)
}
