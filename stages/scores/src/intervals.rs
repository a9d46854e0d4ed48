//! What the scorers do with their metrics: measure, resample, write.

use arbiter_stage::{Context, MetricRow, ParamProblem, StageError};
use arbiter_stats::Bootstrap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most cells that all resamples together may visit, and the most values that they may give.
const VISIT_LIMIT: usize = 20_000_000_000;
const VALUE_LIMIT: usize = 50_000_000;

/// Percentile intervals, from scoring rows drawn again with replacement.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Intervals {
    /// How many times to draw, up to 100,000. With 0 there are no intervals.
    resamples: usize,
    /// The share of draws that an interval covers.
    confidence: f64,
    /// The seed of the draws.
    seed: u64,
}

impl Default for Intervals {
    fn default() -> Self {
        Self { resamples: 1000, confidence: 0.95, seed: 0 }
    }
}

impl Intervals {
    pub fn problems(&self) -> Vec<ParamProblem> {
        let resamples = ParamProblem::outside("bootstrap.resamples", self.resamples, 0..=100_000);
        let confidence =
            ParamProblem::outside("bootstrap.confidence", self.confidence, 0.5..=0.9999);
        resamples.into_iter().chain(confidence).collect()
    }

    /// The metrics of all rows, with intervals. `measure` is told how many times each row counts,
    /// and visits about `cells_a_row` cells for each.
    pub fn score(
        &self,
        context: &Context,
        rows: usize,
        cells_a_row: usize,
        measure: impl Fn(&[u64]) -> Vec<(String, f64)>,
    ) -> Result<Vec<MetricRow>, StageError> {
        let metrics = measure(&vec![1; rows]).into_iter();
        let mut metrics: Vec<_> =
            metrics.map(|(name, value)| MetricRow::new(name, value)).collect();
        let most = (VISIT_LIMIT / (rows * cells_a_row).max(1)).min(VALUE_LIMIT / metrics.len());
        let Self { resamples, confidence, seed } = *self;
        if resamples > most {
            return Err(StageError::new(format!(
                "{resamples} resamples of this table pass the limit"
            ))
            .with_hint(format!("set `bootstrap: {{ resamples: {most} }}` or fewer")));
        }
        let mut done = 0;
        Bootstrap { resamples, confidence, seed }.add_intervals(&mut metrics, rows, |times| {
            done += 1;
            context.advance(done, resamples as u64)?;
            Ok(measure(times).into_iter().map(|(_, value)| value).collect())
        })?;
        Ok(metrics)
    }
}
