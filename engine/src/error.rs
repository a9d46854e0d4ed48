//! Why a plan could not be run. A node that fails is no such error: it is part of the outcome.

use arbiter_bundle::BundleError;
use arbiter_bundle::publication::Refusal;
use arbiter_plan::{Problems, UnknownTarget};
use arbiter_stage::StageError;
use arbiter_store::StoreError;

/// Why a plan could not be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    /// The plan is wrong.
    #[error(transparent)]
    Plan(#[from] Problems),
    /// The call is wrong, or an input or a program that the plan names is.
    #[error("{message}")]
    Call {
        /// What is wrong.
        message: String,
        /// What to do about it.
        hint: Option<String>,
    },
    /// A frozen run departs from its lock, in these ways.
    #[error("the experiment is no longer the one in its lock")]
    Drift(Vec<String>),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The bundle could not be written.
    #[error(transparent)]
    Bundle(#[from] BundleError),
    /// The run may not leave the machine as asked.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The summary or the report could not be assembled.
    #[error("the report could not be made: {0}")]
    Report(StageError),
    /// The user asked to stop before any node started.
    #[error("interrupted")]
    Interrupted,
}

impl EngineError {
    pub(crate) fn call(message: String, hint: impl Into<Option<String>>) -> Self {
        Self::Call { message, hint: hint.into() }
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::Call { hint, .. } => hint.as_deref(),
            Self::Drift(_) => {
                Some("undo those changes, or `arbiter freeze --force` and publish the new digest")
            }
            Self::Store(error) => error.hint(),
            Self::Bundle(error) => error.hint(),
            Self::Refused(refusal) => Some(refusal.hint()),
            Self::Report(error) => error.hint(),
            Self::Plan(_) | Self::Interrupted => None,
        }
    }
}

impl From<UnknownTarget> for EngineError {
    fn from(error: UnknownTarget) -> Self {
        Self::call(error.to_string(), error.hint)
    }
}
