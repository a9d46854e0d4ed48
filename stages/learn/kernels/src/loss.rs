//! Softmax and losses. A loss is a weighted sum, and comes with its gradient.

use crate::vector::{Arithmetic, Functions, Narrow, Scalar, Vector, ln, vectorised, widest};
use crate::wide::{self, Wide};

/// Values summed in single precision before the sum is carried over to a [`Wide`] number.
pub const RUN: usize = 512;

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

fn rounded_total(terms: Vec<Wide>, factor: f32) -> f32 {
    wide::total(terms).times(factor).high
}

/// A row's term of the cross-entropy, from its target's logit and what the softmax found.
#[inline(always)]
pub(crate) fn surprise<S: Scalar>(weight: S, logit: S, [greatest, sum]: [S; 2]) -> Wide<S> {
    Wide::of(ln(sum) + (greatest - logit)).times(weight)
}

/// A logit's binary cross-entropy before it is weighed, and its gradient after.
#[inline(always)]
pub(crate) fn binary_term<V: Arithmetic>(logit: V, target: V, weight: V) -> [V; 2] {
    [logit.softplus() - target * logit, (logit.sigmoid() - target) * weight]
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
    let mut terms = Vec::new();
    vectorised!(|V| {
        for ((row, &target), &weight) in
            for_logits.chunks_exact_mut(classes).zip(targets).zip(weights)
        {
            if weight == 0.0 {
                row.fill(0.0);
                terms.push(Wide::ZERO);
                continue;
            }
            let logit = row[target as usize];
            let (greatest, sum) = softmax_in_place(row, classes);
            terms.push(surprise(weight, logit, [greatest, sum]));
            let missed = row[target as usize] - 1.0;
            scale::<V>(row, weight);
            row[target as usize] = missed * weight;
        }
    });
    (rounded_total(terms, 1.0), for_logits)
}

/// The sum of `weight * (softplus(logit) - target * logit)`, and its gradient for the logits.
pub fn binary_cross_entropy(logits: &[f32], targets: &[f32], weights: &[f32]) -> (f32, Vec<f32>) {
    assert!(logits.len() == targets.len() && logits.len() == weights.len());
    let mut for_logits = vec![0.0; logits.len()];
    let mut terms = Vec::new();
    vectorised!(|V| {
        for (run, for_logits) in for_logits.chunks_mut(RUN).enumerate() {
            let mut sum = V::zero();
            for at in V::starts(for_logits.len()) {
                let from = run * RUN + at;
                let (logit, target, weight) =
                    (V::load(logits, from), V::load(targets, from), V::load(weights, from));
                let [term, slope] = binary_term(logit, target, weight);
                sum = term.mul_add(weight, sum);
                slope.store(for_logits, at);
            }
            terms.push(Wide::of(sum.sum()));
        }
    });
    (rounded_total(terms, 1.0), for_logits)
}

/// `factor` times the sum of the products of `left` and `right`.
pub fn dot(left: &[f32], right: &[f32], factor: f32) -> f32 {
    assert_eq!(left.len(), right.len());
    let mut terms = Vec::new();
    vectorised!(|V| {
        for (left, right) in left.chunks(RUN).zip(right.chunks(RUN)) {
            let mut sum = V::zero();
            for at in V::starts(left.len()) {
                sum = V::load(left, at).mul_add(V::load(right, at), sum);
            }
            terms.push(Wide::of(sum.sum()));
        }
    });
    rounded_total(terms, factor)
}
