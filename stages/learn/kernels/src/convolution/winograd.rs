//! Winograd's minimal filtering, F(4 × 4, 3 × 3): 36 multiplications for a tile instead of 144.
//!
//! With `d` a 6 × 6 patch and `g` the taps, a tile is `Aᵀ [(Bᵀ d B) ⊙ (G g Gᵀ)] A`. Summed over
//! channels, each of the 36 points is one matrix product. The backward pass is the same maps, transposed.

use std::ops::Range;

use super::sizes::{Convolution, SIDE, SQUARES, TAPS};
use super::transform::{Grid, apply, transform};
use crate::matrix::{Matrix, Start, blocks, product_into, transpose_into};
use crate::scratch::{LINE, Scratch};
use crate::vector::{Arithmetic, Vector, widest};

const PATCH: usize = 6;
const TILE: usize = 4;
const POINTS: usize = PATCH * PATCH;
const TILES_IN_BOARD: usize = 4;
/// Boards, and channels of the wider side, transformed at a time. Their points stay in the caches.
const BOARDS: usize = 32;
const CHANNELS: usize = 128;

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

/// One side of the map of the input, the weight or the output, each followed by its transpose. Values
/// that a map does not read are ignored, and those that it does not write are zero.
pub(crate) fn apply_map<V: Arithmetic>(map: usize, values: [V; PATCH]) -> [V; PATCH] {
    fn padded<V: Arithmetic, const FROM: usize, const TO: usize>(
        map: [[f32; FROM]; TO],
        values: [V; PATCH],
    ) -> [V; PATCH] {
        let mapped = apply(&map, std::array::from_fn(|at| values[at]));
        std::array::from_fn(|at| mapped.get(at).copied().unwrap_or_else(V::zero))
    }
    match map {
        0 => padded(INPUT, values),
        1 => padded(transposed(INPUT), values),
        2 => padded(WEIGHT, values),
        3 => padded(transposed(WEIGHT), values),
        4 => padded(OUTPUT, values),
        _ => padded(transposed(OUTPUT), values),
    }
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

/// Some of the channels on one side of the convolution.
#[derive(Clone, Copy)]
struct Channels {
    first: usize,
    count: usize,
    total: usize,
}

impl Channels {
    fn is_last(self) -> bool {
        self.first + self.count == self.total
    }

    /// The values of these boards, from the first of these channels on.
    fn on(self, boards: &Range<usize>) -> Range<usize> {
        boards.start * SQUARES * self.total + self.first..boards.end * SQUARES * self.total
    }
}

/// The pairs of inputs and outputs to take in turn. Only the wider side is cut, so the points of the
/// other serve every pair.
fn pairs(sizes: Convolution) -> impl Iterator<Item = [Channels; 2]> {
    let Convolution { inputs, outputs, .. } = sizes;
    let whole = |total| Channels { first: 0, count: total, total };
    blocks(inputs.max(outputs), CHANNELS).map(move |block| {
        let part = |total| Channels { first: block.start, count: block.len(), total };
        if inputs > outputs {
            [part(inputs), whole(outputs)]
        } else {
            [whole(inputs), part(outputs)]
        }
    })
}

/// What a sum starts from, when its terms come in blocks and this block's start at `first`.
fn start(first: usize) -> Start<'static> {
    if first == 0 { Start::Zero } else { Start::Existing }
}

/// A matrix for each of the 36 points. The same row of all 36 lies together, as a transform wants it.
struct Points {
    values: Scratch,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl Points {
    fn new(rows: usize, columns: usize) -> Self {
        // An odd number of cache lines, so that the rows do not compete for one cache set.
        let stride = ((POINTS * columns).div_ceil(LINE) | 1) * LINE;
        Self { values: Scratch::new(rows * stride), rows, columns, stride }
    }

    fn matrix(&self, point: usize) -> Matrix<'_> {
        Matrix::window(&self.values[point * self.columns..], self.rows, self.columns, self.stride)
    }

