//! How a run went, node by node: told to an observer as it happens, and kept in the receipt.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arbiter_store::Record;
use serde::{Deserialize, Serialize};

use crate::Reason;

/// The note on a node whose result was kept although its environment had changed.
pub(super) const KEPT: &str = "kept";

/// What happened to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeStatus {
    /// It was computed.
    Ran,
    /// It was taken from the store.
    Cached,
    /// It was tried and gave no result.
    Failed,
    /// It was not tried, or was interrupted.
    Skipped,
}

/// What happened to a node, and why.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeReport {
    /// The node's name.
    pub name: String,
    /// What happened to it.
    pub status: NodeStatus,
    /// Why.
    #[serde(flatten)]
    pub reason: Reason,
    /// The remote cache that it came from, now or in an earlier run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
    /// How long all its attempts took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// What it said of itself, such as the step that it resumed from, and its `attempts` if several.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, String>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

impl NodeReport {
    pub(super) fn new(name: &str, status: NodeStatus, reason: Reason) -> Self {
        Self {
            name: name.to_owned(),
            status,
            reason,
            remote: None,
            seconds: None,
            notes: BTreeMap::new(),
            error: None,
        }
    }

    pub(super) fn cached(name: &str, record: &Record) -> Self {
        let (reason, remote) = (Reason::of_origin(record.origin.as_deref()), record.origin.clone());
        let mut report = Self { remote, ..Self::new(name, NodeStatus::Cached, reason) };
        report.note_record(record);
        report
    }

    /// Notes what a record says of how it was made.
    pub(super) fn note_record(&mut self, record: &Record) {
        if record.is_carried {
            self.notes.insert("carried".to_owned(), "its state over a change".to_owned());
        }
    }
}

/// Why a node failed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// Where all that it printed is kept.
    pub log: Option<PathBuf>,
    /// The last lines of that.
    pub tail: Vec<String>,
    /// The folder with what its command wrote, if it wrote anything.
    pub kept: Option<PathBuf>,
}

impl Failure {
    pub(super) fn new(message: impl ToString, hint: Option<&str>) -> Self {
        Self { message: message.to_string(), hint: hint.map(str::to_owned), ..Self::default() }
    }
}

/// Whoever watches a run. Methods are called from any thread.
pub trait RunProgress: Send + Sync {
    /// The run has this many nodes.
    fn planned(&self, _nodes: usize) {}

    /// A node starts.
    fn started(&self, _node: &str) {}

    /// The job of a node that has started is in a new state, such as `PENDING (Priority)`.
    fn job(&self, _node: &str, _id: u64, _state: &str) {}

    /// A running node has finished `done` of `total` units of work.
    fn progress(&self, _node: &str, _done: u64, _total: u64) {}

    /// Whether to be told what commands print.
    fn reads_logs(&self) -> bool {
        false
    }

    /// A running command has printed these whole `lines`, and the `start` of another.
    fn printed(&self, _node: &str, _lines: &[String], _start: &str) {}

    /// A node's fate is known. After damage to the store, a node can finish a second time.
    fn finished(&self, _report: &NodeReport) {}

    /// Something happened that the user should know of, and the run goes on.
    fn notice(&self, _message: &str) {}

    /// Whether the user has asked to stop.
    fn interrupted(&self) -> bool {
        false
    }
}

/// An observer that hears nothing and never interrupts.
pub struct NoRunProgress;

impl RunProgress for NoRunProgress {}
