//! A run that was checked out of a bundle. Its results get no records, so no other plan is served
//! them by key.

use std::collections::BTreeSet;
use std::io::Read;

use arbiter_artifacts::{Artifact, Digest};

use crate::commit::Move;
use crate::error::{At, StoreError};
use crate::{Batch, Store, files};

/// In the run's folder: the nodes whose results a checkout still takes from it.
const CHECKOUT: &str = "checkout";

impl Store {
    /// Adds the bytes of `file` to the batch, if `source` gives them.
    pub fn receive(
        &self,
        file: &Artifact,
        source: impl Read,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let from = self.workspace()?.fresh_path();
        let copy = std::fs::File::create_new(&from).at(&from)?;
        if Digest::of_copy(source.take(file.size), copy).at(&from)? != (file.digest, file.size) {
            return Err(StoreError::Damaged(file.digest));
        }
        self.sharing.apply_to_object(&from)?;
        batch.contents.push(Move { from, to: self.object_path(file.digest) });
        Ok(())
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