    fn set_product(&mut self, point: usize, left: Matrix, right: Matrix, start: Start) {
        product_into(left, right, start, &mut self.values[point * self.columns..], self.stride);
    }

    /// The weights between these inputs and outputs, with a row for each input or, if `transposed`,
    /// for each output.
    fn of_weight(weight: &[f32], [inputs, outputs]: [Channels; 2], transposed: bool) -> Self {
        let (size, apart) = (inputs.count * outputs.count, inputs.total * outputs.total);
        let weight = &weight[inputs.first * outputs.total + outputs.first..];
        if !transposed {
            return Self::of_taps(weight, [inputs.count, outputs.count], [apart, outputs.total]);
        }
        let mut turned = Scratch::new(TAPS * (size + LINE));
        for (tap, values) in turned.chunks_exact_mut(size + LINE).enumerate() {
            let block =
                Matrix::window(&weight[tap * apart..], inputs.count, outputs.count, outputs.total);
            transpose_into(block, &mut values[..size]);
        }
        Self::of_taps(&turned, [outputs.count, inputs.count], [size + LINE, inputs.count])
    }

    fn of_taps(
        taps: &[f32],
        [rows, columns]: [usize; 2],
        [tap_step, row_step]: [usize; 2],
    ) -> Self {
        let mut points = Self::new(rows, columns);
        let (grid, cells) = (Grid::evenly(tap_step), Grid::evenly(columns));
        widest!(|V| {
            for (row, values) in points.values.chunks_exact_mut(points.stride).enumerate() {
                let source = (&taps[row * row_step..], &grid);
                transform::<V, false, _, _>(&WEIGHT, source, (values, &cells), columns);
            }
        });
        points
    }

    fn write_weight_gradient(&self, for_weight: &mut [f32], [inputs, outputs]: [Channels; 2]) {
        let (cells, taps) =
            (Grid::evenly(self.columns), Grid::evenly(inputs.total * outputs.total));
        widest!(|V| {
            for (row, values) in self.values.chunks_exact(self.stride).enumerate() {
                let first = (inputs.first + row) * outputs.total + outputs.first;
                let (map, target) =
                    (const { &transposed(WEIGHT) }, (&mut for_weight[first..], &taps));
                transform::<V, false, _, _>(map, (values, &cells), target, self.columns);
            }
        });
    }

    /// Transforms every tile of some boards, each into one row of every matrix.
    #[inline(always)]
    fn of_boards<V: Vector, const SIZE: usize>(
        map: &[[f32; SIZE]; PATCH],
        boards: &[f32],
        Channels { count, total, .. }: Channels,
        dilation: usize,
    ) -> Self {
        let mut points = Self::new(boards.len().div_ceil(SQUARES * total) * TILES_IN_BOARD, count);
        let tiles: [_; TILES_IN_BOARD] = std::array::from_fn(|tile| squares(tile, dilation, total));
        let cells = Grid::evenly(count);
        for row in 0..points.rows {
            let board = &boards[row / TILES_IN_BOARD * SQUARES * total..];
            let target = (&mut points.values[row * points.stride..], &cells);
            transform::<V, false, _, _>(map, (board, &tiles[row % TILES_IN_BOARD]), target, count);
        }
        points
    }

    /// Transforms each row back into a tile, and adds it to its board.
    #[inline(always)]
    fn add_to_boards<V: Vector, const SIZE: usize>(
        &self,
        map: &[[f32; PATCH]; SIZE],
        boards: &mut [f32],
        Channels { count, total, .. }: Channels,
        dilation: usize,
    ) {
        let tiles: [_; TILES_IN_BOARD] = std::array::from_fn(|tile| squares(tile, dilation, total));
        let cells = Grid::evenly(count);
        for row in 0..self.rows {
            let board = &mut boards[row / TILES_IN_BOARD * SQUARES * total..];
            let source = (&self.values[row * self.stride..], &cells);
            transform::<V, true, _, _>(map, source, (board, &tiles[row % TILES_IN_BOARD]), count);
        }
    }
}

