//! What an input folder is read without.

use std::path::Path;

/// Nobody takes these for data, so they are left out without a word.
const UNREMARKABLE: [&str; 3] = [".git", ".arbiter", "__pycache__"];

/// What editors, desktops and tools leave among people's files.
const LITTER: [&str; 16] = [
    ".DS_Store",
    ".Rhistory",
    ".bash_history",
    ".direnv",
    ".hg",
    ".idea",
    ".ipynb_checkpoints",
    ".mypy_cache",
    ".pytest_cache",
    ".python_history",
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
    arbiter_secrets::is_credential_path(name)
        || LITTER.contains(&name)
        || [".#", "._", ".~lock."].iter().any(|start| name.starts_with(start))
        || name.starts_with('.') && name.ends_with(".swp")
        || !is_file && is_environment()
}
