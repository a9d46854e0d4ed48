//! Why a node runs: how its recipe differs from the last time that its plan ran it.

use std::collections::{HashMap, VecDeque};

use arbiter_artifacts::{Change, Digest, Recipe};
use arbiter_store::Store;
use serde::Serialize;

use crate::Project;

/// How many of a plan's latest runs are searched for a node that the very latest left out.
const RUNS_SEARCHED: usize = 8;

/// Why a node runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// In words.
    #[serde(rename = "reason", skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// How the recipe differs from the node's last, with old and new values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
}

impl Reason {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), changes: Vec::new() }
    }

    /// For a cached node: the remote cache that it came from, if any.
    pub(crate) fn of_origin(origin: Option<&str>) -> Self {
        origin.map(|cache| Self::new(format!("from {cache}"))).unwrap_or_default()
    }

    pub(crate) fn of_changes(mut changes: Vec<Change>) -> Self {
        const LISTED: usize = 3;
        // What the user edited comes before what followed from it.
        changes.sort_by_key(|change| (change.part != "param", change.part == "input"));
        let mut phrases: Vec<String> = changes.iter().take(LISTED).map(Change::to_string).collect();
        if changes.len() > LISTED {
            phrases.push(format!("and {} more", changes.len() - LISTED));
        }
        Self { text: phrases.join("; "), changes }
    }
}

/// A plan's earlier recipes. Nothing is read until a node needs explaining.
pub(crate) struct History<'a> {
    store: &'a Store,
    project: &'a Project,
    /// The runs still to read, the latest first.
    unread: Option<VecDeque<Digest>>,
    recipes: HashMap<String, Recipe>,
}

impl<'a> History<'a> {
    pub fn new(store: &'a Store, project: &'a Project) -> Self {
        Self { store, project, unread: None, recipes: HashMap::new() }
    }

    /// The recipe that the node called `name` last had.
    pub fn last(&mut self, name: &str) -> Option<&Recipe> {
        let unread = self.unread.get_or_insert_with(|| {
            let plan = self.project.name_in(self.store);
            let visits = self.store.visits().unwrap_or_default().into_iter();
            let runs = visits.filter(|visit| visit.plan == plan).map(|visit| visit.run);
            runs.take(RUNS_SEARCHED).collect()
        });
        while !self.recipes.contains_key(name) {
            let Ok(manifest) = self.store.run(unread.pop_front()?).and_then(|run| run.manifest())
            else {
                continue;
            };
            // A run of the whole plan that lacks the node says that the node is new.
            if manifest.targets.is_empty() {
                unread.clear();
            }
            for node in manifest.nodes {
                self.recipes.entry(node.name).or_insert(node.recipe);
            }
        }
        self.recipes.get(name)
    }

    /// Why a node with this recipe, which is not cached, runs.
    pub fn reason(&mut self, name: &str, recipe: &Recipe) -> Reason {
        match self.last(name).map(|last| recipe.changes_since(last)) {
            None => Reason::new("new"),
            Some(changes) if changes.is_empty() => {
                let records = self.store.records(recipe.key());
                if records.is_empty() {
                    return Reason::new(
                        "its last result was not cached, or is no longer in the store",
                    );
                }
                match records.into_iter().find_map(|it| it.origin) {
                    Some(cache) => {
                        Reason::new(format!("its outputs were not fetched from {cache}"))
                    }
                    None => Reason::new("its outputs are damaged or no longer in the store"),
                }
            }
            Some(changes) => Reason::of_changes(changes),
        }
    }
}
