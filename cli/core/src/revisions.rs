//! The revisions of the built-in kinds. `docs/architecture.md` says how to start a new one.

use arbiter_artifacts::Digest;
use arbiter_artifacts::summary::Summary;
use arbiter_stage::{Amendment, REPORTER, Registry, Reporter, Revisions, RunView, StageError};

/// The errata, and every other reason for a new revision: the kind, the revision that it ends, and
/// why. A row is never taken out, because bundles of that revision stay in the world.
const AMENDMENTS: &[(&str, usize, Amendment)] = &[(
    "command",
    1,
    Amendment::Erratum(
        "A failure in a pipe or on an earlier line went unnoticed, a background writer could be cut short, and inputs carried the time of the run.",
    ),
)];

pub(crate) fn builtin() -> Revisions {
    let kinds = serde_json::from_str(include_str!("revisions.json")).expect("it is generated");
    Revisions { kinds, amendments: AMENDMENTS }
}

/// The summary and the page, under the code of their revision.
pub struct Pages(Digest);

impl Pages {
    /// The pages of a build that has the revisions of `registry`.
    pub fn of(registry: &Registry) -> Self {
        Self(registry.revisions().code(REPORTER, &[arbiter_report::Pages.code()].into()))
    }
}

impl Reporter for Pages {
    fn code(&self) -> Digest {
        self.0
    }

    fn summary(&self, run: &RunView) -> Result<Summary, StageError> {
        arbiter_report::Pages.summary(run)
    }

    fn page(&self, run: &RunView, summary: &Summary) -> Result<String, StageError> {
        arbiter_report::Pages.page(run, summary)
    }
}
