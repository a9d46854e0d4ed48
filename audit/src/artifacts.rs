//! Gives kinds and commands the bytes that have been verified, and no others.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Artifact, Digest, Entry, Form, Listing, lock};
use arbiter_bundle::Member;
use tempfile::TempDir;

use crate::files::Files;

/// Why an artifact cannot be had.
#[derive(Clone, Debug)]
pub(crate) enum Absent {
    /// It is or holds this withheld file.
    Withheld(String),
    /// It has a finding.
    Faulty,
}

/// A bundle's verified inputs and outputs, by digest.
pub(crate) struct Artifacts {
    files: BTreeMap<Digest, Result<Member, Absent>>,
    folders: BTreeMap<Digest, Listing>,
    laid_out: Mutex<BTreeMap<Digest, PathBuf>>,
    scratch: OnceLock<TempDir>,
}

impl Artifacts {
    pub fn new(manifest: &Manifest, checked: &Files) -> Self {
        let mut files = BTreeMap::new();
        for (name, file) in manifest.files() {
            if let Some(member) = checked.intact.get(&name) {
                files.insert(file.digest, Ok(member.clone()));
            } else if checked.withheld.contains(&name) {
                files.entry(file.digest).or_insert(Err(Absent::Withheld(name)));
            }
        }
        Self {
            files,
            folders: manifest.folders.clone(),
            laid_out: Mutex::default(),
            scratch: OnceLock::new(),
        }
    }

    /// A fresh folder, which lasts until it is dropped.
    pub fn scratch(&self) -> io::Result<TempDir> {
        if self.scratch.get().is_none() {
            let _ = self.scratch.set(TempDir::with_prefix("arbiter-audit-")?);
        }
        TempDir::new_in(self.scratch.get().ok_or(io::ErrorKind::NotFound)?)
    }

    fn file(&self, digest: Digest) -> Result<&Member, Absent> {
        self.files.get(&digest).ok_or(Absent::Faulty)?.as_ref().map_err(Absent::clone)
    }

    fn listing(&self, artifact: &Artifact) -> Option<&Listing> {
        self.folders.get(&artifact.digest).filter(|_| artifact.form == Form::Folder)
    }

    /// Fails unless all of the artifact is at hand.
    pub fn require(&self, artifact: &Artifact) -> Result<(), Absent> {
        match self.listing(artifact) {
            Some(listing) => {
                listing.files().try_for_each(|(_, file)| self.file(file.digest).map(drop))
            }
            None => self.file(artifact.digest).map(drop),
        }
    }

    /// Where a kind can read an artifact. A folder is laid out afresh from its listing, so that it
    /// has its links and empty folders, and no litter.
    pub fn path(&self, artifact: &Artifact) -> io::Result<PathBuf> {
        if artifact.form != Form::Folder
            && let Ok(Some(path)) = self.file(artifact.digest).map(Member::path)
        {
            return Ok(path.to_owned());
        }
        let mut laid_out = lock(&self.laid_out);
        if let Some(path) = laid_out.get(&artifact.digest) {
            return Ok(path.clone());
        }
        let path = self.scratch()?.keep().join("artifact");
        self.copy(artifact, &path)?;
        laid_out.insert(artifact.digest, path.clone());
        Ok(path)
    }

    /// Copies an artifact to `to`, which must not exist, with the modes that the manifest gives.
    pub fn copy(&self, artifact: &Artifact, to: &Path) -> io::Result<()> {
        let Some(listing) = self.listing(artifact) else {
            let absent = |absent| match absent {
                Absent::Withheld(name) => io::Error::other(format!("`{name}` is withheld")),
                Absent::Faulty => io::Error::other("the file is missing or damaged"),
            };
            let mut from = self.file(artifact.digest).map_err(absent)?.reader()?;
            let mode = if artifact.form == Form::Executable { 0o755 } else { 0o644 };
            let mut to = File::options().write(true).create_new(true).mode(mode).open(to)?;
            return io::copy(&mut from, &mut to).map(drop);
        };
        fs::create_dir(to)?;
        // Nothing is ever overwritten, and links come last, so nothing is written through one.
        let mut entries: Vec<_> = listing.0.iter().collect();
        entries.sort_by_key(|(_, entry)| matches!(entry, Entry::Link(_)));
        entries.into_iter().try_for_each(|(name, entry)| match entry {
            Entry::Folder => fs::create_dir(to.join(name)),
            Entry::File(file) => self.copy(file, &to.join(name)),
            Entry::Link(target) => symlink(target, to.join(name)),
        })
    }
}
