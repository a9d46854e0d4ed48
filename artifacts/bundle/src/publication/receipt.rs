//! The receipt as it is published.

use arbiter_artifacts::to_json;
use serde_json::{Map, Value};

/// Only what is listed here leaves the machine. The store's receipt also has the names of hosts and
/// caches, paths, and the values that earlier runs had.
const RUN: [&str; 11] = [
    "format", "run", "arbiter", "started", "seconds", "system", "device", "jobs", "executor",
    "given", "commits",
];
const NODE: [&str; 3] = ["name", "status", "seconds"];
/// The notes that are text. Any note that is a number is published.
const NOTES: [&str; 6] = ["adopted", "carried", "kept", "imported", "device", "devices_used"];

pub(super) fn published(receipt: &[u8]) -> Vec<u8> {
    let receipt: Value = serde_json::from_slice(receipt).unwrap_or_default();
    let mut public = fields(&receipt, |name, _| RUN.contains(&name));
    let nodes = receipt["nodes"].as_array().into_iter().flatten();
    public.insert("nodes".to_owned(), nodes.map(node).collect());
    to_json(&public)
}

fn node(node: &Value) -> Value {
    let mut public = fields(node, |name, _| NODE.contains(&name));
    if !node["remote"].is_null() {
        public.insert("remote".to_owned(), true.into());
    }
    let is_number = |value: &Value| value.as_str().is_some_and(|text| text.parse::<f64>().is_ok());
    let notes = fields(&node["notes"], |name, value| NOTES.contains(&name) || is_number(value));
    if !notes.is_empty() {
        public.insert("notes".to_owned(), notes.into());
    }
    public.into()
}

fn fields(value: &Value, is_public: impl Fn(&str, &Value) -> bool) -> Map<String, Value> {
    let all = value.as_object().into_iter().flatten();
    all.filter(|(name, value)| is_public(name, value))
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect()
}
