//! Why a request failed, sorted by what can be done next.

use std::error::Error;
use std::io;
use std::path::Path;
use std::time::Duration;

use arbiter_artifacts::printable;
use arbiter_store::{RemoteError, StoreError};

use crate::substitute::Substitute;

/// Each text is a clause that holds no address and nothing that the server wrote.
pub(crate) enum Fault {
    /// There is no such file.
    Missing(String),
    /// Access was refused. S3 says so of a missing file too, to those who may not list.
    Denied(String, Option<&'static str>),
    /// No connection could be made.
    Unreachable(String),
    /// Another try may succeed.
    Passing(String),
    /// The server limits its rate, and may have said for how long.
    Busy(String, Option<Duration>),
    /// The bucket may lie in another region, which the server may have named.
    Misdirected(String, Option<String>),
    /// A page or a pointer came in place of the file.
    Substitute(Substitute),
    /// The bytes are not those that were wanted.
    Wrong(String),
    /// Another try would fail in the same way.
    Lasting(String, Option<&'static str>),
    /// The fault is on this side.
    Here(RemoteError),
}

impl Fault {
    pub fn too_long(most: u64) -> Self {
        Self::Wrong(format!("it has more than {most} bytes"))
    }

    /// What an HTTP status means. `cause` names it.
    pub fn of_status(status: u16, cause: String, denied: Option<&'static str>) -> Self {
        match status {
            404 | 410 => Self::Missing(cause),
            401 | 403 => Self::Denied(cause, denied),
            408 | 429 | 500 | 502..=599 => Self::Passing(cause),
            _ => Self::Lasting(cause, None),
        }
    }

    /// A failure to connect, or of a connection. Only the innermost error is free of the address.
    pub fn of_connection(error: &(dyn Error + 'static), is_connecting: bool) -> Self {
        let cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
        if let Some((cause, hint)) = of_certificate(&cause) {
            Self::Lasting(cause, hint)
        } else if is_connecting {
            Self::Unreachable(format!("no connection: {cause}"))
        } else {
            Self::Passing(format!("the connection broke: {cause}"))
        }
    }

    /// The same fault, said of one file of a folder.
    pub fn of_file(self, name: &str) -> Self {
        if let Self::Here(_) = self {
            return self;
        }
        let (cause, hint) = self.into_parts();
        Self::Lasting(format!("`{}`: {cause}", printable(name)), hint)
    }

    /// The error of whoever failed to do `what`, as in `download ADDRESS`.
    pub fn doing(self, what: &str) -> RemoteError {
        if let Self::Here(error) = self {
            return error;
        }
        let (cause, hint) = self.into_parts();
        RemoteError::Failed { message: format!("cannot {what}: {cause}"), hint }
    }

    pub fn into_cause(self) -> String {
        self.into_parts().0
    }

    fn into_parts(self) -> (String, Option<&'static str>) {
        match self {
            Self::Here(error) => (error.to_string(), error.hint()),
            Self::Missing(cause) | Self::Wrong(cause) => (cause, None),
            Self::Denied(cause, hint) | Self::Lasting(cause, hint) => (cause, hint),
            Self::Unreachable(cause) => (cause, Some("check the network and the URL")),
            Self::Passing(cause) => (cause, Some("try again to go on from here")),
            Self::Busy(cause, asked) => {
                let asked = asked.map(|it| format!(", and asks to wait {} s", it.as_secs()));
                (cause + &asked.unwrap_or_default(), Some("try again later to go on from here"))
            }
            Self::Misdirected(cause, _) => {
                (cause, Some("check the S3 endpoint, AWS_REGION and the credentials"))
            }
            Self::Substitute(found) => (found.cause(), Some(found.hint())),
        }
    }
}

/// What is wrong with a server's certificate, given rustls's words for it, and what would mend it.
fn of_certificate(cause: &str) -> Option<(String, Option<&'static str>)> {
    const TRUST: &str =
        "to trust the server or its authority, name that certificate's file in SSL_CERT_FILE";
    let lower = cause.to_ascii_lowercase().replace(' ', "");
    let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let (what, hint) = if !has(&["certificate"]) {
        return None;
    } else if has(&["unknownissuer", "causedasendentity", "badsignature"]) {
        ("is signed by nobody whom this machine trusts", TRUST)
    } else if has(&["notvalidforname"]) {
        ("is for another name", "use a name in its subjectAltName, or have this one added there")
    } else if has(&["expired", "notvalidyet"]) {
        ("is out of date", "have it renewed, or check this machine's clock")
    } else if has(&["unsupportedcertversion"]) {
        ("is of X.509 version 1", "have it reissued with a subjectAltName")
    } else if has(&["nocacertificates"]) {
        let hint = "install the system's CA certificates, or name a file in SSL_CERT_FILE";
        ("cannot be checked, since no authority is known", hint)
    } else {
        return Some((cause.to_owned(), None));
    };
    Some((format!("the server's certificate {what}"), Some(hint)))
}

/// A space and the word that `text` starts with, or nothing. That much of a complaint is safe to show.
pub(crate) fn as_code(text: &str) -> String {
    let word = text.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    if (1..=64).contains(&word.len()) { format!(" {word}") } else { String::new() }
}

/// The same of the `<Code>` in one of Amazon's complaints.
pub(crate) fn error_code(text: &str) -> String {
    as_code(text.split_once("<Code>").unwrap_or_default().1)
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
