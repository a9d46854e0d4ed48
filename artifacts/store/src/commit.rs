//! Publishing files: written aside, synced, then renamed, many at a time.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use arbiter_artifacts::Artifact;

use crate::copy::LARGE;
use crate::error::{At, StoreError};
use crate::{Store, files};

/// From this many files on, the whole file system is synced at once.
#[cfg(target_os = "linux")]
const SYNCED_TOGETHER: usize = 512;

/// A finished temporary file, and where it will go.
#[derive(Debug)]
pub(crate) struct Move {
    pub from: PathBuf,
    pub to: PathBuf,
}

/// Files waiting to enter the store together, so that they share the cost of syncing.
#[derive(Debug, Default)]
pub struct Batch {
    pub(crate) contents: Vec<Move>,
    /// Files that name contents. They appear only once all contents are safely in place.
    pub(crate) pointers: Vec<Move>,
    /// Attempts' folders, which are removed once all the rest is in place.
    pub(crate) spent: Vec<PathBuf>,
}

impl Batch {
    /// Adds the files of `other`.
    pub fn absorb(&mut self, mut other: Self) {
        self.contents.append(&mut other.contents);
        self.pointers.append(&mut other.pointers);
        self.spent.append(&mut other.spent);
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        for abandoned in self.contents.iter().chain(&self.pointers) {
            let _ = fs::remove_file(&abandoned.from);
        }
    }
}

impl Store {
    pub(crate) fn write_aside(&self, bytes: &[u8], to: PathBuf) -> Result<Move, StoreError> {
        let from = self.workspace()?.fresh_path();
        fs::write(&from, bytes).at(&from)?;
        self.sharing.apply(&from)?;
        Ok(Move { from, to })
    }

    /// Replaces a sealed file whose loss costs only time. It is atomic, and is not synced.
    pub(crate) fn replace(&self, bytes: &[u8], to: PathBuf) -> Result<(), StoreError> {
        let Move { from, to } = self.write_aside(bytes, to)?;
        fs::rename(from, &to).at(&to)
    }

    /// Adds `bytes` to the batch as an object.
    pub fn add_bytes(&self, bytes: &[u8], batch: &mut Batch) -> Result<Artifact, StoreError> {
        let artifact = Artifact::of(bytes);
        batch.contents.push(self.write_aside(bytes, self.object_path(artifact.digest))?);
        Ok(artifact)
    }

    /// Publishes a batch.
    ///
    /// A crash here can leave an unused object, but never a record that points at nothing. The
    /// renames of the pointers themselves are synced by the next run that is recorded; until then
    /// a power cut costs at most a rerun.
    pub fn commit(&self, mut batch: Batch) -> Result<(), StoreError> {
        let aside: Vec<&Path> =
            batch.contents.iter().chain(&batch.pointers).map(|it| it.from.as_path()).collect();
        self.sync_all(&aside)?;
        let rename = |it: &Move| fs::rename(&it.from, &it.to).at(&it.to);
        batch.contents.iter().try_for_each(rename)?;
        let folders: BTreeSet<&Path> =
            batch.contents.iter().filter_map(|it| it.to.parent()).collect();
        folders.into_iter().try_for_each(files::sync)?;
        batch.pointers.iter().try_for_each(rename)?;
        batch.contents.clear();
        batch.pointers.clear();
        for attempt in &batch.spent {
            let _ = files::remove(attempt).map(|()| attempt.parent().map(fs::remove_dir));
        }
        Ok(())
    }

    /// Publishes a batch of objects while `work`, which can read them from the start, is done.
    ///
    /// Syncing a large input takes as long as copying it. No record names an input, so nothing but
    /// the manifest has to wait for that.
    pub fn commit_during<T>(
        &self,
        mut batch: Batch,
        work: impl FnOnce() -> T,
    ) -> Result<T, StoreError> {
        let early = || self.early.write().unwrap_or_else(PoisonError::into_inner);
        let (workspace, mut slow) = (self.workspace()?, Batch::default());
        // A second name stays good when the first is renamed.
        slow.contents.extend(batch.contents.extract_if(.., |it| {
            let link = workspace.fresh_path();
            let is_linked =
                files::size(&it.from) >= LARGE && fs::hard_link(&it.from, &link).is_ok();
            if is_linked {
                early().insert(it.to.clone(), link);
            }
            is_linked
        }));
        let result = self.commit(batch).and_then(|()| {
            std::thread::scope(|scope| {
                let syncing = scope.spawn(|| self.commit(slow));
                let result = work();
                syncing
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    .map(|()| result)
            })
        });
        std::mem::take(&mut *early()).into_values().for_each(|link| drop(fs::remove_file(link)));
        result
    }

    fn sync_all(&self, paths: &[&Path]) -> Result<(), StoreError> {
        // This waits for other programs' files too, which pays only when ours are many.
        #[cfg(target_os = "linux")]
        if paths.len() >= SYNCED_TOGETHER {
            let synced = fs::File::open(&self.root).and_then(|it| Ok(rustix::fs::syncfs(it)?));
            return synced.at(&self.root);
        }
        // With every write under way first, a journalling file system commits them all during the
        // first sync.
        if paths.len() > 1 {
            for path in paths {
                start_writing(&fs::File::open(path).at(path)?, 0);
            }
        }
        paths.iter().copied().try_for_each(files::sync)
    }
}

/// Asks the system to start writing a file from `offset` on, without waiting for it.
pub(crate) fn start_writing(file: &fs::File, offset: u64) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, offset, None, rustix::fs::Advice::DontNeed);
    #[cfg(not(target_os = "linux"))]
    let _ = (file, offset);
}
