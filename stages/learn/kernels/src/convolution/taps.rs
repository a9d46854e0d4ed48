//! Convolution as one matrix product for each tap, over just the squares where it stays on the board.

use super::sizes::{Convolution, SIDE, SQUARES, TAPS};
use crate::matrix::{Matrix, product};
use crate::vector::widest;
use crate::{parts, rows};

/// The rows that a tap reads and, in the same order, those that it writes.
struct Reach {
    read: Vec<usize>,
    written: Vec<usize>,
}

/// Each tap that reaches any square, for boards that have `rows` squares in all.
fn reaches(dilation: usize, rows: usize) -> impl Iterator<Item = (usize, Reach)> {
    let dilation = dilation.min(SIDE);
    let moved = move |line: usize, tap: usize| {
        (line + tap * dilation).checked_sub(dilation).filter(|&to| to < SIDE)
    };
    (0..TAPS).filter_map(move |tap| {
        let (read, written): (Vec<_>, _) = (0..rows)
            .filter_map(|row| {
                let (rank, file) =
                    (moved(row % SQUARES / SIDE, tap / 3)?, moved(row % SIDE, tap % 3)?);
                Some((row - row % SQUARES + rank * SIDE + file, row))
            })
            .unzip();
        (!read.is_empty()).then_some((tap, Reach { read, written }))
    })
}

fn gather(values: &[f32], rows: &[usize], width: usize) -> Vec<f32> {
    let mut gathered = Vec::with_capacity(rows.len() * width);
    for row in rows {
        gathered.extend_from_slice(&values[row * width..][..width]);
    }
    gathered
}

fn scatter(values: &[f32], rows: &[usize], sums: &mut [f32]) {
    let width = values.len() / rows.len();
    widest!(|V| {
        for (values, row) in values.chunks_exact(width).zip(rows) {
            rows::add::<V>(values, &mut sums[row * width..]);
        }
    });
}

/// Adds the convolution to `output`.
pub(super) fn forward(sizes: Convolution, input: &[f32], weight: &[f32], output: &mut [f32]) {
    let Convolution { inputs, outputs, dilation } = sizes;
    for (tap, reach) in reaches(dilation, input.len() / inputs) {
        let weight = Matrix::window(&weight[tap * inputs * outputs..], inputs, outputs, outputs);
        let read = gather(input, &reach.read, inputs);
        scatter(&product(Matrix::new(&read, inputs), weight, &[]), &reach.written, output);
    }
}

/// Writes the gradients over zeros.
pub(super) fn backward(
    sizes: Convolution,
    gradient: &[f32],
    [input, weight]: [&[f32]; 2],
    [for_input, for_weight]: [&mut [f32]; 2],
) {
    let Convolution { inputs, outputs, dilation } = sizes;
    for (tap, reach) in reaches(dilation, input.len() / inputs) {
        let start = tap * inputs * outputs;
        let weight = Matrix::window(&weight[start..], inputs, outputs, outputs);
        let (read, gradient) =
            (gather(input, &reach.read, inputs), gather(gradient, &reach.written, outputs));
        let for_read = product(Matrix::new(&gradient, outputs), weight.transposed(), &[]);
        scatter(&for_read, &reach.read, for_input);
        let for_tap = parts::outer_sum(&read, inputs, &gradient, outputs);
        for_weight[start..][..for_tap.len()].copy_from_slice(&for_tap);
    }
}