fn patches_of(input: &[f32], inputs: Channels, dilation: usize) -> Points {
    widest!(|V| Points::of_boards::<V, _>(&INPUT, input, inputs, dilation))
}

/// The boards in groups, each with room for the points that it keeps from one pair to the next.
fn groups<const N: usize>(boards: usize) -> Vec<(Range<usize>, [Option<Points>; N])> {
    blocks(boards, BOARDS).map(|boards| (boards, [const { None }; N])).collect()
}

/// Adds the convolution to `output`.
pub(super) fn forward(sizes: Convolution, input: &[f32], weight: &[f32], output: &mut [f32]) {
    let dilation = sizes.dilation;
    let mut groups = groups(input.len() / (SQUARES * sizes.inputs));
    for pair @ [inputs, outputs] in pairs(sizes) {
        let weights = Points::of_weight(weight, pair, false);
        for (boards, kept) in &mut groups {
            let [patches, tiles] = std::mem::take(kept);
            let patches =
                patches.unwrap_or_else(|| patches_of(&input[inputs.on(boards)], inputs, dilation));
            let mut tiles = tiles.unwrap_or_else(|| Points::new(patches.rows, outputs.count));
            for point in 0..POINTS {
                let (left, right) = (patches.matrix(point), weights.matrix(point));
                tiles.set_product(point, left, right, start(inputs.first));
            }
            if inputs.is_last() {
                let output = &mut output[outputs.on(boards)];
                widest!(|V| tiles.add_to_boards::<V, _>(&OUTPUT, output, outputs, dilation));
            }
            *kept = [(!outputs.is_last()).then_some(patches), (!inputs.is_last()).then_some(tiles)];
        }
    }
}

/// Writes the gradients over zeros.
pub(super) fn backward(
    sizes: Convolution,
    gradient: &[f32],
    [input, weight]: [&[f32]; 2],
    [for_input, for_weight]: [&mut [f32]; 2],
) {
    let dilation = sizes.dilation;
    let mut groups = groups(input.len() / (SQUARES * sizes.inputs));
    for pair @ [inputs, outputs] in pairs(sizes) {
        let weights = Points::of_weight(weight, pair, true);
        let mut for_weights = Points::new(inputs.count, outputs.count);
        for (boards, kept) in &mut groups {
            let [patches, for_patches, for_tiles] = std::mem::take(kept);
            let patches =
                patches.unwrap_or_else(|| patches_of(&input[inputs.on(boards)], inputs, dilation));
            let mut for_patches =
                for_patches.unwrap_or_else(|| Points::new(patches.rows, inputs.count));
            let for_tiles = for_tiles.unwrap_or_else(|| {
                let gradient = &gradient[outputs.on(boards)];
                widest!(|V| Points::of_boards::<V, _>(
                    const { &transposed(OUTPUT) },
                    gradient,
                    outputs,
                    dilation
                ))
            });
            for point in 0..POINTS {
                let (patches, for_tiles) = (patches.matrix(point), for_tiles.matrix(point));
                for_weights.set_product(
                    point,
                    patches.transposed(),
                    for_tiles,
                    start(boards.start),
                );
                for_patches.set_product(
                    point,
                    for_tiles,
                    weights.matrix(point),
                    start(outputs.first),
                );
            }
            if outputs.is_last() {
                let for_input = &mut for_input[inputs.on(boards)];
                widest!(|V| for_patches.add_to_boards::<V, _>(
                    const { &transposed(INPUT) },
                    for_input,
                    inputs,
                    dilation
                ));
            } else {
                (kept[0], kept[1]) = (Some(patches), Some(for_patches));
            }
            kept[2] = (!inputs.is_last()).then_some(for_tiles);
        }
        for_weights.write_weight_gradient(for_weight, pair);
    }
}
