//! Which nodes of a checked-out plan take the bundle's results.
//!
//! A node does if the plan gives it the author's parameters and inputs. The author's programs,
//! variables and device stand in for this machine's, so it keeps the author's recipe and key.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use arbiter_artifacts::manifest::{self, Manifest};
use arbiter_artifacts::{Artifact, Digest, Key, Recipe};
use arbiter_bundle::imported::{self, Notes};
use arbiter_bundle::names::{ENVIRONMENT, RECEIPT};
use arbiter_environment::{Published, RunEnvironment};
use arbiter_exec::machine::variable;
use arbiter_plan::{Edge, Node, Outside};
use arbiter_store::{Record, Store, StoreError, StoredRun};

use super::file::Checkout;
use crate::Project;

/// What a call asks for.
#[derive(Clone, Copy)]
pub(crate) struct Demand<'a> {
    pub needed: &'a [bool],
    /// The nodes that must be computed here.
    pub forced: &'a [bool],
    /// The digest of the lock that the run obeys.
    pub lock: Option<Digest>,
}

/// One of the bundle's results.
pub(crate) struct Import {
    pub recipe: Recipe,
    pub record: Record,
    pub notes: Notes,
}

/// The bundle's run, and what one call takes from it. Its nodes go by their places in its manifest.
pub(crate) struct Imports {
    pub run: StoredRun,
    pub manifest: Manifest,
    /// Whether the call asks for just that run, which then counts whatever code made it.
    pub is_same_run: bool,
    /// The commits that the author's receipt gives for inputs.
    pub commits: BTreeMap<String, String>,
    notes: Vec<Notes>,
    /// The nodes on offer, by their recipes without what comes from a machine.
    offered: HashMap<Key, usize>,
    /// Whether all nodes are on offer, and no output is lost.
    is_complete: bool,
    /// Whether the store has all of each node's outputs.
    is_held: Vec<bool>,
    /// The digests of the files that the bundle withheld.
    withheld: BTreeSet<Digest>,
    /// The programs and variables that the user has chosen since the checkout.
    chosen: BTreeMap<Outside, Digest>,
    /// The plan's nodes that are known to be imported before anything runs.
    certain: HashMap<String, usize>,
    /// Whether a node that is not among those may turn out to be.
    is_open: bool,
}

fn portable_key(recipe: &Recipe) -> Key {
    let outside = recipe.outside.keys().map(|name| (name.clone(), Digest::of(b""))).collect();
    Recipe { outside, backend: None, ..recipe.clone() }.key()
}

impl Imports {
    /// None unless the project was checked out, and this is the store that holds the bundle's run.
    pub fn load(project: &Project, store: &Store) -> Result<Option<Self>, StoreError> {
        let Some(checkout) = &project.checkout else { return Ok(None) };
        let Some(names) = store.offered(checkout.run) else { return Ok(None) };
        let Some(run) = store.run(checkout.run).ok().filter(StoredRun::is_whole) else {
            return Ok(None);
        };
        let (manifest, places) = (run.manifest()?, run.withheld());
        let withheld = manifest.files().filter(|(place, _)| places.contains(place));
        let withheld = BTreeSet::from_iter(withheld.map(|(_, file)| file.digest));
        let (mut offered, mut is_held, mut is_complete) = (HashMap::new(), Vec::new(), true);
        for (index, node) in manifest.nodes.iter().enumerate() {
            let lacking = match store.lacking(node.outputs.values().map(|it| &it.artifact)) {
                Err(StoreError::Damaged(_)) => None,
                other => Some(other?),
            };
            is_held.push(lacking.as_ref().is_some_and(Vec::is_empty));
            let is_sound =
                lacking.is_some_and(|all| all.iter().all(|it| withheld.contains(&it.digest)));
            if is_sound && names.contains(&node.name) {
                offered.entry(portable_key(&node.recipe)).or_insert(index);
            } else {
                is_complete = false;
            }
        }
        let receipt = run.document(RECEIPT)?;
        Ok(Some(Self {
            commits: imported::commits(&serde_json::from_slice(&receipt).unwrap_or_default()),
            notes: imported::notes(run.id(), &manifest, &receipt),
            chosen: chosen(project, checkout),
            run,
            manifest,
            is_same_run: false,
            offered,
            is_complete,
            is_held,
            withheld,
            certain: HashMap::new(),
            is_open: false,
        }))
    }

