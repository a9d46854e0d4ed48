//! The threshold with the best expected F1, after Platt scaling.
//!
//! The best observed F1 rests on the few rows near the threshold, so with few positive rows it
//! mostly fits noise. A curve of two parameters rests on all of them.

use arbiter_stats::sum;

use super::answers::Answer;

/// Probabilities nearer than this to 0 or 1 are treated as this near, so logits are finite.
const EDGE: f64 = 1e-7;
/// The most steps of Newton's method, and the most times that one is halved.
const STEPS: usize = 30;
/// A step that gains less log-likelihood than this is the last.
const CONVERGED: f64 = 1e-6;

/// A row's logit, and 1 if it has the label or else 0.
type Observation = (f64, f64);
/// The slope and the intercept that map a logit to a calibrated one.
type Line = [f64; 2];
/// The line that changes nothing. It is also the mean of a standard normal prior, which keeps the
/// fit finite when the scores separate the rows.
const IDENTITY: Line = [1.0, 0.0];

fn calibrated([slope, intercept]: Line, logit: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-(slope * logit + intercept)))
}

/// The negative logarithm of the posterior, up to a constant.
fn cost(line: Line, rows: &[Observation]) -> f64 {
    let loss = |(logit, truth): &Observation| {
        let scaled = line[0] * logit + line[1];
        scaled.max(0.0) - scaled * truth + libm::log1p(libm::exp(-scaled.abs()))
    };
    let [slope, intercept] = [0, 1].map(|at| line[at] - IDENTITY[at]);
    sum(rows.iter().map(loss)) + (slope * slope + intercept * intercept) / 2.0
}

fn newton_step(line: Line, rows: &[Observation]) -> Line {
    let mut gradient = [0, 1].map(|at| line[at] - IDENTITY[at]);
    let (mut slopes, mut mixed, mut intercepts) = (1.0, 0.0, 1.0);
    for (logit, truth) in rows {
        let probability = calibrated(line, *logit);
        let variance = probability * (1.0 - probability);
        gradient[0] += (probability - truth) * logit;
        gradient[1] += probability - truth;
        slopes += variance * logit * logit;
        mixed += variance * logit;
        intercepts += variance;
    }
    let determinant = slopes * intercepts - mixed * mixed;
    [
        (intercepts * gradient[0] - mixed * gradient[1]) / determinant,
        (slopes * gradient[1] - mixed * gradient[0]) / determinant,
    ]
}

fn fit(rows: &[Observation]) -> Line {
    let (mut line, mut least) = (IDENTITY, cost(IDENTITY, rows));
    for _ in 0..STEPS {
        let step = newton_step(line, rows);
        let mut tried = (0..STEPS).map(|halvings| {
            let next = [0, 1].map(|at| line[at] - step[at] / f64::from(1 << halvings));
            (next, cost(next, rows))
        });
        let Some((next, cost)) = tried.find(|(_, cost)| *cost <= least) else { break };
        let gain = least - cost;
        (line, least) = (next, cost);
        if gain < CONVERGED {
            break;
        }
    }
    line
}

/// The lowest probability among the rows that should be given the label. None if no row that has
/// the label was given a probability for it.
pub(super) fn best_expected(answer: &Answer) -> Option<f64> {
    let counts = answer.counts(f64::MIN_POSITIVE);
    if counts.hits == 0 {
        return None;
    }
    let rows = Vec::from_iter(answer.guesses.iter().map(|guess| {
        let probability = guess.probability.clamp(EDGE, 1.0 - EDGE);
        (libm::log(probability / (1.0 - probability)), f64::from(guess.right))
    }));
    let line = fit(&rows);
    let expected = Vec::from_iter(rows.iter().map(|(logit, _)| calibrated(line, *logit)));
    let support = sum(expected.iter().copied()) + counts.misses as f64;
    let (mut hits, mut best) = (0.0, (0.0, None));
    for (at, (guess, expected)) in answer.guesses.iter().zip(expected).enumerate() {
        hits += expected;
        let f1 = 2.0 * hits / ((at + 1) as f64 + support);
        let is_tied =
            answer.guesses.get(at + 1).is_some_and(|next| next.probability == guess.probability);
        if !is_tied && f1 > best.0 {
            best = (f1, Some(guess.probability));
        }
    }
    best.1
}
