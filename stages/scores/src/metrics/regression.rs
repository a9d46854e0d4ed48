//! Metrics of predicted numbers.

use arbiter_stats::{Summation, quantile};

use super::ratio;

/// How far predicted numbers are from the truth. Each is undefined for no rows.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Errors {
    /// The mean absolute error.
    pub mae: f64,
    /// The mean squared error.
    pub mse: f64,
    /// Its square root.
    pub rmse: f64,
    /// The mean of prediction minus truth.
    pub bias: f64,
    /// The median absolute error.
    pub median_absolute_error: f64,
    /// The largest absolute error.
    pub max_error: f64,
    /// The mean absolute error as a share of the truth; undefined if any truth is 0.
    pub mape: f64,
    /// The coefficient of determination; undefined if the truth is constant.
    pub r2: f64,
    /// The same without the bias.
    pub explained_variance: f64,
    /// Pearson's correlation; undefined if either side is constant.
    pub pearson: f64,
}

impl Errors {
    /// The errors of finite pairs of truth and prediction.
    pub fn of(pairs: &[(f64, f64)]) -> Self {
        let mean = |term: &dyn Fn(f64, f64) -> f64| {
            Summation::Compensated.mean(pairs.iter().map(|&(truth, guess)| term(truth, guess)))
        };
        // Measured from the first row, a constant column has a variance of exactly 0.
        let (truth_origin, guess_origin) = pairs.first().copied().unwrap_or_default();
        let truth_mean = mean(&|truth, _| truth - truth_origin);
        let guess_mean = mean(&|_, guess| guess - guess_origin);
        let truth_offset = |truth: f64| truth - truth_origin - truth_mean;
        let guess_offset = |guess: f64| guess - guess_origin - guess_mean;
        let square = |value: f64| value * value;
        let variance = mean(&|truth, _| square(truth_offset(truth)));
        let spreads = libm::sqrt(variance * mean(&|_, guess| square(guess_offset(guess))));
        let together = mean(&|truth, guess| truth_offset(truth) * guess_offset(guess));
        let (mse, bias) =
            (mean(&|truth, guess| square(guess - truth)), mean(&|truth, guess| guess - truth));
        let mut sizes: Vec<f64> =
            pairs.iter().map(|(truth, guess)| (guess - truth).abs()).collect();
        Self {
            mae: arbiter_stats::mean(&sizes),
            mse,
            rmse: libm::sqrt(mse),
            bias,
            max_error: sizes.iter().copied().fold(f64::NAN, f64::max),
            median_absolute_error: quantile(&mut sizes, 0.5),
            mape: mean(&|truth, guess| ratio((guess - truth).abs(), truth.abs())),
            r2: 1.0 - ratio(mse, variance),
            explained_variance: 1.0
                - ratio(mean(&|truth, guess| square(guess - truth - bias)), variance),
            pearson: ratio(together, spreads).clamp(-1.0, 1.0),
        }
    }
}
