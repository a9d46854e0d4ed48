//! The paired test of two scores on the same observations.
//!
//! It is Student's, so for a mean over independent rows it is the usual paired t test. That test
//! overstates what a handful of differences show, so its p-value is never below that of a sign test
//! in which every observation that differs points the same way.

use arbiter_stage::MetricRow;

use crate::averages::mean;
use crate::distributions::{student_quantile, student_tails};
use crate::intervals::{Interval, jackknife_variance};

/// A difference or a standard error this small, relative to the scores, is rounding.
const ROUNDING: f64 = 1e-12;

/// Two systems' scores, and how their difference varies between samples.
#[derive(Clone, Copy, Debug)]
pub struct Paired {
    /// The score of `a`, and that of `b`.
    pub scores: [f64; 2],
    /// The variance of their difference; undefined if the sample cannot tell.
    pub variance: f64,
    /// How many observations of equal size would say as much.
    pub effective_count: f64,
    /// On how many observations the two systems differ.
    pub differing: usize,
    /// The width of the score's range, if it has one.
    pub range: Option<f64>,
}

impl Paired {
    /// The means of two values in each of some independent rows.
    pub fn of_rows(a: &[f64], b: &[f64], range: Option<f64>) -> Self {
        let differences = Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b));
        let others = differences.len() as f64 - 1.0;
        Self {
            scores: [mean(a), mean(b)],
            // Leaving a row out moves the mean by its own deviation, shared among the others.
            variance: jackknife_variance(&differences) / (others * others),
            effective_count: differences.len() as f64,
            differing: differences.iter().filter(|difference| **difference != 0.0).count(),
            range,
        }
    }

    fn difference(&self) -> f64 {
        self.scores[0] - self.scores[1]
    }

    fn is_rounding(&self, value: f64) -> bool {
        value.abs() <= ROUNDING * self.scores[0].abs().max(self.scores[1].abs())
    }

    fn degrees_of_freedom(&self) -> f64 {
        (self.effective_count - 1.0).max(1.0)
    }

    /// With no spread, the degrees of freedom do nothing. A score that rests on a few observations,
    /// such as a rare class's, is then held to a sign test of so many.
    fn least_p_value(&self) -> f64 {
        let mut count = self.differing as f64;
        if self.is_rounding(self.variance.sqrt()) {
            count = count.min(self.effective_count);
        }
        libm::exp2(1.0 - count).clamp(f64::MIN_POSITIVE, 1.0)
    }

    /// The two-sided p-value of there being no difference.
    pub fn p_value(&self) -> f64 {
        let difference = self.difference();
        if !difference.is_finite() || !self.variance.is_finite() {
            return f64::NAN;
        }
        if self.is_rounding(difference) {
            return 1.0;
        }
        let t = difference / self.variance.sqrt();
        student_tails(t, self.degrees_of_freedom()).clamp(self.least_p_value(), 1.0)
    }

    /// The difference's interval. Where too few observations differ, or all do alike, the sample's
    /// spread says nothing. The interval then allows for the share of observations that the sample
    /// may have missed, at the ends of the range, and a score without a range has none.
    pub fn interval(&self, confidence: f64) -> Option<Interval> {
        let (difference, error) = (self.difference(), self.variance.sqrt());
        if !difference.is_finite() || !error.is_finite() {
            return None;
        }
        let reach = error * student_quantile(confidence, self.degrees_of_freedom());
        let (mut low, mut high) = (difference - reach, difference + reach);
        let are_few = self.least_p_value() >= 1.0 - confidence;
        if are_few || self.is_rounding(error) {
            let missed = 1.0 - libm::pow((1.0 - confidence) / 2.0, 1.0 / self.effective_count);
            low = low.min(difference - missed * (self.range? + difference));
            high = high.max(difference + missed * (self.range? - difference));
        }
        if are_few {
            (low, high) = (low.min(0.0), high.max(0.0));
        }
        let range = self.range.unwrap_or(f64::INFINITY);
        Some((low.max(-range), high.min(range)))
    }

    /// The metrics `difference`, `p_value`, `a` and `b`. `excuse` says why one lacks something.
    pub fn metrics(&self, metric: &str, confidence: f64, excuse: &str) -> Vec<MetricRow> {
        let mut difference = MetricRow::new("difference", self.difference());
        difference.interval = self.interval(confidence);
        let mut note = format!("{metric} of a minus that of b");
        let mut p_value = MetricRow::new("p_value", self.p_value());
        if difference.value.is_some() && difference.interval.is_none() {
            note += &format!("; no interval: {excuse}");
            p_value.note = p_value.value.is_none().then(|| format!("no test: {excuse}"));
        }
        difference.note = Some(note);
        let [a, b] = self.scores;
        vec![difference, p_value, MetricRow::new("a", a), MetricRow::new("b", b)]
    }
}
