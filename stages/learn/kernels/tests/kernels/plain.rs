//! Every form of the kernels against plain loops over single values, which share no code with them.

use arbiter_kernels::activation::{self, Activation};
use arbiter_kernels::attention::{Heads, Rotation};
use arbiter_kernels::batch_norm::{self, Normalisation};
use arbiter_kernels::sparse::{Selection, SparseRows};
use arbiter_kernels::{gru, layer_norm, loss, rows, summary};

use crate::{assert_bits, values};

const ROWS: usize = 12;
/// Below, at and between the vectors' widths.
const WIDTHS: [usize; 7] = [2, 8, 14, 16, 18, 40, 70];

fn each(count: usize, value: impl Fn(usize) -> f32) -> Vec<f32> {
    (0..count).map(value).collect()
}

fn total(count: usize, term: impl Fn(usize) -> f32) -> f32 {
    (0..count).fold(0.0, |sum, at| sum + term(at))
}

/// One chain of fused multiply-adds.
fn chain(count: usize, factors: impl Fn(usize) -> (f32, f32)) -> f32 {
    (0..count).map(factors).fold(0.0, |sum, (a, b)| a.mul_add(b, sum))
}

/// Eight such chains, of every eighth term, which are then joined.
fn along_row(count: usize, factors: impl Fn(usize) -> (f32, f32)) -> f32 {
    let lane = |lane: usize| chain((count + 7 - lane) / 8, |at| factors(8 * at + lane));
    ((lane(0) + lane(4)) + (lane(2) + lane(6))) + ((lane(1) + lane(5)) + (lane(3) + lane(7)))
}

fn horner(x: f32, coefficients: &[f32]) -> f32 {
    coefficients.iter().copied().reduce(|sum, next| sum.mul_add(x, next)).unwrap()
}

fn exp(x: f32) -> f32 {
    if x < -87.0 {
        return 0.0;
    }
    let power = (f64::from(x) * f64::from(std::f32::consts::LOG2_E)).round() as f32;
    let rest = power.mul_add(2.121_944_4e-4, power.mul_add(-355.0 / 512.0, x));
    let pairs = [[1.987_569_1e-4, 1.398_2e-3], [8.333_452e-3, 4.166_579_6e-2], [0.166_666_66, 0.5]];
    let [high, middle, low] = pairs.map(|pair| horner(rest, &pair));
    let scale = libm::ldexpf(1.0, power as i32);
    horner(rest * rest, &[high, middle, low, rest]).mul_add(scale, scale)
}

