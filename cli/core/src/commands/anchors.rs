//! The options that tie a run to something known from outside it.

use std::path::Path;

use arbiter_artifacts::Digest;
use arbiter_audit::Expected;

use crate::app::{App, OpenRun};
use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Anchors {
    /// Refuse a run that does not have this id
    #[arg(long, value_name = "RUN_ID", value_parser = digest)]
    expect: Option<Digest>,
    /// Refuse a run that does not follow the frozen plan with this digest
    #[arg(long, value_name = "DIGEST", value_parser = digest)]
    expect_lock: Option<Digest>,
}

impl Anchors {
    pub fn are_given(&self) -> bool {
        self.expect.is_some() || self.expect_lock.is_some()
    }

    /// The run that `name` means, if it is the one expected.
    pub fn open(&self, app: &App, name: &Path) -> Result<OpenRun, Failure> {
        let run = app.open_run(Some(name))?;
        self.require(&run)?;
        Ok(run)
    }

    pub(super) fn require(&self, run: &arbiter_audit::OpenRun) -> Result<(), Failure> {
        Ok(run.require(&Expected { run: self.expect, lock: self.expect_lock })?)
    }
}

pub(super) fn digest(text: &str) -> Result<Digest, &'static str> {
    let digest = text.trim().to_ascii_lowercase().parse();
    digest.map_err(|_| "give all 64 hexadecimal digits; a forger could match a few")
}
