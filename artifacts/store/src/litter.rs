//! What an input folder is read without.

use std::path::Path;

/// Nobody takes these for data, so they are left out without a word.
const UNREMARKABLE: [&str; 3] = [".git", ".arbiter", "__pycache__"];

/// What editors, desktops and tools leave among people's files.
const LITTER: [&str; 14] = [
    ".DS_Store",
    ".Rhistory",
    ".direnv",
    ".hg",
    ".idea",
    ".ipynb_checkpoints",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".svn",
    ".tox",
    ".vscode",
    "Thumbs.db",
    "desktop.ini",
];

/// Whether this is history, a cache, compiled code that may be stale, or an unfinished export.
pub(crate) fn is_unremarkable(name: &str) -> bool {
    UNREMARKABLE.contains(&name) || name.starts_with(".arbiter-partial-")
}

/// Whether the entry called `name`, at `path`, is a credential, litter, or an environment of
/// installed packages, whatever that is called.
pub(crate) fn is_left_out(name: &str, path: &Path, is_file: bool) -> bool {
    let is_environment = || ["pyvenv.cfg", "conda-meta"].iter().any(|it| path.join(it).exists());
    let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let is_credential = arbiter_secrets::is_credential_path;
    // A folder of credentials is read if the plan names it.
    is_credential(name)
        || !is_credential(&folder) && is_credential(&format!("{folder}/{name}"))
        || LITTER.contains(&name)
        || [".#", "._", ".~lock."].iter().any(|start| name.starts_with(start))
        || name.starts_with('.') && [".swp", "_history"].iter().any(|end| name.ends_with(end))
        || !is_file && is_environment()
}
