//! Digests of files outside the store, remembered so that unchanged files are not read again.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use arbiter_artifacts::Digest;
use serde::{Deserialize, Serialize};

use crate::error::{At, StoreError};
use crate::{Access, Store, files};

/// A file's status. No program can change a file's bytes and keep this, as none can set ctime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    /// The stamp of a file with this status.
    pub fn of(found: &Metadata) -> Self {
        Self {
            device: found.dev(),
            inode: found.ino(),
            size: found.len(),
            modified: (found.mtime(), found.mtime_nsec()),
            changed: (found.ctime(), found.ctime_nsec()),
        }
    }

    /// Whether the clock has moved on far enough that another write would change the stamp.
    fn is_settled(&self) -> bool {
        let (seconds, nanoseconds) = self.changed;
        // Whole seconds betray a coarse file system; FAT counts in twos.
        let margin = if nanoseconds == 0 { 3.0 } else { 0.25 };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        now - (seconds as f64 + nanoseconds as f64 * 1e-9) > margin
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Seen {
    /// None if the file was too fresh, or changed while it was read.
    stamp: Option<Stamp>,
    digest: Digest,
    size: u64,
}

/// The digests of the files that one plan reads.
#[derive(Debug)]
pub struct Memo {
    path: PathBuf,
    seen: BTreeMap<String, Seen>,
    changed: bool,
}

impl Memo {
    /// The digest and size of the file at `path`, whose status is `found`.
    pub fn digest(&mut self, path: &Path, found: &Metadata) -> io::Result<(Digest, u64)> {
        match self.seen.get(&*path.to_string_lossy()) {
            Some(seen) if seen.stamp == Some(Stamp::of(found)) => Ok((seen.digest, seen.size)),
            _ => self.remember(path, &File::open(path)?, |file| Digest::of_copy(file, io::sink())),
        }
    }

    /// What the file held when it was last read, which it may not hold now.
    pub(crate) fn last_seen(&self, path: &Path) -> Option<(Digest, u64)> {
        self.seen.get(&*path.to_string_lossy()).map(|seen| (seen.digest, seen.size))
    }

    /// Opens the file, lets `hash` read it, and remembers the result.
    pub(crate) fn read(
        &mut self,
        path: &Path,
        hash: impl FnOnce(&File) -> Result<(Digest, u64), StoreError>,
    ) -> Result<(Digest, u64), StoreError> {
        self.remember(path, &File::open(path).at(path)?, hash)
    }

    fn remember<E>(
        &mut self,
        path: &Path,
        file: &File,
        hash: impl FnOnce(&File) -> Result<(Digest, u64), E>,
    ) -> Result<(Digest, u64), E> {
        let stamp = || file.metadata().ok().as_ref().map(Stamp::of);
        let before = stamp().filter(Stamp::is_settled);
        let (digest, size) = hash(file)?;
        // Files such as those in /proc have a status that says nothing of their bytes.
        let stamp = before.filter(|before| Some(*before) == stamp() && before.size == size);
        self.seen.insert(path.to_string_lossy().into_owned(), Seen { stamp, digest, size });
        self.changed = true;
        Ok((digest, size))
    }
}

impl Store {
    /// The memo of the plan at `plan`. A missing or damaged one is empty.
    pub fn memo(&self, plan: &Path) -> Memo {
        let path = self.path("memos", Digest::of(self.plan_name(plan).as_bytes()));
        Memo { seen: files::unseal(&path).unwrap_or_default(), path, changed: false }
    }

    /// Keeps what the memo has learnt, unless the store was opened for reading.
    pub fn save_memo(&self, memo: &mut Memo) -> Result<(), StoreError> {
        if !std::mem::take(&mut memo.changed) || self.access == Access::Read {
            return Ok(());
        }
        memo.seen.retain(|path, _| Path::new(path).exists());
        self.replace(&files::seal(&memo.seen), memo.path.clone())
    }
}
