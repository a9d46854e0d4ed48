//! What a store can be filled from. `arbiter-remote` implements these traits, so that whoever
//! only calls them builds no network code.

use arbiter_artifacts::{Artifact, Digest, Key};

use crate::{Outputs, Store, StoreError};

/// Why a transfer failed. No message holds a credential or an address's query.
#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    /// An address or a setting is wrong, so nothing was sent.
    #[error("{message}")]
    Call {
        /// What is wrong.
        message: String,
        /// What to do about it.
        hint: Option<&'static str>,
    },
    /// The other side could not be reached, refused, or sent something else.
    #[error("{message}")]
    Failed {
        /// What happened.
        message: String,
        /// What to do about it.
        hint: Option<&'static str>,
    },
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The user asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl RemoteError {
    /// What to do about it.
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::Call { hint, .. } | Self::Failed { hint, .. } => *hint,
            Self::Store(error) => error.hint(),
            Self::Interrupted => None,
        }
    }
}

/// Brings the files that addresses name into a store.
pub trait Downloader: Send + Sync {
    /// The file at `address`, which is downloaded unless the store has it. A lock's `locked`
    /// bytes are preferred to what the address serves now. A store that is open only for reading
    /// gives none for a file that it lacks, and nothing is asked of the network.
    fn obtain(
        &self,
        store: &Store,
        address: &str,
        locked: Option<&Artifact>,
    ) -> Result<Option<Artifact>, RemoteError>;
}

/// A cache that others have pushed to.
pub trait RemoteCache: Send + Sync {
    /// Its address, without credentials.
    fn name(&self) -> &str;

    /// The outputs that it records for each key, in order. A damaged record counts as none.
    fn records(&self, keys: &[Key]) -> Result<Vec<Option<Outputs>>, RemoteError>;

    /// Brings into the store those of the objects that it lacks; a folder's object is its listing.
    /// Gives those that the cache could not supply, each with a sentence that says why.
    fn fetch(
        &self,
        store: &Store,
        objects: &[Artifact],
    ) -> Result<Vec<(Digest, String)>, RemoteError>;
}
