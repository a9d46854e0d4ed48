//! Matrices that lie in other memory.

use std::ops::Range;

/// A borrowed matrix, or the transpose of one.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(super) values: &'a [f32],
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) row_step: usize,
    pub(super) column_step: usize,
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

    pub(super) fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        let first = rows.start * self.row_step + columns.start * self.column_step;
        Self { values: &self.values[first..], rows: rows.len(), columns: columns.len(), ..self }
    }
}

/// How many values lie from the start of the first row to the end of the last.
pub(super) fn span(rows: usize, columns: usize, stride: usize) -> usize {
    assert!(columns <= stride);
    rows.checked_sub(1).map_or(0, |last| last.strict_mul(stride).strict_add(columns))
}

/// Rows in memory that may not be initialised yet.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) first: *mut f32,
    pub(super) stride: usize,
}

impl Rows {
    #[inline(always)]
    pub(super) fn at(self, row: usize, column: usize) -> Self {
        Self { first: self.first.wrapping_add(row * self.stride + column), ..self }
    }

    /// The same values in every row, for reading only.
    pub(super) fn repeating(values: &[f32]) -> Self {
        Self { first: values.as_ptr().cast_mut(), stride: 0 }
    }
}
