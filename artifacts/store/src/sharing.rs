//! What enters a store gets the store's permissions, whatever a command or a umask gave it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use crate::error::{At, StoreError};

/// The mode and the group of a store's folder.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sharing {
    mode: u32,
    group: u32,
}

impl Sharing {
    pub fn of(root: &Path) -> Self {
        let found = fs::metadata(root).ok();
        let (mode, group) = found.map_or((0o700, 0), |it| (it.mode() & 0o2777, it.gid()));
        Self { mode, group }
    }

    /// Whether other users may add to the store.
    pub fn is_shared(self) -> bool {
        self.mode & 0o022 != 0
    }

    /// Lets the other users of a shared store use a new file.
    pub fn apply(self, file: &Path) -> Result<(), StoreError> {
        if self.is_shared() { self.set(file, self.mode & 0o666) } else { Ok(()) }
    }

    /// Makes an object read-only, and readable by whoever can read the store.
    pub fn apply_to_object(self, object: &Path) -> Result<(), StoreError> {
        self.set(object, self.mode & 0o444 | 0o400)
    }

    /// Makes a folder in one that exists, unless it is there.
    pub fn create_folder(self, folder: &Path) -> Result<(), StoreError> {
        match fs::create_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            Ok(()) if self.is_shared() => self.set(folder, self.mode),
            other => other.at(folder),
        }
    }

    fn set(self, path: &Path, mode: u32) -> Result<(), StoreError> {
        if self.is_shared() {
            // A user outside the store's group cannot give a file to it.
            let _ = chown(path, None, Some(self.group));
        }
        match fs::set_permissions(path, Permissions::from_mode(mode)) {
            // A file system without owners, such as FAT or SMB, shows one mode for every file.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            other => other.at(path),
        }
    }
}
