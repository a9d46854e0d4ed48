//! A long sum over rows is cut into parts of a fixed length, so that a GPU can take them side by
//! side. The parts' sums are added in order, from zero.

use std::ops::Range;

use crate::matrix::{Matrix, product};

/// The most rows that are summed in one piece.
pub const LONGEST: usize = 4096;
/// The rows in a part of a column's sum.
pub const OF_COLUMN: usize = 128;
/// The rows in a part of a matrix product.
pub const OF_PRODUCT: usize = 1024;

/// The rows in each piece of a sum over `rows`: all of them, or else `part`.
pub fn length(rows: usize, part: usize) -> usize {
    if rows <= LONGEST { rows } else { part }
}

/// The sums over `rows`, where `sums_of` gives those over a range of them.
pub fn sum<const N: usize>(
    rows: usize,
    part: usize,
    mut sums_of: impl FnMut(Range<usize>) -> [Vec<f32>; N],
) -> [Vec<f32>; N] {
    if rows <= LONGEST {
        return sums_of(0..rows);
    }
    let mut totals = [const { Vec::new() }; N];
    for first in (0..rows).step_by(part) {
        for (totals, sums) in totals.iter_mut().zip(sums_of(first..rows.min(first + part))) {
            totals.resize(sums.len(), 0.0);
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
    }
    totals
}

/// `leftᵀ × right`, for operands with rows of these widths: the gradient for a weight.
pub fn outer_sum(left: &[f32], left_width: usize, right: &[f32], right_width: usize) -> Vec<f32> {
    let [total] = sum(left.len() / left_width, OF_PRODUCT, |rows| {
        let [left, right] = [(left, left_width), (right, right_width)].map(|(values, width)| {
            Matrix::new(&values[rows.start * width..rows.end * width], width)
        });
        [product(left.transposed(), right, &[])]
    });
    total
}
