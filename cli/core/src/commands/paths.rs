//! Keeping an output out of the bundle that it is made from.

use std::path::Path;

/// Whether `path`, which need not exist yet, is in `folder`.
pub fn lies_in(path: &Path, folder: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_default();
    let existing = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
    existing.zip(folder.canonicalize().ok()).is_some_and(|(path, folder)| path.starts_with(folder))
}
