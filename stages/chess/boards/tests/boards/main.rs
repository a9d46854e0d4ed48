//! Tests of this crate, as one program so that it is linked once.

mod gallery;
#[allow(dead_code, reason = "the tests of `arbiter-report` use the rest")]
#[path = "../../../../report/tests/report/reading.rs"]
mod reading;
mod replay;

fn lab() -> arbiter_testkit::Lab {
    arbiter_testkit::Lab::new(arbiter_boards::kinds())
}
