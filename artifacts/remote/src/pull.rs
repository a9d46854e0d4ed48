//! Copying runs from a remote cache. Their documents are a stranger's until they are checked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Artifact, Digest};
use arbiter_bundle::limits::DOCUMENT;
use arbiter_bundle::names::{
    ENVIRONMENT, LOCK, MANIFEST, PLAN, RECEIPT, REPORT, SUMMARY, TIMESTAMP,
};
use arbiter_store::{Batch, Offer, RemoteCache, RemoteError, Store, open_sealed};

use crate::cache::{Cache, Moved};
use crate::client::{ABREAST, each};
use crate::fault::{Fault, wrong_call};
use crate::shipment::{Documents, outputs_of};

const MEND: Option<&str> =
    Some("`arbiter push --force`, from a store that has the run, mends the cache");

impl Cache {
    /// The ids of all runs in the cache, the latest last.
    pub fn runs(&self) -> Result<Vec<Digest>, RemoteError> {
        self.list_runs().map_err(|fault| self.unreadable(fault))
    }

    /// The run that `name` means: `latest`, an id, or the start of one where the cache can be listed.
    pub fn find_run(&self, name: &str) -> Result<Digest, RemoteError> {
        let name = name.to_ascii_lowercase();
        let ids = match name.parse() {
            Ok(id) => vec![id],
            Err(_) if name == "latest" => {
                self.latest().map_err(|fault| self.unreadable(fault))?.into_iter().collect()
            }
            Err(_) if self.check_writable().is_err() => {
                let message =
                    format!("{} is read over HTTP, so it cannot be searched", self.name());
                return Err(wrong_call(message, Some("give all 64 digits of the run id")));
            }
            Err(_) => {
                self.runs()?.into_iter().filter(|id| id.to_string().starts_with(&name)).collect()
            }
        };
        match ids[..] {
            [id] => Ok(id),
            [] => Err(wrong_call(format!("{} holds no run `{name}`", self.name()), None)),
            _ => Err(wrong_call(
                format!("{} runs start with `{name}`", ids.len()),
                Some("give more digits"),
            )),
        }
    }

    /// Copies runs into the store, which then calls the last of them its latest. Of a run that the
    /// store has recorded, only the missing files are fetched.
    pub fn pull(&self, store: &Store, ids: &[Digest]) -> Result<Moved, RemoteError> {
        let mut moved = Moved::default();
        for &id in ids {
            self.pull_run(store, id, &mut moved)
                .map_err(|fault| fault.doing(&format!("pull run {}", id.short())))?;
            moved.runs.push(id);
        }
        Ok(moved)
    }

    /// Fetches the files that a recorded run lacks.
    pub fn complete(&self, store: &Store, id: Digest) -> Result<Moved, RemoteError> {
        let mut moved = Moved { runs: vec![id], ..Moved::default() };
        self.fetch_files(store, id, &store.run(id)?.manifest()?, &mut moved).map_err(|fault| {
            fault.doing(&format!("fetch run {} from {}", id.short(), self.name()))
        })?;
        Ok(moved)
    }

