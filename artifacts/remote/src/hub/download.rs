//! Bringing a commit's files into a store, each held to the digest that the Hub lists for it.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use arbiter_artifacts::{Artifact, Digest, Entry as Listed, Listing};
use arbiter_store::{Batch, Download, Store};

use super::repository::{Entry, Named, Repository};
use crate::client::{Client, each};
use crate::fault::{Fault, at};
use crate::pin::Pin;
use crate::place::Place;
use crate::transfer::{Transfer, claim};

/// How many files move at once, as in `snapshot_download`.
const ABREAST: usize = 8;

/// The file or the folder that the repository's address names at `commit`, which is in the store
/// afterwards. A later call fetches only the files that this one did not finish.
pub(crate) fn download(
    client: &Client,
    repository: &Repository,
    commit: &str,
    store: &Store,
    meter: &(dyn Fn(u64, Option<u64>) + Sync),
) -> Result<Artifact, Fault> {
    let from = Commit { client, repository, commit, store };
    let files = match repository.find(commit)? {
        Named::File(file) => return from.file(&file, meter),
        Named::Folder(files) => files,
    };
    let total = files.iter().fold(0, |total, file| file.size.saturating_add(total));
    let done = AtomicU64::new(0);
    let artifacts = each(&files, ABREAST, |file| {
        let counted = AtomicU64::new(0);
        let count = |now: u64, _| {
            let more = now.saturating_sub(counted.fetch_max(now, Ordering::Relaxed));
            meter(done.fetch_add(more, Ordering::Relaxed) + more, Some(total));
        };
        from.file(file, &count).map_err(|fault| fault.of_file(&file.path))
    })?;
    let mut listing = Listing::default();
    for (file, artifact) in files.iter().zip(artifacts) {
        let path = file.path[repository.address.path.len()..].trim_start_matches('/');
        let folders = path.match_indices('/').map(|(end, _)| path[..end].to_owned());
        listing.0.extend(folders.map(|folder| (folder, Listed::Folder)));
        listing.0.insert(path.to_owned(), Listed::File(artifact));
    }
    listing.validate().map_err(|error| Fault::Lasting(error.to_string(), None))?;
    let mut batch = Batch::default();
    let folder = store.add_listing(&listing, &mut batch)?;
    Ok(store.commit(batch).map(|()| folder)?)
}

struct Commit<'a> {
    client: &'a Client,
    repository: &'a Repository<'a>,
    commit: &'a str,
    store: &'a Store,
}

impl Commit<'_> {
    fn file(&self, file: &Entry, meter: &dyn Fn(u64, Option<u64>)) -> Result<Artifact, Fault> {
        let Self { client, repository, commit, store } = *self;
        let hidden = || Fault::Denied("the Hub hides its digest".to_owned(), None);
        let pin = file.pin().ok_or_else(|| repository.explain(hidden()))?;
        // A file is known by its digest, so other commits and repositories that have it share it.
        let name = Digest::of(format!("hub\n{pin}").as_bytes());
        let (partial, _lock) = claim(client, store, name, &file.path)?;
        let earlier = store.download(name).map(|it| it.artifact);
        if let Some(artifact) = earlier.filter(|it| matches!(store.holds(it), Ok(true))) {
            meter(file.size, Some(file.size));
            return Ok(artifact);
        }
        if !self.copy_local(pin, file.size, &partial) {
            let from = &Place::Web(repository.file(commit, &file.path, true));
            // A pointer or a page in place of a small file must arrive, to be named.
            let (most, pin) = (file.size.max(1 << 20), Some(pin));
            Transfer { client, from, to: &partial, most, version_file: None, pin, meter }
                .run(|_| pin.map_or(Ok(()), |pin| pin.check(&partial)))
                .map_err(|fault| repository.explain(fault))?;
        }
        let mut batch = Batch::default();
        let artifact = store.adopt(&partial, &mut batch)?;
        store.note_download(name, &Download::new(artifact, None), &mut batch)?;
        Ok(store.commit(batch).map(|()| artifact)?)
    }

    /// Whether `huggingface_hub`'s cache has the file, and it has been copied to `to`.
    fn copy_local(&self, pin: Pin, size: u64, to: &Path) -> bool {
        let is_whole =
            |blob: &Path| blob.metadata().is_ok_and(|it| it.is_file() && it.len() == size);
        let Some(blob) = self.repository.local_copy(pin).filter(|blob| is_whole(blob)) else {
            return false;
        };
        // Not `fs::copy`: a blob's mode is no part of the commit.
        let copy = || std::io::copy(&mut fs::File::open(&blob)?, &mut fs::File::create(to)?);
        let copied = copy().map_err(at(to)).map_err(Fault::from).and_then(|_| pin.check(to));
        copied.inspect_err(|_| drop(fs::remove_file(to))).is_ok()
    }
}
