//! Softmax and losses. A loss is a weighted sum, and comes with its gradient.

use crate::vector::{Functions, Narrow, Vector, vectorised, widest};

/// Values summed in single precision before the sum is carried over to double.
const RUN: usize = 512;

/// Replaces each row of logits by its probabilities. Returns, of the last row, the greatest logit
/// and the sum of the exponentials of the logits less that one.
///
/// Each pass covers all the rows, so that one row's sums need not wait for another's.
pub(crate) fn softmax_in_place(rows: &mut [f32], classes: usize) -> (f32, f32) {
    let (mut greatest, mut sum) = (0.0, 0.0);
    vectorised!(|V| {
        for row in rows.chunks_exact_mut(classes) {
            let mut lanes = V::splat(f32::NEG_INFINITY);
            for at in V::starts(classes) {
                lanes = lanes.max(V::load_or(row, at, f32::NEG_INFINITY));
            }
            greatest = lanes.greatest();
            for at in V::starts(classes) {
                (V::load(row, at) - V::splat(greatest)).store(row, at);
            }
        }
    });
    widest!(|V| {
        for at in V::starts(rows.len()) {
            V::load(rows, at).exp().store(rows, at);
        }
    });
    vectorised!(|V| {
        for row in rows.chunks_exact_mut(classes) {
            let mut lanes = V::zero();
            for at in V::starts(classes) {
                lanes = lanes + V::load(row, at);
            }
            sum = lanes.sum();
            scale::<V>(row, 1.0 / sum);
        }
    });
    (greatest, sum)
}

/// Replaces the gradient for a row of probabilities by that for its logits.
#[inline(always)]
pub(crate) fn softmax_backward_in_place<V: Narrow>(gradient: &mut [f32], probabilities: &[f32]) {
    let probabilities = &probabilities[..gradient.len()];
    let mut expected = V::zero();
    for at in V::starts(gradient.len()) {
        expected = V::load(gradient, at).mul_add(V::load(probabilities, at), expected);
    }
    let expected = V::splat(expected.sum());
    for at in V::starts(gradient.len()) {
        ((V::load(gradient, at) - expected) * V::load(probabilities, at)).store(gradient, at);
    }
}

#[inline(always)]
pub(crate) fn scale<V: Vector>(values: &mut [f32], factor: f32) {
    for at in V::starts(values.len()) {
        (V::load(values, at) * V::splat(factor)).store(values, at);
    }
}

/// The probabilities of each row of `classes` logits.
pub fn softmax(logits: &[f32], classes: usize) -> Vec<f32> {
    let mut probabilities = logits.to_vec();
    softmax_in_place(&mut probabilities, classes);
    probabilities
}

/// The gradient of [`softmax`] for the logits.
pub fn softmax_backward(gradient: &[f32], probabilities: &[f32], classes: usize) -> Vec<f32> {
    assert_eq!(gradient.len(), probabilities.len());
    let mut for_logits = gradient.to_vec();
    vectorised!(|V| {
        for (row, probabilities) in
            for_logits.chunks_exact_mut(classes).zip(probabilities.chunks_exact(classes))
        {
            softmax_backward_in_place::<V>(row, probabilities);
        }
    });
    for_logits
}

/// The sum over rows of `weight * -ln softmax(logits)[target]`, and its gradient for the logits.
pub fn cross_entropy(
    logits: &[f32],
    classes: usize,
    targets: &[u32],
    weights: &[f32],
) -> (f32, Vec<f32>) {
    assert!(logits.len() == targets.len() * classes && targets.len() == weights.len());
    let mut for_logits = logits.to_vec();
    let mut loss = 0.0;
    vectorised!(|V| {
        for ((row, &target), &weight) in
            for_logits.chunks_exact_mut(classes).zip(targets).zip(weights)
        {
            if weight == 0.0 {
                row.fill(0.0);
                continue;
            }
            let logit = row[target as usize];
            let (greatest, sum) = softmax_in_place(row, classes);
            loss += f64::from(weight) * f64::from(libm::logf(sum) + (greatest - logit));
            let missed = row[target as usize] - 1.0;
            scale::<V>(row, weight);
            row[target as usize] = missed * weight;
        }
    });
    (loss as f32, for_logits)
}

/// The sum of `weight * (softplus(logit) - target * logit)`, and its gradient for the logits.
pub fn binary_cross_entropy(logits: &[f32], targets: &[f32], weights: &[f32]) -> (f32, Vec<f32>) {
    assert!(logits.len() == targets.len() && logits.len() == weights.len());
    let mut for_logits = vec![0.0; logits.len()];
    let mut loss = 0.0;
    vectorised!(|V| {
        for (run, for_logits) in for_logits.chunks_mut(RUN).enumerate() {
            let mut sum = V::zero();
            for at in V::starts(for_logits.len()) {
                let from = run * RUN + at;
                let (logit, target, weight) =
                    (V::load(logits, from), V::load(targets, from), V::load(weights, from));
                sum = (logit.softplus() - target * logit).mul_add(weight, sum);
                ((logit.sigmoid() - target) * weight).store(for_logits, at);
            }
            loss += f64::from(sum.sum());
        }
    });
    (loss as f32, for_logits)
}

/// `factor` times the sum of the squares of `values`, and its gradient for them.
pub fn sum_of_squares(values: &[f32], factor: f32) -> (f32, Vec<f32>) {
    let (mut for_values, mut total) = (values.to_vec(), 0.0);
    vectorised!(|V| {
        for run in for_values.chunks_mut(RUN) {
            let mut sum = V::zero();
            for at in V::starts(run.len()) {
                let value = V::load(run, at);
                sum = value.mul_add(value, sum);
                (value * V::splat(2.0 * factor)).store(run, at);
            }
            total += f64::from(sum.sum());
        }
    });
    ((total * f64::from(factor)) as f32, for_values)
}
