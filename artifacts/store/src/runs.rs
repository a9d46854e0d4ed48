//! Finished runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::summary::Summary;

use crate::error::{At, StoreError};
use crate::{Batch, Store, files};

/// The digest of each document. It is written last, so a run with an index is whole.
pub(crate) const INDEX: &str = "index";
/// The one document that changes from one execution to the next, and so is not in the index.
const RECEIPT: &str = "receipt.json";
/// The remote cache that holds those of the run's files that the store lacks.
const ORIGIN: &str = "origin";
const WITHHELD: &str = "withheld.json";

/// A finished run in the store.
#[derive(Clone, Debug)]
pub struct StoredRun {
    id: Digest,
    folder: PathBuf,
    index: BTreeMap<String, Digest>,
}

impl StoredRun {
    /// The run id.
    pub fn id(&self) -> Digest {
        self.id
    }

    /// Where a document lies, for people to open.
    pub fn path(&self, document: &str) -> PathBuf {
        self.folder.join(document)
    }

    fn damaged(&self, document: &str) -> StoreError {
        StoreError::DamagedRun { run: self.id, document: document.to_owned() }
    }

    /// The verified bytes of one document, such as `plan.yaml`.
    pub fn document(&self, name: &str) -> Result<Vec<u8>, StoreError> {
        let expected = if name == "manifest.json" { Some(&self.id) } else { self.index.get(name) };
        files::read(&self.path(name))?
            .filter(|bytes| name == RECEIPT || expected == Some(&Digest::of(bytes)))
            .ok_or_else(|| self.damaged(name))
    }

    /// Whether it has this document.
    pub fn has(&self, document: &str) -> bool {
        self.index.contains_key(document)
    }

    /// Every document by name, the receipt too.
    pub fn documents(&self) -> Result<Vec<(&str, Vec<u8>)>, StoreError> {
        let names = self.index.keys().map(String::as_str).chain([RECEIPT]);
        names.map(|name| Ok((name, self.document(name)?))).collect()
    }

    /// Whether [`documents`](Self::documents) would succeed.
    pub fn is_whole(&self) -> bool {
        let is_sound = |(name, digest): (&String, &Digest)| {
            let expected = if name == "manifest.json" { self.id } else { *digest };
            Digest::of_file(&self.path(name)).is_ok_and(|found| found.0 == expected)
        };
        self.index.iter().all(is_sound) && self.path(RECEIPT).is_file()
    }

    /// The remote cache that holds those of its files that the store lacks, if it lacked any.
    pub fn origin(&self) -> Option<String> {
        files::unseal(&self.path(ORIGIN))
    }

    /// The files that it lacks because the bundle that they came from withheld them.
    pub fn withheld(&self) -> BTreeSet<String> {
        #[derive(serde::Deserialize)]
        struct Withheld {
            files: BTreeSet<String>,
        }
        let bytes = self.has(WITHHELD).then(|| self.document(WITHHELD).ok()).flatten();
        let document = bytes.and_then(|bytes| serde_json::from_slice::<Withheld>(&bytes).ok());
        document.map(|it| it.files).unwrap_or_default()
    }

    /// The manifest.
    pub fn manifest(&self) -> Result<Manifest, StoreError> {
        Manifest::parse(&self.document("manifest.json")?).map_err(|_| self.damaged("manifest.json"))
    }

    /// The summary.
    pub fn summary(&self) -> Result<Summary, StoreError> {
        serde_json::from_slice(&self.document("summary.json")?)
            .map_err(|_| self.damaged("summary.json"))
    }
}

impl Store {
    /// The run with this id.
    pub fn run(&self, id: Digest) -> Result<StoredRun, StoreError> {
        let mut run = StoredRun { id, folder: self.path("runs", id), index: BTreeMap::new() };
        run.index = files::try_unseal(&run.path(INDEX))?.ok_or_else(|| run.damaged("the index"))?;
        Ok(run)
    }

    /// The ids of all runs whose recording finished.
    pub fn run_ids(&self) -> Result<Vec<Digest>, StoreError> {
        let folders = files::entries(&self.root.join("runs"))?.into_iter();
        // One that cannot be looked into may well be whole.
        Ok(folders
            .filter(|(_, folder)| {
                folder.is_dir() && folder.join(INDEX).try_exists().unwrap_or(true)
            })
            .filter_map(|(name, _)| name.parse().ok())
            .collect())
    }

    /// The run that `name` means: `latest`, `latest~N` for the Nth before it, a name that it was
    /// given, or the start of an id.
    pub fn find_run(&self, name: &str) -> Result<StoredRun, StoreError> {
        let store = self.folder().display();
        let back = name.strip_prefix("latest~").and_then(|count| count.parse().ok());
        if let Some(back) = back.or((name == "latest").then_some(0)) {
            let mut seen = BTreeSet::new();
            let mut runs =
                self.visits()?.into_iter().map(|visit| visit.run).filter(|run| seen.insert(*run));
            let missing = match back {
                0 => format!("the store {store} holds no run"),
                _ => format!("the store {store} holds too few runs for `{name}`"),
            };
            return self.run(runs.nth(back).ok_or(StoreError::NoSuchRun(missing))?);
        }
        if let Some(id) = self.named(name) {
            return self.run(id);
        }
        let mut ids = self.run_ids()?;
        ids.retain(|id| !name.is_empty() && id.to_string().starts_with(&name.to_ascii_lowercase()));
        match ids[..] {
            [id] => self.run(id),
            [] => Err(StoreError::NoSuchRun(format!(
                "`{name}` is neither a bundle nor a run in the store {store}"
            ))),
            _ => Err(StoreError::NoSuchRun(format!(
                "{} runs start with `{name}`; give more digits",
                ids.len()
            ))),
        }
    }

    /// Records a finished run, whose nodes are already committed. `documents` holds
    /// `manifest.json`, whose digest is `id`, and `receipt.json`.
    pub fn save_run(
        &self,
        id: Digest,
        documents: &[(&str, Vec<u8>)],
    ) -> Result<StoredRun, StoreError> {
        let folder = self.path("runs", id);
        self.sharing.create_folder(&folder)?;
        files::sync(&self.root.join("records"))?;
        let mut batch = Batch::default();
        for (name, bytes) in documents {
            batch.contents.push(self.write_aside(bytes, folder.join(name))?);
        }
        let indexed = documents.iter().filter(|(name, _)| *name != RECEIPT);
        let index = indexed.map(|(name, bytes)| ((*name).to_owned(), Digest::of(bytes))).collect();
        batch.pointers.push(self.write_aside(&files::seal(&index), folder.join(INDEX))?);
        self.commit(batch)?;
        folder.ancestors().take(2).try_for_each(files::sync)?;
        Ok(StoredRun { id, folder, index })
    }

    /// Notes the remote cache that holds the rest of a run's files, or that the store has them all.
    pub fn set_origin(&self, id: Digest, origin: Option<&str>) -> Result<(), StoreError> {
        let folder = self.path("runs", id);
        let path = folder.join(ORIGIN);
        let Some(origin) = origin else { return files::remove(&path).at(&path) };
        self.sharing.create_folder(&folder)?;
        self.replace(&files::seal(&origin), path)
    }
}
