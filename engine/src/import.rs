//! Putting a bundle's run into a store.

use std::path::Path;

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::Manifest;
use arbiter_bundle::Contents;
use arbiter_bundle::names::{DOCUMENTS, SUMS};
use arbiter_store::{Batch, Store, StoreError, StoredRun};

/// Records the run `id`, whose `contents` have been verified and lie on disk, with the files that
/// it has. No node gets a record, so nothing becomes cached.
pub fn import(
    store: &Store,
    id: Digest,
    manifest: &Manifest,
    contents: &Contents,
) -> Result<StoredRun, StoreError> {
    let (mut batch, mut memo) = (Batch::default(), store.memo(Path::new("")));
    for (name, file) in manifest.files() {
        let Some(path) = contents.get(&name).and_then(|member| member.path()) else { continue };
        if store.snapshot(path, &[], &mut memo, &mut batch)?.0.digest != file.digest {
            return Err(StoreError::Damaged(file.digest));
        }
    }
    for listing in manifest.folders.values() {
        store.add_bytes(&listing.to_bytes(), &mut batch)?;
    }
    store.commit(batch)?;
    let mut documents = Vec::new();
    for name in DOCUMENTS.into_iter().filter(|name| *name != SUMS) {
        if let Some(member) = contents.get(name) {
            let read = member.read().map_err(|source| StoreError::Io { path: name.into(), source });
            documents.push((name, read?));
        }
    }
    store.save_run(id, &documents)
}
