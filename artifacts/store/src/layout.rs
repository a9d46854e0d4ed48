//! Which folders are stores, and which names in them are Arbiter's. Nothing else is ever removed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arbiter_artifacts::Digest;
use serde::de::IgnoredAny;

use crate::error::{At, StoreError};
use crate::files;
use crate::sharing::Sharing;

/// The folder of this layout inside a store.
pub(crate) const LAYOUT: &str = "v1";
pub(crate) const LOCK: &str = "lock";
const IGNORE: (&str, &[u8]) = (".gitignore", b"*\n");

/// The folders that a store is made with. Others are made when they are first needed.
const FOLDERS: [&str; 11] = [
    "objects",
    "records",
    "runs",
    "history",
    "memos",
    "downloads",
    "logs",
    "snapshots",
    "damaged",
    "locks",
    "tmp",
];

/// What the folder of a run holds.
pub(crate) const RUN_FILES: [&str; 12] = [
    "checkout",
    "environment.json",
    "index",
    "manifest.json",
    "origin",
    "plan.lock",
    "plan.lock.tsr",
    "plan.yaml",
    "receipt.json",
    "report.html",
    "summary.json",
    "withheld.json",
];

/// Whether Arbiter gives this name to anything in that folder of a store.
pub(crate) fn is_own(folder: &str, name: &str) -> bool {
    let (stem, ending) = name.split_at(name.find('.').unwrap_or(name.len()));
    let is_hex = |text: &str, digits| {
        text.len() == digits && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_keyed = |endings: &[&str]| stem.parse::<Digest>().is_ok() && endings.contains(&ending);
    match folder {
        "attempts" | "states" => is_hex(name, 12),
        "damaged" => is_hex(name.strip_prefix("run-").unwrap_or(name), 64),
        "downloads" | "locks" => is_keyed(&["", ".part", ".part.decoding", ".version"]),
        "jobs" => is_hex(stem, 64) && ending.starts_with(".arbiter-"),
        "logs" => is_keyed(&[".last"]) || is_hex(stem, 64) && ending.ends_with(".log"),
        "snapshots" => {
            let is_number = ending.get(1..).is_some_and(|it| it.parse::<usize>().is_ok());
            is_keyed(&["", ".partial"]) || is_number && is_keyed(&[ending])
        }
        "tmp" => is_process(stem) && ["", ".lock"].contains(&ending),
        _ => is_keyed(&[""]),
    }
}

/// Whether this is the name of a process's temporary folder: `PID-NANOSECONDS@HOST`.
pub(crate) fn is_process(name: &str) -> bool {
    let is_number = |text: &str| text.parse::<u128>().is_ok();
    let numbers = name.split('@').next().and_then(|numbers| numbers.split_once('-'));
    numbers.is_some_and(|(id, time)| is_number(id) && is_number(time) && time.len() >= 16)
}

/// Refuses a `root` that holds anything, unless Arbiter made a store of it.
pub(crate) fn recognise(root: &Path) -> Result<(), StoreError> {
    if is_store(root) {
        return Ok(());
    }
    match stranger(root)? {
        // Another process may have made the store meanwhile.
        Some(found) if !is_store(root) => Err(StoreError::NotAStore { found }),
        _ => Ok(()),
    }
}

/// A store has its two fixed files or, if a copy has dropped them, sealed files that only it has.
fn is_store(root: &Path) -> bool {
    let is_marked = fs::metadata(root.join(LOCK)).is_ok_and(|it| it.is_file() && it.len() == 0)
        && fs::read(root.join(IGNORE.0)).is_ok_and(|bytes| bytes == IGNORE.1);
    let has_sealed = |folder| {
        let entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
        entries.take(16).any(|entry| files::unseal::<IgnoredAny>(&entry.path()).is_some())
    };
    is_marked || has_sealed("history") || has_sealed("memos")
}

/// Something in `root` that a store which was only half made would not hold.
fn stranger(root: &Path) -> Result<Option<PathBuf>, StoreError> {
    for (name, path) in files::entries(root)? {
        let is_start_of = |whole: &[u8]| {
            files::size(&path) <= 2 && fs::read(&path).is_ok_and(|it| whole.starts_with(&it))
        };
        if FOLDERS.contains(&name.as_str()) && path.is_dir() {
            if let Some((_, inside)) = files::entries(&path)?.into_iter().next() {
                return Ok(Some(inside));
            }
        } else if !(name == LOCK && is_start_of(b"") || name == IGNORE.0 && is_start_of(IGNORE.1)) {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Makes whatever a store at `root` lacks.
pub(crate) fn create(root: &Path) -> Result<(), StoreError> {
    let lacking = FOLDERS.map(|name| root.join(name)).into_iter().filter(|it| !it.is_dir());
    let lacking: Vec<PathBuf> = lacking.collect();
    if lacking.is_empty() {
        return Ok(());
    }
    fs::create_dir_all(root).at(root)?;
    let (sharing, ignore) = (Sharing::of(root), root.join(IGNORE.0));
    if files::size(&ignore) < IGNORE.1.len() as u64 {
        fs::write(&ignore, IGNORE.1).at(&ignore)?;
        sharing.apply(&ignore)?;
    }
    lacking.iter().try_for_each(|folder| sharing.create_folder(folder))?;
    root.ancestors().take(2).try_for_each(files::sync)
}

/// Opens a file that serves only to be locked, and makes it if it is missing.
pub(crate) fn open_lock(path: &Path, sharing: Sharing) -> Result<File, StoreError> {
    let file = File::options().read(true).append(true).create(true).open(path).at(path)?;
    // Only the user who made it may do this, and they have.
    let _ = sharing.apply(path);
    Ok(file)
}
