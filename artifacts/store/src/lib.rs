//! The cache: key to output digests, and digest to bytes. `docs/store.md` describes its layout.
//!
//! Three rules make it safe to kill a run at any moment. Bytes are published before the record
//! that names them, and records before the manifest. Each is written aside, synced, then renamed.
//! Whatever is read is hashed again. Only a record or a run that names the remote cache that it
//! came from may be ahead of its bytes.

mod check;
mod collect;
mod commit;
mod copy;
mod downloads;
mod error;
mod files;
mod intake;
mod jobs;
mod memo;
mod objects;
mod records;
mod remote;
mod runs;
mod scratch;

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::RwLock;

pub use check::Checked;
pub use collect::{CollectOptions, Collected};
pub use commit::Batch;
pub use downloads::Download;
use error::At;
pub use error::StoreError;
pub use files::{open_sealed, seal};
pub use jobs::JobFolder;
pub use memo::{Memo, Stamp};
pub use records::{KeyLock, Outputs, Record};
pub use remote::{Downloader, RemoteCache, RemoteError, is_address};
pub use runs::{StoredRun, Visit};
pub use scratch::Scratch;
use scratch::Workspace;

/// The folder of this layout inside a store.
const LAYOUT: &str = "v1";
const FOLDERS: [&str; 11] = [
    "objects",
    "records",
    "runs",
    "history",
    "memos",
    "downloads",
    "logs",
    "snapshots",
    "damaged",
    "locks",
    "tmp",
];

/// How a store is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Changes nothing, and creates nothing: a store that is not there reads as empty.
    Read,
    /// Adds to the store, beside any number of other readers and writers.
    Write,
    /// Removes from the store, alone.
    Remove,
}

/// An open store.
#[derive(Debug)]
pub struct Store {
    root: PathBuf,
    access: Access,
    /// Declared before the lock, so that it is cleared while the lock is still held.
    workspace: Option<Workspace>,
    /// Objects whose commit is under way, by their final paths, and where they can be read meanwhile.
    early: RwLock<BTreeMap<PathBuf, PathBuf>>,
    _lock: Option<File>,
}

impl Store {
    /// Opens the store in `folder`. If another process is in the way, calls `waiting`, then waits.
    pub fn open(folder: &Path, access: Access, waiting: &dyn Fn()) -> Result<Self, StoreError> {
        let root = std::path::absolute(folder).at(folder)?.join(LAYOUT);
        let path = root.join("lock");
        let lock = if access == Access::Read {
            File::open(&path).ok()
        } else {
            create_layout(&root)?;
            Some(File::options().read(true).append(true).create(true).open(&path).at(&path)?)
        };
        if let Some(lock) = &lock {
            let alone = access == Access::Remove;
            let taken = match if alone { lock.try_lock() } else { lock.try_lock_shared() } {
                Err(TryLockError::WouldBlock) => {
                    waiting();
                    if alone { lock.lock() } else { lock.lock_shared() }
                }
                other => other.map_err(std::io::Error::from),
            };
            // Where nobody can lock, nobody can remove either, so reading is safe.
            if let (Err(source), false) = (taken, access == Access::Read) {
                return Err(StoreError::NoLocks { path, source });
            }
        }
        let workspace =
            (access != Access::Read).then(|| Workspace::claim(&root.join("tmp"))).transpose()?;
        Ok(Self { root, access, workspace, early: RwLock::default(), _lock: lock })
    }

    /// The folder that the store was opened with, as an absolute path.
    pub fn folder(&self) -> &Path {
        self.root.parent().unwrap_or(&self.root)
    }

    /// Whether anything can be added.
    pub fn is_writable(&self) -> bool {
        self.access != Access::Read
    }

    fn path(&self, folder: &str, name: impl ToString) -> PathBuf {
        self.root.join(folder).join(name.to_string())
    }

    fn workspace(&self) -> Result<&Workspace, StoreError> {
        self.workspace.as_ref().ok_or(StoreError::ReadOnly)
    }

    /// A fresh, empty folder on the store's file system, removed when dropped.
    pub fn scratch(&self) -> Result<Scratch, StoreError> {
        Scratch::create(self.workspace()?.fresh_path())
    }
}

fn create_layout(root: &Path) -> Result<(), StoreError> {
    let mut created = false;
    for folder in FOLDERS.map(|name| root.join(name)).iter().filter(|folder| !folder.is_dir()) {
        fs::create_dir_all(folder).at(folder)?;
        created = true;
    }
    if created {
        let ignore = root.join(".gitignore");
        fs::write(&ignore, "*\n").at(&ignore)?;
        root.ancestors().take(2).try_for_each(files::sync)?;
    }
    Ok(())
}
