//! Spreads each channel over an 8 × 8 board: to the squares nearby, and along gated rays.
//!
//! A board is `[64, channels]`, rank by rank. Channels never mix, so each vector of them is
//! copied out, worked on within the first-level cache, and copied back.

use crate::vector::{Arithmetic, Functions, NARROW, Vector, vectorised};

const SIDE: usize = 8;
const SQUARES: usize = SIDE * SIDE;
/// How far "nearby" reaches, in ranks and in files.
pub const REACH: usize = 2;
const WINDOW: usize = 2 * REACH + 1;
/// The offsets within reach, rank by rank. Each has a row of weights.
pub const TAPS: usize = WINDOW * WINDOW;
/// The rays' steps in rank and file. Each has a row of weights, after those of the taps.
pub const RAYS: [[isize; 2]; 8] =
    [[0, 1], [1, 0], [0, -1], [-1, 0], [1, 1], [1, -1], [-1, -1], [-1, 1]];
/// The gates of a square. Channel `c` passes through gate `c % GATES`.
pub const GATES: usize = NARROW;

type Plane<V> = [V; SQUARES];
/// A plane with a margin of zeros on the left and the right.
type Padded<V> = [[V; SIDE + 2 * REACH]; SIDE];

/// For each ray, its pairs of a square and the next one, from the ray's start, and their number.
const LINKS: [([[u8; 2]; SQUARES], usize); RAYS.len()] = {
    let mut links = [([[0; 2]; SQUARES], 0); RAYS.len()];
    let mut at = 0;
    while at < RAYS.len() * SQUARES {
        let (ray, index) = (at / SQUARES, (at % SQUARES) as isize);
        let [up, right] = RAYS[ray];
        let step = 8 * up + right;
        let from = if step > 0 { index } else { 63 - index };
        let (rank, file) = (from / 8 + up, from % 8 + right);
        if 0 <= rank && rank < 8 && 0 <= file && file < 8 {
            let (pairs, count) = &mut links[ray];
            pairs[*count] = [from as u8, (from + step) as u8];
            *count += 1;
        }
        at += 1;
    }
    links
};

#[inline(always)]
fn links(ray: usize) -> impl DoubleEndedIterator<Item = [usize; 2]> {
    let (pairs, count) = &LINKS[ray];
    // The remainder changes nothing, but spares the checks of the indices.
    pairs[..*count].iter().map(|&[from, to]| [from as usize % SQUARES, to as usize % SQUARES])
}

#[inline(always)]
fn read<V: Vector>(board: &[f32], channels: usize, at: usize) -> Plane<V> {
    let mut plane = [V::zero(); SQUARES];
    for (square, vector) in plane.iter_mut().enumerate() {
        *vector = V::load(&board[square * channels..][..channels], at);
    }
    plane
}

#[inline(always)]
fn write<V: Vector>(plane: &Plane<V>, board: &mut [f32], channels: usize, at: usize) {
    for (square, vector) in plane.iter().enumerate() {
        vector.store(&mut board[square * channels..][..channels], at);
    }
}

#[inline(always)]
fn read_gates<V: Vector>(gates: &[f32], board: usize) -> Plane<V> {
    let mut plane = read::<V>(&gates[board * SQUARES * GATES..], GATES, 0);
    for gate in &mut plane {
        *gate = gate.sigmoid();
    }
    plane
}

#[inline(always)]
fn pad<V: Vector>(plane: &Plane<V>) -> Padded<V> {
    let mut padded = [[V::zero(); SIDE + 2 * REACH]; SIDE];
    for (rank, squares) in padded.iter_mut().enumerate() {
        squares[REACH..][..SIDE].copy_from_slice(&plane[rank * SIDE..][..SIDE]);
    }
    padded
}

/// Each square's weighted sum of the squares near it.
#[inline(always)]
fn correlate<V: Vector>(padded: &Padded<V>, taps: &[V; TAPS]) -> Plane<V> {
    let mut plane = [V::zero(); SQUARES];
    for rank in 0..SIDE {
        let mut sums = [V::zero(); SIDE];
        for row in 0..WINDOW {
            let Some(squares) = padded.get((rank + row).wrapping_sub(REACH)) else { continue };
            for column in 0..WINDOW {
                let tap = taps[row * WINDOW + column];
                for file in 0..SIDE {
                    sums[file] = tap.mul_add(squares[file + column], sums[file]);
                }
            }
        }
        plane[rank * SIDE..][..SIDE].copy_from_slice(&sums);
    }
    plane
}

/// The gradient for one row of the window of taps.
#[inline(always)]
fn tap_gradient<V: Vector>(gradient: &Plane<V>, padded: &Padded<V>, row: usize) -> [V; WINDOW] {
    let mut sums = [V::zero(); WINDOW];
    for rank in 0..SIDE {
        let Some(squares) = padded.get((rank + row).wrapping_sub(REACH)) else { continue };
        for file in 0..SIDE {
            for column in 0..WINDOW {
                sums[column] =
                    gradient[rank * SIDE + file].mul_add(squares[file + column], sums[column]);
            }
        }
    }
    sums
}

