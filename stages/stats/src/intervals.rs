//! Confidence intervals.

use arbiter_stage::{MetricRow, StageError, Stream};

use crate::averages::quantile;

/// The share that `part` is of `whole`, with Wilson's 95% interval, which unlike a bootstrap
/// has a width at 0 and at 1. A share of nothing is undefined.
pub fn proportion(name: impl Into<String>, part: usize, whole: usize) -> MetricRow {
    /// The standard normal quantile of a two-sided 95% interval.
    const Z: f64 = 1.959_963_984_540_054;
    let (row, whole) = (MetricRow::new(name, part as f64 / whole as f64), whole as f64);
    let interval = row.value.map(|share| {
        let pull = Z * Z / whole;
        let centre = (share + pull / 2.0) / (1.0 + pull);
        let reach = Z * ((share * (1.0 - share) + pull / 4.0) / whole).sqrt() / (1.0 + pull);
        ((centre - reach).max(0.0).min(share), (centre + reach).min(1.0).max(share))
    });
    MetricRow { interval, ..row }
}

/// Percentile intervals, from rows drawn again with replacement.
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
