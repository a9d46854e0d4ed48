//! Why a bundle cannot be opened or written.

use std::io;
use std::path::{Path, PathBuf};

use arbiter_artifacts::{Digest, printable};

/// Why a bundle cannot be opened or written. Messages are safe to print.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BundleError {
    /// The file system refused.
    #[error("{}: {source}", show(.path))]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A file to be copied is gone, or does not hold the bytes that it should.
    #[error("the file with digest {digest} is damaged")]
    Damaged {
        /// The digest that it should have.
        digest: Digest,
    },
    /// There is no bundle at the path.
    #[error("{} is not a bundle: it holds no manifest.json", show(.path))]
    NotABundle {
        /// The path.
        path: PathBuf,
    },
    /// The file is what a download gives in place of an archive.
    #[error("{} is {what}, not an archive", show(.path))]
    Substitute {
        /// The path.
        path: PathBuf,
        /// What it is.
        what: &'static str,
    },
    /// The bundle is a broken archive, or is past a limit.
    #[error("{}", printable(.0))]
    Broken(String),
    /// Something is in the way that Arbiter never removes.
    #[error("cannot write to {}: {}", show(.path), printable(.cause))]
    Occupied {
        /// The destination.
        path: PathBuf,
        /// What is there.
        cause: String,
    },
    /// Writing would replace something that cannot be made again.
    #[error("{} is not replaced: {}", show(.path), printable(.cause))]
    Irreplaceable {
        /// The destination.
        path: PathBuf,
        /// What would be lost.
        cause: String,
    },
    /// The user asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl BundleError {
    /// What to do about it.
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::NotABundle { .. } => {
                Some("a bundle is a folder, or a .zip, .tar, .tar.gz or .tar.zst archive of one")
            }
            Self::Substitute { .. } => {
                Some("download the archive itself, after signing in or with `git lfs pull`")
            }
            Self::Occupied { .. } => Some("move that away, or choose another place"),
            Self::Irreplaceable { .. } => Some("choose another place, or give --overwrite"),
            Self::Io { .. } | Self::Damaged { .. } | Self::Broken(_) | Self::Interrupted => None,
        }
    }
}

pub(crate) fn show(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// Adds the path to an error of the file system.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> BundleError {
    move |source| BundleError::Io { path: path.to_owned(), source }
}
