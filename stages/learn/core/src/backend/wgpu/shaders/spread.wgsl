// Spreading over a board. Squares are pairs of a rank and a file, and `gates` have passed their
// sigmoid. Where the CPU sweeps a ray once, a thread here walks its own part of it.

const TAPS = 25u;

fn ray_step(ray: u32) -> vec2i {
    var steps = RAYS;
    return steps[ray];
}

fn on_board(square: vec2i) -> bool { return all(square >= vec2i(0)) && all(square < vec2i(8)); }
fn square_at(row: u32) -> vec2i { return vec2i(i32(row / 8u % 8u), i32(row % 8u)); }
fn row_at(board: u32, square: vec2i) -> u32 { return board * 64u + u32(square.x * 8 + square.y); }
fn tap_step(tap: u32) -> vec2i { return vec2i(i32(tap / 5u), i32(tap % 5u)) - 2; }

// How many steps lead from `square` to the edge.
fn room(square: vec2i, along: vec2i) -> i32 {
    let each_way = select(select(vec2i(7), square, along < vec2i(0)), 7 - square, along > vec2i(0));
    return min(each_way.x, each_way.y);
}

// All three are zero past the last channel, and the first two beside the board.
fn value(board: u32, square: vec2i, channel: u32) -> f32 {
    if !on_board(square) || channel >= p.width { return 0.0; }
    return values[row_at(board, square) * p.width + channel];
}

fn slope(board: u32, square: vec2i, channel: u32) -> f32 {
    if !on_board(square) || channel >= p.width { return 0.0; }
    return gradient[row_at(board, square) * p.width + channel];
}

fn weight(row: u32, channel: u32) -> f32 {
    if channel >= p.width { return 0.0; }
    return weights[row * p.width + channel];
}

fn gate(board: u32, square: vec2i, channel: u32) -> f32 {
    return gates[row_at(board, square) * 8u + channel % 8u];
}

// The ranks beyond the board are left out of a window's sum, whereas the files count as zeros.
fn has_rank(square: vec2i) -> bool { return square.x >= 0 && square.x < 8; }

fn brought(board: u32, square: vec2i, channel: u32, ray: u32) -> f32 {
    let along = ray_step(ray);
    var sum = 0.0;
    for (var back = room(square, -along); back > 0; back--) {
        let earlier = square - back * along;
        sum = mad(gate(board, earlier, channel), sum, value(board, earlier, channel));
    }
    return sum;
}

// The gradient for what the ray brings to the square after this one.
fn for_brought(board: u32, square: vec2i, channel: u32, ray: u32) -> f32 {
    let along = ray_step(ray);
    var beyond = 0.0;
    var sum = 0.0;
    for (var ahead = room(square, along); ahead > 0; ahead--) {
        let later = square + ahead * along;
        sum = mad(weight(TAPS + ray, channel), slope(board, later, channel), beyond);
        beyond = mul(sum, gate(board, later - along, channel));
    }
    return sum;
}

// kernel spread(gradient, values, gates, weights, output; width)
fn each(at: u32) {
    let board = at / p.width / 64u;
    let square = square_at(at / p.width);
    let channel = at % p.width;
    var sum = 0.0;
    for (var tap = 0u; tap < TAPS; tap++) {
        let near = square + tap_step(tap);
        if has_rank(near) { sum = mad(weight(tap, channel), value(board, near, channel), sum); }
    }
    for (var ray = 0u; ray < 8u; ray++) {
        if on_board(square - ray_step(ray)) {
            sum = mad(weight(TAPS + ray, channel), brought(board, square, channel, ray), sum);
        }
    }
    output[at] = sum;
}

// kernel spread_values(gradient, values, gates, weights, output; width)
fn each(at: u32) {
    let board = at / p.width / 64u;
    let square = square_at(at / p.width);
    let channel = at % p.width;
    var sum = 0.0;
    for (var tap = 0u; tap < TAPS; tap++) {
        let near = square + tap_step(tap);
        if has_rank(near) { sum = mad(weight(TAPS - 1u - tap, channel), slope(board, near, channel), sum); }
    }
    for (var ray = 0u; ray < 8u; ray++) {
        if on_board(square + ray_step(ray)) { sum = add(sum, for_brought(board, square, channel, ray)); }
    }
    output[at] = sum;
}

// kernel spread_gates(gradient, values, gates, weights, output; width)
fn each(at: u32) {
    let board = at / 8u / 64u;
    let square = square_at(at / 8u);
    var sum = 0.0;
    for (var channel = at % 8u; channel / 8u * 8u < p.width; channel += 8u) {
        for (var ray = 0u; ray < 8u; ray++) {
            if on_board(square + ray_step(ray)) {
                sum = mad(for_brought(board, square, channel, ray), brought(board, square, channel, ray), sum);
            }
        }
    }
    output[at] = mul(mul(sum, gates[at]), sub(1.0, gates[at]));
}

// kernel spread_weights(gradient, values, gates, weights, output; width)
// Each board's share of the gradient for the weights.
fn each(at: u32) {
    let board = at / p.width / (TAPS + 8u);
    let row = at / p.width % (TAPS + 8u);
    let channel = at % p.width;
    var sum = 0.0;
    for (var index = 0u; index < 64u; index++) {
        var square = square_at(index);
        var other = 0.0;
        if row < TAPS {
            if !has_rank(square + tap_step(row)) { continue; }
            other = value(board, square + tap_step(row), channel);
        } else {
            let along = ray_step(row - TAPS);
            if 8 * along.x + along.y < 0 { square = 7 - square; }
            if !on_board(square - along) { continue; }
            other = brought(board, square, channel, row - TAPS);
        }
        sum = mad(slope(board, square, channel), other, sum);
    }
    output[at] = sum;
}
