//! Tests of the `arbiter` binary, as one program so that it is linked once.

mod addresses;
#[cfg(feature = "models")]
mod anchored;
mod bystanders;
mod caches;
mod checkouts;
mod commands;
mod comparing;
mod crashes;
mod daily_loop;
mod damage;
mod environments;
mod everyday;
mod fake_slurm;
mod faults;
mod first_hour;
mod fixtures;
mod games;
mod groups;
mod imports;
mod lab;
mod layout;
mod leaks;
mod loans;
mod locks;
mod losses;
mod markers;
mod paper;
mod pushed_bundles;
mod report;
#[allow(dead_code, reason = "the tests of `arbiter-remote` use the rest")]
#[path = "../../../artifacts/remote/tests/remote/server.rs"]
mod server;
mod slurm;
mod slurm_endings;
mod stale;
mod states;
mod strict;
mod students;
mod tabular;
mod tabular_columns;
mod troubles;
