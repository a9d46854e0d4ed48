//! Metrics of scores and probabilities.

use arbiter_stats::sum;

use super::confusion::Counts;
use super::ratio;

/// One row's log loss, from the probability given to its true class. That is first clipped to
/// the machine epsilon from either end, so that one certain mistake leaves the mean finite.
pub fn log_loss(probability: f64) -> f64 {
    -libm::log(probability.clamp(f64::EPSILON, 1.0 - f64::EPSILON))
}

/// What comes of answering yes at every score from `threshold` up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// The lowest score that means yes.
    pub threshold: f64,
    /// How those answers went.
    pub counts: Counts,
}

/// A scorer's decisions at each distinct score, from the highest down. Ties enter together.
#[derive(Clone, Debug)]
pub struct Curve(Vec<Point>);

impl Curve {
    /// The curve of rows, each a score that is not NaN and whether the row is positive.
    pub fn new(rows: impl IntoIterator<Item = (f64, bool)>) -> Self {
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_unstable_by(|one, other| other.0.total_cmp(&one.0));
        Self::of_sorted(rows.into_iter().map(|(score, positive)| (score, positive, 1)))
    }

    /// The same from rows in falling order of score, each with how many times it counts.
    pub fn of_sorted(rows: impl IntoIterator<Item = (f64, bool, u64)>) -> Self {
        let (mut points, mut counts) = (Vec::<Point>::new(), Counts::default());
        for (threshold, positive, times) in rows.into_iter().filter(|row| row.2 > 0) {
            *(if positive { &mut counts.hits } else { &mut counts.false_alarms }) += times;
            points.pop_if(|last| last.threshold == threshold);
            points.push(Point { threshold, counts });
        }
        for point in &mut points {
            point.counts.misses = counts.hits - point.counts.hits;
        }
        Self(points)
    }

    /// The points, by falling threshold.
    pub fn points(&self) -> &[Point] {
        &self.0
    }

    /// Each point's counts with those before it, and the counts at the end.
    fn steps(&self) -> (impl Iterator<Item = (Counts, Counts)>, Counts) {
        let counts = self.0.iter().map(|point| point.counts);
        let last = counts.clone().next_back().unwrap_or_default();
        (std::iter::once(Counts::default()).chain(counts.clone()).zip(counts), last)
    }

    /// The area under the ROC curve; undefined without both positive and negative rows.
    pub fn roc_auc(&self) -> f64 {
        let (steps, all) = self.steps();
        let doubled = steps.map(|(before, now)| {
            u128::from(now.false_alarms - before.false_alarms) * u128::from(now.hits + before.hits)
        });
        ratio(doubled.sum::<u128>() as f64, 2.0 * all.hits as f64 * all.false_alarms as f64)
    }

    /// Precision, averaged over the gains in recall. Undefined without positive rows, where
    /// scikit-learn answers 0.
    pub fn average_precision(&self) -> f64 {
        let (steps, all) = self.steps();
        let gains = steps.map(|(before, now)| (now.hits - before.hits) as f64 * now.precision());
        ratio(sum(gains), all.hits as f64)
    }

    /// Among the points whose threshold is above `floor`, that with the best F1, and among equals
    /// the highest threshold. None if they hold no positive row.
    pub fn best_f1_above(&self, floor: f64) -> Option<Point> {
        let points = self.0.iter().rev().filter(|it| it.threshold > floor && it.counts.hits > 0);
        points.max_by(|one, other| one.counts.f1().total_cmp(&other.counts.f1())).copied()
    }
}

/// Rows placed among the distinct scores of the positive ones, which is all that the areas under
/// the curves depend on. With many classes that is much quicker than sorting each class's rows.
pub(crate) struct Ranking {
    /// The negative and the positive rows of each step, from the highest scores down. An odd step is
    /// the score of some positive row, and an even one the gap before the next.
    pub steps: Vec<[u64; 2]>,
    /// For each row, twice its step, plus 1 if it is positive.
    pub places: Vec<u32>,
}

impl Ranking {
    pub fn new(scores: &[f64], is_positive: impl Fn(usize) -> bool) -> Self {
        let positives = (0..scores.len()).filter(|row| is_positive(*row));
        let mut marks = Vec::from_iter(positives.map(|row| scores[row]));
        marks.sort_unstable_by(|one, other| other.total_cmp(one));
        marks.dedup();
        let place = |(row, score): (usize, &f64)| {
            let above = marks.partition_point(|mark| mark > score);
            let step = 2 * above + usize::from(marks.get(above) == Some(score));
            2 * step as u32 + u32::from(is_positive(row))
        };
        let places = Vec::from_iter(scores.iter().enumerate().map(place));
        let mut steps = vec![[0; 2]; 2 * marks.len() + 1];
        places.iter().for_each(|place| steps.as_flattened_mut()[*place as usize] += 1);
        Self { steps, places }
    }

    /// The [curve](Self::curve) of all other rows than these.
    pub fn curve_without(&mut self, rows: impl Iterator<Item = usize> + Clone) -> Curve {
        let places = rows.map(|row| self.places[row] as usize);
        places.clone().for_each(|place| self.steps.as_flattened_mut()[place] -= 1);
        let curve = self.curve();
        places.for_each(|place| self.steps.as_flattened_mut()[place] += 1);
        curve
    }

    /// A curve with the rows' areas. Its thresholds are not scores.
    pub fn curve(&self) -> Curve {
        Curve::of_sorted(self.steps.iter().enumerate().flat_map(|(step, [no, yes])| {
            [(-(step as f64), false, *no), (-(step as f64), true, *yes)]
        }))
    }
}
