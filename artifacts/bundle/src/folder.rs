//! Reading a bundle that is a folder.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::contents::{Census, LINK, SPECIAL, UNSAFE_NAME, safe_name};
use crate::error::at;
use crate::{BundleError, Contents, Member, names};

/// The most folders that may wrap a bundle, each holding nothing else.
pub(crate) const WRAPPERS: usize = 8;

/// The folder that holds the manifest: `path`, or the one that it wraps, as unzipping often leaves.
pub(crate) fn find_top(path: &Path) -> Result<Option<PathBuf>, BundleError> {
    let mut top = path.to_owned();
    for _ in 0..=WRAPPERS {
        if [names::MANIFEST, names::SUMS]
            .iter()
            .any(|name| top.join(name).is_symlink() || top.join(name).exists())
        {
            return Ok(Some(top));
        }
        let entries = fs::read_dir(&top).map_err(at(&top))?.flatten();
        let mut entries =
            entries.filter(|entry| !names::is_litter(&entry.file_name().to_string_lossy()));
        match (entries.next(), entries.next()) {
            (Some(only), None) if only.file_type().is_ok_and(|kind| kind.is_dir()) => {
                top = only.path();
            }
            _ => break,
        }
    }
    Ok(None)
}

/// Everything below `top`. Links are listed, never followed.
pub(crate) fn read(top: &Path) -> Result<Contents, BundleError> {
    let top = std::path::absolute(top).map_err(at(top))?;
    let mut contents = Contents::default();
    let mut census = Census::default();
    let mut waiting = vec![String::new()];
    while let Some(prefix) = waiting.pop() {
        let folder = top.join(&prefix);
        for entry in fs::read_dir(&folder).map_err(at(&folder))? {
            let entry = entry.map_err(at(&folder))?;
            let raw = [prefix.as_bytes(), entry.file_name().as_bytes()].concat();
            census.count(&raw)?;
            let kind = entry.file_type().map_err(at(&folder))?;
            let Some(name) = safe_name(&raw).map(str::to_owned) else {
                contents.irregular.insert(String::from_utf8_lossy(&raw).into_owned(), UNSAFE_NAME);
                continue;
            };
            if names::litter_folder(&name).is_some() {
                contents.litter_folders.insert(name);
            } else if kind.is_dir() {
                waiting.push(name + "/");
            } else if kind.is_file() {
                contents.insert(name, Member::on_disk(entry.path()));
            } else {
                contents.irregular.insert(name, if kind.is_symlink() { LINK } else { SPECIAL });
            }
        }
    }
    contents.root = Some(top);
    Ok(contents)
}
