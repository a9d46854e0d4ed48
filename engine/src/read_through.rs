//! Looking keys up in the store, and behind it in a remote cache.
//!
//! A remote's record is enough to go on with, because keys are made of digests. Bytes follow only
//! when something reads them, and a node whose bytes then fail to arrive is run after all.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Artifact, Change, Digest, Form, Key, Recipe, lock};
use arbiter_store::{Batch, Offer, Outputs, Record, RemoteCache, RemoteError, Store, StoreError};

use crate::environments::Environments;
use crate::{Node, Project, RunProgress};

/// A record whose outputs can be had.
#[derive(Clone)]
pub(crate) struct Hit {
    pub record: Record,
    /// Why its node may depend on more than was checked.
    pub untraced: Option<String>,
}

/// What is known of a key.
pub(crate) enum Found {
    Cached(Hit),
    /// Its latest record is of another environment, which differs in these ways.
    Stale(Hit, Vec<Change>),
    /// The remote cache may know it: [`ReadThrough::ask`], then look again.
    Unasked,
    Nothing,
}

impl Found {
    /// The outputs of a node that is cached.
    pub fn outputs(&self) -> Option<&Outputs> {
        match self {
            Self::Cached(hit) => Some(&hit.record.outputs),
            _ => None,
        }
    }
}

pub(crate) struct ReadThrough<'a> {
    store: &'a Store,
    cache: Option<&'a dyn RemoteCache>,
    pub environments: &'a Environments<'a>,
    observer: &'a dyn RunProgress,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The keys asked for. A record is kept here only if the store cannot be written.
    asked: HashMap<Key, Option<Hit>>,
    /// The files that cached nodes made, and that the store lacked when they were looked up.
    owed: BTreeSet<Digest>,
    /// The files that the cache could not supply.
    refused: BTreeSet<Digest>,
    /// Whether the cache has failed as a whole, after which it is left alone.
    is_down: bool,
}

