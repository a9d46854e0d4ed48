//! What can go wrong in a kind.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arbiter_artifacts::checkpoint::CheckpointError;
use arbiter_artifacts::table::TableError;

/// Why a node did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StageError {
    /// It failed.
    #[error("{message}")]
    Failed {
        /// What went wrong, and where.
        message: String,
        /// What to do about it.
        hint: Option<String>,
    },
    /// It refuses an input that an earlier release took, under the same revision. An audit leaves
    /// such a node unchecked, where any other failure is a finding.
    #[error(transparent)]
    NewerRule(Box<Self>),
    /// It was asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl StageError {
    /// A failure.
    pub fn new(message: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), hint: None }
    }

    /// The same failure with advice.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        match self {
            Self::Failed { message, .. } => Self::Failed { message, hint: Some(hint.into()) },
            Self::NewerRule(inner) => inner.with_hint(hint).by_newer_rule(),
            other => other,
        }
    }

    /// The same failure, with `place: ` before its message.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Failed { message, hint } => {
                Self::Failed { message: format!("{place}: {message}"), hint }
            }
            Self::NewerRule(inner) => inner.at(place).by_newer_rule(),
            other => other,
        }
    }

    /// The same failure, as a [`StageError::NewerRule`].
    pub fn by_newer_rule(self) -> Self {
        Self::NewerRule(Box::new(self))
    }

    /// Does `work`, and turns a panic in it into a failure.
    pub fn contain<T, E: From<Self>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
            Err(Self::new(format!("internal error: {}", text.unwrap_or("no message"))).into())
        })
    }

    /// The advice, if there is any.
    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::Failed { hint, .. } => hint.as_deref(),
            Self::NewerRule(inner) => inner.hint(),
            Self::Interrupted => None,
        }
    }
}

macro_rules! failures {
    ($($error:ty),*) => {$(
        impl From<$error> for StageError {
            fn from(error: $error) -> Self {
                Self::new(error.to_string())
            }
        }
    )*};
}

failures!(std::io::Error, TableError, CheckpointError);

/// One thing that is wrong with a kind's parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParamProblem {
    /// The parameter, with dots for what lies inside it: `criteria.2.metric`. Empty for all of them.
    pub path: String,
    /// What is wrong, as a clause that names the parameter.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
}

impl ParamProblem {
    /// A problem with the parameter at `path`.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into(), hint: None }
    }

    /// The same problem with advice.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// A problem if `value` lies outside `range`.
    pub fn outside<T: PartialOrd + std::fmt::Display>(
        path: &str,
        value: T,
        range: std::ops::RangeInclusive<T>,
    ) -> Option<Self> {
        let (low, high) = (range.start(), range.end());
        (!range.contains(&value))
            .then(|| Self::new(path, format!("`{path}` must be from {low} to {high}, not {value}")))
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > 100 {
        return None;
    }
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 8)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= word.len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
