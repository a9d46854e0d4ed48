//! The one metrics layer. Every function gives the same bits on every machine: sums are compensated
//! and run in the order given, and logarithms come from `libm`.
//!
//! An undefined value is NaN, which [`MetricRow::new`](arbiter_stage::MetricRow::new) writes as an
//! empty cell. Definitions are scikit-learn's.

mod confusion;
mod ranking;
mod regression;

pub(crate) use confusion::in_average;
pub use confusion::{Confusion, Counts, macro_average, weighted_average};
pub(crate) use ranking::Ranking;
pub use ranking::{Curve, Point, log_loss};
pub use regression::Errors;

fn ratio(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { f64::NAN } else { part / whole }
}
