//! What a run would do, and why, without doing any of it.

use arbiter_store::{Record, Store, StoreError};
use serde::Serialize;

use crate::history::{History, Reason};
use crate::pins::Pins;
use crate::read_through::{Found, ReadThrough};
use crate::{Device, EngineError, NoRunProgress, Node, Project, RunProgress};

/// What a run would do with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prospect {
    /// Take it from the store.
    Cached,
    /// Run it.
    WouldRun,
    /// That depends on the bytes that a node before it, or a download, will give.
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
    /// The remote cache that it comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
}

/// What running `targets` would do. It runs the plan's fingerprints and reads a remote cache's
/// records, and nothing else.
pub fn status(
    project: &Project,
    store: &Store,
    targets: &[String],
    device: &Device,
) -> Result<Vec<Forecast>, EngineError> {
    status_observed(project, store, targets, device, &NoRunProgress)
}

/// The same as [`status`], with an observer that is told if the remote cache fails.
pub fn status_observed(
    project: &Project,
    store: &Store,
    targets: &[String],
    device: &Device,
    observer: &dyn RunProgress,
) -> Result<Vec<Forecast>, EngineError> {
    let graph = &project.graph;
    let needed = graph.needed(targets)?;
    let nodes = || graph.nodes.iter().enumerate().filter(|(index, _)| needed[*index]);
    let (pins, _) = Pins::take(project, &needed, store, None, None, &|| false)?;
    let cache = ReadThrough::new(project, store, observer);
    let mut made: Vec<Option<Record>> = vec![None; graph.nodes.len()];
    let recipe = |node, made: &[Option<Record>]| {
        pins.recipe(node, &device.backend, |source| Some(&made[source].as_ref()?.outputs))
    };
    // Each round goes as far as the cache's last answers allow, and gathers the next questions.
    loop {
        let mut unasked = Vec::new();
        for (index, node) in nodes() {
            let Some(recipe) = made[index].is_none().then(|| recipe(node, &made)).flatten() else {
                continue;
            };
            match cache.look_up(recipe.key()) {
                Ok(Found::Cached(record)) => made[index] = Some(record),
                Ok(Found::Unasked) => unasked.push((node, recipe.key())),
                Ok(Found::Nothing) | Err(StoreError::Damaged(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        if unasked.is_empty() {
            break;
        }
        cache.ask(&unasked)?;
    }
    let mut history = History::new(store, project);
    let mut forecasts = Vec::new();
    for (index, node) in nodes() {
        let remote = made[index].as_ref().and_then(|record| record.origin.clone());
        let (status, reason) = if made[index].is_some() {
            (Prospect::Cached, Reason::of_origin(remote.as_deref()))
        } else if let Some(recipe) = recipe(node, &made) {
            (Prospect::WouldRun, history.reason(&node.name, &recipe))
        } else {
            let mut sources = node.edges().filter_map(|edge| edge.node);
            let source = sources.find(|source| made[*source].is_none());
            let awaited = source.map(|source| graph.nodes[source].name.clone()).or_else(|| {
                pins.undownloaded(node).map(|name| format!("the download of input `{name}`"))
            });
            let awaited = awaited.unwrap_or_default();
            (Prospect::MayRun, behind(node, &awaited, &pins, device, &mut history))
        };
        forecasts.push(Forecast { name: node.name.clone(), status, reason, remote });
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
    let mut changes = pins
        .bare_recipe(node, &device.backend)
        .zip(history.last(&node.name))
        .map_or_else(Vec::new, |(new, last)| new.changes_since(last));
    changes.retain(|change| change.part != "input");
    let mut reason = Reason::of_changes(changes);
    let own = if reason.text.is_empty() { "" } else { "; " };
    reason.text = format!("{}{own}waits for {source}", reason.text);
    reason
}
