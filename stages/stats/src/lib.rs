//! The sums, means, quantiles, intervals and tests that every kind shares.
//!
//! Each gives the same bits on every machine, since sums run in the order given. An undefined
//! value is NaN, which [`MetricRow::new`](arbiter_stage::MetricRow::new) writes as an empty cell.

mod averages;
mod distributions;
mod groups;
mod intervals;
mod paired;

pub use averages::{Summation, mean, median, quantile, sum};
pub use distributions::student_quantile;
pub use groups::Groups;
pub use intervals::{Estimate, Interval, Share, jackknife, jackknife_variance, proportion};
pub use paired::Paired;
