//! Copying runs to a remote cache: objects, then records, then documents, so that a push that is
//! cut short leaves nothing that points at nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};

use arbiter_artifacts::{Artifact, Digest, Key};
use arbiter_bundle::imported;
use arbiter_bundle::names::RECEIPT;
use arbiter_bundle::publication::{Refusal, Request};
use arbiter_store::{Offer, RemoteCache, RemoteError, Store, StoreError, StoredRun, seal};

use crate::bucket::PART;
use crate::cache::{Cache, LARGE_ABREAST, MARKER, Moved, Offers};
use crate::client::{ABREAST, each};
use crate::fault::{Fault, wrong_call};
use crate::shipment::{Outgoing, Shipment};
use crate::withheld;

/// A page of 1,000 names takes about as long as asking for twenty objects one by one.
const LISTED_FOR_EACH: usize = 50;
/// The most environments of which a cache keeps a key's record.
const ENVIRONMENTS: usize = 16;

/// What a push sends.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PushOptions {
    /// What to withhold.
    pub request: Request,
    /// Withhold all inputs too.
    pub without_inputs: bool,
    /// Also send what the cache seems to have, which mends any damage there.
    pub force: bool,
    /// Also send results that were imported from someone else's bundle.
    pub imported: bool,
}

/// Why runs were not pushed.
#[derive(Debug, thiserror::Error)]
pub enum PushError {
    /// They may not leave the machine as asked, and nothing was sent.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The cache or the store failed.
    #[error(transparent)]
    Remote(#[from] RemoteError),
}

impl Cache {
    /// Copies runs to the cache, which then calls the last of them its latest.
    pub fn push(
        &self,
        store: &Store,
        runs: &[StoredRun],
        options: &PushOptions,
    ) -> Result<Moved, PushError> {
        let outgoing = runs.iter().map(|run| Outgoing::read(store, run));
        let outgoing = outgoing.collect::<Result<Vec<_>, _>>().map_err(RemoteError::from)?;
        for run in runs.iter().filter(|_| !options.imported) {
            let mut nodes = imported::nodes(&run.document(RECEIPT).map_err(RemoteError::from)?);
            nodes.truncate(20);
            if !nodes.is_empty() {
                return Err(Refusal::Imported(nodes).into());
            }
        }
        let PushOptions { request, without_inputs, .. } = options;
        let (unwritable, mut overtaken) = (|fault| self.unwritable(fault), None);
        // If another push changes what is withheld meanwhile, this one is decided again.
        let shipment = loop {
            let (version, earlier) = self.memory().map_err(unwritable)?;
            let mut memory = earlier.clone();
            let shipment = Shipment::of(store, &outgoing, request, *without_inputs, &mut memory)?;
            match overtaken.replace(version) {
                None => shipment.announcement.iter().for_each(|it| self.client.watch.notice(it)),
                Some(before) if version <= before => {
                    let cause = "another push has changed what is withheld from it".to_owned();
                    return Err(unwritable(Fault::Lasting(cause, Some("push again"))).into());
                }
                Some(_) => {}
            }
            self.mark().map_err(unwritable)?;
            if memory == earlier || self.remember(version, &memory).map_err(unwritable)? {
                break shipment;
            }
        };
        let moved = self.send(store, shipment, options.force).map_err(unwritable)?;
        Ok(Moved { runs: runs.iter().map(StoredRun::id).collect(), ..moved })
    }

    /// Starts the cache if there is none yet, ahead of a run that will be pushed to it.
    pub fn prepare(&self) -> Result<(), RemoteError> {
        self.check_writable()?;
        self.mark().map_err(|fault| self.unwritable(fault))
    }

    fn unwritable(&self, fault: Fault) -> RemoteError {
        fault.doing(&format!("push to {}", self.name()))
    }

