//! Confidence intervals.
//!
//! A sample cannot show the rare case that it missed, which is why resampling it fails with few rows
//! or no mistakes. So each end of every interval here allows for one more observation that pulls
//! that way. For a share of rows, that is exactly the interval of Clopper and Pearson.

use arbiter_stage::MetricRow;

use crate::averages::{mean, sum};
use crate::distributions::{beta_quantile, student_quantile};

/// The lower and the upper end.
pub type Interval = (f64, f64);

/// The lower end for a quantity from 0 to 1, from the beta distribution with these moments.
fn lower_end(mean: f64, variance: f64, confidence: f64) -> f64 {
    let size = mean * (1.0 - mean) / variance - 1.0;
    if mean <= 0.0 || !size.is_finite() || size <= 0.0 {
        return 0.0;
    }
    beta_quantile((1.0 - confidence) / 2.0, mean * size, (1.0 - mean) * size)
}

/// The share that some parts are of their wholes, over independent observations: rows, or groups.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    count: f64,
    parts: f64,
    wholes: f64,
    squared_parts: f64,
    products: f64,
    squared_wholes: f64,
}

impl Share {
    /// The share that `part` is of `whole` independent rows.
    pub fn of_rows(part: usize, whole: usize) -> Self {
        let (parts, wholes) = (part as f64, whole as f64);
        Self {
            count: wholes,
            parts,
            wholes,
            squared_parts: parts,
            products: parts,
            squared_wholes: wholes,
        }
    }

    /// Counts an observation, whose `part` is from 0 to `whole`. One of nothing does not count.
    pub fn add(&mut self, part: f64, whole: f64) {
        self.count += f64::from(whole > 0.0);
        self.parts += part;
        self.wholes += whole;
        self.squared_parts += part * part;
        self.products += part * whole;
        self.squared_wholes += whole * whole;
    }

    /// The share; undefined for no observations.
    pub fn value(&self) -> f64 {
        self.parts / self.wholes
    }

    /// The size of the observation that a typical row is in.
    pub fn typical_size(&self) -> f64 {
        self.squared_wholes / self.wholes
    }

    /// How many observations of equal size would say as much.
    pub fn effective_count(&self) -> f64 {
        self.wholes / self.typical_size()
    }

    /// The interval; none for no observations. Each end is Gaffke's bound, a quantile of the
    /// Bayesian bootstrap with one more observation at the extreme, here matched by its moments.
    pub fn interval(&self, confidence: f64) -> Option<Interval> {
        let lower = |mut share: Self| {
            share.add(0.0, share.typical_size());
            let mean = share.value();
            let squares = share.squared_parts - 2.0 * mean * share.products
                + mean * mean * share.squared_wholes;
            let shrinking = share.count / (share.count + 1.0);
            lower_end(mean, shrinking * squares / (share.wholes * share.wholes), confidence)
        };
        let rest = Self {
            parts: self.wholes - self.parts,
            squared_parts: self.squared_wholes - 2.0 * self.products + self.squared_parts,
            products: self.squared_wholes - self.products,
            ..*self
        };
        let value = self.value();
        (self.count > 0.0).then(|| (lower(*self).min(value), (1.0 - lower(rest)).max(value)))
    }
}

impl FromIterator<(f64, f64)> for Share {
    fn from_iter<I: IntoIterator<Item = (f64, f64)>>(observations: I) -> Self {
        let mut share = Self::default();
        observations.into_iter().for_each(|(part, whole)| share.add(part, whole));
        share
    }
}

/// The share that `part` is of `whole` independent rows, with its exact 95% interval. A share of
/// nothing is undefined.
pub fn proportion(name: impl Into<String>, part: usize, whole: usize) -> MetricRow {
    let share = Share::of_rows(part, whole);
    MetricRow { interval: share.interval(0.95), ..MetricRow::new(name, share.value()) }
}

/// A statistic from 0 to 1 that is no plain [`Share`], such as a mean over classes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    /// Its value in the sample.
    pub value: f64,
    /// The variance of that value between samples.
    pub variance: f64,
    /// How far one more observation could lower it, and raise it.
    pub pull: [f64; 2],
    /// How far the truth may lie below the mean of all samples' values, and above it.
    pub bias: [f64; 2],
}

impl Estimate {
    /// The interval, found as that of a [`Share`] and widened by the bias.
    pub fn interval(&self, confidence: f64) -> Interval {
        let lower = |value: f64, side: usize| {
            let pull = self.pull[side];
            let end = lower_end(value - pull, self.variance + pull * pull, confidence);
            (end.min(value) - self.bias[side]).max(0.0)
        };
        (lower(self.value, 0), (1.0 - lower(1.0 - self.value, 1)).max(self.value))
    }
}

/// The variance of a statistic, from its values with each observation `left_out` in turn.
pub fn jackknife_variance(left_out: &[f64]) -> f64 {
    let (centre, count) = (mean(left_out), left_out.len() as f64);
    sum(left_out.iter().map(|value| (value - centre) * (value - centre))) * (count - 1.0) / count
}

/// The interval of an unbounded statistic, from its `value` and its values with each observation
/// `left_out`. It is Student's, and the one more observation pulls as far as the most extreme.
///
/// `effective_count` is that of the observations, and above 1. There is no interval if some value is
/// not finite, or if all are alike.
pub fn jackknife(
    value: f64,
    left_out: &[f64],
    effective_count: f64,
    confidence: f64,
) -> Option<Interval> {
    let (centre, variance) = (mean(left_out), jackknife_variance(left_out));
    if !value.is_finite() || !variance.is_finite() || variance.sqrt() <= 1e-12 * value.abs() {
        return None;
    }
    let pull = left_out.iter().map(|value| (value - centre).abs()).fold(0.0, f64::max);
    let t = student_quantile(confidence, effective_count - 1.0);
    let reach = pull + t * libm::hypot(variance.sqrt(), pull);
    Some((value - reach, value + reach))
}