#[inline(always)]
fn weight<V: Vector>(weights: &[f32], channels: usize, row: usize, at: usize) -> V {
    V::load(&weights[row * channels..][..channels], at)
}

fn count_channels(values: &[f32], gates: &[f32], weights: &[f32]) -> usize {
    let channels = weights.len() / (TAPS + RAYS.len());
    assert_eq!(weights.len(), channels * (TAPS + RAYS.len()));
    assert!(values.len().is_multiple_of(SQUARES * channels), "the values are not whole boards");
    assert_eq!(values.len() / channels * GATES, gates.len());
    channels
}

/// For each square and channel, a weighted sum of the `values` nearby and of what each ray brings.
///
/// A ray brings the previous square's value, plus the sigmoid of that square's gate times what the
/// ray brought there. `weights` has a row of channels for each tap and then for each ray.
pub fn forward(values: &[f32], gates: &[f32], weights: &[f32]) -> Vec<f32> {
    let channels = count_channels(values, gates, weights);
    let mut output = vec![0.0; values.len()];
    vectorised!(|V| {
        for (board, output) in output.chunks_exact_mut(SQUARES * channels).enumerate() {
            let gates = read_gates::<V>(gates, board);
            for at in V::starts(channels) {
                let values = read::<V>(&values[board * SQUARES * channels..], channels, at);
                let mut taps = [V::zero(); TAPS];
                for (row, tap) in taps.iter_mut().enumerate() {
                    *tap = weight(weights, channels, row, at);
                }
                let mut sums = correlate(&pad(&values), &taps);
                for ray in 0..RAYS.len() {
                    let weight = weight::<V>(weights, channels, TAPS + ray, at);
                    let mut brought = [V::zero(); SQUARES];
                    for [from, to] in links(ray) {
                        brought[to] = gates[from].mul_add(brought[from], values[from]);
                        sums[to] = weight.mul_add(brought[to], sums[to]);
                    }
                }
                write(&sums, output, channels, at);
            }
        }
    });
    output
}

/// The gradients of [`forward`] for the values, the gates and the weights.
pub fn backward(gradient: &[f32], values: &[f32], gates: &[f32], weights: &[f32]) -> [Vec<f32>; 3] {
    assert_eq!(gradient.len(), values.len());
    let channels = count_channels(values, gates, weights);
    let (mut for_values, mut for_gates, mut for_weights) =
        (vec![0.0; values.len()], vec![0.0; gates.len()], vec![0.0; weights.len()]);
    vectorised!(|V| {
        for (board, for_values) in for_values.chunks_exact_mut(SQUARES * channels).enumerate() {
            let (gates, first) = (read_gates::<V>(gates, board), board * SQUARES * channels);
            let mut for_gate = [V::zero(); SQUARES];
            for at in V::starts(channels) {
                let values = read::<V>(&values[first..], channels, at);
                let gradient = read::<V>(&gradient[first..], channels, at);
                let (padded, mut turned) = (pad(&values), [V::zero(); TAPS]);
                for row in 0..WINDOW {
                    for (column, sum) in tap_gradient(&gradient, &padded, row).iter().enumerate() {
                        let tap = row * WINDOW + column;
                        sum.add_to(&mut for_weights[tap * channels..][..channels], at);
                        turned[TAPS - 1 - tap] = weight(weights, channels, tap, at);
                    }
                }
                let mut for_value = correlate(&pad(&gradient), &turned);
                for ray in 0..RAYS.len() {
                    let weight = weight::<V>(weights, channels, TAPS + ray, at);
                    let (mut brought, mut for_weight) = ([V::zero(); SQUARES], V::zero());
                    for [from, to] in links(ray) {
                        brought[to] = gates[from].mul_add(brought[from], values[from]);
                        for_weight = gradient[to].mul_add(brought[to], for_weight);
                    }
                    for_weight.add_to(&mut for_weights[(TAPS + ray) * channels..][..channels], at);
                    let mut from_beyond = [V::zero(); SQUARES];
                    for [from, to] in links(ray).rev() {
                        let for_brought = weight.mul_add(gradient[to], from_beyond[to]);
                        for_value[from] = for_value[from] + for_brought;
                        for_gate[from] = for_brought.mul_add(brought[from], for_gate[from]);
                        from_beyond[from] = for_brought * gates[from];
                    }
                }
                write(&for_value, for_values, channels, at);
            }
            for (for_gate, gate) in for_gate.iter_mut().zip(&gates) {
                *for_gate = *for_gate * *gate * (V::splat(1.0) - *gate);
            }
            write(&for_gate, &mut for_gates[board * SQUARES * GATES..], GATES, 0);
        }
    });
    [for_values, for_gates, for_weights]
}
