//! Large inputs of commands, as second names of the store's own files.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::SystemTime;

use arbiter_artifacts::{Artifact, Digest, Form, Listing, lock};

use crate::Store;
use crate::error::{At, StoreError};

/// Less than this is copied, which costs next to nothing.
const LENT_FROM: u64 = 1 << 20;
/// What the smallest file takes of a disk.
const BLOCK: u64 = 4096;

impl Store {
    /// As [`Store::copy_out`], but a large file or folder is not written again. Where the file system
    /// has no reflinks its files are hard links, last modified at `time`, and the caller must keep
    /// them from being written to.
    pub fn lend(&self, artifact: &Artifact, to: &Path, time: SystemTime) -> Result<(), StoreError> {
        let listing = (artifact.form == Form::Folder).then(|| self.listing(artifact.digest));
        let listing = listing.transpose()?;
        let files = listing.iter().flat_map(Listing::files).map(|(_, file)| file.size + BLOCK);
        let is_large = artifact.size + files.sum::<u64>() >= LENT_FROM;
        self.lay_out(artifact, listing.as_ref(), to, |file, to| {
            // A program needs a mode that the same bytes must not have as data.
            if !is_large || file.form == Form::Executable {
                return self.copy_file_out(file, to);
            }
            let source = self.readable_path(file.digest);
            if self.reflink(file, to).is_ok() {
                return self.hash_once(file.digest, &source, None);
            }
            match fs::hard_link(&source, to).and_then(|()| prepare(to, time)) {
                Ok(found) => self.hash_once(file.digest, to, Some(found)),
                // The object is another user's, or the file system has no links.
                Err(_) => {
                    crate::files::remove(to).at(to).and_then(|()| self.copy_file_out(file, to))
                }
            }
        })
    }

    /// Notes that the file with this inode has just been hashed on its way into the store.
    pub(crate) fn note_hashed(&self, digest: Digest, inode: u64) {
        lock(&self.hashed).insert((digest, inode));
    }

    fn hash_once(&self, digest: Digest, path: &Path, inode: Option<u64>) -> Result<(), StoreError> {
        let inode = inode.map_or_else(|| path.metadata().map(|found| found.ino()), Ok).at(path)?;
        if lock(&self.hashed).contains(&(digest, inode)) {
            return Ok(());
        }
        if Digest::of_file(path).at(path)?.0 != digest {
            return Err(StoreError::Damaged(digest));
        }
        self.note_hashed(digest, inode);
        Ok(())
    }
}

/// Makes a link look like a copy: writable, and of the inputs' time. Gives its inode.
fn prepare(link: &Path, time: SystemTime) -> io::Result<u64> {
    let file = File::open(link)?;
    let found = file.metadata()?;
    if found.mode() & 0o200 == 0 {
        file.set_permissions(Permissions::from_mode(found.mode() | 0o200))?;
    }
    if found.modified()? != time {
        file.set_modified(time)?;
    }
    Ok(found.ino())
}
