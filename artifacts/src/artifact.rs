//! A file or a folder, known by its content.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Digest, is_safe_relative_path};

/// A file or a folder, known by its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// The digest of a file's bytes, or of a folder's [`Listing`].
    pub digest: Digest,
    /// The number of bytes that were hashed.
    pub size: u64,
    /// How the bytes appear on disk.
    pub form: Form,
}

/// How an artifact appears on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// A regular file.
    File,
    /// A regular file that may be executed.
    Executable,
    /// A folder; the bytes are its [`Listing`].
    Folder,
}

impl Artifact {
    /// The regular file that holds `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self { digest: Digest::of(bytes), size: bytes.len() as u64, form: Form::File }
    }
}

/// What a port carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PortType {
    /// Any file or folder: a plan's input, or a command's output.
    File,
    /// Rows and columns. Kinds write Parquet.
    Table,
    /// A table of named numbers, which the summary lists.
    Metrics,
    /// A table of criteria and their outcomes, which make the verdict.
    Gates,
    /// A small table for people to read, which the report shows.
    Sheet,
    /// A model's tensors, as safetensors.
    Checkpoint,
    /// A picture that the report shows. Kinds write SVG.
    Figure,
}

impl PortType {
    /// Whether the port carries rows and columns.
    pub fn is_table(self) -> bool {
        matches!(self, Self::Table | Self::Metrics | Self::Gates | Self::Sheet)
    }

    /// Whether the summary lists what the port carries.
    pub fn is_in_summary(self) -> bool {
        matches!(self, Self::Metrics | Self::Gates | Self::Sheet)
    }

    /// Whether the report shows what the port carries.
    pub fn is_in_report(self) -> bool {
        self.is_in_summary() || self == Self::Figure
    }

    /// What a kind's output of this type adds to the port's name to make a file name.
    pub fn extension(self) -> &'static str {
        match self {
            Self::File => "",
            Self::Table | Self::Metrics | Self::Gates | Self::Sheet => ".parquet",
            Self::Checkpoint => ".safetensors",
            Self::Figure => ".svg",
        }
    }
}

impl fmt::Display for PortType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::File => "file",
            Self::Table => "table",
            Self::Metrics => "metrics table",
            Self::Gates => "gates table",
            Self::Sheet => "sheet",
            Self::Checkpoint => "checkpoint",
            Self::Figure => "figure",
        })
    }
}

/// Everything in a folder, by `/`-separated path. Its compact JSON is what the folder's digest hashes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Listing(pub BTreeMap<String, Entry>);

/// One thing in a folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Entry {
    /// A regular file.
    File(Artifact),
    /// A folder, empty or not.
    Folder,
    /// A symbolic link, with its target.
    Link(String),
}

/// An entry that a folder may not hold.
#[derive(Debug, thiserror::Error)]
#[error("`{path}` {cause}")]
pub struct ListingError {
    path: String,
    cause: &'static str,
}

impl Listing {
    /// The bytes that stand for the folder.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a listing has text keys")
    }

    /// The folder as an artifact.
    pub fn artifact(&self) -> Artifact {
        Artifact { form: Form::Folder, ..Artifact::of(&self.to_bytes()) }
    }

    /// The regular files, by path.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Artifact)> {
        self.0.iter().filter_map(|(path, entry)| match entry {
            Entry::File(artifact) => Some((path.as_str(), artifact)),
            Entry::Folder | Entry::Link(_) => None,
        })
    }

    /// Checks that laying the folder out, and following its links, stays inside it.
    pub fn validate(&self) -> Result<(), ListingError> {
        for (path, entry) in &self.0 {
            let parent = path.rsplit_once('/').map(|(parent, _)| self.0.get(parent));
            let cause = match entry {
                _ if !is_safe_relative_path(path) => "is not a portable file name",
                _ if parent.is_some_and(|parent| parent != Some(&Entry::Folder)) => {
                    "does not lie in a listed folder"
                }
                Entry::File(file) if file.form == Form::Folder => "is both a file and a folder",
                Entry::Link(target) if leaves(path, target) => "is a link out of the folder",
                _ => continue,
            };
            return Err(ListingError { path: path.clone(), cause });
        }
        Ok(())
    }
}

/// `..` is allowed only at the start of a target: after a name, which may be another link, nobody
/// can tell from the text where it leads.
fn leaves(link: &str, target: &str) -> bool {
    let parts: Vec<&str> = target.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let climbs = parts.iter().take_while(|part| **part == "..").count();
    target.starts_with('/') || climbs > link.matches('/').count() || parts[climbs..].contains(&"..")
}
