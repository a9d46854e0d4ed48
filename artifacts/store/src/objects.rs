//! Digest to bytes. Every way out of the store hashes the bytes again.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use arbiter_artifacts::{Artifact, Digest, Entry, Form, Listing};
use rayon::prelude::*;

use crate::error::{At, StoreError};
use crate::files::FILES_A_THREAD;
use crate::{Access, Store, copy};

/// Below this size a copy costs less than asking for a reflink.
const REFLINK_FROM: u64 = 1 << 20;

impl Store {
    /// Where an object lies. Whoever reads it there must check its digest.
    pub fn object_path(&self, digest: Digest) -> PathBuf {
        self.path("objects", digest)
    }

    /// The same, unless the object's commit is still under way.
    pub(crate) fn readable_path(&self, digest: Digest) -> PathBuf {
        let path = self.object_path(digest);
        let early = self.early.read().unwrap_or_else(PoisonError::into_inner);
        early.get(&path).cloned().unwrap_or(path)
    }

    pub(crate) fn open_object(&self, digest: Digest) -> Result<File, StoreError> {
        let path = self.readable_path(digest);
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(StoreError::Damaged(digest))
            }
            other => other.at(&path),
        }
    }

    /// Whether all of an artifact is there, going by file status alone. A wrong size is damage.
    pub fn holds(&self, artifact: &Artifact) -> Result<bool, StoreError> {
        Ok(self.lacking([artifact])?.is_empty())
    }

    /// The objects of these artifacts that are not there, judged as by [`Store::holds`]. A folder
    /// is among them if its listing is missing, and otherwise its missing files are.
    pub fn lacking<'a>(
        &self,
        artifacts: impl IntoIterator<Item = &'a Artifact>,
    ) -> Result<Vec<Artifact>, StoreError> {
        let mut lacking = Vec::new();
        for artifact in artifacts {
            if !self.has_object(artifact)? {
                lacking.push(*artifact);
            } else if artifact.form == Form::Folder {
                for (_, file) in self.listing(artifact.digest)?.files() {
                    if !self.has_object(file)? {
                        lacking.push(*file);
                    }
                }
            }
        }
        Ok(lacking)
    }

    /// Whether a file, or a folder's listing, is there. A wrong size is damage.
    pub fn has_object(&self, artifact: &Artifact) -> Result<bool, StoreError> {
        let path = self.object_path(artifact.digest);
        match fs::metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Ok(found) if found.len() != artifact.size => Err(StoreError::Damaged(artifact.digest)),
            other => other.at(&path).map(|_| true),
        }
    }

    /// The path of an object whose bytes were hashed just now. The file must not be written to.
    pub fn verified(&self, digest: Digest) -> Result<PathBuf, StoreError> {
        let path = self.readable_path(digest);
        let (found, _) = Digest::of_copy(self.open_object(digest)?, io::sink()).at(&path)?;
        if found == digest { Ok(path) } else { Err(StoreError::Damaged(digest)) }
    }

    /// The listing of the folder with this digest.
    pub fn listing(&self, digest: Digest) -> Result<Listing, StoreError> {
        let mut bytes = Vec::new();
        let (found, _) =
            Digest::of_copy(self.open_object(digest)?, &mut bytes).at(&self.object_path(digest))?;
        let listing = serde_json::from_slice::<Listing>(&bytes).ok();
        listing
            .filter(|listing| found == digest && listing.validate().is_ok())
            .ok_or(StoreError::Damaged(digest))
    }

    /// Makes a private, writable copy of a file or a folder at `to`.
    pub fn copy_out(&self, artifact: &Artifact, to: &Path) -> Result<(), StoreError> {
        let listing = (artifact.form == Form::Folder).then(|| self.listing(artifact.digest));
        self.lay_out(artifact, listing.transpose()?.as_ref(), to, |file, to| {
            self.copy_file_out(file, to)
        })
    }

    /// Has `place` put the artifact at `to` or, if it is a folder, each file of its `listing`.
    pub(crate) fn lay_out(
        &self,
        artifact: &Artifact,
        listing: Option<&Listing>,
        to: &Path,
        place: impl Fn(&Artifact, &Path) -> Result<(), StoreError> + Sync,
    ) -> Result<(), StoreError> {
        let Some(listing) = listing else { return place(artifact, to) };
        fs::create_dir(to).at(to)?;
        let mut files = Vec::new();
        // A folder's path sorts before the paths inside it.
        for (name, entry) in &listing.0 {
            let to = to.join(name);
            match entry {
                Entry::File(file) => files.push((file, to)),
                Entry::Folder => fs::create_dir(&to).at(&to)?,
                Entry::Link(target) => symlink(target, &to).at(&to)?,
            }
        }
        files.par_iter().with_min_len(FILES_A_THREAD).try_for_each(|(file, to)| place(file, to))
    }

    /// Makes a copy of a large file that shares its blocks, where the file system can.
    pub(crate) fn reflink(&self, file: &Artifact, to: &Path) -> io::Result<()> {
        if file.size < REFLINK_FROM {
            return Err(io::ErrorKind::Unsupported.into());
        }
        reflink_copy::reflink(self.readable_path(file.digest), to)?;
        fs::set_permissions(to, fs::Permissions::from_mode(mode_of_copy(file)))
    }

    pub(crate) fn copy_file_out(&self, file: &Artifact, to: &Path) -> Result<(), StoreError> {
        let (mode, source) = (mode_of_copy(file), self.open_object(file.digest)?);
        let copied = if self.reflink(file, to).is_ok() {
            Digest::of_file(to)
        } else {
            let target = File::options().write(true).create_new(true).mode(mode).open(to);
            target.and_then(|target| {
                let copied = copy::hashed(&source, &target)?;
                if file.form == Form::Executable {
                    close_everywhere(target, to)?;
                }
                Ok(copied)
            })
        };
        if copied.at(to)?.0 == file.digest { Ok(()) } else { Err(StoreError::Damaged(file.digest)) }
    }

    /// Moves a damaged object to `damaged/`, so that whatever made it makes it again. An object
    /// that another process has mended meanwhile stays, and so does one that cannot be read.
    pub fn set_aside(&self, digest: Digest) -> Result<(), StoreError> {
        if self.access == Access::Read {
            return Err(StoreError::ReadOnly);
        }
        match self.verified(digest) {
            Err(StoreError::Damaged(_)) => {}
            other => return other.map(drop),
        }
        self.sharing.create_folder(&self.root.join("damaged"))?;
        let path = self.object_path(digest);
        match fs::rename(&path, self.path("damaged", digest)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            other => other.at(&path),
        }
    }
}

fn mode_of_copy(file: &Artifact) -> u32 {
    if file.form == Form::Executable { 0o755 } else { 0o644 }
}

/// A program cannot start while any process has it open for writing, and a child that another
/// thread is starting holds our files for a moment. A lock lasts until the last of them closes it.
fn close_everywhere(file: File, path: &Path) -> io::Result<()> {
    file.lock()?;
    drop(file);
    File::open(path)?.lock_shared()
}
