//! A bundle's files by name, wherever they lie.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Artifact, Digest, is_safe_relative_path};
use rustix::fs::{Mode, OFlags};
use serde_json::Value;
use tempfile::TempDir;

use crate::{BundleError, hashing, limits, names, sums};

/// A bundle's files by name. Nothing in it has been verified.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub(crate) files: BTreeMap<String, Member>,
    pub(crate) irregular: BTreeMap<String, &'static str>,
    pub(crate) litter_folders: BTreeSet<String>,
    /// The folder that the bundle lies in, if it is one.
    pub(crate) root: Option<PathBuf>,
    /// Where an archive was unpacked to.
    pub(crate) _scratch: Option<Arc<TempDir>>,
}

/// One regular file of a bundle.
#[derive(Clone, Debug)]
pub struct Member {
    body: Body,
    /// What copying it must find.
    pub(crate) expected: Option<Artifact>,
}

#[derive(Clone, Debug)]
enum Body {
    Memory(Arc<[u8]>),
    Disk(PathBuf),
}

impl Contents {
    /// The bundle of a stored run. `documents` are the files at its top, and `object` says where
    /// the store keeps the bytes that have a digest.
    pub fn of_run(
        manifest: &Manifest,
        documents: Vec<(&str, Vec<u8>)>,
        object: &dyn Fn(Digest) -> PathBuf,
    ) -> Self {
        let mut contents = Self::default();
        for (name, artifact) in manifest.files() {
            contents.insert(name, Member::on_disk(object(artifact.digest)).expecting(*artifact));
        }
        for (name, bytes) in documents {
            contents.insert(name, Member::in_memory(bytes));
        }
        // A run that builds on a checkout lacks what that bundle only referred to, or withheld.
        for (name, _) in manifest.referenced_files() {
            if contents.get(&name).and_then(Member::path).is_some_and(|path| !path.exists()) {
                contents.remove(&name);
            }
        }
        let list = contents.get(names::WITHHELD).and_then(|member| member.read().ok());
        let list: Value = serde_json::from_slice(&list.unwrap_or_default()).unwrap_or_default();
        for name in list["files"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            contents.remove(name);
        }
        contents.renew_sums();
        contents
    }

    /// The file called `name`.
    pub fn get(&self, name: &str) -> Option<&Member> {
        self.files.get(name)
    }

    /// Every regular file, in the order of the names.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Member)> {
        self.files.iter().map(|(name, member)| (name.as_str(), member))
    }

    /// The name of everything in it, regular or not.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let all = self.files.keys().chain(&self.litter_folders).chain(self.irregular.keys());
        all.map(String::as_str)
    }

    /// Makes `B3SUMS` list the files as they are now.
    pub(crate) fn renew_sums(&mut self) {
        let digests = self.members().filter_map(|(name, member)| {
            let expected = member.expected.map(|expected| expected.digest);
            Some((name.to_owned(), expected.or_else(|| Some(member.digest().ok()?.0))?))
        });
        self.insert(names::SUMS, Member::in_memory(sums::to_bytes(&digests.collect())));
    }

    /// Everything that no bundle may hold, such as a link, with a clause that says what it is.
    pub fn irregular(&self) -> &BTreeMap<String, &'static str> {
        &self.irregular
    }

    /// The folders of litter, such as `.git`, which were not looked into.
    pub fn litter_folders(&self) -> &BTreeSet<String> {
        &self.litter_folders
    }

    /// The folder that the bundle lies in; none for an archive or a stored run.
    pub fn folder(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// Adds or replaces a file.
    pub fn insert(&mut self, name: impl Into<String>, member: Member) {
        self.files.insert(name.into(), member);
    }

    /// Takes a file out.
    pub fn remove(&mut self, name: &str) -> Option<Member> {
        self.files.remove(name)
    }

    /// The manifest, if there is one that can be read.
    pub(crate) fn manifest(&self) -> Option<Manifest> {
        Manifest::parse(&self.get(names::MANIFEST)?.read().ok()?).ok()
    }
}

impl Member {
    /// A file that holds `bytes`.
    pub fn in_memory(bytes: Vec<u8>) -> Self {
        Self { expected: Some(Artifact::of(&bytes)), body: Body::Memory(bytes.into()) }
    }

    /// The regular file at `path`, which is not followed if it is a link.
    pub fn on_disk(path: PathBuf) -> Self {
        Self { body: Body::Disk(path), expected: None }
    }

    /// The same file, which [`write`](crate::write) refuses to copy unless it is `artifact`.
    pub fn expecting(self, artifact: Artifact) -> Self {
        Self { expected: Some(artifact), ..self }
    }

    /// Where the bytes lie, unless they are in memory.
    pub fn path(&self) -> Option<&Path> {
        match &self.body {
            Body::Memory(_) => None,
            Body::Disk(path) => Some(path),
        }
    }

    /// The number of bytes.
    pub fn size(&self) -> io::Result<u64> {
        match &self.body {
            Body::Memory(bytes) => Ok(bytes.len() as u64),
            Body::Disk(path) => Ok(fs::symlink_metadata(path)?.len()),
        }
    }

    /// The bytes, as a stream.
    pub fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.body {
            Body::Memory(bytes) => Box::new(&bytes[..]),
            Body::Disk(path) => Box::new(open_regular(path)?),
        })
    }

    /// The bytes of a document, which is at most [`limits::DOCUMENT`] long.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let size = self.size()?;
        if size > limits::DOCUMENT {
            let limit = limits::DOCUMENT >> 20;
            return Err(io::Error::other(format!("it is larger than the limit of {limit} MiB")));
        }
        let mut bytes = Vec::with_capacity(size as usize);
        self.reader()?.take(size).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The digest and size of the bytes as they are now.
    pub fn digest(&self) -> io::Result<(Digest, u64)> {
        match &self.body {
            Body::Memory(bytes) => Ok((Digest::of(bytes), bytes.len() as u64)),
            Body::Disk(path) => hashing::digest(&open_regular(path)?),
        }
    }
}

/// Opens a file without following a link or waiting on a pipe.
fn open_regular(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// Counts the entries of a folder or an archive against the limits.
#[derive(Default)]
pub(crate) struct Census {
    entries: usize,
    name_bytes: usize,
}

impl Census {
    pub(crate) fn count(&mut self, name: &[u8]) -> Result<(), BundleError> {
        self.entries += 1;
        self.name_bytes += name.len();
        let past = if self.entries > limits::ENTRIES {
            format!("{} entries", limits::ENTRIES)
        } else if self.name_bytes > limits::NAMES {
            format!("{} MiB of names", limits::NAMES >> 20)
        } else {
            return Ok(());
        };
        Err(BundleError::Broken(format!("the bundle is past the limit of {past}")))
    }
}

pub(crate) const UNSAFE_NAME: &str = "has a name that is not a portable path inside the bundle";
pub(crate) const LINK: &str = "is a link, and a bundle holds only regular files";
pub(crate) const SPECIAL: &str = "is not a regular file";

/// The name as text, if it stays inside the bundle on any system.
pub(crate) fn safe_name(name: &[u8]) -> Option<&str> {
    str::from_utf8(name).ok().filter(|name| is_safe_relative_path(name))
}
