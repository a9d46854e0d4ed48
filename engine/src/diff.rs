//! How two runs differ.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::{Manifest, Node};
use arbiter_artifacts::summary::Summary;
use arbiter_artifacts::{Change, Digest};
use arbiter_environment::RunEnvironment;
use serde::Serialize;
use serde_json::{Value, json};

/// How a later run differs from an earlier one.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The earlier run's id.
    pub old: Digest,
    /// The later run's id.
    pub new: Digest,
    /// Whether the plan files differ in any byte.
    pub plan_changed: bool,
    /// The plan's params.
    pub params: Vec<Change>,
    /// The plan's inputs.
    pub inputs: Vec<Change>,
    /// The code of each kind that both runs use, and of the `reporter`.
    pub code: Vec<Change>,
    /// The programs, packages and other files that their commands ran with.
    pub environment: Vec<Change>,
    /// The first node, in the graph's order, that differs.
    pub first: Option<String>,
    /// Every node that differs.
    pub nodes: Vec<NodeChange>,
    /// Every metric that differs.
    pub metrics: Vec<MetricChange>,
    /// Every gate whose outcome differs.
    pub gates: Vec<Change>,
}

/// A node that differs.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct NodeChange {
    /// Its name.
    pub name: String,
    /// `added`, `removed` or `changed`.
    pub status: &'static str,
    /// How its recipe and its environment differ. If they do not and the outputs do, the node is not deterministic.
    pub changes: Vec<Change>,
    /// The outputs whose bytes differ.
    pub outputs: Vec<String>,
}

/// A metric that differs. A side that lacks it, or where it is undefined, has no value.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct MetricChange {
    /// The node that gave it.
    pub node: String,
    /// Its name.
    pub name: String,
    /// The earlier value.
    pub old: Option<f64>,
    /// The later value.
    pub new: Option<f64>,
}

/// How the run `new` differs from `old`.
pub fn diff(old: (&Manifest, &Summary), new: (&Manifest, &Summary)) -> Difference {
    type Values = BTreeMap<String, Value>;
    let between = |part: &str, values: &dyn Fn((&Manifest, &Summary)) -> Values| -> Vec<Change> {
        let (old, new) = (values(old), values(new));
        let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
        names
            .into_iter()
            .filter_map(|name| Change::between(part, name, old.get(name), new.get(name)))
            .collect()
    };
    let mut code = between("code", &|(manifest, _)| {
        let kinds =
            manifest.nodes.iter().map(|node| (node.recipe.kind.clone(), json!(node.recipe.code)));
        kinds.chain([("reporter".to_owned(), json!(manifest.reporter))]).collect()
    });
    code.retain(|change| change.old.is_some() && change.new.is_some());
    let nodes = nodes(old.0, new.0);
    Difference {
        old: old.1.run,
        new: new.1.run,
        plan_changed: old.0.plan != new.0.plan,
        params: between("param", &|(manifest, _)| manifest.params.clone()),
        inputs: between("input", &|(manifest, _)| {
            manifest.inputs.iter().map(|(k, v)| (k.clone(), json!(v))).collect()
        }),
        code,
        environment: Vec::new(),
        first: nodes.first().map(|node| node.name.clone()),
        nodes,
        metrics: metrics(old.1, new.1),
        gates: between("gate", &|(_, summary)| {
            let outcome = |passed| json!(if passed { "passed" } else { "failed" });
            summary
                .gates
                .iter()
                .map(|gate| (format!("{} of {}", gate.name, gate.node), outcome(gate.passed)))
                .collect()
        }),
    }
}

impl Difference {
    /// Adds how the environments differ, for the nodes that both runs have.
    pub fn add_environments(&mut self, old: &RunEnvironment, new: &RunEnvironment) {
        let earlier = BTreeMap::from_iter(old.nodes());
        let mut nodes = BTreeMap::from_iter(self.nodes.iter_mut().map(|it| (it.name.clone(), it)));
        for (name, environment) in new.nodes() {
            let changes = earlier.get(name).map(|old| old.changes(environment)).unwrap_or_default();
            for change in &changes {
                if !self.environment.contains(change) {
                    self.environment.push(change.clone());
                }
            }
            // An edited command is expected to use other things.
            if let Some(node) = nodes.get_mut(name).filter(|node| node.changes.is_empty()) {
                node.changes = changes;
            }
        }
    }
}

fn nodes(old: &Manifest, new: &Manifest) -> Vec<NodeChange> {
    let mut earlier: BTreeMap<&str, &Node> =
        old.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
    let whole = |node: &Node, status| NodeChange {
        name: node.name.clone(),
        status,
        changes: Vec::new(),
        outputs: Vec::new(),
    };
    let mut nodes = Vec::new();
    for node in &new.nodes {
        let Some(before) = earlier.remove(node.name.as_str()) else {
            nodes.push(whole(node, "added"));
            continue;
        };
        let ports: BTreeSet<&String> = node.outputs.keys().chain(before.outputs.keys()).collect();
        let artifact =
            |node: &Node, port: &str| node.outputs.get(port).map(|output| output.artifact);
        let outputs: Vec<String> = ports
            .into_iter()
            .filter(|port| artifact(node, port) != artifact(before, port))
            .cloned()
            .collect();
        let changes = node.recipe.changes_since(&before.recipe);
        if !changes.is_empty() || !outputs.is_empty() {
            nodes.push(NodeChange { changes, outputs, ..whole(node, "changed") });
        }
    }
    let removed = old.nodes.iter().filter(|node| earlier.contains_key(node.name.as_str()));
    nodes.extend(removed.map(|node| whole(node, "removed")));
    nodes
}

fn metrics(old: &Summary, new: &Summary) -> Vec<MetricChange> {
    let [before, after] = [old, new].map(|summary| {
        summary
            .metrics
            .iter()
            .map(|it| ((&it.node, &it.name), it.value))
            .collect::<BTreeMap<_, _>>()
    });
    let removed = old.metrics.iter().filter(|it| !after.contains_key(&(&it.node, &it.name)));
    let change = |metric: &arbiter_artifacts::summary::Metric| {
        let [old, new] =
            [&before, &after].map(|values| values.get(&(&metric.node, &metric.name)).copied());
        (old != new).then(|| MetricChange {
            node: metric.node.clone(),
            name: metric.name.clone(),
            old: old.flatten(),
            new: new.flatten(),
        })
    };
    new.metrics.iter().chain(removed).filter_map(change).collect()
}
