//! Lays out blocks of the operands in the order in which tiles read them.

use super::view::Matrix;
use crate::scratch::{LINE, Scratch};
use crate::vector::{NARROW, Narrow, Vector, vectorised, widest};

/// A tile of the result is held in three quarters of the registers, as rows of two or four vectors.
pub(super) const TILE_ROWS: usize = 6;

#[inline(always)]
pub(super) const fn tile_columns<V: Vector>() -> usize {
    V::REGISTERS / 8 * V::LANES
}

/// The distance between packed panels or strips, in rows. It leaves room for whole squares. Were it
/// a power of two, they would all compete for one cache set while they are written.
#[inline(always)]
fn padded(depth: usize) -> usize {
    depth.next_multiple_of(NARROW) + 2
}

/// A block of the right operand, as panels one tile wide. Each of their rows can be read in whole
/// vectors; lanes past the block's edge are never used.
pub(super) struct Panels<'a> {
    pub(super) values: &'a [f32],
    pub(super) columns: usize,
    /// The distance between one panel and the next.
    pub(super) apart: usize,
    /// The distance between a panel's rows.
    pub(super) stride: usize,
}

impl<'a> Panels<'a> {
    /// The block where it lies, if its rows are whole cache lines.
    pub(super) fn in_place(block: Matrix<'a>) -> Option<Self> {
        let Matrix { values, columns, row_step: stride, column_step, .. } = block;
        let is_aligned = [values.as_ptr().addr() / size_of::<f32>(), columns, stride]
            .iter()
            .all(|it| it.is_multiple_of(LINE));
        let apart = widest!(|V| tile_columns::<V>());
        (column_step == 1 && is_aligned).then_some(Self { values, columns, apart, stride })
    }

    /// Room to pack a block of up to these sizes.
    pub(super) fn room(depth: usize, columns: usize) -> Scratch {
        Scratch::new(padded(depth) * columns.next_multiple_of(widest!(|V| tile_columns::<V>())))
    }

    pub(super) fn pack(block: Matrix, room: &'a mut [f32]) -> Self {
        let stride = widest!(|V| tile_columns::<V>());
        let apart = padded(block.rows) * stride;
        if block.column_step == 1 {
            widest!(|V| copy_rows::<V>(block, room, apart));
        } else {
            vectorised!(|V| copy_columns::<V>(block, room, apart, stride));
        }
        Self { values: room, columns: block.columns, apart, stride }
    }
}

/// Writes the columns of `matrix`, which is not itself transposed, end to end.
pub(crate) fn transpose_into(matrix: Matrix, to: &mut [f32]) {
    let Matrix { values, rows, columns, row_step, column_step } = matrix;
    assert!(column_step == 1 && to.len() == rows * columns);
    if rows.is_multiple_of(NARROW) && columns.is_multiple_of(NARROW) {
        return vectorised!(|V| copy_columns::<V>(matrix.transposed(), to, 0, rows));
    }
    for (column, to) in to.chunks_exact_mut(rows).enumerate() {
        for (row, value) in to.iter_mut().enumerate() {
            *value = values[row * row_step + column];
        }
    }
}

#[inline(always)]
fn copy_rows<V: Vector>(block: Matrix, panels: &mut [f32], apart: usize) {
    let width = tile_columns::<V>();
    for row in 0..block.rows {
        let values = &block.values[row * block.row_step..][..block.columns];
        for (panel, values) in values.chunks(width).enumerate() {
            let packed = &mut panels[panel * apart + row * width..][..width];
            if values.len() == width {
                packed.copy_from_slice(values);
            } else {
                for at in V::starts(values.len()) {
                    V::load(values, at).store(packed, at);
                }
            }
        }
    }
}

#[inline(always)]
fn copy_columns<V: Narrow>(block: Matrix, panels: &mut [f32], apart: usize, width: usize) {
    for column in V::starts(block.columns) {
        let mut sources = [block.values; NARROW];
        for (lane, source) in sources.iter_mut().enumerate() {
            let column = (column + lane).min(block.columns - 1);
            *source = &block.values[column * block.column_step..][..block.rows];
        }
        let panel = &mut panels[column / width * apart + column % width..];
        for row in V::starts(block.rows) {
            let mut square = [V::zero(); NARROW];
            for lane in 0..NARROW {
                square[lane] = V::load(&sources[lane][..block.rows], row);
            }
            for (index, vector) in V::transpose(square).iter().enumerate() {
                vector.store(&mut panel[(row + index) * width..][..NARROW], 0);
            }
        }
    }
}

/// The distance between packed strips of this depth.
#[inline(always)]
pub(super) fn strip_length(depth: usize) -> usize {
    padded(depth) * NARROW
}

/// Copies a block of a transposed left operand into strips one tile high, a vector to a column.
pub(super) fn pack_strips(block: Matrix, strips: &mut [f32]) {
    let (strips, _) = strips.as_chunks_mut::<NARROW>();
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
