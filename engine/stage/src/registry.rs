//! The kinds that a build knows, and what assembles a run's summary and page.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arbiter_artifacts::manifest::{Manifest, Output};
use arbiter_artifacts::summary::Summary;
use arbiter_artifacts::{Digest, Params};

use crate::{Kind, Level, Revisions, StageError};

/// The kinds that a build knows.
#[derive(Default)]
pub struct Registry {
    kinds: BTreeMap<&'static str, Kind>,
    revisions: Revisions,
}

impl Registry {
    /// The same registry with more kinds.
    ///
    /// # Panics
    /// If two kinds have one name.
    pub fn with(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        for kind in kinds {
            let name = kind.declaration().name;
            let taken = name == arbiter_artifacts::manifest::COMMAND;
            assert!(
                !taken && self.kinds.insert(name, kind).is_none(),
                "two kinds are named `{name}`"
            );
        }
        self
    }

    /// The same registry with these revisions of its kinds.
    pub fn with_revisions(self, revisions: Revisions) -> Self {
        Self { revisions, ..self }
    }

    /// The revisions of its kinds.
    pub fn revisions(&self) -> &Revisions {
        &self.revisions
    }

    /// The `code` in the recipes of a kind.
    pub fn code_of(&self, kind: &Kind) -> Digest {
        self.revisions.code(kind.declaration().name, &kind.sources())
    }

    /// The kind called `name`.
    pub fn get(&self, name: &str) -> Option<&Kind> {
        self.kinds.get(name)
    }

    /// Every kind, in the order of their names.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.values()
    }
}

/// A finished run, as its summary and its page may see it.
pub struct RunView<'a> {
    /// The run id.
    pub id: Digest,
    /// The manifest.
    pub manifest: &'a Manifest,
    /// The plan's `description`, or nothing.
    pub description: &'a str,
    /// What else the plan says.
    pub outline: &'a Outline,
    /// Gives a file that holds an output's verified bytes.
    pub open: &'a dyn Fn(&Output) -> Result<PathBuf, StageError>,
}

/// What a compiled plan says that a manifest does not.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The plan's own value of each param that the run overrode.
    pub defaults: Params,
    /// For each stage, the lowest audit level that reruns it.
    pub levels: BTreeMap<String, Level>,
}

/// Assembles `summary.json` and `report.html`. Both are pure functions of the [`RunView`], so an
/// audit can make them again.
pub trait Reporter: Send + Sync {
    /// The identity of the code that does so.
    fn code(&self) -> Digest;

    /// The run's numbers and verdict.
    fn summary(&self, run: &RunView) -> Result<Summary, StageError>;

    /// One self-contained HTML page.
    fn page(&self, run: &RunView, summary: &Summary) -> Result<String, StageError>;
}