    /// Marks the place as a cache, unless it holds files that a cache would not.
    fn mark(&self) -> Result<(), Fault> {
        if self.read(MARKER.0, 1 << 10)?.is_some_and(|bytes| bytes == MARKER.1) {
            return Ok(());
        }
        let listed = match self.stored("")?.list(&self.client, 1000) {
            Err(Fault::Denied(..)) => Vec::new(),
            other => other?,
        };
        // These two are asked for by name, since a listing may be refused or cut short.
        for name in listed.iter().map(|(name, _)| name.as_str()).chain([MARKER.0, "latest"]) {
            if !self.is_own(name)? {
                let message =
                    format!("{} is no cache: Arbiter did not make `v1/{name}`", self.name());
                return Err(wrong_call(message, Some("name a cache, or a new place")).into());
            }
        }
        self.stored(MARKER.0)?.put(&self.client, MARKER.1.to_vec())
    }

    /// Whether a cache that has lost its marker, or that another push is starting, may hold this.
    fn is_own(&self, name: &str) -> Result<bool, Fault> {
        let is_digest = |text: &str| text.trim().parse::<Digest>().is_ok();
        let holds = |is_right: &dyn Fn(&[u8]) -> bool| {
            let is_absent = self.stored(name)?.size(&self.client)?.is_none();
            Ok(is_absent || self.read(name, 1 << 10)?.is_some_and(|bytes| is_right(&bytes)))
        };
        match name.split('/').collect::<Vec<_>>()[..] {
            ["objects" | "records", digest] | ["runs", digest, _] => Ok(is_digest(digest)),
            ["latest"] => holds(&|bytes| is_digest(&String::from_utf8_lossy(bytes))),
            _ if name == MARKER.0 => holds(&|bytes| MARKER.1.starts_with(bytes)),
            _ => Ok(withheld::is_version(name)),
        }
    }

    fn send(&self, store: &Store, shipment: Shipment, force: bool) -> Result<Moved, Fault> {
        let Shipment { objects, records, runs, left_out, .. } = shipment;
        let mut objects: Vec<Artifact> = objects.into_values().collect();
        if !force {
            objects = self.absent(objects)?;
        }
        let keys: Vec<Key> = records.keys().copied().collect();
        let records = records.into_iter().zip(self.read_records(&keys)?);
        let records = records.filter_map(|((key, ours), known)| combined(key, known, ours, force));
        let records = Vec::from_iter(records);
        self.send_objects(store, &objects)?;
        each(&records, ABREAST, |offers| {
            self.stored(&format!("records/{}", offers.key))?.put(&self.client, seal(offers))
        })?;
        each(&runs, ABREAST, |(id, documents)| self.send_documents(*id, documents, force))?;
        if let Some((last, _)) = runs.last() {
            self.stored("latest")?.put(&self.client, format!("{last}\n").into_bytes())?;
        }
        let bytes = objects.iter().map(|object| object.size).sum();
        Ok(Moved {
            runs: Vec::new(),
            nodes: records.len(),
            objects: objects.len(),
            bytes,
            left_out,
        })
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
    fn send_documents(
        &self,
        id: Digest,
        documents: &[(&str, Vec<u8>)],
        force: bool,
    ) -> Result<(), Fault> {
        let folder = self.stored(&format!("runs/{id}"))?;
        let indexed = documents.iter().filter(|(name, _)| *name != RECEIPT);
        let digests: BTreeMap<_, _> =
            indexed.map(|(name, bytes)| (name, Digest::of(bytes))).collect();
        let (index, bytes) = (folder.join("index")?, seal(&digests));
        if force || index.size(&self.client)? != Some(bytes.len() as u64) {
            each(documents, ABREAST, |(name, bytes)| {
                folder.join(name)?.put(&self.client, bytes.clone())
            })?;
            index.put(&self.client, bytes)?;
        }
        Ok(())
    }
}

/// A key's file with our records added; none if it needs no change. The first record for an
/// environment stays unless we `force` ours, so that all readers go on getting the same run.
fn combined(key: Key, known: Vec<Offer>, ours: Vec<Offer>, force: bool) -> Option<Offers> {
    let (mut all, others) = if force { (ours, known) } else { (known, ours) };
    let count = all.len();
    for offer in others {
        if all.iter().all(|it| it.environment != offer.environment) {
            all.push(offer);
        }
    }
    (force || all.len() > count).then_some(())?;
    let surplus = all.len().saturating_sub(ENVIRONMENTS);
    let mut all = all.into_iter().skip(if force { 0 } else { surplus }).take(ENVIRONMENTS);
    Some(Offers { key, first: all.next()?, later: all.collect() })
}