    /// Decides what can be known before any node runs, given the inputs.
    pub fn settle(
        &mut self,
        project: &Project,
        demand: Demand,
        inputs: &BTreeMap<String, Artifact>,
    ) {
        self.is_same_run = self.is_asked_for(project, demand, inputs);
        // A lock pins this machine's programs, which the author's recipes need not have.
        self.is_open = demand.lock.is_none();
        let nodes = &project.graph.nodes;
        self.certain = if self.is_same_run {
            self.manifest.nodes.iter().map(|node| node.name.clone()).zip(0..).collect()
        } else {
            let taken = nodes.iter().zip(self.reachable(nodes, demand, inputs));
            taken.filter_map(|(node, index)| Some((node.name.clone(), index?))).collect()
        };
    }

    fn is_asked_for(
        &self,
        project: &Project,
        demand: Demand,
        inputs: &BTreeMap<String, Artifact>,
    ) -> bool {
        let (graph, recorded) = (&project.graph, &self.manifest);
        let needed = graph.nodes.iter().zip(demand.needed).filter(|(_, needed)| **needed);
        let needed = Vec::from_iter(needed.map(|(node, _)| node));
        let authors = project.checkout.as_ref().map(Checkout::assignments);
        self.is_complete
            && !demand.forced.contains(&true)
            && demand.lock.is_none_or(|lock| recorded.lock == Some(lock))
            && Digest::of(&graph.plan) == recorded.plan
            && graph.params == recorded.params
            && (graph.written == recorded.written || authors.as_ref() == Some(&project.assignments))
            && *inputs == recorded.inputs
            && needed.len() == recorded.nodes.len()
            && needed.iter().zip(&recorded.nodes).all(|(node, recorded)| {
                node.name == recorded.name && !self.is_chosen_otherwise(node, recorded)
            })
    }

    /// For each of the plan's nodes, the bundle's node that it is, if all that it reads is too.
    fn reachable(
        &self,
        nodes: &[Node],
        demand: Demand,
        inputs: &BTreeMap<String, Artifact>,
    ) -> Vec<Option<usize>> {
        let mut taken: Vec<Option<usize>> = Vec::with_capacity(nodes.len());
        for (index, node) in nodes.iter().enumerate() {
            let artifact = |edge: &Edge| match edge.node {
                Some(source) => {
                    Some(self.manifest.nodes[taken[source]?].outputs.get(&edge.port)?.artifact)
                }
                None => inputs.get(&edge.port).copied(),
            };
            let is_wanted = self.is_open && demand.needed[index] && !demand.forced[index];
            let found = is_wanted.then(|| self.matching(node, artifact)).flatten();
            taken.push(found);
        }
        // A withheld result will do as long as nothing here needs its bytes, not even the report.
        loop {
            let (before, mut is_read) = (taken.clone(), vec![false; nodes.len()]);
            for (index, node) in nodes.iter().enumerate().rev() {
                let is_needed = is_read[index] || is_shown(node);
                taken[index] = taken[index].filter(|it| self.is_held[*it] || !is_needed);
                if demand.needed[index] && taken[index].is_none() {
                    node.edges().filter_map(|it| it.node).for_each(|it| is_read[it] = true);
                }
            }
            for (index, node) in nodes.iter().enumerate() {
                if node.edges().filter_map(|it| it.node).any(|source| taken[source].is_none()) {
                    taken[index] = None;
                }
            }
            if taken == before {
                return taken;
            }
        }
    }

    /// The node on offer that has this one's code, parameters and inputs.
    fn matching(&self, node: &Node, artifact: impl Fn(&Edge) -> Option<Artifact>) -> Option<usize> {
        let outside = node.outside.keys().map(|name| (name.clone(), Digest::of(b""))).collect();
        let key = node.recipe(node.code?, artifact, outside, None)?.key();
        let index = *self.offered.get(&key)?;
        let recorded = &self.manifest.nodes[index];
        let fits = recorded.outputs.keys().eq(node.outputs.keys());
        (fits && !self.is_chosen_otherwise(node, recorded)).then_some(index)
    }

