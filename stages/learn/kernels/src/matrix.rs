//! Matrix products.
//!
//! Each element of a product is one chain of fused multiply-adds along the shared dimension, in
//! order. The block sizes below therefore change the speed but never the result, and a row of the
//! result does not depend on which other rows were multiplied with it.
#![allow(unsafe_code)]

use std::ops::Range;

use crate::scratch::Scratch;
use crate::vector::{LANES, Vector, starts, vectorised};

/// A tile of the result is held in twelve registers: six rows of two vectors.
const TILE_ROWS: usize = 6;
const TILE_COLUMNS: usize = 2 * LANES;
/// A block of each operand should fit in the second-level cache together.
const BLOCK_ROWS: usize = 22 * TILE_ROWS;
const BLOCK_DEPTH: usize = 192;
const BLOCK_COLUMNS: usize = 24 * TILE_COLUMNS;
/// A transposed left operand that spans no more values than this is read where it lies.
const SMALL: usize = 8192;

/// A borrowed matrix, or the transpose of one.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    row_step: usize,
    column_step: usize,
}

impl<'a> Matrix<'a> {
    /// All of `values`, as rows of `columns`.
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        assert!(
            columns > 0 && values.len().is_multiple_of(columns),
            "the values are not whole rows"
        );
        Self::window(values, values.len() / columns, columns, columns)
    }

    /// Rows that start `stride` values apart.
    pub(crate) fn window(values: &'a [f32], rows: usize, columns: usize, stride: usize) -> Self {
        Self {
            values: &values[..span(rows, columns, stride)],
            rows,
            columns,
            row_step: stride,
            column_step: 1,
        }
    }

    /// The same values with rows and columns exchanged. Nothing is copied.
    pub fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_step: self.column_step,
            column_step: self.row_step,
            ..self
        }
    }

    fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        let first = rows.start * self.row_step + columns.start * self.column_step;
        Self { values: &self.values[first..], rows: rows.len(), columns: columns.len(), ..self }
    }
}

