//! Paths as a trace spells them.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// The same place without `.` and `..`. Above a symbolic link lies the parent of its target.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::with_capacity(path.as_os_str().len());
    for part in path.components() {
        if part != Component::ParentDir {
            tidy.push(part);
            continue;
        }
        if tidy.is_symlink() {
            tidy = resolve(&tidy);
        }
        tidy.pop();
    }
    tidy
}

/// The path with every link followed, as far as it exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let found = path
        .ancestors()
        .find_map(|above| Some(fs::canonicalize(above).ok()?.join(path.strip_prefix(above).ok()?)));
    found.map_or_else(|| path.to_owned(), |found| found.components().collect())
}
