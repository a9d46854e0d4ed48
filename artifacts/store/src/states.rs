//! The folders that commands know as `$ARBITER_STATE`. One outlives its node's failed attempts, and
//! is set aside, never removed, when it may no longer be used.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use arbiter_artifacts::{Digest, Key};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{At, StoreError};
use crate::{Batch, Store, files};

/// The ending of the sealed file beside a state that says what it was made from.
const ABOUT: &str = "about";

/// The states of one node, under the key that it has now.
#[derive(Debug)]
pub struct States<'a> {
    store: &'a Store,
    folder: PathBuf,
    own: PathBuf,
}

impl Store {
    /// The states of the node that `name` stands for.
    pub fn states(&self, name: Digest, key: Key) -> States<'_> {
        let folder = self.path("states", name.short());
        States { store: self, own: folder.join(key.to_string()), folder }
    }
}

/// Whether Arbiter gives this name to a state, or to what is said about one.
pub(crate) fn is_state(name: &str) -> bool {
    let (key, ending) = name.split_once('.').unwrap_or((name, ABOUT));
    key.parse::<Digest>().is_ok() && (ending == ABOUT || crate::attempts::is_attempt(ending))
}

/// When a file at or below `path` last changed; none if there is no file.
pub(crate) fn last_written(path: &Path) -> Option<SystemTime> {
    let found = fs::symlink_metadata(path).ok()?;
    if !found.is_dir() {
        return found.modified().ok();
    }
    fs::read_dir(path).ok()?.flatten().filter_map(|entry| last_written(&entry.path())).max()
}

impl States<'_> {
    /// The state of the node's key.
    pub fn path(&self) -> &Path {
        &self.own
    }

    /// Makes that folder, unless it is there.
    pub fn create(&self) -> Result<(), StoreError> {
        let folders = [&self.store.root.join("states"), &self.folder, &self.own];
        folders.into_iter().try_for_each(|folder| self.store.sharing.create_folder(folder))
    }

    /// Whether it holds anything.
    pub fn is_used(&self) -> bool {
        fs::read_dir(&self.own).is_ok_and(|mut entries| entries.next().is_some())
    }

    /// When a file in it last changed.
    pub fn last_written(&self) -> Option<SystemTime> {
        last_written(&self.own)
    }

    /// What was last said of it.
    pub fn about<T: DeserializeOwned>(&self) -> Option<T> {
        files::unseal(&self.own.with_extension(ABOUT))
    }

    /// Says what it was made from, or that this is not known.
    pub fn describe(&self, about: Option<&impl Serialize>) -> Result<(), StoreError> {
        let path = self.own.with_extension(ABOUT);
        match about {
            Some(about) => self.store.replace(&files::seal(about), path),
            None => files::remove(&path).at(&path),
        }
    }

    /// Moves it out of the way, and gives its new place.
    pub fn set_aside(&self) -> Result<PathBuf, StoreError> {
        let aside = self.own.with_extension(self.store.workspace()?.fresh_name());
        fs::rename(&self.own, &aside).at(&aside)?;
        self.describe(None::<&()>).map(|()| aside)
    }

    /// The last written of the node's other states, unless an attempt is using it.
    pub fn earlier(&self) -> Option<PathBuf> {
        let is_idle = |name: &str| {
            name.contains('.') || self.store.try_lock_named(name).is_ok_and(|lock| lock.is_some())
        };
        let others = files::entries(&self.folder).ok()?.into_iter();
        let others = others.filter(|(name, path)| {
            *path != self.own && is_state(name) && path.is_dir() && is_idle(name)
        });
        others
            .filter_map(|(_, path)| Some((last_written(&path)?, path)))
            .max()
            .map(|(_, path)| path)
    }

    /// Makes an [`earlier`](Self::earlier) state that of the node's key, which must have none.
    pub fn carry(&self, earlier: &Path) -> Result<(), StoreError> {
        fs::rename(earlier, &self.own).at(earlier)
    }

    /// Removes the folder if nothing was put in it.
    pub fn tidy(&self) {
        let _ = fs::remove_dir(&self.own).and_then(|()| fs::remove_dir(&self.folder));
    }

    /// Has the state removed once the batch with the node's outputs is committed.
    pub fn succeed(&self, batch: &mut Batch) {
        batch.spent.extend([self.own.with_extension(ABOUT), self.own.clone()]);
    }
}
