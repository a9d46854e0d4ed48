//! Percentile intervals from rows drawn again with replacement.

use arbiter_stage::{MetricRow, StageError, Stream};

/// The value below which `share` of `values` lie, interpolated as NumPy does by default; undefined
/// for no values. The order of `values` changes.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let place = share.clamp(0.0, 1.0) * last as f64;
    let (_, &mut below, rest) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let above = rest.iter().copied().reduce(f64::min).unwrap_or(below);
    below + (above - below) * place.fract()
}

/// How intervals are drawn.
#[derive(Clone, Copy, Debug)]
pub struct Bootstrap {
    /// How many times the rows are drawn again; 0 gives no intervals.
    pub resamples: usize,
    /// The share of resamples that an interval covers.
    pub confidence: f64,
    /// The seed of the draws.
    pub seed: u64,
}

impl Bootstrap {
    /// Gives each of `metrics` its interval. `measure` is told how many times each of the `rows`
    /// was drawn, and returns the same metrics in the same order.
    ///
    /// Resamples in which a metric is undefined are left out of its interval, and if those are more
    /// than half it gets none.
    pub fn add_intervals(
        &self,
        metrics: &mut [MetricRow],
        rows: usize,
        mut measure: impl FnMut(&[u64]) -> Result<Vec<f64>, StageError>,
    ) -> Result<(), StageError> {
        let (mut draws, mut times) = (vec![Vec::new(); metrics.len()], vec![0; rows]);
        for resample in 0..self.resamples {
            let mut stream = Stream::new(self.seed, "bootstrap", resample as u64);
            times.fill(0);
            (0..rows).for_each(|_| times[stream.below(rows)] += 1);
            for (draws, value) in draws.iter_mut().zip(measure(&times)?) {
                draws.extend(value.is_finite().then_some(value));
            }
        }
        let tail = (1.0 - self.confidence) / 2.0;
        for (metric, draws) in metrics.iter_mut().zip(&mut draws) {
            if metric.value.is_some() && !draws.is_empty() && 2 * draws.len() >= self.resamples {
                metric.interval = Some((quantile(draws, tail), quantile(draws, 1.0 - tail)));
            }
        }
        Ok(())
    }
}
