//! What each address gave when it was downloaded, and downloads that are under way.

use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use arbiter_artifacts::{Artifact, Digest, Listing};
use serde::{Deserialize, Serialize};

use crate::error::StoreError;
use crate::{Batch, KeyLock, Store, files};

/// What an address gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Download {
    /// The file or the folder.
    pub artifact: Artifact,
    /// What the server called that version of it, such as an ETag or a commit.
    pub validator: Option<String>,
    /// When the address was last seen to give it, in seconds since 1970. The first release kept none.
    #[serde(default)]
    pub time: Option<u64>,
}

impl Download {
    /// What an address has given just now.
    pub fn new(artifact: Artifact, validator: Option<String>) -> Self {
        Self { artifact, validator, time: UNIX_EPOCH.elapsed().ok().map(|it| it.as_secs()) }
    }

    /// How long ago that was.
    pub fn age(&self) -> Option<Duration> {
        Some(UNIX_EPOCH.elapsed().ok()?.saturating_sub(Duration::from_secs(self.time?)))
    }
}

impl Store {
    /// What the address whose digest is `name` gave. The object may be gone since.
    pub fn download(&self, name: Digest) -> Option<Download> {
        files::unseal(&self.path("downloads", name))
    }

    /// Adds to the batch what the address whose digest is `name` gave.
    pub fn note_download(
        &self,
        name: Digest,
        download: &Download,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let note = self.write_aside(&files::seal(download), self.path("downloads", name))?;
        batch.pointers.push(note);
        Ok(())
    }

    /// Adds to the batch a folder whose files are in the store already.
    pub fn add_listing(
        &self,
        listing: &Listing,
        batch: &mut Batch,
    ) -> Result<Artifact, StoreError> {
        self.add_bytes(&listing.to_bytes(), batch).map(|_| listing.artifact())
    }

    /// Takes the right to download `name`, and gives the path of its unfinished file, which
    /// outlives the process. None while someone else has that right.
    pub fn try_partial(&self, name: Digest) -> Result<Option<(PathBuf, KeyLock)>, StoreError> {
        self.workspace()?;
        let name = format!("{name}.part");
        Ok(self.try_lock_named(&name)?.map(|lock| (self.path("downloads", &name), lock)))
    }
}
