//! Every form of Winograd's convolution against plain loops that take one channel at a time.

use arbiter_kernels::convolution::Convolution;

use crate::{assert_bits, values};

type Map = Vec<Vec<f32>>;

/// `Bᵀ`, `G` and `Aᵀ` for the points 0, ±5/8, ±3/2 and infinity.
fn maps() -> [Map; 3] {
    let (p, q) = (0.625_f32, 1.5_f32);
    let (pp, qq) = (p * p, q * q);
    let points = [(p, qq), (-p, qq), (q, pp), (-q, pp)];
    let mut input = vec![vec![pp * qq, 0.0, -pp - qq, 0.0, 1.0, 0.0]];
    let mut weight = vec![vec![1.0 / (pp * qq), 0.0, 0.0]];
    let mut output = vec![vec![1.0, 0.0, 0.0, 0.0]];
    for (x, other) in points {
        input.push(vec![0.0, -x * other, -other, x, 1.0, 0.0]);
        weight.push([1.0, x, x * x].map(|it| it / (2.0 * x * x * (x * x - other))).to_vec());
        output.push(vec![1.0, x, x * x, x * x * x]);
    }
    input.push(vec![0.0, pp * qq, 0.0, -pp - qq, 0.0, 1.0]);
    weight.push(vec![0.0, 0.0, 1.0]);
    output.push(vec![0.0, 0.0, 0.0, 1.0]);
    [input, weight, transposed(&output)]
}

fn transposed(map: &Map) -> Map {
    (0..map[0].len()).map(|column| map.iter().map(|row| row[column]).collect()).collect()
}

/// `map × grid × mapᵀ`, along the grid's rows first.
fn both_sides(map: &Map, grid: impl Fn(usize) -> f32) -> Vec<f32> {
    let apply = |row: usize, value: &dyn Fn(usize) -> f32| {
        let terms = map[row].iter().enumerate().filter(|(_, factor)| **factor != 0.0);
        terms.fold(-0.0, |sum, (at, factor)| value(at).mul_add(*factor, sum))
    };
    let (to, from) = (map.len(), map[0].len());
    let cell = |at: usize| apply(at / to, &|i| apply(at % to, &|j| grid(i * from + j)));
    (0..to * to).map(cell).collect()
}

/// The square under a cell of a tile's `size` × `size` grid, unless that is off the board.
fn square(tile: usize, size: usize, cell: usize, dilation: usize) -> Option<usize> {
    let line = |half: usize, at: usize| {
        let first = if dilation == 1 { 4 * half } else { half };
        (first + at * dilation).checked_sub((size - 4) / 2 * dilation).filter(|it| *it < 8)
    };
    Some(tile / 4 * 64 + line(tile / 2 % 2, cell / size)? * 8 + line(tile % 2, cell % size)?)
}

fn chain(count: usize, factors: impl Fn(usize) -> (f32, f32)) -> f32 {
    (0..count).map(factors).fold(0.0, |sum, (a, b)| a.mul_add(b, sum))
}

fn check(boards: usize, sizes: Convolution) {
    let (Convolution { inputs, outputs, dilation }, tiles) = (sizes, 4 * boards);
    let (x, g) = (values(boards * 64 * inputs, 1), values(boards * 64 * outputs, 2));
    let (weight, pairs) = (values(9 * inputs * outputs, 3), inputs * outputs);
    let [of_input, of_weight, to_output] = maps();
    // The 36 points of each channel of each tile.
    let gather = |map: &Map, values: &[f32], width: usize| -> Map {
        let points = |at: usize| {
            let square = |cell| square(at / width, map[0].len(), cell, dilation);
            both_sides(map, |cell| square(cell).map_or(0.0, |it| values[it * width + at % width]))
        };
        (0..tiles * width).map(points).collect()
    };
    let scatter = |map: &Map, width: usize, point: &dyn Fn(usize, usize, usize) -> f32| {
        let mut sums = vec![0.0; boards * 64 * width];
        for (tile, channel) in (0..tiles * width).map(|at| (at / width, at % width)) {
            let points: Vec<_> = (0..36).map(|at| point(tile, channel, at)).collect();
            for (cell, value) in both_sides(map, |at| points[at]).into_iter().enumerate() {
                if let Some(square) = square(tile, map.len(), cell, dilation) {
                    sums[square * width + channel] += value;
                }
            }
        }
        sums
    };
    let (patches, for_tiles) =
        (gather(&of_input, &x, inputs), gather(&transposed(&to_output), &g, outputs));
    let taps: Map =
        (0..pairs).map(|pair| both_sides(&of_weight, |tap| weight[tap * pairs + pair])).collect();
    let output = scatter(&to_output, outputs, &|tile, o, at| {
        chain(inputs, |i| (patches[tile * inputs + i][at], taps[i * outputs + o][at]))
    });
    let for_x = scatter(&transposed(&of_input), inputs, &|tile, i, at| {
        chain(outputs, |o| (for_tiles[tile * outputs + o][at], taps[i * outputs + o][at]))
    });
    let mut for_weight = vec![0.0; weight.len()];
    for (pair, i, o) in (0..pairs).map(|pair| (pair, pair / outputs, pair % outputs)) {
        let point = |at: usize| {
            chain(tiles, |t| (patches[t * inputs + i][at], for_tiles[t * outputs + o][at]))
        };
        let points: Vec<_> = (0..36).map(point).collect();
        for (tap, value) in both_sides(&transposed(&of_weight), |at| points[at]).iter().enumerate()
        {
            for_weight[tap * pairs + pair] = *value;
        }
    }
    let name = format!("{sizes:?}");
    assert_bits(&name, [&output], || [sizes.forward(&x, &weight, &[])]);
    assert_bits(&name, [&for_x, &for_weight], || sizes.backward(&g, &x, &weight));
}

#[test]
fn both_dilations_at_awkward_sizes() {
    for dilation in [1, 2] {
        for (boards, inputs, outputs) in
            [(1, 1, 1), (2, 19, 37), (1, 16, 144), (1, 136, 8), (35, 2, 130), (35, 133, 2)]
        {
            check(boards, Convolution { inputs, outputs, dilation });
        }
    }
}
