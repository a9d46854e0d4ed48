//! Winograd's minimal filtering, F(4 × 4, 3 × 3): 36 multiplications for a tile instead of 144.
//!
//! With `d` a 6 × 6 patch and `g` the taps, a tile is `Aᵀ [(Bᵀ d B) ⊙ (G g Gᵀ)] A`. Summed over
//! channels, each of the 36 points is one matrix product. The backward pass is the same maps, transposed.

use super::sizes::{Convolution, SIDE, SQUARES};
use super::transform::{Grid, transform};
use crate::matrix::{Matrix, Start, product_into};
use crate::scratch::{LINE, Scratch};
use crate::vector::{Vector, widest};

const PATCH: usize = 6;
const TILE: usize = 4;
const POINTS: usize = PATCH * PATCH;
const TILES_IN_BOARD: usize = 4;
/// Boards transformed at a time, which bounds the working memory.
const BOARDS: usize = 32;

// The polynomials are evaluated at 0, ±P, ±Q and infinity. These lose less precision than 1 and 2.
const P: f32 = 0.625;
const Q: f32 = 1.5;
const PP: f32 = P * P;
const QQ: f32 = Q * Q;

/// `Bᵀ`.
const INPUT: [[f32; PATCH]; PATCH] = [
    [PP * QQ, 0.0, -(PP + QQ), 0.0, 1.0, 0.0],
    [0.0, -P * QQ, -QQ, P, 1.0, 0.0],
    [0.0, P * QQ, -QQ, -P, 1.0, 0.0],
    [0.0, -Q * PP, -PP, Q, 1.0, 0.0],
    [0.0, Q * PP, -PP, -Q, 1.0, 0.0],
    [0.0, PP * QQ, 0.0, -(PP + QQ), 0.0, 1.0],
];

/// `G`.
const WEIGHT: [[f32; 3]; PATCH] = {
    let (at_p, at_q) = (2.0 * PP * (PP - QQ), 2.0 * QQ * (QQ - PP));
    [
        [1.0 / (PP * QQ), 0.0, 0.0],
        [1.0 / at_p, P / at_p, PP / at_p],
        [1.0 / at_p, -P / at_p, PP / at_p],
        [1.0 / at_q, Q / at_q, QQ / at_q],
        [1.0 / at_q, -Q / at_q, QQ / at_q],
        [0.0, 0.0, 1.0],
    ]
};

