//! A run that was checked out of a bundle. Its results get no records, so no other plan is served
//! them by key.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use arbiter_artifacts::{Artifact, Digest, Listing};

use crate::commit::Move;
use crate::error::{At, StoreError};
use crate::{Batch, Store, files};

/// In the run's folder: the nodes whose results a checkout still takes from it.
const CHECKOUT: &str = "checkout";

impl Store {
    /// Adds the bytes of `file` to the batch, if `source`, which messages call `name`, gives them.
    pub fn receive(
        &self,
        file: &Artifact,
        (source, name): (impl Read, &Path),
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let from = self.workspace()?.fresh_path();
        let copy = std::fs::File::create_new(&from).at(&from)?;
        if Digest::of_copy(source.take(file.size), copy).at(name)? != (file.digest, file.size) {
            return Err(StoreError::Refused(format!("{} changed as it was read", name.display())));
        }
        self.sharing.apply_to_object(&from)?;
        batch.contents.push(Move { from, to: self.object_path(file.digest) });
        Ok(())
    }

    /// Adds a folder's listing to the batch.
    pub fn receive_listing(&self, listing: &Listing, batch: &mut Batch) -> Result<(), StoreError> {
        self.add_bytes(&listing.to_bytes(), batch).map(drop)
    }

    /// The nodes whose results are on offer from this run; none unless it was checked out.
    pub fn offered(&self, run: Digest) -> Option<BTreeSet<String>> {
        files::unseal(&self.path("runs", run).join(CHECKOUT))
    }

    /// Says which nodes of a recorded run are on offer.
    pub fn offer(&self, run: Digest, nodes: &BTreeSet<String>) -> Result<(), StoreError> {
        let (path, mut batch) = (self.path("runs", run).join(CHECKOUT), Batch::default());
        batch.contents.push(self.write_aside(&files::seal(nodes), path)?);
        self.commit(batch)
    }
}
