//! What is installed: the package that a file belongs to, and its version.

pub(crate) mod conda;
pub(crate) mod python;
pub(crate) mod r;

use std::collections::HashMap;
use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use arbiter_artifacts::lock;

/// What was read about files or folders, for as long as each has not changed.
pub(crate) struct Cache<K, T>(Mutex<HashMap<(K, Stamp), Entry<T>>>);

/// A file's inode, and the time of its last change.
type Stamp = Option<(u64, i64, i64)>;
type Entry<T> = Arc<OnceLock<Arc<T>>>;

impl<K, T> Default for Cache<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, T> Cache<K, T> {
    /// What `read` gives, or gave for this key since `source` last changed.
    pub fn get(&self, key: K, source: &Path, read: impl FnOnce() -> T) -> Arc<T> {
        let changed = source.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()));
        let mut all = lock(&self.0);
        let cell = all.entry((key, changed)).or_default().clone();
        drop(all);
        cell.get_or_init(|| Arc::new(read())).clone()
    }
}

/// The value of a line `Name: value`, as Python's and R's descriptions of a package have them.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

/// A file's text; empty if it cannot be read.
fn read(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}
