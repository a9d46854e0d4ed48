//! Tests of the `arbiter` binary, as one program so that it is linked once.

mod addresses;
#[cfg(feature = "models")]
mod anchored;
mod buckets;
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
mod exposure;
mod fake_slurm;
mod faults;
mod first_hour;
mod fixtures;
mod games;
mod groups;
#[path = "../../../artifacts/remote/tests/remote/hub_server.rs"]
#[allow(dead_code, reason = "the tests of `arbiter-remote` use the rest")]
mod hub_server;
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
mod references;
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
mod twins;
