//! Why a request failed, sorted by what can be done next.

use std::error::Error;
use std::io;
use std::path::Path;
use std::time::Duration;

use arbiter_store::{RemoteError, StoreError};

/// Each text is a clause that holds no address and nothing that the server wrote.
pub(crate) enum Fault {
    /// There is no such file.
    Missing(String),
    /// Access was refused. S3 says so of a missing file too, to those who may not list.
    Denied(String, Option<&'static str>),
    /// No connection could be made.
    Unreachable(String),
    /// Another try may succeed, after the pause that the server asked for.
    Passing(String, Option<Duration>),
    /// The bytes are not those that were wanted.
    Wrong(String),
    /// Another try would fail in the same way.
    Lasting(String, Option<&'static str>),
    /// The fault is on this side.
    Here(RemoteError),
}

impl Fault {
    pub fn passing(cause: impl Into<String>) -> Self {
        Self::Passing(cause.into(), None)
    }

    /// What an HTTP status means. `cause` names it.
    pub fn of_status(status: u16, cause: String, denied: Option<&'static str>) -> Self {
        match status {
            404 | 410 => Self::Missing(cause),
            401 | 403 => Self::Denied(cause, denied),
            408 | 429 | 500 | 502..=599 => Self::passing(cause),
            _ => Self::Lasting(cause, None),
        }
    }

    /// A failure to connect, or of a connection. Only the innermost error is free of the address.
    pub fn of_connection(error: &(dyn Error + 'static), is_connecting: bool) -> Self {
        let cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
        if cause.contains("certificate") {
            let hint = "to trust an authority of your own, name its file in SSL_CERT_FILE";
            Self::Lasting(cause, Some(hint))
        } else if is_connecting {
            Self::Unreachable(format!("no connection: {cause}"))
        } else {
            Self::passing(format!("the connection broke: {cause}"))
        }
    }

    /// The error of whoever failed to do `what`, as in `download ADDRESS`.
    pub fn doing(self, what: &str) -> RemoteError {
        let (cause, hint) = match self {
            Self::Here(error) => return error,
            Self::Missing(cause) | Self::Wrong(cause) => (cause, None),
            Self::Denied(cause, hint) | Self::Lasting(cause, hint) => (cause, hint),
            Self::Unreachable(cause) => (cause, Some("check the network and the address")),
            Self::Passing(cause, _) => (cause, Some("try again to go on from here")),
        };
        RemoteError::Failed { message: format!("cannot {what}: {cause}"), hint }
    }
}

impl From<RemoteError> for Fault {
    fn from(error: RemoteError) -> Self {
        Self::Here(error)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Here(error.into())
    }
}

/// The error, and all that led to it.
pub(crate) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

pub(crate) fn wrong_call(message: impl Into<String>, hint: Option<&'static str>) -> RemoteError {
    RemoteError::Call { message: message.into(), hint }
}

/// Adds the path to an error of this machine's file system.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |source| StoreError::Io { path: path.to_owned(), source }
}
