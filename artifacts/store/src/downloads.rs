//! What each address gave when it was downloaded, and downloads that are under way.

use std::path::PathBuf;

use arbiter_artifacts::{Artifact, Digest};
use serde::{Deserialize, Serialize};

use crate::error::StoreError;
use crate::{Batch, KeyLock, Store, files};

/// What an address gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Download {
    /// The file.
    pub artifact: Artifact,
    /// What the server called that version of it, such as an ETag.
    pub validator: Option<String>,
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

    /// Takes the right to download `name`, and gives the path of its unfinished file, which
    /// outlives the process. None while someone else has that right.
    pub fn try_partial(&self, name: Digest) -> Result<Option<(PathBuf, KeyLock)>, StoreError> {
        self.workspace()?;
        let name = format!("{name}.part");
        Ok(self.try_lock_named(&name)?.map(|lock| (self.path("downloads", &name), lock)))
    }
}