/// `Aᵀ`.
const OUTPUT: [[f32; PATCH]; TILE] = [
    [1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
    [0.0, P, -P, Q, -Q, 0.0],
    [0.0, PP, PP, QQ, QQ, 0.0],
    [0.0, P * PP, -P * PP, Q * QQ, -Q * QQ, 1.0],
];

const fn transposed<const ROWS: usize, const COLUMNS: usize>(
    map: [[f32; COLUMNS]; ROWS],
) -> [[f32; ROWS]; COLUMNS] {
    let mut result = [[0.0; ROWS]; COLUMNS];
    let mut index = 0;
    while index < ROWS * COLUMNS {
        result[index % COLUMNS][index / COLUMNS] = map[index / COLUMNS][index % COLUMNS];
        index += 1;
    }
    result
}

/// The squares of one of a board's tiles, with a margin if `SIZE` is that of a patch.
fn squares<const SIZE: usize>(tile: usize, dilation: usize, channels: usize) -> Grid<SIZE> {
    // Undilated tiles are the quarters of the board; dilated ones interleave.
    let apart = if dilation == 1 { TILE } else { 1 };
    let margin = (SIZE - TILE) / 2 * dilation;
    let line = |half: usize, index: usize| {
        (half * apart + index * dilation).checked_sub(margin).filter(|&at| at < SIDE)
    };
    Grid::new(|row, column| {
        Some((line(tile / 2, row)? * SIDE + line(tile % 2, column)?) * channels)
    })
}

/// A matrix for each of the 36 points.
struct Points {
    values: Scratch,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl Points {
    fn new(rows: usize, columns: usize) -> Self {
        // An odd number of cache lines, so that the 36 matrices do not compete for one cache set.
        let stride = ((rows * columns).div_ceil(LINE) | 1) * LINE;
        Self { values: Scratch::new(POINTS * stride), rows, columns, stride }
    }

    fn matrix(&self, point: usize) -> Matrix<'_> {
        Matrix::window(&self.values[point * self.stride..], self.rows, self.columns, self.columns)
    }

    fn set_product(&mut self, point: usize, left: Matrix, right: Matrix, start: Start) {
        product_into(left, right, start, &mut self.values[point * self.stride..], self.columns);
    }

    fn of_weight(weight: &[f32], sizes: Convolution) -> Self {
        let mut points = Self::new(sizes.inputs, sizes.outputs);
        let width = sizes.inputs * sizes.outputs;
        let (taps, cells, values) =
            (Grid::evenly(width), Grid::evenly(points.stride), &mut *points.values);
        widest!(|V| transform::<V, false, _, _>(&WEIGHT, (weight, &taps), (values, &cells), width));
        points
    }

    fn write_weight_gradient(&self, for_weight: &mut [f32]) {
        let width = self.rows * self.columns;
        let (cells, taps) = (Grid::evenly(self.stride), Grid::evenly(width));
        let (source, target) = ((&*self.values, &cells), (for_weight, &taps));
        widest!(|V| transform::<V, false, _, _>(
            const { &transposed(WEIGHT) },
            source,
            target,
            width
        ));
    }

    /// Transforms every tile of some boards, each into one row of every matrix.
    #[inline(always)]
    fn of_boards<V: Vector, const SIZE: usize>(
        map: &[[f32; SIZE]; PATCH],
        boards: &[f32],
        channels: usize,
        dilation: usize,
    ) -> Self {
        let mut points = Self::new(boards.len() / (SQUARES * channels) * TILES_IN_BOARD, channels);
        let tiles: [_; TILES_IN_BOARD] =
            std::array::from_fn(|tile| squares(tile, dilation, channels));
        let cells = Grid::evenly(points.stride);
        for row in 0..points.rows {
            let source = (
                &boards[row / TILES_IN_BOARD * SQUARES * channels..],
                &tiles[row % TILES_IN_BOARD],
            );
            transform::<V, false, _, _>(
                map,
                source,
                (&mut points.values[row * channels..], &cells),
                channels,
            );
        }
        points
    }

    /// Transforms each row back into a tile, and adds it to its board.
    #[inline(always)]
    fn add_to_boards<V: Vector, const SIZE: usize>(
        &self,
        map: &[[f32; PATCH]; SIZE],
        boards: &mut [f32],
        dilation: usize,
    ) {
        let channels = self.columns;
        let tiles: [_; TILES_IN_BOARD] =
            std::array::from_fn(|tile| squares(tile, dilation, channels));
        let cells = Grid::evenly(self.stride);
        for row in 0..self.rows {
            let target = (
                &mut boards[row / TILES_IN_BOARD * SQUARES * channels..],
                &tiles[row % TILES_IN_BOARD],
            );
            transform::<V, true, _, _>(
                map,
                (&self.values[row * channels..], &cells),
                target,
                channels,
            );
        }
    }
}

fn patches_of(input: &[f32], sizes: Convolution) -> Points {
    widest!(|V| Points::of_boards::<V, _>(&INPUT, input, sizes.inputs, sizes.dilation))
}

/// Adds the convolution to `output`.
pub(super) fn forward(sizes: Convolution, input: &[f32], weight: &[f32], output: &mut [f32]) {
    let weights = Points::of_weight(weight, sizes);
    let inputs = input.chunks(BOARDS * SQUARES * sizes.inputs);
    for (input, output) in inputs.zip(output.chunks_mut(BOARDS * SQUARES * sizes.outputs)) {
        let patches = patches_of(input, sizes);
        let mut tiles = Points::new(patches.rows, sizes.outputs);
        for point in 0..POINTS {
            tiles.set_product(point, patches.matrix(point), weights.matrix(point), Start::Zero);
        }
        widest!(|V| tiles.add_to_boards::<V, _>(&OUTPUT, output, sizes.dilation));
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
    let weights = Points::of_weight(weight, sizes);
    let mut for_weights = Points::new(inputs, outputs);
    let mut start = Start::Zero;
    let boards = input
        .chunks(BOARDS * SQUARES * inputs)
        .zip(for_input.chunks_mut(BOARDS * SQUARES * inputs));
    for ((input, for_input), gradient) in boards.zip(gradient.chunks(BOARDS * SQUARES * outputs)) {
        let mut patches = patches_of(input, sizes);
        let for_tiles = widest!(|V| Points::of_boards::<V, _>(
            const { &transposed(OUTPUT) },
            gradient,
            outputs,
            dilation
        ));
        for point in 0..POINTS {
            for_weights.set_product(
                point,
                patches.matrix(point).transposed(),
                for_tiles.matrix(point),
                start,
            );
            // This point of the patches is finished with, so their gradient takes its place.
            patches.set_product(
                point,
                for_tiles.matrix(point),
                weights.matrix(point).transposed(),
                Start::Zero,
            );
        }
        widest!(|V| patches.add_to_boards::<V, _>(
            const { &transposed(INPUT) },
            for_input,
            dilation
        ));
        start = Start::Existing;
    }
    for_weights.write_weight_gradient(for_weight);
}
