//! The probabilities from which a label is given, fitted on the tuning rows.

use super::answers::{Answer, Answers};
use super::calibration::best_expected;
use super::options::{Method, Multilabel};
use crate::metrics::Curve;

/// The global threshold is a multiple of one over this.
const STEPS: usize = 1000;

/// Thresholds, all above 0: one of 0 would give a label to every row, whatever the model says.
pub(super) struct Thresholds {
    fixed: f64,
    global: f64,
    /// By the label's place: its support in the tuning rows, and its own threshold if it has one.
    fitted: Vec<(u64, Option<f64>)>,
}

impl Thresholds {
    pub fn fit(tune: &Answers, options: &Multilabel) -> Self {
        let own = |answer: &Answer| {
            let support = answer.rows.len() as u64;
            let lowest_given = if support < options.least_tune_support {
                None
            } else if options.smooth {
                best_expected(answer)
            } else {
                answer.curve(tune.ids.len()).best_f1_above(0.0).map(|point| point.threshold)
            };
            (support, lowest_given.map(|score| middle_of_gap(answer, score)))
        };
        let fitted = tune.by_label.iter().map(own).collect();
        Self { fixed: options.fixed, global: global(tune).unwrap_or(options.fixed), fitted }
    }

    pub fn of(&self, label: usize, method: Method) -> f64 {
        match method {
            Method::Fixed => self.fixed,
            Method::Global => self.global,
            Method::PerLabel => self.fitted.get(label).and_then(|it| it.1).unwrap_or(self.global),
        }
    }

    pub fn tune_support(&self, label: usize) -> u64 {
        self.fitted[label].0
    }
}

/// Half-way from `score` to the next score below it. Every threshold in that gap decides the tuning
/// rows alike, and the middle leaves the most room for other rows.
fn middle_of_gap(answer: &Answer, score: f64) -> f64 {
    let below = answer.guesses.get(answer.given(score).len()).map(|guess| guess.probability);
    below.map(|below| (score + below) / 2.0).filter(|it| Some(*it) > below).unwrap_or(score)
}

fn global(tune: &Answers) -> Option<f64> {
    let steps: Vec<f64> = (0..=STEPS).map(|step| step as f64 / STEPS as f64).collect();
    // By the highest step that they reach: the wrong guesses, and the right ones.
    let mut guesses = vec![[0; 2]; steps.len()];
    for answer in &tune.by_label {
        for guess in &answer.guesses {
            let step = steps.partition_point(|step| *step <= guess.probability) - 1;
            guesses[step][usize::from(guess.right)] += 1;
        }
        guesses[0][1] += answer.counts(f64::MIN_POSITIVE).misses;
    }
    let falling = steps.iter().zip(guesses).rev();
    let rows =
        falling.flat_map(|(step, [wrong, right])| [(*step, false, wrong), (*step, true, right)]);
    Curve::of_sorted(rows).best_f1_above(0.0).map(|point| point.threshold)
}
