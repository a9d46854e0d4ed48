//! What a run and a job on another machine tell each other. It outlives both, so that a later run
//! finds the job, and `gc` knows what the job needs.

use std::fs;
use std::path::{Path, PathBuf};

use arbiter_artifacts::{Artifact, Key};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::error::{At, StoreError};
use crate::{Batch, Store, files};

#[derive(Serialize, Deserialize)]
struct Document<T> {
    needs: Vec<Artifact>,
    body: T,
}

/// The documents of one job that computes one key.
#[derive(Debug)]
pub struct JobFolder<'a> {
    store: &'a Store,
    key: Key,
    name: String,
}

impl Store {
    /// The folder of the job called `name`, whether or not it exists.
    pub fn job(&self, key: Key, name: &str) -> JobFolder<'_> {
        JobFolder { store: self, key, name: name.to_owned() }
    }

    /// The jobs for `key` whose outcome no run has taken yet.
    pub fn jobs(&self, key: Key) -> Result<Vec<JobFolder<'_>>, StoreError> {
        let prefix = format!("{key}.");
        let folders = files::entries(&self.root.join("jobs"))?;
        let names = folders.iter().filter_map(|(name, _)| name.strip_prefix(&prefix));
        Ok(names.map(|name| self.job(key, name)).collect())
    }
}

/// All that the documents in a job's folder need.
pub(crate) fn needs(folder: &Path) -> impl Iterator<Item = Artifact> {
    let paths = files::entries(folder).unwrap_or_default().into_iter();
    let documents = paths.filter_map(|(_, path)| files::unseal::<Document<IgnoredAny>>(&path));
    documents.flat_map(|document| document.needs)
}

impl JobFolder<'_> {
    /// The job's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn folder(&self) -> PathBuf {
        self.store.path("jobs", format!("{}.{}", self.key, self.name))
    }

    /// Where a file of the job lies.
    pub fn path(&self, file: &str) -> PathBuf {
        self.folder().join(file)
    }

    /// Where what the job prints is kept. It outlives the folder.
    pub fn log(&self) -> PathBuf {
        self.store.path("logs", format!("{}.{}.log", self.key, self.name))
    }

    /// Makes the folder.
    pub fn create(&self) -> Result<(), StoreError> {
        self.store.sharing.create_folder(&self.store.root.join("jobs"))?;
        self.store.sharing.create_folder(&self.folder())?;
        files::sync(&self.store.root.join("jobs"))
    }

    /// Publishes `batch`, and then a document. While that is there, `gc` keeps what it `needs`.
    pub fn publish(
        &self,
        document: &str,
        body: &impl Serialize,
        needs: Vec<Artifact>,
        mut batch: Batch,
    ) -> Result<(), StoreError> {
        let bytes = files::seal(&Document { needs, body });
        batch.pointers.push(self.store.write_aside(&bytes, self.path(document))?);
        self.store.commit(batch)
    }

    /// Replaces a document whose loss does no harm.
    pub fn jot(&self, document: &str, body: &impl Serialize) {
        let bytes = files::seal(&Document { needs: Vec::new(), body });
        let _ = self.store.replace(&bytes, self.path(document));
    }

    /// A document; none if it is missing or damaged.
    pub fn read<T: DeserializeOwned>(&self, document: &str) -> Option<T> {
        // Opening a folder makes an NFS client ask again what is in it.
        let _ = fs::File::open(self.folder());
        files::unseal::<Document<T>>(&self.path(document)).map(|document| document.body)
    }

    /// Removes one document.
    pub fn withdraw(&self, document: &str) -> Result<(), StoreError> {
        files::remove(&self.path(document)).at(&self.path(document))
    }

    /// Removes the folder. A worker that is still alive then has nowhere to report to.
    pub fn remove(&self) -> Result<(), StoreError> {
        // Moved aside first, so that a crash cannot leave half of it.
        let aside = self.store.workspace()?.fresh_path();
        match fs::rename(self.folder(), &aside) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            moved => moved.map(|()| drop(files::remove(&aside))).at(&self.folder()),
        }
    }
}
