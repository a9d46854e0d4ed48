//! What a store can be filled from. `arbiter-remote` implements these traits, so that whoever
//! only calls them builds no network code.

use arbiter_artifacts::{Artifact, Digest, Key};
use serde::{Deserialize, Serialize};

use crate::{Batch, Outputs, Record, Store, StoreError};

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

    /// The commit at which the branch or the tag in `address` gave `input`, if the store has a note
    /// of that. Nothing is asked of the network.
    fn commit(&self, _store: &Store, _address: &str, _input: &Artifact) -> Option<String> {
        None
    }
}

/// A record as it travels between machines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// The outputs.
    pub outputs: Outputs,
    /// The text of [`Record::environment`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// As [`Record::is_carried`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_carried: bool,
}

impl Offer {
    /// What other machines are told of a record; none if its environment is lost.
    pub fn of(record: Record, store: &Store) -> Option<Self> {
        let environment = match record.environment {
            Some(digest) => Some(String::from_utf8(store.environment(digest)?).ok()?),
            None => None,
        };
        Some(Self { outputs: record.outputs, environment, is_carried: record.is_carried })
    }

    /// Its record, as one from the cache `origin`. Unless the store is only read, the batch gets its
    /// environment.
    pub fn record(
        &self,
        key: Key,
        origin: &str,
        store: &Store,
        batch: &mut Batch,
    ) -> Result<Record, StoreError> {
        let text = self.environment.as_ref().filter(|_| store.is_writable());
        let environment =
            text.map(|it| store.keep_environment(it.as_bytes(), batch)).transpose()?;
        let (origin, is_carried) = (Some(origin.to_owned()), self.is_carried);
        Ok(Record { origin, environment, is_carried, ..Record::new(key, self.outputs.clone()) })
    }
}

/// A cache that others have pushed to.
pub trait RemoteCache: Send + Sync {
    /// Its address, without credentials.
    fn name(&self) -> &str;

    /// What it records for each key, in order: one offer for each environment.
    /// A damaged record counts as none.
    fn records(&self, keys: &[Key]) -> Result<Vec<Vec<Offer>>, RemoteError>;

    /// Brings into the store those of the objects that it lacks; a folder's object is its listing.
    /// Gives those that the cache could not supply, each with a sentence that says why.
    fn fetch(
        &self,
        store: &Store,
        objects: &[Artifact],
    ) -> Result<Vec<(Digest, String)>, RemoteError>;
}
