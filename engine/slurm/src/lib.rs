//! Jobs on a Slurm cluster, through `sbatch`, `squeue`, `scancel` and, where it works, `sacct`.
//!
//! A job is known by a name that no other job has, chosen before it is submitted. So it can be
//! found again by a process that never learnt its id, and an id that Slurm reuses misleads nobody.
//! This crate knows nothing of graphs or of the store.

mod client;
mod job;
mod profile;
mod profile_file;
mod queue;
mod state;
mod wait;

pub use client::{PROGRAMS, SlurmError};
pub use job::{Job, exported_by_setup, try_setup};
pub use profile::Profile;
pub use profile_file::parse_profile;
pub use queue::{Following, JobProgress, Queue};
pub use state::Status;
pub use wait::Ending;
