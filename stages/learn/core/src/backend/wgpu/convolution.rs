//! Convolutions, by the CPU's two methods: Winograd's, and a product for each tap.

use arbiter_kernels::convolution::{Convolution, SIDE};

use super::launch::Wgpu;
use super::product::{Matrices, Products, start};
use crate::backend::buffer::Buffer;
use crate::backend::operations::{Differentiable, differentiable};

const SQUARES: usize = SIDE * SIDE;
const POINTS: usize = 36;
const TILES_IN_BOARD: usize = 4;

/// One of Winograd's maps: its number in `arbiter_kernels::wgsl`, and the sides that it reads and writes.
#[derive(Clone, Copy)]
struct Map(usize, usize, usize);

const INPUT: Map = Map(0, 6, 6);
const WEIGHT: Map = Map(2, 3, 6);
const OUTPUT: Map = Map(4, 6, 4);

impl Map {
    fn transposed(self) -> Self {
        Self(self.0 + 1, self.2, self.1)
    }

    /// `board` says which end is boards: neither, the source or the output.
    fn constants(self, board: usize) -> [(&'static str, usize); 4] {
        [("MAP", self.0), ("READ", self.1), ("WRITTEN", self.2), ("BOARD", board)]
    }
}

/// A tap, and the rectangle of each board in which it stays on the board.
struct Reach {
    tap: usize,
    /// The rectangle's first square, where it is read and where it is written.
    read: usize,
    written: usize,
    ranks: usize,
    files: usize,
}

fn reaches(dilation: usize) -> impl Iterator<Item = Reach> {
    let dilation = dilation.min(SIDE);
    let lines = move |tap| [(0, dilation), (0, 0), (dilation, 0)][tap];
    let reach = move |tap: usize| {
        let (rank, file): ((usize, usize), (usize, usize)) = (lines(tap / 3), lines(tap % 3));
        let (read, written) = (rank.0 * SIDE + file.0, rank.1 * SIDE + file.1);
        Reach { tap, read, written, ranks: SIDE - rank.0 - rank.1, files: SIDE - file.0 - file.1 }
    };
    (0..9).map(reach).filter(|reach| reach.ranks * reach.files > 0)
}

impl Wgpu {
    pub(super) fn convolve_by_winograd(
        &'static self,
        [input, weight, bias]: [Buffer; 3],
        Convolution { inputs, outputs, dilation }: Convolution,
    ) -> Differentiable<2> {
        let rows = input.size() / (SQUARES * inputs) * TILES_IN_BOARD;
        let weights = self.transform_taps(WEIGHT, &weight, inputs * outputs);
        let patches = self.transform_boards(INPUT, &input, inputs, dilation);
        let (left, right) = (points(&patches, inputs), points(&weights, outputs));
        let tiles = self.multiply_points(left, right, [rows, inputs, outputs]);
        let output = self.empty(rows / TILES_IN_BOARD * SQUARES * outputs);
        let parameters = [rows, outputs, dilation, 0, 1, start(&bias, false)];
        let buffers = [&tiles, &bias, &output];
        self.launch_with("transform", &OUTPUT.constants(2), rows * outputs, &buffers, &parameters);

        differentiable(output, move |gradient| {
            let for_tiles =
                self.transform_boards(OUTPUT.transposed(), &gradient, outputs, dilation);
            let (patches, for_tiles) = (points(&patches, inputs), points(&for_tiles, outputs));
            let for_weights =
                self.multiply_points(patches.transposed(), for_tiles, [inputs, rows, outputs]);
            let weights = points(&weights, outputs).transposed();
            let for_patches = self.multiply_points(for_tiles, weights, [rows, outputs, inputs]);
            // A board's patches overlap, so they are added one after the other.
            let for_input = self.zeros(rows / TILES_IN_BOARD * SQUARES * inputs);
            for tile in 0..TILES_IN_BOARD {
                self.launch_with(
                    "transform",
                    &INPUT.transposed().constants(2),
                    rows / TILES_IN_BOARD * inputs,
                    &[&for_patches, &Buffer::Absent, &for_input],
                    &[rows, inputs, dilation, tile, TILES_IN_BOARD, start(&Buffer::Absent, true)],
                );
            }
            [for_input, self.transform_taps(WEIGHT.transposed(), &for_weights, inputs * outputs)]
        })
    }

