//! Putting a bundle's run into a store.

use std::collections::HashSet;

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::Manifest;
use arbiter_bundle::Contents;
use arbiter_bundle::names::{DOCUMENTS, SUMS};
use arbiter_store::{Batch, Store, StoreError, StoredRun};

use crate::EngineError;

/// Records the run `id`, whose `contents` have been verified, with the files that
/// it has. No node gets a record, so nothing becomes cached.
pub fn import(
    store: &Store,
    id: Digest,
    manifest: &Manifest,
    contents: &Contents,
) -> Result<StoredRun, EngineError> {
    import_files(store, manifest, contents, &|| false)?;
    let mut documents = Vec::new();
    for name in DOCUMENTS.into_iter().filter(|name| *name != SUMS) {
        if let Some(member) = contents.get(name) {
            let read = member.read().map_err(|source| StoreError::Io { path: name.into(), source });
            documents.push((name, read?));
        }
    }
    Ok(store.save_run(id, &documents)?)
}

/// Copies the inputs and outputs that `contents` has, and hashes them again.
pub(crate) fn import_files(
    store: &Store,
    manifest: &Manifest,
    contents: &Contents,
    stop: &dyn Fn() -> bool,
) -> Result<(), EngineError> {
    let (mut batch, mut seen) = (Batch::default(), HashSet::new());
    for (name, file) in manifest.files() {
        if stop() {
            return Err(EngineError::Interrupted);
        }
        if let Some(member) = contents.get(&name).filter(|_| seen.insert(file.digest)) {
            let unreadable = |source| StoreError::Io { path: name.clone().into(), source };
            store.receive(file, member.reader().map_err(unreadable)?, &mut batch)?;
        }
    }
    for listing in manifest.folders.values() {
        store.add_bytes(&listing.to_bytes(), &mut batch)?;
    }
    Ok(store.commit(batch)?)
}
