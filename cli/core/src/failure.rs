//! Errors and exit codes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use arbiter_artifacts::lock;
use arbiter_audit::RunError;
use arbiter_bundle::publication::Refusal;
use arbiter_bundle::{BundleError, withheld};
use arbiter_engine::{EngineError, Problems};
use arbiter_remote::PushError;
use arbiter_stage::StageError;
use arbiter_store::{RemoteError, StoreError};

/// Exit codes.
pub mod exit {
    pub const SUCCESS: u8 = 0;
    /// A failed node or an audit finding.
    pub const FAILED: u8 = 1;
    /// A wrong call, plan or input.
    pub const WRONG_CALL: u8 = 2;
    /// Something asked for could not be checked.
    pub const UNCHECKED: u8 = 3;
    pub const GATE_FAILED: u8 = 4;
    pub const INTERRUPTED: u8 = 130;
}

/// The exit code of a command that did its job, or why it could not.
pub type Outcome = Result<u8, Failure>;

/// Why a command could not do its job.
pub struct Failure {
    pub(crate) code: u8,
    pub(crate) message: String,
    pub(crate) details: Vec<String>,
    pub(crate) hint: Option<String>,
    pub(crate) problems: Option<Box<Problems>>,
}

impl Failure {
    pub fn new(code: u8, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), details: Vec::new(), hint: None, problems: None }
    }

    /// A wrong call, plan or input.
    pub fn call(message: impl ToString) -> Self {
        Self::new(exit::WRONG_CALL, message)
    }

    pub fn hint<'a>(self, hint: impl Into<Option<&'a str>>) -> Self {
        Self { hint: hint.into().map(str::to_owned), ..self }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Lines to list under the message.
    pub fn details(self, details: Vec<String>) -> Self {
        Self { details, ..self }
    }
}

/// Runs a command, and reports a panic like any other failure.
///
/// A panic that a kind or a file reader catches, as over a stranger's broken file, becomes an
/// error or a finding there, so nothing is printed unless one reaches this far.
pub(crate) fn contain_panics(command: impl FnOnce() -> Outcome) -> Outcome {
    static LAST: Mutex<String> = Mutex::new(String::new());
    let last = || lock(&LAST);
    std::panic::set_hook(Box::new(move |panic| *last() = panic.to_string().replace('\n', " ")));
    catch_unwind(AssertUnwindSafe(command))
        .unwrap_or_else(|_| Err(Failure::new(exit::FAILED, format!("internal error: {}", last()))))
}

impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        let failure = Self::call(&error).hint(error.hint());
        match error {
            EngineError::Plan(problems) => {
                let message = format!("the plan {} has problems", problems.file);
                Self { problems: Some(Box::new(problems)), ..Self::call(message) }
            }
            EngineError::Drift(drift) => failure.details(drift),
            EngineError::Store(error) => error.into(),
            EngineError::Bundle(error) => error.into(),
            EngineError::Refused(refusal) => refusal.into(),
            EngineError::Interrupted => Self { code: exit::INTERRUPTED, ..failure },
            EngineError::Report(_) => Self { code: exit::FAILED, ..failure },
            _ => failure,
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        let wrong_call = matches!(
            error,
            StoreError::NoSuchRun(_) | StoreError::Refused(_) | StoreError::NotAStore { .. }
        );
        Self::new(if wrong_call { exit::WRONG_CALL } else { exit::FAILED }, &error)
            .hint(error.hint())
    }
}

impl From<RemoteError> for Failure {
    fn from(error: RemoteError) -> Self {
        let code = match error {
            RemoteError::Store(error) => return error.into(),
            RemoteError::Call { .. } => exit::WRONG_CALL,
            RemoteError::Failed { .. } => exit::FAILED,
            RemoteError::Interrupted => exit::INTERRUPTED,
        };
        Self::new(code, &error).hint(error.hint())
    }
}

impl From<BundleError> for Failure {
    fn from(error: BundleError) -> Self {
        let code = match &error {
            BundleError::Damaged { .. } | BundleError::Broken(_) => exit::FAILED,
            BundleError::Io { source, .. } if source.kind() == std::io::ErrorKind::StorageFull => {
                exit::FAILED
            }
            BundleError::Interrupted => exit::INTERRUPTED,
            _ => exit::WRONG_CALL,
        };
        Self::new(code, &error).hint(error.hint())
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let files = match &refusal {
            // Each of these lines says what its file holds.
            Refusal::Secret(lines) => lines.clone(),
            other => withheld::grouped(other.files().iter().map(String::as_str)),
        };
        Self::call(&refusal).details(files).hint(refusal.hint())
    }
}

impl From<PushError> for Failure {
    fn from(error: PushError) -> Self {
        match error {
            PushError::Refused(refusal) => refusal.into(),
            PushError::Remote(error) => error.into(),
        }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Bundle(error) => error.into(),
            RunError::Unexpected(message) => Self::new(exit::FAILED, message),
            _ => Self::new(exit::FAILED, error)
                .hint("`arbiter audit` lists all that is wrong with a run"),
        }
    }
}

/// Outside a run, a kind's code fails only over what the user gave it.
impl From<StageError> for Failure {
    fn from(error: StageError) -> Self {
        Self::call(&error).hint(error.hint())
    }
}
