//! Dense and sparse matrix products.

use arbiter_kernels::parts;

use super::launch::Wgpu;
use crate::backend::buffer::Buffer;

/// The most steps of a sum in one launch. The next goes on from the output, so no bit changes.
const LONGEST_LAUNCH: usize = 1 << 14;
/// The tiles, largest first: the threads along a side, and a thread's blocks along a side.
const TILES: [[usize; 2]; 3] = [[16, 2], [16, 1], [8, 1]];
/// About as many workgroups as a large card has processors.
const ENOUGH_GROUPS: usize = 128;

/// The values of `start` in the kernels.
pub(super) fn start(bias: &Buffer, goes_on: bool) -> usize {
    if goes_on { 2 } else { usize::from(bias.size() > 0) }
}

/// Matrices within a buffer: how far apart their rows, their columns and they themselves lie.
#[derive(Clone, Copy)]
pub(super) struct Matrices<'a> {
    buffer: &'a Buffer,
    first: usize,
    row: usize,
    column: usize,
    apart: [usize; 2],
}

impl<'a> Matrices<'a> {
    /// One matrix, with rows of `width`.
    pub(super) fn of(buffer: &'a Buffer, width: usize) -> Self {
        Self { buffer, first: 0, row: width, column: 1, apart: [0, 0] }
    }

    pub(super) fn at(self, first: usize) -> Self {
        Self { first, ..self }
    }

    /// The steps between matrices, for the two dimensions of a batch.
    pub(super) fn apart(self, apart: [usize; 2]) -> Self {
        Self { apart, ..self }
    }

    pub(super) fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }
}

/// A batch of products of one size.
#[derive(Clone, Copy)]
pub(super) struct Products<'a> {
    left: Matrices<'a>,
    right: Matrices<'a>,
    bias: Option<&'a Buffer>,
    /// Rows, depth and columns.
    sizes: [usize; 3],
    batch: [usize; 2],
    /// If not zero, the batch's first dimension runs over parts of the depth that are this long.
    part: usize,
}

impl<'a> Products<'a> {
    pub(super) fn of(left: Matrices<'a>, right: Matrices<'a>, sizes: [usize; 3]) -> Self {
        Self { left, right, bias: None, sizes, batch: [1, 1], part: 0 }
    }

    pub(super) fn plus(self, bias: &'a Buffer) -> Self {
        Self { bias: Some(bias), ..self }
    }

    pub(super) fn batch(self, batch: [usize; 2]) -> Self {
        Self { batch, ..self }
    }

    /// The largest tile that fills a card and wastes little at the edges, with its workgroups.
    fn tile(&self) -> ([usize; 2], usize) {
        let [rows, _, columns] = self.sizes;
        let cover = |tile @ [side, blocks]: [usize; 2]| {
            let edge = 4 * side * blocks;
            let groups =
                rows.div_ceil(edge) * columns.div_ceil(edge) * self.batch[0] * self.batch[1];
            (tile, groups, groups * edge * edge)
        };
        let covers = TILES.map(cover);
        let least = covers[TILES.len() - 1];
        let suits = |(_, groups, area): &_| *groups >= ENOUGH_GROUPS && 4 * area <= 5 * least.2;
        let (tile, groups, _) = covers.into_iter().find(suits).unwrap_or(least);
        (tile, groups)
    }
}

/// Which entries of a sparse matrix are present: for each, its column and the place of its value.
pub(super) struct Pattern {
    starts: Vec<u32>,
    entries: Vec<[u32; 2]>,
    columns: usize,
}

impl Pattern {
    /// # Panics
    /// If an entry lies past the last of `columns`.
    pub(super) fn new<R: Iterator<Item = (u32, usize)>>(
        rows: impl Iterator<Item = R>,
        columns: usize,
    ) -> Self {
        let (mut starts, mut entries) = (vec![0], Vec::new());
        for row in rows {
            entries.extend(row.map(|(column, place)| [column, place as u32]));
            starts.push(entries.len() as u32);
        }
        assert!(entries.iter().all(|[column, _]| (*column as usize) < columns), "no such column");
        Self { starts, entries, columns }
    }