    fn is_chosen_otherwise(&self, node: &Node, recorded: &manifest::Node) -> bool {
        node.outside.iter().any(|(name, outside)| {
            self.chosen.get(outside).is_some_and(|it| recorded.recipe.outside.get(name) != Some(it))
        })
    }

    /// The bundle's node, if this one is imported whatever others give. It then needs nothing of
    /// this machine.
    pub fn certain(&self, node: &Node) -> Option<&manifest::Node> {
        self.certain.get(&node.name).map(|index| &self.manifest.nodes[*index])
    }

    /// The bundle's result for a node whose edges carry these artifacts.
    pub fn find(
        &self,
        node: &Node,
        artifact: impl Fn(&Edge) -> Option<Artifact>,
    ) -> Option<Import> {
        let index = self.certain.get(&node.name).copied().or_else(|| {
            self.matching(node, artifact).filter(|index| self.is_open && self.is_held[*index])
        })?;
        let recorded = &self.manifest.nodes[index];
        let outputs = recorded.outputs.iter().map(|(port, it)| (port.clone(), it.artifact));
        let record = Record::new(recorded.key, outputs.collect());
        Some(Import { recipe: recorded.recipe.clone(), record, notes: self.notes[index].clone() })
    }

    /// Takes off the offer every node with one of these recipes, which the user has had computed here.
    pub fn withdraw(&self, store: &Store, recipes: &[Recipe]) -> Result<(), StoreError> {
        let keys = BTreeSet::from_iter(recipes.iter().map(portable_key));
        let Some(mut names) = store.offered(self.run.id()).filter(|_| !keys.is_empty()) else {
            return Ok(());
        };
        for node in self.manifest.nodes.iter().filter(|it| keys.contains(&portable_key(&it.recipe)))
        {
            names.remove(&node.name);
        }
        store.offer(self.run.id(), &names)
    }

    /// Whether the store lacks this file because the bundle withheld it.
    pub fn is_withheld(&self, store: &Store, file: &Artifact) -> bool {
        self.withheld.contains(&file.digest) && matches!(store.has_object(file), Ok(false))
    }

    /// What the author's nodes ran in, by key.
    pub fn environments(&self) -> HashMap<Key, Published> {
        let document = self.run.document(ENVIRONMENT).ok();
        let document = document.and_then(|bytes| RunEnvironment::parse(&bytes).ok());
        let by_name = HashMap::<_, _>::from_iter(document.iter().flat_map(RunEnvironment::nodes));
        let of_node =
            |node: &manifest::Node| Some((node.key, (*by_name.get(&*node.name)?).clone()));
        self.manifest.nodes.iter().filter_map(of_node).collect()
    }
}

fn is_shown(node: &Node) -> bool {
    node.outputs.values().any(|slot| slot.port_type.is_in_report())
}

/// A variable that has been set since the checkout, and a program whose path the user gives, are
/// meant to be used.
fn chosen(project: &Project, checkout: &Checkout) -> BTreeMap<Outside, Digest> {
    let all =
        BTreeSet::from_iter(project.graph.nodes.iter().flat_map(|node| node.outside.values()));
    let authors = checkout.assignments();
    let is_given = |path: &String| {
        let has = |all: &BTreeMap<String, String>| all.values().any(|value| value == path);
        path.contains('/') && has(&project.assignments) && !has(&authors)
    };
    let digest = |outside: &Outside| match outside {
        Outside::Variable(name) if std::env::var_os(name).is_some() => {
            Some(variable(name)).filter(|now| checkout.variables.get(name) != Some(now))
        }
        Outside::Program { program: path, .. } | Outside::Tool(path) if is_given(path) => {
            let found = Path::new(path).is_file().then(|| Digest::of_file(Path::new(path)).ok());
            // One that is missing equals nothing, and is reported when it is pinned.
            Some(found.flatten().map_or_else(|| Digest::of(path.as_bytes()), |(digest, _)| digest))
        }
        _ => None,
    };
    all.into_iter().filter_map(|outside| Some((outside.clone(), digest(outside)?))).collect()
}