fn sigmoid(x: f32) -> f32 {
    let small = exp(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

fn tanh(x: f32) -> f32 {
    if x * x < 0.625 * 0.625 {
        let terms = [-5.704_988_7e-3, 2.063_908_8e-2, -5.373_971_5e-2, 0.133_314_42, -0.333_332_8];
        return (horner(x * x, &terms) * (x * x)).mul_add(x, x);
    }
    let small = exp(-2.0 * x.abs());
    ((1.0 - small) / (1.0 + small)).copysign(x)
}

fn softplus(x: f32) -> f32 {
    let ratio = exp(-x.abs()) / (exp(-x.abs()) + 2.0);
    let terms = [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0].map(|odd: f32| 2.0 / odd);
    ratio.mul_add(horner(ratio * ratio, &terms), x.max(0.0))
}

fn silu_slope(x: f32) -> f32 {
    sigmoid(x) * x.mul_add(1.0 - sigmoid(x), 1.0)
}

fn softmax(logits: &[f32]) -> Vec<f32> {
    let greatest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let inverse = 1.0 / along_row(logits.len(), |at| (exp(logits[at] - greatest), 1.0));
    each(logits.len(), |at| exp(logits[at] - greatest) * inverse)
}

#[test]
fn activations() {
    type Function = fn(f32) -> f32;
    let functions: [(Activation, Function, Function); 5] = [
        (Activation::Relu, |x| x.max(0.0), |x| f32::from(x > 0.0)),
        (Activation::Sigmoid, sigmoid, |x| sigmoid(x) * (1.0 - sigmoid(x))),
        (Activation::Silu, |x| x * sigmoid(x), silu_slope),
        (Activation::Softplus, softplus, sigmoid),
        (Activation::Tanh, tanh, |x| 1.0 - tanh(x) * tanh(x)),
    ];
    for count in (1..=33).chain([3001]) {
        let [x, y, g] = [1, 2, 3].map(|seed| values(count, seed));
        let x = each(count, |at| x[at] * [1.0, 9.0, 120.0][at % 3]);
        for (function, value, slope) in functions {
            let (output, for_x) =
                (each(count, |i| value(x[i])), each(count, |i| g[i] * slope(x[i])));
            assert_bits(&format!("{function:?}"), [&output, &for_x], || {
                [function.forward(&x), function.backward(&g, &x)]
            });
        }
        let gated = each(count, |i| x[i] * sigmoid(x[i]) * y[i]);
        assert_bits("gated", [&gated], || [activation::gated_silu(&x, &y)]);
        let for_x = each(count, |i| g[i] * y[i] * silu_slope(x[i]));
        let for_y = each(count, |i| g[i] * x[i] * sigmoid(x[i]));
        assert_bits("gated", [&for_x, &for_y], || activation::gated_silu_backward(&g, &x, &y));
    }
}

#[test]
fn sums_over_rows() {
    for w in WIDTHS {
        let ([x, y, g], gate) = ([1, 2, 3].map(|seed| values(ROWS * w, seed)), values(w, 4));
        let sums = each(w, |c| total(ROWS, |r| x[r * w + c]));
        let gated = each(x.len(), |i| y[i].mul_add(gate[i % w], x[i]));
        assert_bits("rows", [&sums, &gated], || {
            [rows::sum(&x, w), rows::gated_sum(&x, &y, &gate, w)]
        });
        let for_y = each(x.len(), |i| g[i] * gate[i % w]);
        let for_gate = each(w, |c| total(ROWS, |r| g[r * w + c] * y[r * w + c]));
        assert_bits("rows", [&for_y, &for_gate], || rows::gated_sum_backward(&g, &y, &gate, w));

        let maxima = each(w, |c| (0..ROWS).map(|r| x[r * w + c]).fold(-1.0, f32::max));
        let pooled = [each(w, |c| sums[c] / ROWS as f32), maxima.clone()].concat();
        let for_x = each(x.len(), |i| {
            g[i % w] / ROWS as f32 + if x[i] == maxima[i % w] { g[w + i % w] } else { 0.0 }
        });
        assert_bits("summary", [&pooled, &for_x], || {
            [summary::forward(&x, ROWS, w), summary::backward(&g[..2 * w], &x, ROWS, w)]
        });
    }
}

#[test]
fn layer_norm() {
    for w in WIDTHS {
        let [x, g] = [1, 2].map(|seed| values(ROWS * w, seed));
        let [scale, shift] = [3, 4].map(|seed| values(w, seed));
        let row_means = |factors: &dyn Fn(usize) -> (f32, f32)| {
            each(ROWS, |r| along_row(w, |c| factors(r * w + c)) / w as f32)
        };
        let mean = row_means(&|i| (x[i], 1.0));
        let variance = row_means(&|i| (x[i] - mean[i / w], x[i] - mean[i / w]));
        let inverse = |i: usize| 1.0 / (variance[i / w] + 1e-5).sqrt();
        let normal = each(x.len(), |i| (x[i] - mean[i / w]) * inverse(i));
        let output = each(x.len(), |i| normal[i].mul_add(scale[i % w], shift[i % w]));
        let scaled = each(x.len(), |i| g[i] * scale[i % w]);
        let (level, along) =
            (row_means(&|i| (scaled[i], 1.0)), row_means(&|i| (scaled[i], normal[i])));
        let for_x = each(x.len(), |i| {
            (scaled[i] - normal[i].mul_add(along[i / w], level[i / w])) * inverse(i)
        });
        let for_scale = each(w, |c| total(ROWS, |r| g[r * w + c] * normal[r * w + c]));
        assert_bits("layer norm", [&output, &for_x, &for_scale], || {
            let (output, moments) = layer_norm::forward(&x, &scale, &shift, w, 1e-5);
            let [for_x, for_scale, _] = layer_norm::backward(&g, &x, &scale, &moments, w);
            [output, for_x, for_scale]
        });
    }
}

#[test]
fn batch_norm() {
    for w in WIDTHS {
        let [x, g] = [1, 2].map(|seed| values(ROWS * w, seed));
        let [scale, shift] = [3, 4].map(|seed| values(w, seed));
        let mean = each(w, |c| total(ROWS, |r| x[r * w + c]) / ROWS as f32);
        let centred = each(x.len(), |i| x[i] - mean[i % w]);
        let with_centred =
            |other: &[f32], c| chain(ROWS, |r| (other[r * w + c], centred[r * w + c]));
        let variance = each(w, |c| with_centred(&centred, c) / ROWS as f32);
        assert_bits("statistics", [&mean, &variance], || batch_norm::statistics(&x, w));

        let inverse = each(w, |c| 1.0 / (variance[c] + 1e-5).sqrt());
        let factor = |i: usize| inverse[i % w] * scale[i % w];
        let output = each(x.len(), |i| centred[i].mul_add(factor(i), shift[i % w]).max(0.0));
        let passed = each(x.len(), |i| if output[i] > 0.0 { g[i] } else { 0.0 });
        let for_shift = each(w, |c| total(ROWS, |r| passed[r * w + c]));
        let for_scale = each(w, |c| with_centred(&passed, c) * inverse[c]);
        let for_x = each(x.len(), |i| {
            let (c, share) = (i % w, 1.0 / ROWS as f32);
            let slope = for_scale[c] * inverse[c] * share;
            (passed[i] - centred[i].mul_add(slope, for_shift[c] * share)) * factor(i)
        });
        let norm = Normalisation::new([&mean, &variance], [&scale, &shift], 1e-5, true);
        assert_bits("batch norm", [&output], || [norm.forward(&x)]);
        assert_bits("batch norm", [&for_x, &for_scale, &for_shift], || norm.backward(&g, &x, true));
    }
}

#[test]
fn attention() {
    for (n, w) in [(3, 2), (16, 16), (21, 14), (72, 32)] {
        let heads = Heads { tokens: n, count: 1, width: w };
        let [q, k, v, g] = [1, 2, 3, 4].map(|seed| values(n * w, seed));
        let (bias, scale) = (values(n * n, 5), 1.0 / (w as f32).sqrt());
        let pairs = |a: &[f32], b: &[f32]| {
            each(n * n, |i| chain(w, |c| (a[i / n * w + c], b[i % n * w + c])))
        };
        // With the steps [1, n] the square is read transposed.
        let mix = |square: &[f32], [down, across]: [usize; 2], rows: &[f32]| {
            each(n * w, |i| chain(n, |t| (square[i / w * down + t * across], rows[t * w + i % w])))
        };
        let scores = pairs(&q, &k);
        let scores = each(n * n, |i| scores[i] * scale + bias[i]);
        let p: Vec<f32> = scores.chunks(n).flat_map(softmax).collect();
        assert_bits("softmax", [&p], || [loss::softmax(&scores, n)]);
        assert_bits("attention", [&mix(&p, [n, 1], &v), &p], || {
            heads.attend([&q, &k, &v], &bias, true).into()
        });
        let for_p = pairs(&g, &v);
        let expected = each(n, |r| along_row(n, |t| (for_p[r * n + t], p[r * n + t])));
        let for_bias = each(n * n, |i| (for_p[i] - expected[i / n]) * p[i]);
        let for_scores = each(n * n, |i| for_bias[i] * scale);
        let (for_q, for_k) = (mix(&for_scores, [n, 1], &k), mix(&for_scores, [1, n], &q));
        assert_bits("attention", [&for_q, &for_k, &mix(&p, [1, n], &g), &for_bias], || {
            heads.attend_backward(&g, [&q, &k, &v], &p, true)
        });

        let rotation = Rotation::new(heads);
        let [cosines, sines] = rotation.factors();
        let turned = each(n * w, |i| q[i].mul_add(cosines[i], q[i ^ 1] * sines[i]));
        assert_bits("rotation", [&turned], || [rotation.turn(&q, false)]);
    }
}

#[test]
fn gru_cell() {
    for w in WIDTHS {
        let ([a, b], [state, g]) =
            ([1, 2].map(|it| values(3 * w, it)), [3, 4].map(|it| values(w, it)));
        let [reset, update] = [0, w].map(|at| each(w, |c| sigmoid(a[at + c] + b[at + c])));
        let new = each(w, |c| tanh(reset[c].mul_add(b[2 * w + c], a[2 * w + c])));
        let next = each(w, |c| update[c].mul_add(state[c] - new[c], new[c]));
        assert_bits("GRU", [&next], || [gru::step([&a, &b, &state], w)]);
        let for_new = each(w, |c| g[c] * (1.0 - update[c]) * (1.0 - new[c] * new[c]));
        let for_update = each(w, |c| g[c] * (state[c] - new[c]) * update[c] * (1.0 - update[c]));
        let for_reset = each(w, |c| for_new[c] * b[2 * w + c] * reset[c] * (1.0 - reset[c]));
        let for_a = [&for_reset[..], &for_update, &for_new].concat();
        let for_b = [for_reset, for_update, each(w, |c| for_new[c] * reset[c])].concat();
        assert_bits("GRU", [&for_a, &for_b, &each(w, |c| g[c] * update[c])], || {
            gru::step_backward(&g, [&a, &b, &state], w)
        });
    }
}

#[test]
fn sparse_products() {
    for w in WIDTHS {
        let (weight, x, bias) = (values(3 * w, 1), values(w, 2), values(3, 3));
        let (mut sparse, mut selection) = (SparseRows::default(), Selection::default());
        sparse.push_row([(2, 0.3), (0, -1.7)]);
        selection.push_row([2, 0]);
        let mixed = each(w, |c| weight[c].mul_add(-1.7, weight[2 * w + c] * 0.3));
        let outer = [each(w, |c| x[c] * -1.7), vec![0.0; w], each(w, |c| x[c] * 0.3)].concat();
        assert_bits("sparse", [&mixed, &outer], || {
            [sparse.product(&weight, &[], w), sparse.product_backward(&x, 3, w)]
        });
        let selected = [2, 0].map(|r| along_row(w, |c| (x[c], weight[r * w + c])) + bias[r]);
        assert_bits("selected", [&selected], || [selection.product(&x, &weight, &bias, w)]);
        assert_bits("selected", [&mixed, &outer, &[-1.7, 0.0, 0.3]], || {
            selection.product_backward(&[0.3, -1.7], &x, &weight, w)
        });
    }
}
