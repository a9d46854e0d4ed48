//! Where something is written before it is put in its place.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::BundleError;
use crate::error::at;

const PREFIX: &str = ".arbiter-partial-";
const RANDOM: usize = 12;
const SUFFIX: &str = ".tmp";

/// A private folder beside a destination. It is removed when this is dropped or, if the process is
/// killed, by the next one that writes there. So it must never hold the only copy of anything.
pub struct Staging {
    folder: TempDir,
    _lock: File,
}

impl Staging {
    /// Makes one in `parent`, and clears away those that dead processes left there.
    pub fn new(parent: &Path) -> Result<Self, BundleError> {
        sweep(parent);
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).rand_bytes(RANDOM).suffix(SUFFIX);
        loop {
            let folder = builder.tempdir_in(parent).map_err(at(parent))?;
            // Where nobody can lock, nobody sweeps either.
            match File::open(folder.path()).inspect(|lock| drop(lock.lock())) {
                Ok(lock) if folder.path().exists() => return Ok(Self { folder, _lock: lock }),
                Err(error) if folder.path().exists() => return Err(at(parent)(error)),
                // Another process swept it before it was locked.
                _ => {}
            }
        }
    }

    /// Makes one in `folder`, which must be new or empty, for [`Staging::fill`].
    pub fn for_empty(folder: &Path) -> Result<Self, BundleError> {
        fs::create_dir_all(folder).map_err(at(folder))?;
        sweep(folder);
        match fs::read_dir(folder).map_err(at(folder))?.flatten().next() {
            None => Self::new(folder),
            Some(entry) => Err(BundleError::Occupied {
                path: folder.to_owned(),
                cause: format!("it is not empty: it holds `{}`", entry.file_name().display()),
            }),
        }
    }

    /// Where to make a file or a folder. It lies inside, so that it gets the usual modes.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("new")
    }

    /// Moves all that is in the folder at [`Staging::path`] to `folder`.
    pub fn fill(self, folder: &Path) -> Result<(), BundleError> {
        let entries = fs::read_dir(self.path()).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let put = |entry: fs::DirEntry| fs::rename(entry.path(), folder.join(entry.file_name()));
        entries.and_then(|entries| entries.into_iter().try_for_each(put)).map_err(at(folder))
    }
}

/// Whether a [`Staging`] has this name.
fn is_staging(name: &str) -> bool {
    let random = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(SUFFIX));
    random.is_some_and(|it| it.len() == RANDOM && it.chars().all(|c| c.is_ascii_alphanumeric()))
}

pub(crate) fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_staging)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Makes a file, or the names in a folder, durable.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some network file systems cannot sync a folder, and need not.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput && path.is_dir() => Ok(()),
        other => other,
    }
}

/// A destination with links resolved and its parent made.
pub(crate) fn resolve(destination: &Path) -> io::Result<PathBuf> {
    if destination.exists() {
        return fs::canonicalize(destination);
    }
    let place: PathBuf = std::path::absolute(destination)?.components().collect();
    place.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(place)
}