/// How many values lie from the start of the first row to the end of the last.
fn span(rows: usize, columns: usize, stride: usize) -> usize {
    assert!(columns <= stride);
    rows.checked_sub(1).map_or(0, |last| last.strict_mul(stride).strict_add(columns))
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

/// Rows in memory that may not be initialised yet.
#[derive(Clone, Copy)]
struct Rows {
    first: *mut f32,
    stride: usize,
}

impl Rows {
    #[inline(always)]
    fn at(self, row: usize, column: usize) -> Self {
        Self { first: self.first.wrapping_add(row * self.stride + column), ..self }
    }

    /// The same values in every row, for reading only.
    fn repeating(values: &[f32]) -> Self {
        Self { first: values.as_ptr().cast_mut(), stride: 0 }
    }
}

/// The distance between packed panels or strips. It leaves room for whole squares. Were it a power of two, they would all compete for
/// one cache set while they are written.
#[inline(always)]
fn padded(depth: usize) -> usize {
    depth.next_multiple_of(LANES) + 2
}

fn blocks(length: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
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
    let panel_columns = right.columns.min(BLOCK_COLUMNS).next_multiple_of(TILE_COLUMNS);
    let mut panels = Scratch::new(padded(block_depth) * panel_columns);
    let mut strips = (left.column_step != 1 && left.columns * left.column_step > SMALL)
        .then(|| Scratch::new(padded(block_depth) * LANES * BLOCK_ROWS / TILE_ROWS));

    for columns in blocks(right.columns, BLOCK_COLUMNS) {
        let output = output.at(0, columns.start);
        for depth in blocks(left.columns, block_depth) {
            let start = match start {
                Start::Zero if depth.start == 0 => Rows::repeating(&ZEROS),
                Start::Bias(bias) if depth.start == 0 => Rows::repeating(&bias[columns.clone()]),
                _ => output,
            };
            pack_panels(right.block(depth.clone(), columns.clone()), &mut panels);
            for rows in blocks(left.rows, BLOCK_ROWS) {
                let block = left.block(rows.clone(), depth.clone());
                if let Some(strips) = &mut strips {
                    pack_strips(block, strips);
                }
                for (index, within) in blocks(block.rows, TILE_ROWS).enumerate() {
                    let row = rows.start + within.start;
                    let strip = match &strips {
                        Some(strips) => {
                            let packed = &strips[index * padded(depth.len()) * LANES..];
                            Matrix::window(packed, depth.len(), within.len(), LANES).transposed()
                        }
                        None => block.block(within, 0..depth.len()),
                    };
                    let multiply = MULTIPLY_STRIP[strip.rows - 1];
                    // SAFETY: these rows and columns lie within the result. `start` is the zeros, the
                    // bias, or output that the caller or an earlier block has written.
                    unsafe {
                        multiply(
                            &strip,
                            &panels,
                            columns.len(),
                            start.at(row, 0),
                            output.at(row, 0),
                        )
                    };
                }
            }
        }
    }
}

/// Copies a block of the right operand into panels one tile wide. Lanes past its edge are never used.
fn pack_panels(block: Matrix, panels: &mut [f32]) {
    let (panels, _) = panels.as_chunks_mut::<TILE_COLUMNS>();
    let apart = padded(block.rows);
    if block.column_step == 1 {
        return vectorised!(|V| {
            for row in 0..block.rows {
                let values = &block.values[row * block.row_step..][..block.columns];
                let (whole, rest) = values.as_chunks();
                for (panel, values) in whole.iter().enumerate() {
                    panels[panel * apart + row] = *values;
                }
                for at in starts(rest.len()) {
                    V::load(rest, at).store(&mut panels[whole.len() * apart + row], at);
                }
            }
        });
    }
    vectorised!(|V| {
        for column in starts(block.columns) {
            let mut sources = [block.values; LANES];
            for (lane, source) in sources.iter_mut().enumerate() {
                let column = (column + lane).min(block.columns - 1);
                *source = &block.values[column * block.column_step..][..block.rows];
            }
            let panel = &mut panels[column / TILE_COLUMNS * apart..][..apart];
            for (rows, row) in panel.as_chunks_mut::<LANES>().0.iter_mut().zip(starts(block.rows)) {
                let mut square = [V::zero(); LANES];
                for lane in 0..LANES {
                    square[lane] = V::load(&sources[lane][..block.rows], row);
                }
                for (vector, row) in V::transpose(square).iter().zip(rows) {
                    vector.store(row, column & LANES);
                }
            }
        }
    })
}

/// Copies a block of a transposed left operand into strips one tile high, a vector to a column.
fn pack_strips(block: Matrix, strips: &mut [f32]) {
    let (strips, _) = strips.as_chunks_mut::<LANES>();
    vectorised!(|V| {
        for column in 0..block.columns {
            let values = &block.values[column * block.column_step..];
            for strip in 0..block.rows.div_ceil(TILE_ROWS) {
                V::load(values, strip * TILE_ROWS)
                    .store(&mut strips[strip * padded(block.columns) + column], 0);
            }
        }
    })
}

type MultiplyStrip = unsafe fn(&Matrix, &[f32], usize, Rows, Rows);
const MULTIPLY_STRIP: [MultiplyStrip; TILE_ROWS] = [
    multiply_strip::<1>,
    multiply_strip::<2>,
    multiply_strip::<3>,
    multiply_strip::<4>,
    multiply_strip::<5>,
    multiply_strip::<6>,
];

/// # Safety
/// `strip` must have `ROWS` rows. `start` must be readable, and `output` writable, for `ROWS` × `columns`.
unsafe fn multiply_strip<const ROWS: usize>(
    strip: &Matrix,
    panels: &[f32],
    columns: usize,
    start: Rows,
    output: Rows,
) {
    vectorised!(|V| {
        for index in 0..columns.div_ceil(TILE_COLUMNS) {
            let column = index * TILE_COLUMNS;
            let panel = &panels[column * padded(strip.columns)..][..TILE_COLUMNS * strip.columns];
            let (start, output, width) =
                (start.at(0, column), output.at(0, column), columns - column);
            // SAFETY: the caller vouches for `width` more columns, and each tile is given no more.
            unsafe {
                if width >= TILE_COLUMNS {
                    multiply_tile::<V, ROWS, 2>(strip, panel, TILE_COLUMNS, start, output);
                } else if width > LANES {
                    multiply_tile::<V, ROWS, 2>(strip, panel, width, start, output);
                } else {
                    multiply_tile::<V, ROWS, 1>(strip, panel, width, start, output);
                }
            }
        }
    })
}

/// # Safety
/// As for [`multiply_strip`], with a `width` that reaches into the last of the `VECTORS`, and a
/// `panel` that has a row for each column of `strip`.
#[inline(always)]
unsafe fn multiply_tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
    strip: &Matrix,
    panel: &[f32],
    width: usize,
    start: Rows,
    output: Rows,
) {
    // SAFETY: a `Matrix` holds all of its elements, and the caller vouches for the rest.
    unsafe {
        let mut sums = [[V::zero(); VECTORS]; ROWS];
        for (row, sums) in sums.iter_mut().enumerate() {
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = V::read(start.at(row, index * LANES).first, width - index * LANES, 0.0);
            }
        }
        // One of the steps is always 1, and saying which takes arithmetic out of the loop.
        if strip.column_step == 1 {
            accumulate(&mut sums, strip.values.as_ptr(), [strip.row_step, 1], panel);
        } else {
            accumulate(&mut sums, strip.values.as_ptr(), [1, strip.column_step], panel);
        }
        for (row, sums) in sums.iter().enumerate() {
            for (index, sum) in sums.iter().enumerate() {
                sum.write(output.at(row, index * LANES).first, width - index * LANES);
            }
        }
    }
}

/// # Safety
/// `left` must hold `ROWS` rows, with a column for each row of `panel`, at the given steps.
#[inline(always)]
unsafe fn accumulate<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    mut left: *const f32,
    [row_step, column_step]: [usize; 2],
    panel: &[f32],
) {
    let (fours, rest) = panel.as_chunks().0.as_chunks();
    // SAFETY: `left` moves on by one column for each row of the panel.
    unsafe {
        for [first, second, third, fourth] in fours {
            add_outer_product(sums, left, row_step, first);
            add_outer_product(sums, left.add(column_step), row_step, second);
            add_outer_product(sums, left.add(2 * column_step), row_step, third);
            add_outer_product(sums, left.add(3 * column_step), row_step, fourth);
            left = left.wrapping_add(4 * column_step);
        }
        for (index, panel_row) in rest.iter().enumerate() {
            add_outer_product(sums, left.add(index * column_step), row_step, panel_row);
        }
    }
}

/// # Safety
/// `column` must hold `ROWS` values, `row_step` apart.
#[inline(always)]
unsafe fn add_outer_product<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    column: *const f32,
    row_step: usize,
    panel_row: &[f32; TILE_COLUMNS],
) {
    let right = [V::load(panel_row, 0), V::load(panel_row, LANES)];
    for (row, sums) in sums.iter_mut().enumerate() {
        // SAFETY: the caller vouches for this value.
        let factor = V::splat(unsafe { *column.add(row * row_step) });
        for index in 0..VECTORS {
            sums[index] = factor.mul_add(right[index], sums[index]);
        }
    }
}
