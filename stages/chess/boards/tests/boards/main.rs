//! Tests of this crate, as one program so that it is linked once.

mod gallery;
#[allow(dead_code, reason = "the tests of `arbiter-report` use the rest")]
#[path = "../../../../report/tests/report/reading.rs"]
mod reading;
mod replay;

fn kind(name: &str) -> arbiter_stage::Kind {
    arbiter_boards::kinds().into_iter().find(|kind| kind.declaration().name == name).unwrap()
}
