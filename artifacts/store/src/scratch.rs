//! Temporary files. Each process keeps its own in one folder, which it holds a lock beside.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use arbiter_artifacts::Digest;

use crate::error::{At, StoreError};
use crate::sharing::Sharing;
use crate::{files, layout};

#[derive(Debug)]
pub(crate) struct Workspace {
    folder: PathBuf,
    next: AtomicU64,
    _lock: File,
}

impl Workspace {
    /// Makes this process's folder in `tmp`, and clears those of processes that have died.
    pub fn claim(tmp: &Path, sharing: Sharing) -> Result<Self, StoreError> {
        // Some shared file systems keep locks per machine, so other machines' folders are left to `gc`.
        let host = Digest::of(gethostname::gethostname().as_encoded_bytes()).short();
        let is_ours = |name: &str| {
            layout::is_process(name) && name.split_once('@').is_some_and(|(_, other)| other == host)
        };
        // A lock is taken before its folder is made, so a folder with a free lock has no owner.
        for (_, folder) in files::entries(tmp)?.into_iter().filter(|(name, _)| is_ours(name)) {
            let lock = folder.with_extension("lock");
            if File::options().append(true).open(&lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
                let _ = files::remove(&folder).and_then(|()| fs::remove_file(lock));
            }
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let folder = tmp.join(format!("{}-{now}@{host}", std::process::id()));
        let path = folder.with_extension("lock");
        let lock = File::create_new(&path).at(&path)?;
        lock.lock().map_err(|source| StoreError::NoLocks { path, source })?;
        let workspace = Self { folder, next: AtomicU64::new(0), _lock: lock };
        sharing.create_folder(&workspace.folder)?;
        Ok(workspace)
    }

    /// A path at which nothing lies yet.
    pub fn fresh_path(&self) -> PathBuf {
        self.folder.join(self.next.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// The same in a folder of this thread's, if it is one of a pool: a folder takes one new file at a time.
    pub fn fresh_path_of_thread(&self, sharing: Sharing) -> Result<PathBuf, StoreError> {
        let Some(thread) = rayon::current_thread_index() else { return Ok(self.fresh_path()) };
        let folder = self.folder.join(format!("thread-{thread}"));
        if !folder.exists() {
            sharing.create_folder(&folder)?;
        }
        Ok(folder.join(self.next.fetch_add(1, Ordering::Relaxed).to_string()))
    }

    /// The name of this process's folder.
    pub fn name(&self) -> &str {
        self.folder.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// A name that nothing in the store has yet, and that tells whose it is.
    pub fn fresh_name(&self) -> String {
        format!("{}.{}", self.name(), self.next.fetch_add(1, Ordering::Relaxed))
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let _ = files::remove(&self.folder)
            .and_then(|()| fs::remove_file(self.folder.with_extension("lock")));
    }
}

/// A folder that is removed when this is dropped.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    pub(crate) fn create(folder: PathBuf) -> Result<Self, StoreError> {
        fs::create_dir(&folder).at(&folder)?;
        Ok(Self(folder))
    }

    /// The folder, as an absolute path.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = files::remove(&self.0);
    }
}
