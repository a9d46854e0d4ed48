//! The innermost loops of a product, which keep a tile of the result in registers.

use super::pack::{Panels, TILE_ROWS, tile_columns};
use super::view::{Matrix, Rows};
use crate::vector::{Vector, widest};

/// Writes `start + strip × panels` to `output`. The strip has from one to [`TILE_ROWS`] rows.
///
/// # Safety
/// `panels` must have a row for each column of `strip`. `start` must be readable, and `output`
/// writable, for the whole result.
pub(super) unsafe fn multiply_strip(strip: &Matrix, panels: &Panels, start: Rows, output: Rows) {
    const BY_ROWS: [unsafe fn(&Matrix, &Panels, Rows, Rows); TILE_ROWS] = [
        multiply_rows::<1>,
        multiply_rows::<2>,
        multiply_rows::<3>,
        multiply_rows::<4>,
        multiply_rows::<5>,
        multiply_rows::<6>,
    ];
    // SAFETY: it is the one for this many rows, and the caller vouches for the rest.
    unsafe { BY_ROWS[strip.rows - 1](strip, panels, start, output) }
}

/// # Safety
/// As for [`multiply_strip`], with a strip of `ROWS` rows.
unsafe fn multiply_rows<const ROWS: usize>(
    strip: &Matrix,
    panels: &Panels,
    start: Rows,
    output: Rows,
) {
    widest!(|V| {
        let whole = tile_columns::<V>();
        for index in 0..panels.columns.div_ceil(whole) {
            let column = index * whole;
            let first = panels.values[index * panels.apart..].as_ptr().cast_mut();
            let panel = Rows { first, stride: panels.stride };
            let ends = [start.at(0, column), output.at(0, column)];
            let width = whole.min(panels.columns - column);
            // SAFETY: the caller vouches for `width` more columns, and each tile is given no more.
            unsafe {
                match width.div_ceil(V::LANES) {
                    1 => multiply_tile::<V, ROWS, 1>(strip, panel, width, ends),
                    2 => multiply_tile::<V, ROWS, 2>(strip, panel, width, ends),
                    3 => multiply_tile::<V, ROWS, 3>(strip, panel, width, ends),
                    _ => multiply_tile::<V, ROWS, 4>(strip, panel, width, ends),
                }
            }
        }
    })
}

/// # Safety
/// As for [`multiply_rows`], with a `width` that reaches into the last of the `VECTORS`.
#[inline(always)]
unsafe fn multiply_tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
    strip: &Matrix,
    panel: Rows,
    width: usize,
    [start, output]: [Rows; 2],
) {
    let count = |index| if index + 1 < VECTORS { V::LANES } else { width - index * V::LANES };
    // SAFETY: a `Matrix` holds all of its elements, and the caller vouches for the rest.
    unsafe {
        let mut sums = [[V::zero(); VECTORS]; ROWS];
        for (row, sums) in sums.iter_mut().enumerate() {
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = V::read(start.at(row, index * V::LANES).first, count(index), 0.0);
            }
        }
        // One of the steps is always 1, and saying which takes arithmetic out of the loop.
        let (left, depth) = (strip.values.as_ptr(), strip.columns);
        if strip.column_step == 1 {
            accumulate(&mut sums, left, [strip.row_step, 1], panel, depth);
        } else {
            accumulate(&mut sums, left, [1, strip.column_step], panel, depth);
        }
        for (row, sums) in sums.iter().enumerate() {
            for (index, sum) in sums.iter().enumerate() {
                sum.write(output.at(row, index * V::LANES).first, count(index));
            }
        }
    }
}

/// # Safety
/// `left` must hold `ROWS` rows of `depth` at the given steps, and `panel` `depth` rows of `VECTORS`.
#[inline(always)]
unsafe fn accumulate<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    mut left: *const f32,
    [row_step, column_step]: [usize; 2],
    mut panel: Rows,
    depth: usize,
) {
    // SAFETY: `left` moves on by one column for each row of the panel.
    unsafe {
        for _ in 0..depth / 2 {
            add_outer_product(sums, left, row_step, panel.first);
            add_outer_product(sums, left.add(column_step), row_step, panel.at(1, 0).first);
            (left, panel) = (left.wrapping_add(2 * column_step), panel.at(2, 0));
        }
        if depth % 2 == 1 {
            add_outer_product(sums, left, row_step, panel.first);
        }
    }
}

/// # Safety
/// `column` must hold `ROWS` values, `row_step` apart, and `panel_row` `VECTORS` vectors.
#[inline(always)]
unsafe fn add_outer_product<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    column: *const f32,
    row_step: usize,
    panel_row: *const f32,
) {
    let mut right = [V::zero(); VECTORS];
    for (index, vector) in right.iter_mut().enumerate() {
        // SAFETY: the caller vouches for this vector.
        *vector = unsafe { V::read(panel_row.add(index * V::LANES), V::LANES, 0.0) };
    }
    for (row, sums) in sums.iter_mut().enumerate() {
        // SAFETY: the caller vouches for this value.
        let factor = V::splat(unsafe { *column.add(row * row_step) });
        for index in 0..VECTORS {
            sums[index] = factor.mul_add(right[index], sums[index]);
        }
    }
}
