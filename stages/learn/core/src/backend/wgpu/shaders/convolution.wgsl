// What surrounds the matrix products of a convolution.

// Where value `at` of the squares in a rectangle of each board lies among all the squares.
fn place_in_boards(at: u32, width: u32, corner: u32, ranks: u32, files: u32) -> u32 {
    let row = at / width;
    let square = corner + row / files % ranks * 8u + row % files;
    return (row / files / ranks * 64u + square) * width + at % width;
}

// kernel gather(boards:u32, output:u32; width, corner, ranks, files)
fn each(at: u32) { output[at] = boards[place_in_boards(at, p.width, p.corner, p.ranks, p.files)]; }

// kernel scatter(values, boards; width, corner, ranks, files)
fn each(at: u32) {
    let place = place_in_boards(at, p.width, p.corner, p.ranks, p.files);
    boards[place] = add(boards[place], values[at]);
}

// kernel transform(source, bias, output; rows, width, dilation, first, every, start)
// Applies Winograd's map number MAP to both sides of a grid of READ × READ cells, for one channel of
// one row, which gives WRITTEN × WRITTEN. BOARD is 1 if the source is boards, of which a row is one
// tile, and 2 if the output is. Anything else holds a matrix for each cell.
const OFF_BOARD = 0xffffffffu;

fn cell(on_board: bool, size: u32, row: u32, channel: u32, i: u32, j: u32) -> u32 {
    if !on_board { return ((i * size + j) * p.rows + row) * p.width + channel; }
    // Undilated tiles are the quarters of the board; dilated ones interleave.
    let apart = select(1u, 4u, p.dilation == 1u);
    let margin = (size - 4u) / 2u * p.dilation;
    let square = vec2u(row / 2u % 2u, row % 2u) * apart + vec2u(i, j) * p.dilation - margin;
    if any(square >= vec2u(8u)) { return OFF_BOARD; }
    return (row / 4u * 64u + square.x * 8u + square.y) * p.width + channel;
}

fn each(at: u32) {
    let row = p.first + at / p.width * p.every;
    let channel = at % p.width;
    var halves: array<array<f32, 6>, 6>;
    for (var i = 0u; i < READ; i++) {
        var v = array<f32, 6>();
        for (var j = 0u; j < READ; j++) {
            let place = cell(BOARD == 1u, READ, row, channel, i, j);
            if place != OFF_BOARD { v[j] = source[place]; }
        }
        halves[i] = winograd(MAP, v[0], v[1], v[2], v[3], v[4], v[5]);
    }
    for (var j = 0u; j < WRITTEN; j++) {
        var v = winograd(MAP, halves[0][j], halves[1][j], halves[2][j], halves[3][j], halves[4][j], halves[5][j]);
        for (var i = 0u; i < WRITTEN; i++) {
            let place = cell(BOARD == 2u, WRITTEN, row, channel, i, j);
            if place == OFF_BOARD { continue; }
            var value = v[i];
            if BOARD == 2u {
                var before = 0.0;
                if p.start == 1u { before = bias[channel]; }
                if p.start == 2u { before = output[place]; }
                value = add(value, before);
            }
            output[place] = value;
        }
    }
}
