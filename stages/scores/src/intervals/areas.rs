//! Intervals of the metrics of probabilities: the areas under curves, and the losses.

use arbiter_stats::{Estimate, Interval, mean, quantile, sum};

use super::sample::Sample;
use crate::metrics::Ranking;

/// The mean of some classes' areas, and how each row bears on it.
pub(crate) struct Area<'a> {
    sample: &'a Sample,
    /// Each class's area, and whether its rows are about one observation, which shows no variance.
    classes: Vec<(f64, bool)>,
    /// By row: how far it moves the sum of the areas.
    effects: Vec<f64>,
    /// The furthest that one more observation could lower some class's area, and raise it.
    pull: [f64; 2],
    /// How much of the sum comes from positive rows that count themselves as hits.
    self_credit: f64,
    /// How much of it comes from a positive row with nothing above, of which less can be said.
    on_top: f64,
}

/// How many observations the negative rows are worth, and the positive ones.
pub(crate) type Observations = [f64; 2];

fn totals(ranking: &Ranking) -> [f64; 2] {
    [0, 1].map(|side| ranking.steps.iter().map(|step| step[side]).sum::<u64>() as f64)
}

impl<'a> Area<'a> {
    pub fn new(sample: &'a Sample, rows: usize) -> Self {
        let effects = vec![0.0; rows];
        Self { sample, classes: Vec::new(), effects, pull: [0.0; 2], self_credit: 0.0, on_top: 0.0 }
    }

    /// Adds a class's area under the ROC curve. The rows' effects are DeLong's.
    pub fn add_roc(&mut self, area: f64, ranking: &Ranking, counts: Observations) {
        let [negatives, positives] = totals(ranking);
        let mut above = [0.0; 2];
        let effects = ranking.steps.iter().map(|step| {
            let [no, yes] = [0, 1].map(|side| above[side] + step[side] as f64 / 2.0);
            above = [0, 1].map(|side| above[side] + step[side] as f64);
            [(yes / positives - area) / negatives, (1.0 - no / negatives - area) / positives]
        });
        let weight = 1.0 / (counts[0].min(counts[1]) + 1.0);
        self.add(area, ranking, counts, effects.collect(), [area * weight, (1.0 - area) * weight]);
    }

    /// Adds a class's average precision.
    pub fn add_precision(&mut self, area: f64, ranking: &Ranking, counts: Observations) {
        let [negatives, positives] = totals(ranking);
        // The rows of a typical positive observation, which are taken to rank together.
        let size = positives / counts[1];
        let (mut given, mut hits) = (negatives + positives, positives);
        // What a negative and a positive row do to the precisions from this step down.
        let mut below = [0.0; 2];
        // The area with one more positive observation above all others, less that one's own part.
        let mut under_hits = 0.0;
        let mut effects = vec![[0.0; 2]; ranking.steps.len()];
        for (effect, step) in effects.iter_mut().zip(&ranking.steps).rev() {
            let [no, yes] = step.map(|rows| rows as f64);
            let (precision, weight) = (hits / given, yes / positives);
            if yes > 0.0 {
                below[0] -= weight * precision / given;
                below[1] += weight * (1.0 - precision) / given;
                under_hits += weight * (hits + size) / (given + size);
                match given >= size + 0.5 {
                    true => {
                        self.self_credit +=
                            weight * (precision - (hits - size).max(0.0) / (given - size))
                    }
                    false => self.on_top += weight,
                }
            }
            *effect = [below[0], below[1] + (precision - area) / positives];
            (given, hits) = (given - no - yes, hits - yes);
        }
        let next = 1.0 / (counts[1] + 1.0);
        let pull = [area * next, next + (1.0 - next) * under_hits - area];
        self.add(area, ranking, counts, effects, pull);
    }

    fn add(
        &mut self,
        area: f64,
        ranking: &Ranking,
        counts: Observations,
        effects: Vec<[f64; 2]>,
        pull: [f64; 2],
    ) {
        // Bessel's correction, for each side's own observations.
        let scales = counts.map(|count| (count / (count - 1.0).max(1.0)).sqrt().max(1.0));
        let effects = effects.as_flattened();
        for (effect, place) in self.effects.iter_mut().zip(&ranking.places) {
            *effect += effects[*place as usize] * scales[*place as usize % 2];
        }
        self.classes.push((area, counts[1] < 2.0));
        self.pull = [0, 1].map(|side| self.pull[side].max(pull[side]));
    }

    /// How far each observation moves the sum of the areas.
    fn by_observation(&self) -> impl Iterator<Item = f64> {
        self.sample.groups.iter().map(|rows| rows.map(|row| self.effects[row]).sum())
    }

    /// How far each observation moves the mean of the areas.
    pub fn effects(&self) -> Vec<f64> {
        self.by_observation().map(|effect| effect / self.classes.len() as f64).collect()
    }

    /// None for no classes.
    pub fn interval(&self) -> Option<Interval> {
        let areas = Vec::from_iter(self.classes.iter().map(|class| class.0));
        let (value, count) = (mean(&areas), areas.len() as f64);
        let groups = self.by_observation();
        let lone = self.classes.iter().filter(|class| class.1).map(|class| class.0 - value);
        let variance = sum(groups.chain(lone).map(|effect: f64| effect * effect)) / (count * count);
        let whole = self.sample.pull(value);
        let pull = [0, 1].map(|side| whole[side].max(self.pull[side] / count));
        let bias = [(self.self_credit + self.on_top * (1.0 - value)) / count, 0.0];
        let estimate = Estimate { value, variance, pull, bias };
        (count > 0.0).then(|| estimate.interval(self.sample.confidence))
    }
}

/// The interval of the mean of `losses`, where one more observation may lose `worst` in each row.
pub(crate) fn of_losses(sample: &Sample, losses: &[f64], worst: f64) -> Option<Interval> {
    let (low, high) = sample.share(|row| losses[row] / worst).interval(sample.confidence)?;
    Some((low * worst, high * worst))
}

/// The log loss has no bound to put the one more observation at. This is the worst that was seen,
/// or else what a mistake would typically cost, given what one would cost in each row.
pub(crate) fn worst_log_loss(sample: &Sample, losses: &[f64], mut mistakes: Vec<f64>) -> f64 {
    let size = losses.len() as f64 / sample.effective_count;
    let groups = sample.groups.iter();
    let seen = groups
        .map(|rows| rows.clone().map(|row| losses[row]).sum::<f64>() / size.max(rows.len() as f64));
    seen.fold(quantile(&mut mistakes, 0.5).max(2.0 * mean(losses)), f64::max)
}
