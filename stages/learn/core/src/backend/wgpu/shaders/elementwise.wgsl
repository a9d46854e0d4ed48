// Kernels in which a thread makes one value.

// kernel probe(a, b, c, output;)
fn each(at: u32) {
    output[at] = add(a[at], b[at]);
    output[p.count + at] = mul(a[at], b[at]);
    output[2u * p.count + at] = mad(a[at], b[at], c[at]);
    output[3u * p.count + at] = div(a[at], b[at]);
    output[4u * p.count + at] = root(a[at]);
}

// kernel combine(left, right, output; period)
fn each(at: u32) {
    let a = left[at];
    let b = right[at % p.period];
    switch OPERATOR {
        case 0u: { output[at] = add(a, b); }
        case 1u: { output[at] = sub(a, b); }
        case 2u: { output[at] = mul(a, b); }
        default: { output[at] = div(a, b); }
    }
}

// kernel copy_columns(source:u32, output:u32; source_width, source_first, width, first, taken)
// Columns that are not taken are zero.
fn each(at: u32) {
    let column = at % p.width - p.first;
    var value = 0u;
    if column < p.taken { value = source[at / p.width * p.source_width + p.source_first + column]; }
    output[at] = value;
}

// kernel paste(source:u32, output:u32; first)
fn each(at: u32) { output[p.first + at] = source[at]; }

// kernel activate(input, output;)
fn each(at: u32) { output[at] = activation(FUNCTION, input[at]); }

// kernel activate_backward(gradient, input, output;)
fn each(at: u32) { output[at] = mul(gradient[at], activation_slope(FUNCTION, input[at])); }

// kernel logarithm(input, output;)
fn each(at: u32) { output[at] = ln(input[at]); }

// kernel gated(gates, values, output;)
fn each(at: u32) { output[at] = gated_silu(gates[at], values[at]); }

// kernel gated_backward(gradient, gates, values, for_gates, for_values;)
fn each(at: u32) {
    let found = gated_silu_backward(gradient[at], gates[at], values[at]);
    for_gates[at] = found[0];
    for_values[at] = found[1];
}

// kernel gru(x, h, state, output; width)
// `x` and `h` are the linear maps of the input and of the state.
fn each(at: u32) {
    let r = at / p.width * 2u * p.width + at;
    let u = r + p.width;
    let n = u + p.width;
    output[at] = gru_next(x[r], x[u], x[n], h[r], h[u], h[n], state[at]);
}

// kernel gru_backward(gradient, x, h, state, for_x, for_h, for_state; width)
fn each(at: u32) {
    let r = at / p.width * 2u * p.width + at;
    let u = r + p.width;
    let n = u + p.width;
    let found = gru_slopes(x[r], x[u], x[n], h[r], h[u], h[n], state[at], gradient[at]);
    for_x[r] = found[0];
    for_h[r] = found[0];
    for_x[u] = found[1];
    for_h[u] = found[1];
    for_x[n] = found[2];
    for_h[n] = found[3];
    for_state[at] = found[4];
}

// kernel gated_sum(skip, branch, gates, output; width, run)
fn each(at: u32) {
    output[at] = mad(branch[at], gates[at / p.width / p.run * p.width + at % p.width], skip[at]);
}

// kernel gated_sum_branch(gradient, gates, output; width, run)
fn each(at: u32) {
    output[at] = mul(gradient[at], gates[at / p.width / p.run * p.width + at % p.width]);
}

// kernel rotate(input, cosines, sines, output; period, direction:f32)
fn each(at: u32) {
    let across = mul(mul(input[at ^ 1u], sines[at % p.period]), p.direction);
    output[at] = mad(input[at], cosines[at % p.period], across);
}

// kernel dropout_mask(key:u32, output; size, low, high, kept:f32)
// A thread makes one block of ChaCha8, which is eight draws of 64 bits. A value is dropped if its
// draw is below the threshold `high`, `low`.
struct Block { a: vec4u, b: vec4u, c: vec4u, d: vec4u }

fn turned(x: vec4u, by: u32) -> vec4u { return (x << vec4u(by)) | (x >> vec4u(32u - by)); }

fn mixed(before: Block) -> Block {
    var s = before;
    s.a += s.b; s.d = turned(s.d ^ s.a, 16u);
    s.c += s.d; s.b = turned(s.b ^ s.c, 12u);
    s.a += s.b; s.d = turned(s.d ^ s.a, 8u);
    s.c += s.d; s.b = turned(s.b ^ s.c, 7u);
    return s;
}

fn decide(at: u32, draw: vec2u) {
    let dropped = draw.y < p.high || (draw.y == p.high && draw.x < p.low);
    if at < p.size { output[at] = select(p.kept, 0.0, dropped); }
}

fn decide_two(at: u32, draws: vec4u) {
    decide(at, draws.xy);
    decide(at + 1u, draws.zw);
}

fn each(at: u32) {
    let start = Block(
        vec4u(0x61707865u, 0x3320646eu, 0x79622d32u, 0x6b206574u),
        vec4u(key[0], key[1], key[2], key[3]),
        vec4u(key[4], key[5], key[6], key[7]),
        vec4u(at, 0u, 0u, 0u),
    );
    var s = start;
    for (var pair = 0; pair < 4; pair++) {
        s = mixed(s);
        s = mixed(Block(s.a, s.b.yzwx, s.c.zwxy, s.d.wxyz));
        s = Block(s.a, s.b.wxyz, s.c.zwxy, s.d.yzwx);
    }
    decide_two(8u * at, s.a + start.a);
    decide_two(8u * at + 2u, s.b + start.b);
    decide_two(8u * at + 4u, s.c + start.c);
    decide_two(8u * at + 6u, s.d + start.d);
}