    fn latest(&self) -> Result<Option<Digest>, Fault> {
        self.check_marker()?;
        let bytes = self.read("latest", 1 << 10)?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).trim().parse().ok())
    }

    fn list_runs(&self) -> Result<Vec<Digest>, Fault> {
        let (folder, latest) = (self.stored("runs")?, self.latest()?);
        let files = folder.list(&self.client, usize::MAX)?;
        let ids = files.iter().filter_map(|(name, _)| name.strip_suffix("/index")?.parse().ok());
        let mut ids: Vec<Digest> = ids.collect();
        ids.sort_by_key(|id| (Some(*id) == latest, *id));
        Ok(ids)
    }

    fn pull_run(&self, store: &Store, id: Digest, moved: &mut Moved) -> Result<(), Fault> {
        let recorded = store.run(id).ok().filter(|run| run.documents().is_ok());
        let (manifest, documents) = match &recorded {
            Some(run) => (run.manifest()?, None),
            None => self.documents(id).map(|(manifest, documents)| (manifest, Some(documents)))?,
        };
        self.fetch_files(store, id, &manifest, moved)?;
        self.pull_records(store, &manifest, moved)?;
        if let Some(documents) = documents {
            store.save_run(id, &documents)?;
        }
        // In the store's history, the cache stands in for the plan file that nobody here has.
        let earlier = store.visits()?.into_iter().find(|visit| visit.run == id);
        let plan = match earlier {
            Some(visit) if !arbiter_artifacts::is_address(&visit.plan) => {
                store.folder().with_file_name(visit.plan)
            }
            _ => Path::new(&format!("{}#{}", self.name(), manifest.name)).to_owned(),
        };
        Ok(store.save_visit(id, &plan)?)
    }

    /// Records the nodes of a run that the store has no result for, in each environment in which the
    /// cache knows them to give the run's outputs.
    fn pull_records(
        &self,
        store: &Store,
        manifest: &Manifest,
        moved: &mut Moved,
    ) -> Result<(), Fault> {
        let mut nodes = BTreeMap::from_iter(manifest.nodes.iter().map(|node| (node.key, node)));
        nodes.retain(|key, _| !matches!(store.lookup(*key, |_| true), Ok(Some(_))));
        let asked =
            Vec::from_iter(nodes.values().filter(|it| it.runs_a_program()).map(|it| it.key));
        let mut known = BTreeMap::from_iter(asked.iter().copied().zip(self.read_records(&asked)?));
        let mut batch = Batch::default();
        for (key, node) in nodes {
            let outputs = outputs_of(node);
            let plain =
                || vec![Offer { outputs: outputs.clone(), environment: None, is_carried: false }];
            let offers = known.remove(&key).unwrap_or_else(plain);
            let offers = offers.iter().filter(|offer| offer.outputs == outputs);
            let records = offers.map(|offer| offer.record(key, self.name(), store, &mut batch));
            let records = records.collect::<Result<Vec<_>, _>>()?;
            store.keep(&records, &mut batch)?;
            moved.nodes += usize::from(!records.is_empty());
        }
        Ok(store.commit(batch)?)
    }

    /// Fetches a run's inputs and outputs. Only inputs may be absent, as a push can keep them back.
    fn fetch_files(
        &self,
        store: &Store,
        id: Digest,
        manifest: &Manifest,
        moved: &mut Moved,
    ) -> Result<(), Fault> {
        let all = || manifest.artifacts().chain(manifest.files());
        let objects: Vec<Artifact> = all().map(|(_, object)| *object).collect();
        let refused = self.fetch_objects(store, &objects, moved)?;
        let mut left_out = BTreeSet::new();
        for (place, object) in all() {
            match refused.get(&object.digest) {
                None => {}
                Some(Fault::Missing(_) | Fault::Denied(..)) if place.starts_with("inputs/") => {
                    left_out.insert(place);
                }
                Some(fault) => {
                    let cause = format!("{place}: {}", self.refusal(object.digest, fault));
                    return Err(Fault::Lasting(cause, MEND));
                }
            }
        }
        store.set_origin(id, (!left_out.is_empty()).then(|| self.name()))?;
        moved.left_out.append(&mut left_out);
        Ok(())
    }

    /// A run's documents, each held to the index, and the manifest to the run id and to itself.
    fn documents(&self, id: Digest) -> Result<(Manifest, Documents), Fault> {
        self.check_marker()?;
        let damaged = |what: &str| {
            Fault::Lasting(format!("its {what} in {} is damaged or missing", self.name()), MEND)
        };
        let absent = || wrong_call(format!("{} holds no run {}", self.name(), id.short()), None);
        let index = self.read(&format!("runs/{id}/index"), 1 << 16)?.ok_or_else(absent)?;
        let index: BTreeMap<String, Digest> =
            open_sealed(&index).ok_or_else(|| damaged("index"))?;
        let mut names = vec![MANIFEST, PLAN, SUMMARY, REPORT, RECEIPT];
        names.extend(
            [LOCK, TIMESTAMP, ENVIRONMENT].into_iter().filter(|name| index.contains_key(*name)),
        );
        let documents = each(&names, ABREAST, |&name| {
            let expected = if name == MANIFEST { Some(&id) } else { index.get(name) };
            let bytes = self.read(&format!("runs/{id}/{name}"), DOCUMENT)?;
            let bytes =
                bytes.filter(|bytes| name == RECEIPT || expected == Some(&Digest::of(bytes)));
            bytes.map(|bytes| (name, bytes)).ok_or_else(|| damaged(name))
        })?;
        let manifest = Manifest::parse(&documents[0].1)
            .map_err(|error| Fault::Lasting(format!("the manifest: {error}"), None))?;
        let is_sound = manifest.nodes.iter().all(|node| node.key == node.recipe.key())
            && manifest.folders.iter().all(|(digest, listing)| {
                listing.validate().is_ok() && listing.artifact().digest == *digest
            });
        if is_sound { Ok((manifest, documents)) } else { Err(damaged(MANIFEST)) }
    }
}
