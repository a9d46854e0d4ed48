//! What a run would do, and why, without doing any of it.

use arbiter_artifacts::Recipe;
use arbiter_bundle::imported::NOTE;
use arbiter_store::{Store, StoreError};
use serde::Serialize;

use crate::checkout::imports::{Demand, Import};
use crate::checkout::pinning::pin;
use crate::environments::Environments;
use crate::history::{History, Reason};
use crate::pins::Pins;
use crate::read_through::{Found, Hit, ReadThrough};
use crate::run::jobs_of;
use crate::{Device, EngineError, Node, Project, RunProgress};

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

/// What running `targets` would do. It reads a remote cache's records, and runs only the plan's
/// fingerprints, a profile's `setup`, and Python or R to ask where their packages are.
/// The observer is told if the remote cache fails.
pub fn status(
    project: &Project,
    store: &Store,
    targets: &[String],
    device: &Device,
    observer: &dyn RunProgress,
) -> Result<Vec<Forecast>, EngineError> {
    let graph = &project.graph;
    let needed = graph.needed(project.targets(targets))?;
    let nodes = || graph.nodes.iter().enumerate().filter(|(index, _)| needed[*index]);
    let demand = Demand { needed: &needed, forced: &vec![false; needed.len()], lock: None };
    let (pins, _) = pin(project, demand, store, None, None, &|| false)?;
    let environments =
        Environments::new(project, store, jobs_of(project), |it| observer.notice(it));
    let cache = ReadThrough::new(project, store, &environments, observer);
    let made = cached(project, demand, &pins, &cache, device)?;
    let mut history = History::new(store, project);
    let mut forecasts = Vec::new();
    for (index, node) in nodes() {
        let mut remote = None;
        let (status, reason) = if let Found::Cached(hit) = &made[index] {
            remote.clone_from(&hit.record.origin);
            hit.untraced.iter().for_each(|why| environments.tell_untraced(node, why));
            let reason = match pins.import(node, |source| made[source].outputs()) {
                Some(import) => Reason::new(format!("{NOTE} {}", import.notes[NOTE])),
                None => Reason::of_origin(remote.as_deref()),
            };
            (Prospect::Cached, reason)
        } else if let Found::Stale(_, changes) = &made[index] {
            (Prospect::WouldRun, Reason::of_changes(changes.clone()))
        } else if let Some(recipe) = recipe(node, &pins, device, &made) {
            (Prospect::WouldRun, history.reason(&node.name, &recipe))
        } else {
            let mut sources = node.edges().filter_map(|edge| edge.node);
            let source = sources.find(|source| made[*source].outputs().is_none());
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

/// What is known of each needed node whose sources are cached.
fn cached(
    project: &Project,
    Demand { needed, forced, .. }: Demand,
    pins: &Pins,
    cache: &ReadThrough,
    device: &Device,
) -> Result<Vec<Found>, EngineError> {
    let graph = &project.graph;
    let mut made = Vec::from_iter(graph.nodes.iter().map(|_| Found::Nothing));
    // Each round goes as far as the cache's last answers allow, and gathers the next questions.
    loop {
        let mut unasked = Vec::new();
        for (index, node) in graph.nodes.iter().enumerate().filter(|(index, _)| needed[*index]) {
            if let Some(Import { record, .. }) =
                pins.import(node, |source| made[source].outputs()).filter(|_| !forced[index])
            {
                made[index] = Found::Cached(Hit { record, untraced: None });
            }
            let Some(recipe) = made[index]
                .outputs()
                .is_none()
                .then(|| recipe(node, pins, device, &made))
                .flatten()
            else {
                continue;
            };
            match cache.look_up(node, recipe.key()) {
                Ok(Found::Unasked) => unasked.push((node, recipe.key())),
                Ok(found) => made[index] = found,
                Err(StoreError::Damaged(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        if unasked.is_empty() {
            return Ok(made);
        }
        cache.ask(&unasked)?;
    }
}

fn recipe(node: &Node, pins: &Pins, device: &Device, made: &[Found]) -> Option<Recipe> {
    pins.recipe(node, &device.backend, |source| made[source].outputs())
}

/// The recipe of a node whose sources are all cached. What it reads is then in the store.
pub(crate) fn recipe_now(
    project: &Project,
    store: &Store,
    node: &Node,
    device: &Device,
    observer: &dyn RunProgress,
) -> Result<Recipe, EngineError> {
    let needed = project.graph.needed(std::slice::from_ref(&node.name))?;
    let forced = &project.graph.named(std::slice::from_ref(&node.name))?;
    let demand = Demand { needed: &needed, forced, lock: None };
    let (pins, inputs) = pin(project, demand, store, None, None, &|| false)?;
    store.commit(inputs)?;
    let environments =
        Environments::new(project, store, jobs_of(project), |it| observer.notice(it));
    let cache = ReadThrough::new(project, store, &environments, observer);
    let made = cached(project, demand, &pins, &cache, device)?;
    let Some(recipe) = recipe(node, &pins, device, &made) else {
        let source =
            node.edges().filter_map(|edge| edge.node).find(|it| made[*it].outputs().is_none());
        let source = source.map_or("", |source| &project.graph.nodes[source].name);
        let message = format!("`{}` reads `{source}`, which is not cached", node.name);
        return Err(EngineError::call(
            message,
            format!("run the plan with the target '{source}' first"),
        ));
    };
    cache.fetch_inputs(&recipe)?;
    Ok(recipe)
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
