//! Opening a bundle, whatever its form.

use std::fs;
use std::path::Path;

use crate::error::at;
use crate::{BundleError, Contents, archive, folder, names};

impl Contents {
    /// Opens a stranger's folder or archive, within the [limits](crate::limits). No link in it is followed. An
    /// archive is unpacked into a temporary folder, under names of our own.
    pub fn open(path: &Path) -> Result<Self, BundleError> {
        let status = fs::metadata(path).map_err(at(path))?;
        let contents = if status.is_dir() {
            folder::find_top(path)?.map(|top| folder::read(&top)).transpose()?
        } else if status.is_file() {
            archive::read(path)?
        } else {
            None
        };
        let is_bundle = |contents: &Self| {
            [names::MANIFEST, names::SUMS].iter().any(|name| contents.files.contains_key(*name))
        };
        contents.filter(is_bundle).ok_or_else(|| BundleError::NotABundle { path: path.to_owned() })
    }
}
