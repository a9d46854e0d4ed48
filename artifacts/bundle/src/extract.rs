//! Writing one input or output of a run to a place that the user names.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Artifact, Digest, Entry, Form, Listing};

use crate::error::at;
use crate::staging::{self, Staging, sync};
use crate::{BundleError, Contents};

/// What an input or output holds in one run.
#[derive(Clone, Debug)]
pub struct Version {
    /// The file or folder.
    pub artifact: Artifact,
    /// What is in a folder. Empty for a file.
    pub listing: Listing,
}

impl Version {
    /// Looks a folder's listing up, and holds it to its digest. The manifest may be a stranger's.
    pub fn of(manifest: &Manifest, artifact: Artifact) -> Result<Self, BundleError> {
        if artifact.form != Form::Folder {
            return Ok(Self { artifact, listing: Listing::default() });
        }
        let listing = manifest.folders.get(&artifact.digest).filter(|it| it.artifact() == artifact);
        let broken = |cause: String| BundleError::Broken(format!("in the manifest, {cause}"));
        let listing = listing.ok_or_else(|| broken("a folder has no true listing".to_owned()))?;
        listing.validate().map_err(|error| broken(error.to_string()))?;
        Ok(Self { artifact, listing: listing.clone() })
    }
}

/// One input or output among a run's files.
pub struct Extract<'a> {
    /// The run's files.
    pub contents: &'a Contents,
    /// Its name there.
    pub place: &'a str,
    /// What it must hold.
    pub version: Version,
}

impl Extract<'_> {
    /// Copies it to `to`, where nothing may lie, and hashes it in that pass.
    pub fn copy(&self, to: &Path, stop: &dyn Fn() -> bool) -> Result<(), BundleError> {
        if self.version.artifact.form != Form::Folder {
            return self.copy_file(self.place, &self.version.artifact, to);
        }
        fs::create_dir(to).map_err(at(to))?;
        // Links come last, so nothing is written through one.
        let mut entries = Vec::from_iter(&self.version.listing.0);
        entries.sort_by_key(|(_, entry)| matches!(entry, Entry::Link(_)));
        for (name, entry) in entries {
            let to = to.join(name);
            match entry {
                _ if stop() => return Err(BundleError::Interrupted),
                Entry::File(file) => {
                    self.copy_file(&format!("{}/{name}", self.place), file, &to)?
                }
                Entry::Folder => fs::create_dir(&to).map_err(at(&to))?,
                Entry::Link(target) => symlink(target, &to).map_err(at(&to))?,
            }
        }
        Ok(())
    }

    fn copy_file(&self, name: &str, file: &Artifact, to: &Path) -> Result<(), BundleError> {
        let broken = |how: &str| BundleError::Broken(format!("{name} is {how}"));
        let member = self.contents.get(name).ok_or_else(|| broken("withheld or missing"))?;
        let source = member.reader().map_err(|error| broken(&format!("unreadable: {error}")))?;
        let mode = if file.form == Form::Executable { 0o777 } else { 0o666 };
        let copy = File::options().write(true).create_new(true).mode(mode).open(to);
        let source = source.take(file.size.saturating_add(1));
        let found = copy.and_then(|copy| Digest::of_copy(source, copy)).map_err(at(to))?;
        if found == (file.digest, file.size) { Ok(()) } else { Err(broken("damaged")) }
    }

    /// Writes it at `path`. That replaces only what it holds itself, or what one of the `earlier`
    /// versions does, which can be had again. With `overwrite` their files may have been edited.
    pub fn write(
        &self,
        path: &Path,
        earlier: &dyn Fn() -> Vec<Version>,
        overwrite: bool,
        stop: &dyn Fn() -> bool,
    ) -> Result<(), BundleError> {
        let occupied =
            |cause: &str| BundleError::Occupied { path: path.into(), cause: cause.into() };
        let versions = || [self.version.clone()].into_iter().chain(earlier());
        let is_folder = self.version.artifact.form == Form::Folder;
        match fs::metadata(path) {
            Err(_) if path.is_symlink() => return Err(occupied("it is a broken link")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(at(path)(error)),
            Ok(found) if found.is_dir() && is_folder => {
                return self.refill(path, &Vec::from_iter(versions()), overwrite, stop);
            }
            Ok(found) if found.is_file() && !is_folder => {
                let is_known = |there| {
                    there == self.version.artifact.digest
                        || versions().any(|version| version.artifact.digest == there)
                };
                if !overwrite
                    && found.len() > 0
                    && !is_known(Digest::of_file(path).map_err(at(path))?.0)
                {
                    let cause =
                        "a file is there that no run in the store can give again".to_owned();
                    return Err(BundleError::Irreplaceable { path: path.into(), cause });
                }
            }
            Ok(_) if is_folder => return Err(occupied("it is no folder")),
            Ok(_) => return Err(occupied("it is no regular file")),
        }
        let place = staging::resolve(path).map_err(at(path))?;
        let parent = place.parent().unwrap_or(&place);
        let staging = Staging::new(parent)?;
        self.copy(&staging.path(), stop)?;
        if stop() {
            return Err(BundleError::Interrupted);
        }
        let put = || fs::rename(staging.path(), &place).and_then(|()| sync(parent));
        sync(&staging.path()).and_then(|()| put()).map_err(at(path))
    }

    /// The folder itself stays, since the user may stand in it. What an interruption leaves there
    /// is part of a known version, so the same call mends it.
    fn refill(
        &self,
        folder: &Path,
        versions: &[Version],
        overwrite: bool,
        stop: &dyn Fn() -> bool,
    ) -> Result<(), BundleError> {
        staging::sweep(folder);
        let there = survey(folder, versions, overwrite)?;
        let staging = Staging::new(folder)?;
        self.copy(&staging.path(), stop)?;
        for (path, is_folder) in there.iter().rev() {
            let removed = if *is_folder { fs::remove_dir(path) } else { fs::remove_file(path) };
            removed.map_err(at(path))?;
        }
        staging.fill(folder)
    }
}

