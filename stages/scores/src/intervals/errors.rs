//! Intervals of the metrics of predicted numbers.

use arbiter_stats::{Interval, Share, jackknife, mean, sum};

use super::sample::Sample;

/// With fewer observations than this, their spread says too little of an unbounded metric's.
pub(crate) const LEAST_OBSERVATIONS: f64 = 5.5;

/// An interval for each metric that has one.
#[derive(Default)]
pub(crate) struct ErrorIntervals {
    pub mae: Option<Interval>,
    pub mse: Option<Interval>,
    pub rmse: Option<Interval>,
    pub bias: Option<Interval>,
    pub median_absolute_error: Option<Interval>,
    pub mape: Option<Interval>,
    pub r2: Option<Interval>,
    pub explained_variance: Option<Interval>,
    pub pearson: Option<Interval>,
}

/// The jackknife's interval of a function of the means of each row's `terms`.
fn of_means<const N: usize>(
    sample: &Sample,
    pairs: &[(f64, f64)],
    terms: impl Fn(f64, f64) -> [f64; N],
    statistic: impl Fn([f64; N]) -> f64,
) -> Option<Interval> {
    let terms = |row: usize| terms(pairs[row].0, pairs[row].1);
    let sums: [f64; N] = std::array::from_fn(|at| sum((0..pairs.len()).map(|row| terms(row)[at])));
    let left_out = sample.groups.iter().map(|rows| {
        let (mut sums, count) = (sums, (pairs.len() - rows.len()) as f64);
        for terms in rows.map(terms) {
            (0..N).for_each(|at| sums[at] -= terms[at]);
        }
        statistic(sums.map(|sum| sum / count))
    });
    let value = statistic(sums.map(|sum| sum / pairs.len() as f64));
    jackknife(value, &Vec::from_iter(left_out), sample.effective_count, sample.confidence)
}

/// Woodruff's interval: that of the share of rows below the median, turned into ranks.
fn of_median(sample: &Sample, sizes: &[f64]) -> Option<Interval> {
    let (mut order, rows) = (Vec::from_iter(sizes.iter().copied().zip(0_usize..)), sizes.len());
    let by_size = |one: &(f64, usize), other: &(f64, usize)| {
        one.0.total_cmp(&other.0).then(one.1.cmp(&other.1))
    };
    let mut ranked = |rank: usize| *order.select_nth_unstable_by(rank, by_size).1;
    let middle = ranked(rows / 2);
    let below = sample.share(|row| f64::from(by_size(&(sizes[row], row), &middle).is_lt()));
    let reach =
        |share: Share| share.interval(sample.confidence).map(|(low, high)| (high - low) / 2.0);
    let reach = reach(below)?.max(reach(Share::of_rows(rows / 2, rows))?);
    let rank = ((0.5 - reach) * rows as f64) as usize;
    Some((ranked(rank).0, ranked(rows - 1 - rank).0))
}

impl ErrorIntervals {
    /// Each is found on a scale where the metric is unbounded and about symmetric: its logarithm, or
    /// Fisher's for a correlation.
    pub fn of(sample: &Sample, pairs: &[(f64, f64)]) -> Self {
        if sample.effective_count < LEAST_OBSERVATIONS {
            return Self::default();
        }
        let mapped = |ends: Option<Interval>, back: fn(f64) -> f64| {
            let (one, other) = ends.map(|(low, high)| (back(low), back(high)))?;
            Some((one.min(other), one.max(other)))
        };
        let positive = |term: fn(f64, f64) -> f64| {
            mapped(
                of_means(
                    sample,
                    pairs,
                    |truth, guess| [term(truth, guess)],
                    |[mean]| libm::log(mean),
                ),
                libm::exp,
            )
        };
        let [truths, guesses] = [|it: &(f64, f64)| it.0, |it: &(f64, f64)| it.1]
            .map(|side| mean(&Vec::from_iter(pairs.iter().map(side))));
        // From their means, so that the variances do not cancel away.
        let moments = |one: f64, other: f64| [one, one * one, other, other * other, one * other];
        let unexplained = |offset: f64, is_centred: bool| {
            let terms = |truth: f64, guess: f64| moments(truth - truths, guess - truth - offset);
            let ratio = |[truth, truths, error, errors, _]: [f64; 5]| {
                libm::log(
                    (errors - f64::from(is_centred) * error * error) / (truths - truth * truth),
                )
            };
            mapped(of_means(sample, pairs, terms, ratio), |log| 1.0 - libm::exp(log))
        };
        let fisher = |[one, ones, other, others, both]: [f64; 5]| {
            libm::atanh(
                (both - one * other) / libm::sqrt((ones - one * one) * (others - other * other)),
            )
        };
        let pearson = of_means(
            sample,
            pairs,
            |truth, guess| moments(truth - truths, guess - guesses),
            fisher,
        );
        let mse = positive(|truth, guess| (guess - truth) * (guess - truth));
        let sizes = Vec::from_iter(pairs.iter().map(|(truth, guess)| (guess - truth).abs()));
        Self {
            mae: positive(|truth, guess| (guess - truth).abs()),
            mse,
            rmse: mapped(mse, libm::sqrt),
            bias: of_means(sample, pairs, |truth, guess| [guess - truth], |[mean]| mean),
            median_absolute_error: of_median(sample, &sizes),
            mape: positive(|truth, guess| ((guess - truth) / truth).abs()),
            r2: unexplained(0.0, false),
            explained_variance: unexplained(guesses - truths, true),
            pearson: mapped(pearson, libm::tanh),
        }
    }
}
