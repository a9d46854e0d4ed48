//! Stored runs that were read through a remote cache, and left some of their files there.

use arbiter_artifacts::Artifact;
use arbiter_remote::Cache;
use arbiter_store::{Access, RemoteCache, RemoteError, Store, StoredRun};

use crate::print;
use crate::transfers::Transfers;

/// The cache that the environment names.
pub(crate) fn usual_cache() -> Option<String> {
    std::env::var_os("ARBITER_REMOTE").map(|text| text.to_string_lossy().into_owned())
}

/// Fetches the files that the run lacks.
pub(crate) fn complete(store: &Store, run: &StoredRun) -> Result<(), RemoteError> {
    let Some(origin) = run.origin() else { return Ok(()) };
    let manifest = run.manifest()?;
    if store.lacking(manifest.artifacts().map(|(_, it)| it)).is_ok_and(|all| all.is_empty()) {
        return Ok(());
    }
    let (cache, store) = open(&origin, store)?;
    print::note(&format!("fetching the rest of run {} from {origin}", run.id().short()));
    cache.complete(&store, run.id()).map(drop)
}

/// Fetches those of the run's `files` that the store lacks.
pub(crate) fn fetch(store: &Store, run: &StoredRun, files: &[Artifact]) -> Result<(), RemoteError> {
    let lacking = store.lacking(files).unwrap_or_default();
    let Some(origin) = run.origin().filter(|_| !lacking.is_empty()) else { return Ok(()) };
    let (cache, store) = open(&origin, store)?;
    match cache.fetch(&store, &lacking)?.pop() {
        Some((_, message)) => Err(RemoteError::Failed { message, hint: None }),
        None => Ok(()),
    }
}

/// The cache called `origin`, and the store for writing. A name holds no password, so the usual
/// cache is preferred if it is the same.
fn open(origin: &str, store: &Store) -> Result<(Cache, Store), RemoteError> {
    let client = Transfers::default().client();
    let usual = usual_cache().and_then(|text| Cache::open(client.clone(), &text).ok());
    let usual = usual.filter(|usual| usual.name() == origin);
    let cache = usual.map_or_else(|| Cache::open(client, origin), Ok)?;
    Ok((cache, Store::open(store.folder(), Access::Write, &|| {})?))
}