    fn multiply_points(&self, left: Matrices, right: Matrices, sizes: [usize; 3]) -> Buffer {
        self.multiply(Products::of(left, right, sizes).batch([POINTS, 1]))
    }

    fn transform_taps(&self, map: Map, source: &Buffer, width: usize) -> Buffer {
        let output = self.empty(map.2 * map.2 * width);
        let buffers = [source, &Buffer::Absent, &output];
        self.launch_with("transform", &map.constants(0), width, &buffers, &[1, width, 1, 0, 1, 0]);
        output
    }

    fn transform_boards(&self, map: Map, boards: &Buffer, width: usize, dilation: usize) -> Buffer {
        let rows = boards.size() / (SQUARES * width) * TILES_IN_BOARD;
        let output = self.empty(POINTS * rows * width);
        let buffers = [boards, &Buffer::Absent, &output];
        let parameters = [rows, width, dilation, 0, 1, 0];
        self.launch_with("transform", &map.constants(1), rows * width, &buffers, &parameters);
        output
    }

    pub(super) fn convolve_by_taps(
        &'static self,
        [input, weight, bias]: [Buffer; 3],
        Convolution { inputs, outputs, dilation }: Convolution,
    ) -> Differentiable<2> {
        let output = self.repeat(&bias, input.size() / inputs, outputs);
        for reach in reaches(dilation) {
            let read = self.gather(&input, inputs, reach.read, &reach);
            let tap = Matrices::of(&weight, outputs).at(reach.tap * inputs * outputs);
            let sizes = [read.size() / inputs, inputs, outputs];
            let product = self.multiply(Products::of(Matrices::of(&read, inputs), tap, sizes));
            self.scatter([&product, &output], outputs, reach.written, &reach);
        }
        differentiable(output, move |gradient| {
            let [for_input, for_weight] = [&input, &weight].map(|it| self.zeros(it.size()));
            for reach in reaches(dilation) {
                let read = self.gather(&input, inputs, reach.read, &reach);
                let gradient = self.gather(&gradient, outputs, reach.written, &reach);
                let (rows, first) = (read.size() / inputs, reach.tap * inputs * outputs);
                let tap = Matrices::of(&weight, outputs).at(first).transposed();
                let left = Matrices::of(&gradient, outputs);
                let for_read = self.multiply(Products::of(left, tap, [rows, outputs, inputs]));
                self.scatter([&for_read, &for_input], inputs, reach.read, &reach);
                let for_tap = self.outer_sum([&read, &gradient], [inputs, rows, outputs]);
                self.launch("paste", for_tap.size(), &[&for_tap, &for_weight], &[first]);
            }
            [for_input, for_weight]
        })
    }

    fn gather(&self, boards: &Buffer, width: usize, corner: usize, reach: &Reach) -> Buffer {
        let count = boards.size() / SQUARES * reach.ranks * reach.files;
        if count == boards.size() {
            return boards.clone();
        }
        self.make("gather", &[], count, &[boards], &[width, corner, reach.ranks, reach.files])
    }

    /// Adds the first buffer to a rectangle of each board of the second.
    fn scatter(&self, buffers: [&Buffer; 2], width: usize, corner: usize, reach: &Reach) {
        let parameters = [width, corner, reach.ranks, reach.files];
        self.launch("scatter", buffers[0].size(), &buffers, &parameters);
    }
}

/// A matrix with rows of `width` for each of Winograd's points.
fn points(buffer: &Buffer, width: usize) -> Matrices<'_> {
    Matrices::of(buffer, width).apart([buffer.size() / POINTS, 0])
}
