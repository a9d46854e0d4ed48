//! What can go wrong with a store.

use std::io;
use std::path::{Path, PathBuf};

use arbiter_artifacts::Digest;

/// What can go wrong with a store.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The file system refused.
    #[error("{}: {source}", .path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// The folder holds this, which Arbiter did not make, where a store's files would lie.
    #[error("this is no store: Arbiter did not make {}", .found.display())]
    NotAStore {
        /// The file or folder.
        found: PathBuf,
    },
    /// The file system has no locks.
    #[error("the store's file system cannot lock {}: {source}", .path.display())]
    NoLocks {
        /// The lock file.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// An object's bytes are gone, or are not those that its digest names.
    #[error("object {0} in the store is damaged or missing")]
    Damaged(Digest),
    /// An object that a remote cache's record names did not arrive.
    #[error("object {0} could not be fetched from the remote cache")]
    Unfetched(Digest),
    /// A document of a recorded run is gone or damaged.
    #[error("{document} of run {} is damaged or missing", .run.short())]
    DamagedRun {
        /// The run id.
        run: Digest,
        /// The document's file name.
        document: String,
    },
    /// No recorded run, or more than one, answers to a name.
    #[error("{0}")]
    NoSuchRun(String),
    /// Something that cannot be an artifact.
    #[error("{0}")]
    Refused(String),
    /// The store was not opened for what was asked.
    #[error("the store was not opened for that kind of change")]
    ReadOnly,
}

impl StoreError {
    /// What to do about it.
    pub fn hint(&self) -> Option<&'static str> {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        match self {
            Self::Io { source, .. } if matches!(source.kind(), StorageFull | QuotaExceeded) => {
                Some(
                    "make room, with `arbiter gc` for instance, and run again; finished nodes stay cached",
                )
            }
            Self::Io { source, .. } if source.kind() == io::ErrorKind::PermissionDenied => {
                Some("in a shared store, its owner can mend this with `chmod -R g+rwX`")
            }
            Self::NotAStore { .. } => {
                Some("name a store, or a new folder, with --store or ARBITER_STORE")
            }
            Self::NoLocks { .. } => {
                Some("put the store on a file system with locks, using --store or ARBITER_STORE")
            }
            Self::Damaged(_) | Self::DamagedRun { .. } => Some(
                "`arbiter store check --repair` sets damage aside, and running the plan again remakes it",
            ),
            Self::NoSuchRun(_) => Some("`arbiter runs` lists the runs in the store"),
            _ => None,
        }
    }
}

/// Adds the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, StoreError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|source| StoreError::Io { path: path.to_owned(), source })
    }
}
