//! Small files that carry their own digest, and the few file operations that `std` lacks.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use arbiter_artifacts::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{At, StoreError};

/// How many files of a folder one thread deals with at a time.
pub(crate) const FILES_A_THREAD: usize = 256;

/// A line with the digest of the rest, then the value as JSON.
pub fn seal(value: &impl Serialize) -> Vec<u8> {
    let body = serde_json::to_vec(value).expect("the store's documents have text keys");
    [format!("{}\n", Digest::of(&body)).into_bytes(), body].concat()
}

/// The value in a file written by [`seal`]; none if the file is missing, damaged or unreadable.
pub(crate) fn unseal<T: DeserializeOwned>(path: &Path) -> Option<T> {
    try_unseal(path).ok()?
}

/// The same for whoever removes things: a file that cannot be read may be sound, and is an error.
pub(crate) fn try_unseal<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, StoreError> {
    Ok(read(path)?.and_then(|bytes| open_sealed(&bytes)))
}

/// A file's bytes; none if it is missing.
pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>, StoreError> {
    // Behind `take`, reading does not first ask for the size: a run reads thousands of these.
    let mut bytes = Vec::with_capacity(1024);
    match File::open(path).and_then(|file| file.take(u64::MAX).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(|_| Some(bytes)).at(path),
    }
}

/// The value in bytes that [`seal`] gave; none if they are anything else.
pub fn open_sealed<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (digest, body) = bytes.split_at_checked(65)?;
    (digest == format!("{}\n", Digest::of(body)).as_bytes())
        .then(|| serde_json::from_slice(body).ok())?
}

/// Waits until a file, or a folder's entries, are on the disk.
pub(crate) fn sync(path: &Path) -> Result<(), StoreError> {
    match File::open(path).and_then(|file| file.sync_all()) {
        // Some network file systems cannot sync a folder, and need not.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput && path.is_dir() => Ok(()),
        other => other.at(path),
    }
}

/// The names and paths in a folder, in order. A missing folder is empty.
pub(crate) fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>, StoreError> {
    let listing = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.at(folder)?,
    };
    let entry = |entry: io::Result<fs::DirEntry>| {
        entry.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path()))
    };
    let mut entries = listing.map(entry).collect::<io::Result<Vec<_>>>().at(folder)?;
    entries.sort();
    Ok(entries)
}

/// Removes a file or a whole folder, even one that a command made read-only. Links are not followed.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
            fs::read_dir(path)?.try_for_each(|entry| remove(&entry?.path()))?;
            fs::remove_dir(path)
        }),
        _ => fs::remove_file(path),
    }
}

/// The bytes in a file, or in all files below a folder.
pub(crate) fn size(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => {
            entries(path).iter().flatten().map(|(_, path)| size(path)).sum()
        }
        found => found.map_or(0, |found| found.len()),
    }
}
