//! Matrix products.
//!
//! Each element of a product is one chain of fused multiply-adds along the shared dimension, in
//! order. The block sizes below therefore change the speed but never the result, and a row of the
//! result does not depend on which other rows were multiplied with it.
#![allow(unsafe_code)]

mod pack;
mod tile;
mod view;

use std::ops::Range;

pub(crate) use pack::transpose_into;
use pack::{Panels, TILE_ROWS, pack_strips, strip_length};
use tile::multiply_strip;
pub use view::Matrix;
use view::{Rows, span};

use crate::scratch::{LINE, Scratch};
use crate::vector::NARROW;

/// A block of each operand should fit in the second-level cache together.
const BLOCK_ROWS: usize = 22 * TILE_ROWS;
const BLOCK_DEPTH: usize = 192;
const BLOCK_COLUMNS: usize = 384;

/// Whether values that lie `step` apart compete for too few cache sets to be read where they are.
fn crowds_the_cache(step: usize) -> bool {
    step > 512 && step.is_multiple_of(2 * LINE)
}

/// What the sums of a product start from.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    Zero,
    /// One value for each column.
    Bias(&'a [f32]),
    /// What the output holds already.
    Existing,
}

/// `left × right`, plus `bias` in every row unless `bias` is empty.
pub fn product(left: Matrix, right: Matrix, bias: &[f32]) -> Vec<f32> {
    let length = span(left.rows, right.columns, right.columns);
    let mut output = Vec::with_capacity(length);
    let start = if bias.is_empty() { Start::Zero } else { Start::Bias(bias) };
    // SAFETY: there is room for the whole result, and every element is written before it is read.
    unsafe {
        multiply(left, right, start, Rows { first: output.as_mut_ptr(), stride: right.columns });
        output.set_len(length);
    }
    output
}

/// Writes `start + left × right` to rows of `output` that begin `stride` values apart.
pub(crate) fn product_into(
    left: Matrix,
    right: Matrix,
    start: Start,
    output: &mut [f32],
    stride: usize,
) {
    assert!(span(left.rows, right.columns, stride) <= output.len());
    // SAFETY: the result lies within `output`, as checked above.
    unsafe { multiply(left, right, start, Rows { first: output.as_mut_ptr(), stride }) }
}

/// `0..length` in pieces of `size`. The last may be shorter.
pub(crate) fn blocks(length: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..length).step_by(size).map(move |start| start..length.min(start + size))
}

/// # Safety
/// `output` must be writable for the whole result, and initialised if `start` is `Existing`.
unsafe fn multiply(left: Matrix, right: Matrix, start: Start, output: Rows) {
    static ZEROS: [f32; BLOCK_COLUMNS] = [0.0; BLOCK_COLUMNS];
    assert_eq!(left.columns, right.rows, "the matrices do not fit");
    if left.rows == 0 {
        return;
    }
    assert!(left.columns > 0, "there is nothing to sum");
    let block_depth = left.columns.div_ceil(left.columns.div_ceil(BLOCK_DEPTH));
    let mut packed = Panels::room(block_depth, right.columns.min(BLOCK_COLUMNS));
    let mut strips = crowds_the_cache(left.column_step)
        .then(|| Scratch::new(strip_length(block_depth) * BLOCK_ROWS / TILE_ROWS));

    for columns in blocks(right.columns, BLOCK_COLUMNS) {
        let output = output.at(0, columns.start);
        for depth in blocks(left.columns, block_depth) {
            let start = match start {
                Start::Zero if depth.start == 0 => Rows::repeating(&ZEROS),
                Start::Bias(bias) if depth.start == 0 => Rows::repeating(&bias[columns.clone()]),
                _ => output,
            };
            let block = right.block(depth.clone(), columns.clone());
            // Packing pays only if many rows then read the panels.
            let is_brief = left.rows <= BLOCK_ROWS && !crowds_the_cache(block.row_step);
            let panels = Panels::in_place(block).filter(|_| is_brief);
            let panels = panels.unwrap_or_else(|| Panels::pack(block, &mut packed));
            for rows in blocks(left.rows, BLOCK_ROWS) {
                let block = left.block(rows.clone(), depth.clone());
                if let Some(strips) = &mut strips {
                    pack_strips(block, strips);
                }
                for (index, within) in blocks(block.rows, TILE_ROWS).enumerate() {
                    let row = rows.start + within.start;
                    let strip = match &strips {
                        Some(strips) => {
                            let packed = &strips[index * strip_length(depth.len())..];
                            Matrix::window(packed, depth.len(), within.len(), NARROW).transposed()
                        }
                        None => block.block(within, 0..depth.len()),
                    };
                    // SAFETY: these rows and columns lie within the result. `start` is the zeros, the
                    // bias, or output that the caller or an earlier block has written.
                    unsafe { multiply_strip(&strip, &panels, start.at(row, 0), output.at(row, 0)) };
                }
            }
        }
    }
}
