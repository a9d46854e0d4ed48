//! Copying runs to a remote cache: objects, then records, then documents, so that a push that is
//! cut short leaves nothing that points at nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Artifact, Digest, Key};
use arbiter_bundle::names::RECEIPT;
use arbiter_store::{
    Outputs, Record, RemoteCache, RemoteError, Store, StoreError, StoredRun, seal,
};

use crate::bucket::PART;
use crate::cache::{Cache, LARGE_ABREAST, MARKER, Moved};
use crate::client::{ABREAST, each};
use crate::fault::Fault;

/// A page of 1,000 names takes about as long as asking for twenty objects one by one.
const LISTED_FOR_EACH: usize = 50;

/// What a push sends.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PushOptions {
    /// Keep the plan's inputs here.
    pub without_inputs: bool,
    /// Also send what the cache seems to have, which mends any damage there.
    pub force: bool,
}

impl Cache {
    /// Copies runs to the cache, which then calls the last of them its latest.
    pub fn push(
        &self,
        store: &Store,
        runs: &[StoredRun],
        options: PushOptions,
    ) -> Result<Moved, RemoteError> {
        self.send(store, runs, options)
            .map_err(|fault| fault.doing(&format!("push to {}", self.name())))
    }

    /// Starts the cache if there is none yet, ahead of a run that will be pushed to it.
    pub fn prepare(&self) -> Result<(), RemoteError> {
        self.mark(false).map_err(|fault| fault.doing(&format!("push to {}", self.name())))
    }

    fn mark(&self, force: bool) -> Result<(), Fault> {
        let marker = self.stored(MARKER.0)?;
        if force || marker.size(&self.client)? != Some(MARKER.1.len() as u64) {
            marker.put(&self.client, MARKER.1.to_vec())?;
        }
        Ok(())
    }

    fn send(
        &self,
        store: &Store,
        runs: &[StoredRun],
        options: PushOptions,
    ) -> Result<Moved, Fault> {
        let mut moved = Moved::default();
        let (mut objects, mut records) = (BTreeMap::new(), BTreeMap::new());
        for run in runs {
            let manifest = run.manifest()?;
            for (place, object) in manifest.artifacts().chain(manifest.files()) {
                if options.without_inputs && place.starts_with("inputs/") {
                    moved.left_out.insert(place);
                } else {
                    objects.insert(object.digest, *object);
                }
            }
            records.extend(records_of(&manifest));
        }
        self.mark(options.force)?;
        let mut objects: Vec<Artifact> = objects.into_values().collect();
        if !options.force {
            objects = self.absent(objects)?;
            // The first record of a key stays, so that all readers go on getting the same run.
            let keys: Vec<Key> = records.keys().copied().collect();
            let mut known = self.read_records(&keys)?.into_iter();
            records.retain(|_, _| known.next().flatten().is_none());
        }
        self.send_objects(store, &objects)?;
        let records: Vec<_> = records.into_iter().collect();
        each(&records, ABREAST, |(key, outputs)| {
            let record = Record { key: *key, outputs: outputs.clone(), origin: None };
            self.stored(&format!("records/{key}"))?.put(&self.client, seal(&record))
        })?;
        each(runs, ABREAST, |run| self.send_documents(run, options.force))?;
        if let Some(last) = runs.last() {
            self.stored("latest")?.put(&self.client, format!("{}\n", last.id()).into_bytes())?;
        }
        moved.runs = runs.iter().map(StoredRun::id).collect();
        (moved.nodes, moved.objects) = (records.len(), objects.len());
        moved.bytes = objects.iter().map(|object| object.size).sum();
        Ok(moved)
    }

    /// The objects that the cache lacks, or has with another size. It is listed for as long as
    /// that is the quicker way to know.
    fn absent(&self, objects: Vec<Artifact>) -> Result<Vec<Artifact>, Fault> {
        let (folder, most) = (self.stored("objects")?, objects.len() * LISTED_FOR_EACH);
        let listed = match (objects.len() > 2 * ABREAST).then(|| folder.list(&self.client, most)) {
            None | Some(Err(Fault::Denied(..))) => None,
            Some(listed) => Some(listed?),
        };
        let is_complete = listed.as_ref().is_some_and(|listed| listed.len() < most);
        let listed: BTreeSet<(String, u64)> = listed.into_iter().flatten().collect();
        let absent = each(&objects, ABREAST, |object| {
            let entry = (object.digest.to_string(), object.size);
            let is_there = listed.contains(&entry)
                || !is_complete && folder.join(&entry.0)?.size(&self.client)? == Some(object.size);
            Ok::<_, Fault>((!is_there).then_some(*object))
        })?;
        Ok(absent.into_iter().flatten().collect())
    }

    fn send_objects(&self, store: &Store, objects: &[Artifact]) -> Result<(), Fault> {
        for object in objects {
            if !store.has_object(object)? {
                return Err(StoreError::Damaged(object.digest).into());
            }
        }
        let (total, done) = (objects.iter().map(|object| object.size).sum(), AtomicU64::new(0));
        let meter = self.client.watch.begin("pushing");
        let sent = |size| meter(done.fetch_add(size, Ordering::Relaxed) + size, Some(total));
        let send = |object: &Artifact| {
            let to = self.stored(&format!("objects/{}", object.digest))?;
            to.upload(&self.client, &store.object_path(object.digest), object, &sent)
        };
        let (small, large): (Vec<_>, Vec<_>) = objects.iter().partition(|it| it.size <= PART);
        each(&small, ABREAST, send)?;
        each(&large, LARGE_ABREAST, send).map(drop)
    }

    /// The index goes last, so a run with an index is whole.
    fn send_documents(&self, run: &StoredRun, force: bool) -> Result<(), Fault> {
        let (folder, documents) = (self.stored(&format!("runs/{}", run.id()))?, run.documents()?);
        let indexed = documents.iter().filter(|(name, _)| *name != RECEIPT);
        let digests: BTreeMap<_, _> =
            indexed.map(|(name, bytes)| (name, Digest::of(bytes))).collect();
        let (index, bytes) = (folder.join("index")?, seal(&digests));
        if force || index.size(&self.client)? != Some(bytes.len() as u64) {
            each(&documents, ABREAST, |(name, bytes)| {
                folder.join(name)?.put(&self.client, bytes.clone())
            })?;
            index.put(&self.client, bytes)?;
        }
        Ok(())
    }
}

/// What each node of a run made, by key.
pub(crate) fn records_of(manifest: &Manifest) -> impl Iterator<Item = (Key, Outputs)> {
    manifest.nodes.iter().map(|node| {
        let outputs = node.outputs.iter().map(|(port, output)| (port.clone(), output.artifact));
        (node.key, outputs.collect())
    })
}
