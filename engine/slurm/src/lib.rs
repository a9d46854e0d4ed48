//! Jobs on a Slurm cluster for Arbiter.
