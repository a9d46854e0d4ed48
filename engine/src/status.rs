//! What a run would do, and why, without doing any of it.

use arbiter_artifacts::Artifact;
use arbiter_store::{Outputs, Store, StoreError};
use serde::Serialize;

use crate::history::{History, Reason};
use crate::pins::Pins;
use crate::{Device, EngineError, Node, Project};

/// What a run would do with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prospect {
    /// Take it from the store.
    Cached,
    /// Run it.
    WouldRun,
    /// That depends on the bytes that a node before it will give.
    MayRun,
}

/// What a run would do with a node, and why.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// The node's name.
    pub name: String,
    /// What would happen to it.
    pub status: Prospect,
    /// Why, unless it is cached.
    #[serde(flatten)]
    pub reason: Reason,
}

/// What running `targets` would do. It runs the plan's fingerprints, and nothing else.
pub fn status(
    project: &Project,
    store: &Store,
    targets: &[String],
    device: &Device,
) -> Result<Vec<Forecast>, EngineError> {
    let graph = &project.graph;
    let needed = graph.needed(targets)?;
    let (pins, _) = Pins::take(project, &needed, store, None, &|| false)?;
    let mut history = History::new(store, project);
    let mut made: Vec<Option<Outputs>> = vec![None; graph.nodes.len()];
    let mut forecasts = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate().filter(|(index, _)| needed[*index]) {
        let (status, reason) =
            match pins.recipe(node, &device.backend, |source| made[source].as_ref()) {
                Some(recipe) => match store.lookup(recipe.key()) {
                    Ok(Some(outputs)) => {
                        made[index] = Some(outputs);
                        (Prospect::Cached, Reason::default())
                    }
                    Ok(None) | Err(StoreError::Damaged(_)) => {
                        (Prospect::WouldRun, history.reason(&node.name, &recipe))
                    }
                    Err(error) => return Err(error.into()),
                },
                None => {
                    let source = node
                        .edges()
                        .filter_map(|edge| edge.node)
                        .find(|source| made[*source].is_none());
                    let source = source.map_or("", |source| graph.nodes[source].name.as_str());
                    (Prospect::MayRun, behind(node, source, &pins, device, &mut history))
                }
            };
        forecasts.push(Forecast { name: node.name.clone(), status, reason });
    }
    Ok(forecasts)
}

/// The reason for a node that reads `source`, whose outputs are not known yet. What changed in
/// the node itself can be told all the same.
fn behind(
    node: &Node,
    source: &str,
    pins: &Pins,
    device: &Device,
    history: &mut History,
) -> Reason {
    let unknown = Artifact::of(&[]);
    let recipe = pins.recipe_with(node, &device.backend, |_| Some(unknown));
    let mut changes = recipe
        .zip(history.last(&node.name))
        .map_or_else(Vec::new, |(new, last)| new.changes_since(last));
    changes.retain(|change| change.part != "input");
    let mut reason = Reason::of_changes(changes);
    let own = if reason.text.is_empty() { "" } else { "; " };
    reason.text = format!("{}{own}waits for {source}", reason.text);
    reason
}
