//! Where a plan's nodes run.

use std::path::PathBuf;

use arbiter_engine::{Profile, read_profile};

use crate::failure::Failure;

#[derive(clap::Args)]
pub(super) struct SiteArguments {
    /// Where nodes run
    #[arg(long, value_enum, default_value_t = Executor::Local)]
    executor: Executor,
    /// The site profile for --executor slurm [default: $ARBITER_PROFILE, or none]
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Executor {
    /// On this machine
    Local,
    /// As Slurm jobs over a shared store, apart from the cheap ones
    Slurm,
}

impl SiteArguments {
    /// The cluster's profile; none for this machine.
    pub fn profile(&self) -> Result<Option<Profile>, Failure> {
        match (self.executor, &self.profile) {
            (Executor::Local, None) => Ok(None),
            (Executor::Local, Some(_)) => {
                Err(Failure::call("--profile describes a cluster").hint("add --executor slurm"))
            }
            (Executor::Slurm, given) => {
                let usual = std::env::var_os("ARBITER_PROFILE").filter(|path| !path.is_empty());
                let path = given.clone().or(usual.map(PathBuf::from));
                Ok(Some(path.as_deref().map(read_profile).transpose()?.unwrap_or_default()))
            }
        }
    }
}
