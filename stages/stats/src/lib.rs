//! The sums, means, quantiles and intervals that every kind shares.
//!
//! Each gives the same bits on every machine, since sums run in the order given. An undefined
//! value is NaN, which [`MetricRow::new`](arbiter_stage::MetricRow::new) writes as an empty cell.

mod averages;
mod intervals;

pub use averages::{Summation, mean, median, quantile, sum};
pub use intervals::{Bootstrap, proportion};
