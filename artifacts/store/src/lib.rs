//! The cache: key to output digests, and digest to bytes. `docs/store.md` describes its layout.
//!
//! Three rules make it safe to kill a run at any moment. Bytes are published before the record
//! that names them, and records before the manifest. Each is written aside, synced, then renamed.
//! Whatever is read is hashed again. Only a record or a run that names the remote cache that it
//! came from may be ahead of its bytes.

mod attempts;
mod check;
mod collect;
mod commit;
mod copy;
mod downloads;
mod error;
mod files;
mod imports;
mod intake;
mod jobs;
mod layout;
mod lending;
mod litter;
mod logs;
mod medium;
mod memo;
mod names;
mod objects;
mod records;
mod remote;
mod runs;
mod scratch;
mod secrets;
mod sharing;
mod states;
mod visits;
mod withheld;

use std::collections::{BTreeMap, HashSet};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, RwLock};

use arbiter_artifacts::Digest;
pub use attempts::Attempts;
pub use check::Checked;
pub use collect::{CollectOptions, Collected};
pub use commit::Batch;
pub use downloads::Download;
use error::At;
pub use error::StoreError;
pub use files::{open_sealed, seal};
pub use jobs::JobFolder;
pub use logs::{Ended, LastAttempt};
pub use memo::{Memo, Stamp};
pub use names::check_run_name;
pub use records::{KeyLock, Outputs, Record};
pub use remote::{Downloader, Offer, RemoteCache, RemoteError};
pub use runs::StoredRun;
pub use scratch::Scratch;
use scratch::Workspace;
use sharing::Sharing;
pub use states::States;
pub use visits::{Call, Visit};

/// How a store is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Changes nothing, and creates nothing: a store that is not there reads as empty.
    Read,
    /// Adds to the store, beside any number of other readers and writers.
    Write,
    /// Removes from the store, alone. This takes no room, so it works on a full disk.
    Remove,
}

/// An open store.
#[derive(Debug)]
pub struct Store {
    root: PathBuf,
    access: Access,
    sharing: Sharing,
    /// Declared before the lock, so that it is cleared while the lock is still held.
    workspace: Option<Workspace>,
    /// Objects whose commit is under way, by their final paths, and where they can be read meanwhile.
    early: RwLock<BTreeMap<PathBuf, PathBuf>>,
    /// The objects that this process has hashed, each with its inode.
    hashed: Mutex<HashSet<(Digest, u64)>>,
    _lock: Option<File>,
}

impl Store {
    /// Opens the store in `folder`. If another process is in the way, calls `waiting`, then waits.
    /// A folder that holds other things where a store's would lie is refused.
    pub fn open(folder: &Path, access: Access, waiting: &dyn Fn()) -> Result<Self, StoreError> {
        let root = std::path::absolute(folder).at(folder)?.join(layout::LAYOUT);
        layout::recognise(&root)?;
        if access == Access::Write {
            layout::create(&root)?;
        }
        let (path, sharing) = (root.join(layout::LOCK), Sharing::of(&root));
        let lock = if access == Access::Read || !root.exists() {
            File::open(&path).ok()
        } else {
            Some(layout::open_lock(&path, sharing)?)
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
            (access == Access::Write).then(|| Workspace::claim(&root.join("tmp"), sharing));
        let workspace = workspace.transpose()?;
        let (early, hashed) = Default::default();
        Ok(Self { root, access, sharing, workspace, early, hashed, _lock: lock })
    }

    /// Whether a store has been made in the folder.
    pub fn exists(&self) -> bool {
        self.root.exists()
    }

    /// The folder that the store was opened with, as an absolute path.
    pub fn folder(&self) -> &Path {
        self.root.parent().unwrap_or(&self.root)
    }

    /// Whether anything can be added.
    pub fn is_writable(&self) -> bool {
        self.access == Access::Write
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
