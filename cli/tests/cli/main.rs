//! Tests of the `arbiter` binary, as one program so that it is linked once.

mod crashes;
mod damage;
mod everyday;
mod faults;
mod fixtures;
mod lab;
mod layout;
mod report;
mod stale;
mod students;
