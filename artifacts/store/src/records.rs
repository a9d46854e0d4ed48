//! Key to output digests, and the other things kept by key: locks and snapshots.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use arbiter_artifacts::{Artifact, Digest, Key};
use serde::{Deserialize, Serialize};

use crate::error::{At, StoreError};
use crate::{Batch, Store, files, layout};

/// What a node made, by port.
pub type Outputs = BTreeMap<String, Artifact>;

/// A key keeps the records of this many environments.
const ENVIRONMENTS: usize = 8;

/// What the node with one key made, in one environment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The key.
    pub key: Key,
    /// The outputs.
    pub outputs: Outputs,
    /// The remote cache that it was taken from, which holds any bytes that the store lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The document on what else it depends on, if it ran a program. Any machine can check that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<Digest>,
    /// The documents that say the same by the paths of the machine that made it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observed: Vec<Digest>,
    /// Whether its command resumed from a state that was carried over a change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_carried: bool,
}

impl Record {
    /// The record of a node that was made here, and depends on nothing but its key.
    pub fn new(key: Key, outputs: Outputs) -> Self {
        let (origin, environment, observed, is_carried) = Default::default();
        Self { key, outputs, origin, environment, observed, is_carried }
    }
}

/// The file of one key.
#[derive(Serialize, Deserialize)]
pub(crate) struct Records {
    #[serde(flatten)]
    pub latest: Record,
    /// Those of other environments, the latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Record>,
}

/// The right to compute one key, or to make one download. The system releases it if the process dies.
#[derive(Debug)]
pub struct KeyLock {
    path: PathBuf,
    _file: File,
}

impl Drop for KeyLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Store {
    /// The records of `key`, the latest first, whether or not their outputs are there.
    pub fn records(&self, key: Key) -> Vec<Record> {
        match files::unseal::<Records>(&self.path("records", key)) {
            Some(Records { latest, earlier }) if latest.key == key => {
                [latest].into_iter().chain(earlier).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The latest record of `key` that `counts`, and all of whose outputs are still there.
    pub fn lookup(
        &self,
        key: Key,
        counts: impl Fn(&Record) -> bool,
    ) -> Result<Option<Record>, StoreError> {
        for record in self.records(key).into_iter().filter(counts) {
            if self.lacking(record.outputs.values())?.is_empty() {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// Adds records of one key to the batch. Each replaces any that has the same environment.
    pub fn keep(&self, records: &[Record], batch: &mut Batch) -> Result<(), StoreError> {
        let Some((latest, others)) = records.split_first() else { return Ok(()) };
        let is_other = |old: &Record| {
            let is_same =
                |new: &Record| (new.environment, &new.observed) == (old.environment, &old.observed);
            old.environment.is_some() && !records.iter().any(is_same)
        };
        let kept = self.records(latest.key).into_iter().filter(is_other);
        let earlier = others.iter().cloned().chain(kept).take(ENVIRONMENTS - 1).collect();
        let bytes = files::seal(&Records { latest: latest.clone(), earlier });
        batch.pointers.push(self.write_aside(&bytes, self.path("records", latest.key))?);
        Ok(())
    }

    /// A document on an environment; none if it is missing or damaged.
    pub fn environment(&self, digest: Digest) -> Option<Vec<u8>> {
        let bytes = files::read(&self.path("environments", digest)).ok()??;
        (Digest::of(&bytes) == digest).then_some(bytes)
    }

    /// Adds such a document to the batch, unless the store has it. Many records share each.
    pub fn keep_environment(&self, bytes: &[u8], batch: &mut Batch) -> Result<Digest, StoreError> {
        let digest = Digest::of(bytes);
        let path = self.path("environments", digest);
        if files::read(&path).ok().flatten().is_none_or(|there| there != bytes) {
            self.sharing.create_folder(&self.root.join("environments"))?;
            batch.contents.push(self.write_aside(bytes, path)?);
        }
        Ok(digest)
    }

    /// Removes the records of `key`, unless the store was opened for reading.
    pub fn forget(&self, key: Key) -> Result<(), StoreError> {
        let path = self.path("records", key);
        if self.is_writable() { files::remove(&path).at(&path) } else { Ok(()) }
    }

    /// Takes the right to compute `key`; none while someone else has it.
    pub fn try_lock(&self, key: Key) -> Result<Option<KeyLock>, StoreError> {
        self.try_lock_named(&key.to_string())
    }

    pub(crate) fn try_lock_named(&self, name: &str) -> Result<Option<KeyLock>, StoreError> {
        use std::os::unix::fs::MetadataExt;
        let path = self.path("locks", name);
        let file = layout::open_lock(&path, self.sharing)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(source)) => Err(StoreError::NoLocks { path, source }),
            // The last holder removes the file, and a lock on a removed file keeps nobody out.
            Ok(()) if file.metadata().at(&path)?.nlink() == 0 => Ok(None),
            Ok(()) => Ok(Some(KeyLock { path, _file: file })),
        }
    }

    /// Where the node with `key` keeps what lets it resume.
    pub fn snapshot_path(&self, key: Key) -> PathBuf {
        self.path("snapshots", key)
    }

    /// Removes that snapshot, and the numbered outputs beside it. What stays is left to `gc`.
    pub fn remove_snapshot(&self, key: Key) {
        let path = self.snapshot_path(key);
        let _ = fs::remove_file(&path);
        let mut number = 0;
        while fs::remove_file(path.with_extension(number.to_string())).is_ok() {
            number += 1;
        }
    }
}
