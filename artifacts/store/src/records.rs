//! Key to output digests, and the other things kept by key: locks, logs and snapshots.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use arbiter_artifacts::{Artifact, Digest, Key};
use serde::{Deserialize, Serialize};

use crate::error::{At, StoreError};
use crate::{Batch, Store, files, layout};

/// What a node made, by port.
pub type Outputs = BTreeMap<String, Artifact>;

/// What the node with one key made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The key.
    pub key: Key,
    /// The outputs.
    pub outputs: Outputs,
    /// The remote cache that it was taken from, which holds any bytes that the store lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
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
    /// The record of `key`, whether or not its outputs are there.
    pub fn recorded(&self, key: Key) -> Option<Record> {
        files::unseal::<Record>(&self.path("records", key)).filter(|record| record.key == key)
    }

    /// The outputs recorded for `key`, if all of them are still there.
    pub fn lookup(&self, key: Key) -> Result<Option<Outputs>, StoreError> {
        let Some(Record { outputs, .. }) = self.recorded(key) else { return Ok(None) };
        for artifact in outputs.values() {
            if !self.holds(artifact)? {
                return Ok(None);
            }
        }
        Ok(Some(outputs))
    }

    /// Adds to the batch the record of `key`, whose outputs the batch holds.
    pub fn record(&self, key: Key, outputs: &Outputs, batch: &mut Batch) -> Result<(), StoreError> {
        self.keep(&Record { key, outputs: outputs.clone(), origin: None }, batch)
    }

    /// Adds a record to the batch.
    pub fn keep(&self, record: &Record, batch: &mut Batch) -> Result<(), StoreError> {
        let path = self.path("records", record.key);
        batch.pointers.push(self.write_aside(&files::seal(record), path)?);
        Ok(())
    }

    /// Removes the record of `key`, unless the store was opened for reading.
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

    /// Where the log of the attempt that made `key` is kept, if it printed anything.
    pub fn log_path(&self, key: Key) -> PathBuf {
        self.path("logs", format!("{key}.log"))
    }

    /// Where the log of a node called `node` can be read, if its last attempt failed. No manifest
    /// gives the key of such a node.
    pub fn failed_log_path(&self, node: &str) -> PathBuf {
        self.path("logs", format!("{}.last", Digest::of(node.as_bytes())))
    }

    /// Moves a log from a [`crate::Scratch`] into the store, and gives its path unless it is empty.
    pub fn keep_log(
        &self,
        key: Key,
        node: &str,
        failed: bool,
        log: &Path,
    ) -> Result<Option<PathBuf>, StoreError> {
        let failed_name = format!("{key}.failed.log");
        let kept = if failed { self.path("logs", &failed_name) } else { self.log_path(key) };
        let _ = fs::remove_file(self.failed_log_path(node));
        if !fs::metadata(log).is_ok_and(|log| log.len() > 0) {
            return files::remove(&kept).at(&kept).map(|()| None);
        }
        self.sharing.apply(log)?;
        fs::rename(log, &kept).at(&kept)?;
        if failed {
            let _ = std::os::unix::fs::symlink(failed_name, self.failed_log_path(node));
        }
        Ok(Some(kept))
    }

    /// Where the node with `key` keeps what lets it resume.
    pub fn snapshot_path(&self, key: Key) -> PathBuf {
        self.path("snapshots", key)
    }
}