    /// Each column's entries keep their order, which is that of the CPU's sums.
    pub(super) fn transposed(&self) -> Self {
        let mut starts = vec![0_u32; self.columns + 1];
        self.entries.iter().for_each(|[column, _]| starts[*column as usize + 1] += 1);
        (0..self.columns).for_each(|column| starts[column + 1] += starts[column]);
        let (mut next, mut entries) = (starts.clone(), self.entries.clone());
        for (row, ends) in (0..).zip(self.starts.windows(2)) {
            for &[column, place] in &self.entries[ends[0] as usize..ends[1] as usize] {
                entries[next[column as usize] as usize] = [row, place];
                next[column as usize] += 1;
            }
        }
        Self { starts, entries, columns: self.starts.len() - 1 }
    }
}

impl Wgpu {
    /// The products, end to end.
    pub(super) fn multiply(&self, products: Products) -> Buffer {
        let ([rows, _, columns], [major, minor]) = (products.sizes, products.batch);
        let output = self.empty(major * minor * rows * columns);
        let apart = [minor * rows * columns, rows * columns];
        self.multiply_into(products, Matrices::of(&output, columns).apart(apart));
        output
    }

    /// `output` is not transposed, and starts at its buffer's start.
    pub(super) fn multiply_into(&self, products: Products, output: Matrices) {
        let Products { left, right, sizes: [rows, depth, columns], batch, part, .. } = products;
        let (([side, blocks], groups), absent) = (products.tile(), Buffer::Absent);
        let bias = products.bias.unwrap_or(&absent);
        let length = if part > 0 { part } else { LONGEST_LAUNCH };
        for begin in (0..if part > 0 { 1 } else { depth.max(1) }).step_by(length) {
            let parameters = [
                &[rows, columns, begin, depth, length, part, start(bias, begin > 0), batch[1]][..],
                &[left.first, left.row, left.column, left.apart[0], left.apart[1]],
                &[right.first, right.column, right.row, right.apart[0], right.apart[1]],
                &[output.row, output.apart[0], output.apart[1]],
            ];
            self.launch_with(
                "product",
                &[("THREADS", side * side), ("SIDE", side), ("BLOCKS", blocks)],
                groups,
                &[left.buffer, right.buffer, bias, output.buffer],
                &parameters.concat(),
            );
        }
    }

    /// `leftᵀ × right`, as [`parts::outer_sum`] takes it.
    pub(super) fn outer_sum(&self, [left, right]: [&Buffer; 2], sizes: [usize; 3]) -> Buffer {
        let [rows, depth, columns] = sizes;
        let (left, right) = (Matrices::of(left, rows).transposed(), Matrices::of(right, columns));
        let part = parts::length(depth, parts::OF_PRODUCT).max(1);
        let batch = [depth.div_ceil(part).max(1), 1];
        let products = Products { part, batch, ..Products::of(left, right, sizes) };
        self.join(self.multiply(products), rows * columns)
    }

    /// The sparse matrix with the values `factors`, times rows of `width`, plus a bias.
    pub(super) fn multiply_sparse(
        &self,
        pattern: &Pattern,
        [factors, dense, bias]: [&Buffer; 3],
        width: usize,
    ) -> Buffer {
        let longest = pattern.starts.windows(2).map(|ends| ends[1] - ends[0]).fold(1, u32::max);
        let starts = self.words(pattern.starts.clone());
        let entries = self.words(pattern.entries.as_flattened().to_vec());
        let output = self.empty((pattern.starts.len() - 1) * width);
        for begin in (0..longest as usize).step_by(LONGEST_LAUNCH) {
            self.launch(
                "sparse",
                output.size(),
                &[&starts, &entries, factors, dense, bias, &output],
                &[width, begin, LONGEST_LAUNCH, start(bias, begin > 0)],
            );
        }
        output
    }
}