/// All that lies below `top`, and whether each is a folder. Fails unless all of it may be removed.
fn survey(
    top: &Path,
    versions: &[Version],
    overwrite: bool,
) -> Result<BTreeMap<PathBuf, bool>, BundleError> {
    let (mut all, mut waiting, mut edited) = (BTreeMap::new(), vec![top.to_owned()], None);
    while let Some(folder) = waiting.pop() {
        for found in fs::read_dir(&folder).map_err(at(&folder))? {
            let found = found.map_err(at(&folder))?;
            let (path, kind) = (found.path(), found.file_type().map_err(at(&folder))?);
            let name = path.strip_prefix(top).unwrap_or(&path).to_string_lossy().into_owned();
            let known = Vec::from_iter(versions.iter().filter_map(|it| it.listing.0.get(&name)));
            if known.is_empty() {
                let cause = format!("it holds `{name}`, which is no part of that output");
                return Err(BundleError::Occupied { path: top.into(), cause });
            }
            let digest = (kind.is_file() && !overwrite).then(|| Digest::of_file(&path));
            let digest = digest.transpose().map_err(at(&path))?.map(|(digest, _)| digest);
            let is_same = |entry: &&Entry| match entry {
                Entry::File(file) => digest == Some(file.digest),
                Entry::Folder => kind.is_dir(),
                Entry::Link(target) => fs::read_link(&path).is_ok_and(|it| it == Path::new(target)),
            };
            if !overwrite && !known.iter().any(is_same) {
                edited.get_or_insert(name);
            }
            if kind.is_dir() {
                waiting.push(path.clone());
            }
            all.insert(path, kind.is_dir());
        }
    }
    match edited {
        Some(name) => {
            let cause = format!("its `{name}` was edited, or is no longer in the store");
            Err(BundleError::Irreplaceable { path: top.into(), cause })
        }
        None => Ok(all),
    }
}
