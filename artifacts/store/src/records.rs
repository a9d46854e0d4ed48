//! Key to output digests, and the other things kept by key: locks and snapshots.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use arbiter_artifacts::{Artifact, Key};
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

    /// Where the node with `key` keeps what lets it resume.
    pub fn snapshot_path(&self, key: Key) -> PathBuf {
        self.path("snapshots", key)
    }
}
