//! Digests of files outside the store, remembered so that unchanged files are not read again.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use arbiter_artifacts::{Digest, lock};
use serde::{Deserialize, Serialize};

use crate::error::{At, StoreError};
use crate::medium::{Medium, has_no_writer};
use crate::{Access, Store, files};

/// Writing through a memory map changes a file's times only when it dirties a clean page. After this
/// many seconds the system has cleaned them all.
const WRITTEN_BACK: f64 = 120.0;

/// A file's status. No program can set ctime, so none can write to a file and keep this.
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

    /// Whether another write to the open `file` would change the stamp.
    fn is_settled(&self, file: &File) -> bool {
        let (seconds, nanoseconds) = self.changed;
        // Whole seconds betray a coarse file system; FAT counts in twos.
        let margin = if nanoseconds == 0 { 3.0 } else { 0.25 };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let age = now - (seconds as f64 + nanoseconds as f64 * 1e-9);
        age > margin
            && Medium::of(file) != Medium::Memory
            && (age > WRITTEN_BACK || has_no_writer(file))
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
#[derive(Debug, Default)]
pub struct Memo {
    path: PathBuf,
    seen: BTreeMap<String, Seen>,
    changed: bool,
    /// What each device is.
    media: BTreeMap<u64, Medium>,
}

impl Memo {
    /// The digest and size of the file at `path`, whose status is `found`.
    pub fn digest(&mut self, path: &Path, found: &Metadata) -> io::Result<(Digest, u64)> {
        match self.known(path, found) {
            Some(known) => Ok(known),
            None => self.remember(path, &File::open(path)?, |it| Digest::of_copy(it, io::sink())),
        }
    }

    /// The same for a memo that threads share. None waits while another reads a file.
    pub fn shared_digest(memo: &Mutex<Self>, path: &Path, found: &Metadata) -> io::Result<Digest> {
        Self::apart(memo, path, |own| Ok(own.digest(path, found)?.0))
    }

    /// Lets `work` use what a shared memo knows of one file, and keeps what it learns.
    pub(crate) fn apart<T>(
        memo: &Mutex<Self>,
        path: &Path,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let mut own = Self::default();
        let shared = lock(memo);
        let known = shared.seen.get_key_value(&*path.to_string_lossy());
        own.seen.extend(known.map(|(name, seen)| (name.clone(), *seen)));
        own.media.clone_from(&shared.media);
        drop(shared);
        let result = work(&mut own);
        let mut shared = lock(memo);
        shared.media.extend(own.media);
        if own.changed {
            shared.seen.extend(own.seen);
            shared.changed = true;
        }
        result
    }

    fn at(path: PathBuf, seen: BTreeMap<String, Seen>) -> Self {
        Self { path, seen, changed: false, media: BTreeMap::new() }
    }

    fn known(&mut self, path: &Path, found: &Metadata) -> Option<(Digest, u64)> {
        let (seen, stamp) = (*self.seen.get(&*path.to_string_lossy())?, Stamp::of(found));
        (seen.stamp == Some(stamp)).then_some(())?;
        // A network's client answers `stat` from its cache, and asks the server only on `open`.
        if self.media.get(&stamp.device) != Some(&Medium::Disk) {
            let file = File::open(path).ok()?;
            self.media.entry(stamp.device).or_insert_with(|| Medium::of(&file));
            (Stamp::of(&file.metadata().ok()?) == stamp).then_some(())?;
        }
        Some((seen.digest, seen.size))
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
        let before = stamp().filter(|stamp| stamp.is_settled(file));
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
        self.memo_named(&self.plan_name(plan))
    }

    /// The memo of the files that commands on this machine were found to read.
    pub fn machine_memo(&self) -> Memo {
        self.memo_named(&format!("\0{}", gethostname::gethostname().display()))
    }

    fn memo_named(&self, name: &str) -> Memo {
        let path = self.path("memos", Digest::of(name.as_bytes()));
        Memo::at(path.clone(), files::unseal(&path).unwrap_or_default())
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
