//! `plan.lock`: an experiment pinned before it runs. Its digest is what a researcher publishes.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::{Manifest, Source};
use arbiter_artifacts::{
    Artifact, Change, Digest, DocumentError, Params, Recipe, from_json, stage_of,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Graph, Node};

/// The latest format. It adds `packages`, and a lock that has none is still written in the first.
const FORMAT: u32 = 2;

/// All of an experiment that can be known before it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Lock {
    /// The format version.
    pub format: u32,
    /// The plan's name.
    pub name: String,
    /// The digest of the plan file.
    pub plan: Digest,
    /// The params, with overrides applied.
    pub params: Params,
    /// The inputs that some node reads.
    pub inputs: BTreeMap<String, Artifact>,
    /// Every node, gates among them.
    pub nodes: Vec<LockedNode>,
    /// The versions of the packages that its commands can load, by manager and name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub packages: BTreeMap<String, BTreeMap<String, String>>,
}

/// One node of a lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LockedNode {
    /// The node's name.
    pub name: String,
    /// Its recipe without the inputs' digests, which only the run gives, and without the backend.
    pub recipe: Recipe,
    /// Where each port reads from.
    pub reads: BTreeMap<String, Vec<Source>>,
}

impl LockedNode {
    fn new(name: &str, recipe: &Recipe, reads: BTreeMap<String, Vec<Source>>) -> Self {
        let recipe = Recipe { inputs: BTreeMap::new(), backend: None, ..recipe.clone() };
        Self { name: name.to_owned(), recipe, reads }
    }
}

impl Lock {
    /// Reads a lock file.
    pub fn parse(bytes: &[u8]) -> Result<Self, DocumentError> {
        from_json(bytes, FORMAT)
    }

    /// The lock of a graph with these inputs, whose nodes have the recipes that `recipe` gives.
    pub fn of_graph(
        graph: &Graph,
        inputs: BTreeMap<String, Artifact>,
        recipe: impl Fn(&Node) -> Option<Recipe>,
    ) -> Self {
        let nodes = graph.nodes.iter().filter_map(|node| {
            Some(LockedNode::new(&node.name, &recipe(node)?, graph.reads(node)))
        });
        Self {
            format: 1,
            name: graph.name.clone(),
            plan: Digest::of(&graph.plan),
            params: graph.params.clone(),
            inputs,
            nodes: nodes.collect(),
            packages: BTreeMap::new(),
        }
    }

    /// The same lock, pinning these packages too.
    pub fn with_packages(self, packages: BTreeMap<String, BTreeMap<String, String>>) -> Self {
        Self { format: if packages.is_empty() { self.format } else { FORMAT }, packages, ..self }
    }

    /// The lock that a run obeys.
    pub fn of_manifest(manifest: &Manifest) -> Self {
        let nodes = manifest
            .nodes
            .iter()
            .map(|node| LockedNode::new(&node.name, &node.recipe, node.reads.clone()));
        Self {
            format: 1,
            name: manifest.name.clone(),
            plan: manifest.plan,
            params: manifest.params.clone(),
            inputs: manifest.inputs.clone(),
            nodes: nodes.collect(),
            packages: BTreeMap::new(),
        }
    }

    /// Whether `plan` is the locked one but for having LF in place of CRLF, or the reverse.
    pub fn has_other_line_ends(&self, plan: &[u8]) -> bool {
        let unix = String::from_utf8_lossy(plan).replace("\r\n", "\n");
        let is_locked =
            |text: &String| text.as_bytes() != plan && Digest::of(text.as_bytes()) == self.plan;
        [unix.replace('\n', "\r\n"), unix].iter().any(is_locked)
    }

    /// Every way in which `actual` departs from this lock, packages apart, one sentence each. A
    /// change that all of a stage's nodes share is said once.
    pub fn drift(&self, actual: &Self) -> Vec<String> {
        let mut drift = Vec::new();
        if (self.plan, &self.name) != (actual.plan, &actual.name) {
            drift.push(format!(
                "the plan file changed: {} -> {}",
                self.plan.short(),
                actual.plan.short()
            ));
        }
        for name in self.params.keys().chain(actual.params.keys()).collect::<BTreeSet<_>>() {
            let change =
                Change::between("param", name, self.params.get(name), actual.params.get(name));
            drift.extend(change.map(|change| format!("param {change}")));
        }
        for name in self.inputs.keys().chain(actual.inputs.keys()).collect::<BTreeSet<_>>() {
            let [old, new] =
                [self, actual].map(|lock| lock.inputs.get(name).map(|input| json!(input)));
            drift.extend(
                Change::between("input", name, old.as_ref(), new.as_ref())
                    .map(|change| change.to_string()),
            );
        }
        let mut locked: BTreeMap<&str, &LockedNode> =
            self.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
        let mut said = BTreeSet::new();
        for node in &actual.nodes {
            let Some(old) = locked.remove(node.name.as_str()) else {
                drift.push(format!("node `{}` is not in the lock", node.name));
                continue;
            };
            let changes =
                node.recipe.changes_since(&old.recipe).into_iter().map(|change| change.to_string());
            let rewired = (node.reads != old.reads).then(|| "it reads other outputs".to_owned());
            let stage = stage_of(&node.name);
            for change in changes.chain(rewired) {
                if said.insert((stage, change.clone())) {
                    drift.push(format!("node `{}`: {change}", node.name));
                }
            }
        }
        drift.extend(
            locked.keys().map(|name| format!("node `{name}` is in the lock, and is missing")),
        );
        drift
    }
}
