//! The one metrics layer. Every function gives the same bits on every machine: sums are compensated
//! and run in the order given, and logarithms come from `libm`.
//!
//! An undefined value is NaN, which [`MetricRow::new`](arbiter_stage::MetricRow::new) writes as an
//! empty cell. Definitions are scikit-learn's, with `zero_division=nan`.

mod bootstrap;
mod confusion;
mod ranking;
mod regression;

pub use bootstrap::{Bootstrap, quantile};
pub use confusion::{Confusion, Counts, macro_average, weighted_average};
pub use ranking::{Curve, Point, log_loss};
pub use regression::Errors;

/// The sum, with Neumaier's compensation for rounding.
pub fn sum(values: impl IntoIterator<Item = f64>) -> f64 {
    let (mut total, mut lost) = (0.0_f64, 0.0);
    for value in values {
        let next = total + value;
        lost +=
            if total.abs() >= value.abs() { total - next + value } else { value - next + total };
        total = next;
    }
    total + lost
}

/// The mean; undefined for no values.
pub fn mean(values: &[f64]) -> f64 {
    sum(values.iter().copied()) / values.len() as f64
}

/// The sample standard deviation; undefined for fewer than two values.
pub fn standard_deviation(values: &[f64]) -> f64 {
    let centre = mean(values);
    let squares = sum(values.iter().map(|value| (value - centre) * (value - centre)));
    libm::sqrt(ratio(squares, values.len().saturating_sub(1) as f64))
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { f64::NAN } else { part / whole }
}
