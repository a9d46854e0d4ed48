//! The kinds under test.

use arbiter_testkit::{Lab, assert_near};

pub fn lab() -> Lab {
    Lab::new(arbiter_scores::kinds())
}

/// Demands `expected`, but for rounding.
#[track_caller]
pub fn near(value: impl Into<Option<f64>>, expected: f64) {
    assert_near(value, expected, 1e-12);
}
