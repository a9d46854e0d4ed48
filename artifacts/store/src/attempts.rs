//! The folders that commands run in. One is removed only once its node's outputs are committed,
//! so what a command wrote outlives its failure, and even `kill -9` of Arbiter.

use std::fs;
use std::path::{Path, PathBuf};

use arbiter_artifacts::{Artifact, Digest, Form, file_id};

use crate::error::{At, StoreError};
use crate::{Batch, Store, files, layout};

/// The attempts at one piece of work.
#[derive(Debug)]
pub struct Attempts<'a> {
    store: &'a Store,
    folder: PathBuf,
}

impl Store {
    /// The attempts at the work that `name` stands for.
    pub fn attempts(&self, name: Digest) -> Attempts<'_> {
        Attempts { store: self, folder: self.path("attempts", name.short()) }
    }

    /// Removes what is unchanged of a copy that [`Store::copy_out`] or [`Store::lend`] made.
    pub fn remove_copy(&self, artifact: &Artifact, copy: &Path) {
        if artifact.form == Form::Folder {
            for (name, file) in self.listing(artifact.digest).unwrap_or_default().files() {
                self.remove_copy(file, &copy.join(name));
            }
        } else if fs::canonicalize(copy).is_ok_and(|real| real.starts_with(self.real_root()))
            && fs::symlink_metadata(copy).is_ok_and(|it| it.is_file() && it.len() == artifact.size)
            && (self.is_object(artifact.digest, copy)
                || Digest::of_file(copy).is_ok_and(|(digest, _)| digest == artifact.digest))
        {
            let _ = fs::remove_file(copy);
        }
    }

    /// Whether `path` is a second name of the object.
    fn is_object(&self, digest: Digest, path: &Path) -> bool {
        let identity = |path: &Path| fs::metadata(path).ok().as_ref().map(file_id);
        identity(path).is_some_and(|it| Some(it) == identity(&self.readable_path(digest)))
    }

    /// The folder of attempts with links resolved: a command may have put one in a copy's place.
    fn real_root(&self) -> PathBuf {
        let root = self.root.join("attempts");
        fs::canonicalize(&root).unwrap_or(root)
    }
}

/// Whether Arbiter gives this name to an attempt: that of its process, and a number.
pub(crate) fn is_attempt(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(process, _)| layout::is_process(process))
}

impl Attempts<'_> {
    /// The path for one more attempt's folder, at which nothing lies yet.
    pub fn start(&self) -> Result<PathBuf, StoreError> {
        self.store.sharing.create_folder(&self.store.root.join("attempts"))?;
        self.store.sharing.create_folder(&self.folder)?;
        Ok(self.folder.join(self.store.workspace()?.fresh_name()))
    }

    /// The folders of the attempts so far, the latest last.
    pub fn kept(&self) -> Vec<PathBuf> {
        let all = files::entries(&self.folder).unwrap_or_default().into_iter();
        let mut kept = Vec::from_iter(all.filter(|(name, _)| is_attempt(name)).map(|it| it.1));
        kept.sort_by_key(|path| path.metadata().and_then(|found| found.modified()).ok());
        kept
    }

    /// Removes an attempt that wrote nothing.
    pub fn discard(&self, attempt: &Path) {
        let _ = files::remove(attempt).and_then(|()| fs::remove_dir(&self.folder));
    }

    /// Moves these files of another folder, `from`, into a new attempt's, and gives its path.
    pub fn rescue(&self, from: &Path, names: &[PathBuf]) -> Result<PathBuf, StoreError> {
        let folder = self.start()?;
        for name in names {
            let to = folder.join(name);
            to.parent().map_or(Ok(()), fs::create_dir_all).at(&to)?;
            fs::rename(from.join(name), &to).at(&to)?;
        }
        Ok(folder)
    }

    /// Has every attempt that has ended removed, once the batch with the outputs is committed.
    pub fn succeed(&self, batch: &mut Batch) {
        let has_ended = |attempt: &PathBuf| {
            let process = attempt.file_stem().unwrap_or_default().to_string_lossy();
            self.store.workspace().is_ok_and(|own| own.name() == process)
                || !self.store.path("tmp", process).exists()
        };
        batch.spent.extend(self.kept().into_iter().filter(has_ended));
    }
}
