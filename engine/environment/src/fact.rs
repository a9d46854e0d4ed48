//! What a result depends on at one path.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use arbiter_artifacts::Digest;
use serde::{Deserialize, Serialize};

use crate::ignored;

/// What a result depends on at one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fact {
    Absent,
    /// Only that something is there.
    Present,
    File(Digest),
    /// A file that cannot be read, or a large one of which only the status was.
    Size(u64),
    /// A folder behind a symbolic link, and where that leads.
    Link(String),
    /// The names in a folder, apart from those that the command wrote.
    Listing {
        digest: Digest,
        count: usize,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        except: BTreeSet<String>,
        /// If there are any, only names with these extensions count.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        extensions: BTreeSet<String>,
    },
    /// The entries of a folder on Python's path that have the name of a module that was wanted.
    Modules(BTreeSet<String>),
    /// The version in an R package's `DESCRIPTION`, which also holds the time of its installation.
    Version(String),
}

impl Fact {
    /// The listing with these names.
    pub fn listing(
        names: &[OsString],
        except: BTreeSet<String>,
        extensions: BTreeSet<String>,
    ) -> Self {
        let is_wanted = |name: &String| extension(name).is_some_and(|it| extensions.contains(it));
        let counted = names.iter().map(text).filter(|it| extensions.is_empty() || is_wanted(it));
        let counted = counted.filter(|name| !ignored::is_litter(name) && !except.contains(name));
        let names = Vec::from_iter(BTreeSet::from_iter(counted));
        let digest = Digest::of(names.join("/").as_bytes());
        Self::Listing { digest, count: names.len(), except, extensions }
    }

    /// The entries among `names` that an `import` of one of `modules` would take.
    pub fn modules(names: &[OsString], modules: &BTreeSet<String>) -> Self {
        let is_imported = |name: &String| module(name).is_some_and(|it| modules.contains(it));
        Self::Modules(names.iter().map(text).filter(is_imported).collect())
    }

    /// In a few words; none for nothing.
    pub fn describe(&self) -> Option<String> {
        Some(match self {
            Self::Absent => return None,
            Self::Present => "it exists".to_owned(),
            Self::File(digest) => digest.short(),
            Self::Size(size) => format!("{size} bytes"),
            Self::Link(text) | Self::Version(text) => text.clone(),
            Self::Listing { digest, count, .. } => format!("{count} listed ({})", digest.short()),
            Self::Modules(names) => format!("[{}]", Vec::from_iter(names.clone()).join(", ")),
        })
    }
}

/// The name of the Python module that a folder's entry may be.
pub(crate) fn module(entry: &str) -> Option<&str> {
    match entry.split_once('.') {
        None => Some(entry),
        Some((name, ending)) => (ending == "py" || ending.ends_with("so")).then_some(name),
    }
}

pub(crate) fn extension(name: &str) -> Option<&str> {
    Path::new(name).extension()?.to_str()
}

/// The names in a folder; none if it cannot be listed.
pub(crate) fn entries(folder: &Path) -> Vec<OsString> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}

/// A path as text. No path holds a NUL, so that marks each byte which is not UTF-8.
pub(crate) fn text(path: impl AsRef<OsStr>) -> String {
    let mut text = String::new();
    for chunk in path.as_ref().as_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02x}")));
    }
    text
}

/// The reverse of [`text`].
pub(crate) fn path(text: &str) -> PathBuf {
    let mut pieces = text.split('\0');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for (byte, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(byte, 16));
        bytes.extend(rest.as_bytes());
    }
    OsString::from_vec(bytes).into()
}

/// The last part of a path; empty if that is not UTF-8.
pub(crate) fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}