impl<'a> ReadThrough<'a> {
    pub fn new(
        project: &'a Project,
        store: &'a Store,
        environments: &'a Environments<'a>,
        observer: &'a dyn RunProgress,
    ) -> Self {
        let cache = project.cache.as_deref();
        Self { store, cache, environments, observer, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// What is known of a node's `key` without the network.
    pub fn look_up(&self, node: &Node, key: Key) -> Result<Found, StoreError> {
        let mut stale = None;
        for record in self.store.records(key) {
            match self.is_usable(&record) {
                Ok(true) => {}
                Ok(false) => continue,
                // Its sizes are only the remote's word, so the record may be what is wrong.
                Err(StoreError::Damaged(digest))
                    if record.origin.is_some() && self.store.verified(digest).is_ok() =>
                {
                    self.store.forget(key)?;
                    break;
                }
                Err(error) => return Err(error),
            }
            let standing = self.environments.check(node, &record);
            let hit = Hit { record, untraced: standing.untraced.clone() };
            if standing.changes.is_empty() {
                return Ok(Found::Cached(hit));
            }
            stale.get_or_insert_with(|| Found::Stale(hit, standing.changes.clone()));
        }
        let state = self.state();
        Ok(match state.asked.get(&key) {
            Some(Some(hit)) => Found::Cached(hit.clone()),
            None if self.cache.is_some() && !state.is_down => Found::Unasked,
            _ => stale.unwrap_or(Found::Nothing),
        })
    }

    /// Whether each output is in the store, or can be expected from the cache that recorded it.
    fn is_usable(&self, record: &Record) -> Result<bool, StoreError> {
        let lacking = self.store.lacking(record.outputs.values())?;
        if lacking.is_empty() {
            return Ok(true);
        }
        let mut state = self.state();
        let is_owed =
            self.cache.is_some_and(|cache| record.origin.as_deref() == Some(cache.name()))
                && !state.is_down
                && lacking
                    .iter()
                    .all(|it| it.form != Form::Folder && !state.refused.contains(&it.digest));
        if is_owed {
            state.owed.extend(lacking.iter().map(|file| file.digest));
        }
        Ok(is_owed)
    }

    /// Asks the cache for the records of these nodes, all at once, and keeps those that it has
    /// for this environment.
    pub fn ask(&self, nodes: &[(&Node, Key)]) -> Result<(), StoreError> {
        let Some(cache) = self.cache else { return Ok(()) };
        let nodes: BTreeMap<Key, &Node> = nodes.iter().map(|(node, key)| (*key, *node)).collect();
        let keys: Vec<Key> = nodes.keys().copied().collect();
        self.state().asked.extend(keys.iter().map(|key| (*key, None)));
        let answers = self.tolerate(cache.records(&keys))?.unwrap_or_default();
        let (mut hits, mut batch) = (Vec::new(), Batch::default());
        for ((key, node), offers) in nodes.into_iter().zip(answers) {
            let fit = |offer: Offer| {
                offer.outputs.keys().eq(node.outputs.keys()).then_some(())?;
                // Only a kind's record can be older than tracing.
                (offer.environment.is_some() || node.command().is_none()).then_some(())?;
                let standing = self.environments.check_offer(node, offer.environment.as_deref());
                standing.changes.is_empty().then(|| (offer, standing.untraced.clone()))
            };
            if let Some((offer, untraced)) = offers.into_iter().find_map(fit) {
                let record = offer.record(key, cache.name(), self.store, &mut batch)?;
                hits.push(Hit { record, untraced });
            }
        }
        if !self.store.is_writable() {
            self.state().asked.extend(hits.into_iter().map(|hit| (hit.record.key, Some(hit))));
            return Ok(());
        }
        let records = Vec::from_iter(hits.into_iter().map(|hit| hit.record));
        // A manifest holds each folder's listing, so those are always needed.
        let outputs = records.iter().flat_map(|record| record.outputs.values());
        self.bring(&outputs.filter(|it| it.form == Form::Folder).copied().collect::<Vec<_>>())?;
        for record in &records {
            match self.is_usable(record) {
                Ok(true) => self.store.keep(std::slice::from_ref(record), &mut batch)?,
                Ok(false) | Err(StoreError::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.store.commit(batch)
    }

    /// Fetches what a node with this recipe reads.
    pub fn fetch_inputs(&self, recipe: &Recipe) -> Result<(), StoreError> {
        self.fetch(recipe.inputs.values().flat_map(|read| read.artifacts()))
    }

    /// Fetches the bytes that the cache owes of these artifacts. After [`StoreError::Unfetched`],
    /// the nodes that made what did not arrive no longer count as cached.
    pub fn fetch<'b>(
        &self,
        artifacts: impl IntoIterator<Item = &'b Artifact>,
    ) -> Result<(), StoreError> {
        if self.state().owed.is_empty() {
            return Ok(());
        }
        let mut files = self.store.lacking(artifacts)?;
        let state = self.state();
        files.retain(|file| state.owed.contains(&file.digest));
        drop(state);
        self.bring(&files)?;
        let missed = self.store.lacking(&files)?;
        self.state().refused.extend(missed.iter().map(|file| file.digest));
        missed.first().map_or(Ok(()), |file| Err(StoreError::Unfetched(file.digest)))
    }

    /// Fetches all of a run for its bundle, or else what its report shows, and notes where the
    /// rest can be had.
    pub fn fetch_run(
        &self,
        id: Digest,
        manifest: &Manifest,
        whole: bool,
    ) -> Result<(), StoreError> {
        let Some(cache) = self.cache else { return Ok(()) };
        let outputs = || manifest.nodes.iter().flat_map(|node| node.outputs.values());
        let needed = outputs().filter(|output| whole || output.port_type.is_in_report());
        self.fetch(needed.map(|output| &output.artifact))?;
        let lacking = self.store.lacking(outputs().map(|output| &output.artifact))?;
        self.store.set_origin(id, (!lacking.is_empty()).then(|| cache.name()))
    }

    fn bring(&self, objects: &[Artifact]) -> Result<(), StoreError> {
        let is_needed = !objects.is_empty() && !self.state().is_down;
        let Some(cache) = self.cache.filter(|_| is_needed) else { return Ok(()) };
        for (digest, cause) in self.tolerate(cache.fetch(self.store, objects))?.unwrap_or_default()
        {
            if self.state().refused.insert(digest) {
                self.observer.notice(&format!("{cause}; the node that made it runs here"));
            }
        }
        Ok(())
    }

    /// A cache only saves time, so a run outlives its failure.
    fn tolerate<T>(&self, result: Result<T, RemoteError>) -> Result<Option<T>, StoreError> {
        let error = match result {
            Ok(value) => return Ok(Some(value)),
            Err(RemoteError::Store(error)) => return Err(error),
            Err(error) => error,
        };
        let was_down = std::mem::replace(&mut self.state().is_down, true);
        if !was_down && !matches!(error, RemoteError::Interrupted) {
            let hint = error.hint().map(|hint| format!(" ({hint})")).unwrap_or_default();
            self.observer.notice(&format!("going on without the remote cache: {error}{hint}"));
        }
        Ok(None)
    }
}
