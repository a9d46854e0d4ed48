//! A run that is open for reading single files, each held to the manifest, without an audit.

use std::path::Path;

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::{Manifest, Output};
use arbiter_artifacts::summary::Summary;
use arbiter_bundle::names::{LOCK, MANIFEST, SUMMARY};
use arbiter_bundle::{BundleError, Contents};
use arbiter_stage::StageError;

use crate::{anchors, json};

/// A bundle or a stored run. This is no audit: it shows that a file is the one that the manifest
/// names, and with [`OpenRun::require`] that the manifest is the one expected.
#[non_exhaustive]
pub struct OpenRun {
    /// The run id: the digest of the manifest's bytes.
    pub id: Digest,
    /// The manifest.
    pub manifest: Manifest,
    /// The files, unverified.
    pub contents: Contents,
}

/// What a run must be. The default accepts any.
#[derive(Clone, Copy, Debug, Default)]
pub struct Expected {
    /// Its run id, which fixes every byte of every output.
    pub run: Option<Digest>,
    /// The digest that `arbiter freeze` printed. It fixes the plan, the inputs and the code; only
    /// an audit at level `replay` shows that the outputs follow from them.
    pub lock: Option<Digest>,
}

/// Why a run, or a file of it, is refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// There is no readable bundle.
    #[error(transparent)]
    Bundle(#[from] BundleError),
    /// A file is missing, malformed, or not the one that the manifest names.
    #[error("{0}")]
    Broken(String),
    /// It is not the run that was expected.
    #[error("{0}")]
    Unexpected(String),
}

impl From<RunError> for StageError {
    fn from(error: RunError) -> Self {
        Self::new(error.to_string())
    }
}

impl OpenRun {
    /// Opens a bundle's folder or archive.
    pub fn open(path: &Path) -> Result<Self, RunError> {
        Self::of(Contents::open(path)?)
    }

    /// Reads the manifest of `contents`.
    pub fn of(contents: Contents) -> Result<Self, RunError> {
        let bytes = document(&contents, MANIFEST)?;
        let manifest =
            Manifest::parse(&bytes).map_err(|it| RunError::Broken(format!("{MANIFEST}: {it}")))?;
        Ok(Self { id: Digest::of(&bytes), manifest, contents })
    }

    /// Refuses any run but the expected one. A manifest's word that it was frozen is not taken:
    /// the lock must be there, and every recipe must agree with it.
    pub fn require(&self, expected: &Expected) -> Result<(), RunError> {
        let mismatch = anchors::other_run(self.id, expected.run)
            .or_else(|| anchors::other_lock(&self.manifest, expected.lock));
        if let Some(message) = mismatch {
            return Err(RunError::Unexpected(message));
        }
        let Some(lock) = expected.lock else { return Ok(()) };
        json::screen(&document(&self.contents, MANIFEST)?)
            .map_err(|cause| RunError::Broken(format!("{MANIFEST}: {cause}")))?;
        let bytes = document(&self.contents, LOCK)?;
        if Digest::of(&bytes) != lock {
            return Err(RunError::Broken(format!("{LOCK} is damaged")));
        }
        anchors::obeys(&self.manifest, &bytes)
            .map_err(|cause| RunError::Unexpected(format!("{LOCK}: {cause}")))
    }

    /// The summary as recorded.
    pub fn summary(&self) -> Result<Summary, RunError> {
        let summary = serde_json::from_slice(&document(&self.contents, SUMMARY)?);
        summary.map_err(|error| RunError::Broken(format!("{SUMMARY} is malformed: {error}")))
    }

    /// The path of an output that is a file, whose bytes were just found to be the manifest's.
    pub fn file(&self, output: &Output) -> Result<&Path, RunError> {
        let broken = |how| RunError::Broken(format!("{} is {how}", output.file));
        let member = self.contents.get(&output.file).ok_or_else(|| broken("missing"))?;
        let intact = member.digest().is_ok_and(|(digest, _)| digest == output.artifact.digest);
        member.path().filter(|_| intact).ok_or_else(|| broken("damaged"))
    }
}

fn document(contents: &Contents, name: &str) -> Result<Vec<u8>, RunError> {
    let member =
        contents.get(name).ok_or_else(|| RunError::Broken(format!("{name} is missing")))?;
    member.read().map_err(|error| RunError::Broken(format!("{name}: {error}")))
}
