//! The scorers' intervals. Each is worked out from how the observations differ, in one pass and
//! with nothing drawn at random. `tests/scores/coverage.rs` measures how often they hold the truth.

pub(crate) mod areas;
pub(crate) mod decisions;
pub(crate) mod errors;
mod measurement;
mod options;
mod sample;

pub(crate) use measurement::{Measurement, Spread};
pub(crate) use options::{GroupColumns, Intervals, group_columns};
pub(crate) use sample::{Design, Sample};
