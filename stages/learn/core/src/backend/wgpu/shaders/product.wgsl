// Matrix products. Each element is one chain of fused multiply-adds, in order, as on the CPU.

// kernel product(left, right, bias, output; rows, columns, begin, end, length, part, start, inner,
//     left_first, left_row, left_depth, left_outer, left_inner,
//     right_first, right_column, right_depth, right_outer, right_inner,
//     output_row, output_outer, output_inner)
// A workgroup of SIDE × SIDE threads makes one tile, and each thread BLOCKS × BLOCKS blocks of 4 × 4
// in registers. The operands pass through shared memory, DEPTH steps at a time, while the next ones
// are on their way. Sums start from zero, the bias or the output, as `start` is 0, 1 or 2.
const QUADS = SIDE * BLOCKS;
const TILE = 4u * QUADS;
const DEPTH = THREADS / QUADS;
// The spare quad keeps the threads that write a column off one bank.
const PITCH = QUADS + 1u;

var<workgroup> lefts: array<vec4f, DEPTH * PITCH>;
var<workgroup> rights: array<vec4f, DEPTH * PITCH>;

// The quad and the step that a thread fetches. Neighbours read neighbouring addresses.
fn share(thread: u32, depth_step: u32) -> vec2u {
    return select(vec2u(thread % QUADS, thread / QUADS), vec2u(thread / DEPTH, thread % DEPTH), depth_step == 1u);
}

// Past the end, the factors are -0 and 0, whose product changes no sum.
fn fetch_left(at: vec4u, depth: u32, end: u32) -> vec4f {
    if depth >= end { return vec4f(number(SIGN)); }
    let i = at + depth * p.left_depth;
    return vec4f(left[i.x], left[i.y], left[i.z], left[i.w]);
}

fn fetch_right(at: vec4u, depth: u32, end: u32) -> vec4f {
    if depth >= end { return vec4f(number(0u)); }
    let i = at + depth * p.right_depth;
    return vec4f(right[i.x], right[i.y], right[i.z], right[i.w]);
}

// The native and the flushed form, less the guards that a chain does not need: no tensor holds a
// subnormal number, and there is nothing to fuse or to fold.
fn chained(a: f32, b: vec4f, c: vec4f) -> vec4f {
    if MAD_FORM == 0u { return fma(vec4f(a), b, c); }
    if MAD_FORM == 1u {
        let sums = bitcast<vec4u>(fma(vec4f(a), b, c));
        return bitcast<vec4f>(select(sums, sums & vec4u(SIGN), (sums & vec4u(INFINITY)) == vec4u()));
    }
    return vec4f(mad(a, b.x, c.x), mad(a, b.y, c.y), mad(a, b.z, c.z), mad(a, b.w, c.w));
}

fn outer(a: vec4f, b: vec4f, s: mat4x4f) -> mat4x4f {
    return mat4x4f(chained(a.x, b, s[0]), chained(a.y, b, s[1]), chained(a.z, b, s[2]), chained(a.w, b, s[3]));
}

fn read_row(base: u32, row: u32, column: u32) -> vec4f {
    let c = min(column + vec4u(0u, 1u, 2u, 3u), vec4u(p.columns - 1u));
    if p.start == 1u { return vec4f(bias[c.x], bias[c.y], bias[c.z], bias[c.w]); }
    let i = base + min(row, p.rows - 1u) * p.output_row + c;
    return vec4f(output[i.x], output[i.y], output[i.z], output[i.w]);
}

fn read_block(base: u32, row: u32, column: u32) -> mat4x4f {
    if p.start == 0u { return mat4x4f(); }
    return mat4x4f(
        read_row(base, row, column), read_row(base, row + 1u, column),
        read_row(base, row + 2u, column), read_row(base, row + 3u, column),
    );
}

fn write_row(base: u32, row: u32, column: u32, sums: vec4f) {
    if row >= p.rows { return; }
    let at = base + row * p.output_row + column;
    if column < p.columns { output[at] = sums.x; }
    if column + 1u < p.columns { output[at + 1u] = sums.y; }
    if column + 2u < p.columns { output[at + 2u] = sums.z; }
    if column + 3u < p.columns { output[at + 3u] = sums.w; }
}

fn write_block(base: u32, row: u32, column: u32, sums: mat4x4f) {
    write_row(base, row, column, sums[0]);
    write_row(base, row + 1u, column, sums[1]);
    write_row(base, row + 2u, column, sums[2]);
    write_row(base, row + 3u, column, sums[3]);
}

fn together(group: u32, thread: u32) {
    let across = (p.columns + TILE - 1u) / TILE;
    let down = (p.rows + TILE - 1u) / TILE;
    let top = group / across % down * TILE;
    let side = group % across * TILE;
    let major = group / across / down / p.inner;
    let minor = group / across / down % p.inner;
    let begin = p.begin + major * p.part;
    let end = min(p.end, begin + p.length);

    let l = share(thread, p.left_depth);
    let r = share(thread, p.right_depth);
    let four = vec4u(0u, 1u, 2u, 3u);
    let left_at = p.left_first + major * p.left_outer + minor * p.left_inner
        + min(top + 4u * l.x + four, vec4u(p.rows - 1u)) * p.left_row;
    let right_at = p.right_first + major * p.right_outer + minor * p.right_inner
        + min(side + 4u * r.x + four, vec4u(p.columns - 1u)) * p.right_column;

    let base = major * p.output_outer + minor * p.output_inner;
    let x = thread % SIDE;
    let y = thread / SIDE;
    let row = top + 4u * y;
    let column = side + 4u * x;
    let apart = 4u * SIDE;
    var s00 = read_block(base, row, column);
    var s01: mat4x4f;
    var s10: mat4x4f;
    var s11: mat4x4f;
    if BLOCKS == 2u {
        s01 = read_block(base, row, column + apart);
        s10 = read_block(base, row + apart, column);
        s11 = read_block(base, row + apart, column + apart);
    }

    var next_left = fetch_left(left_at, begin + l.y, end);
    var next_right = fetch_right(right_at, begin + r.y, end);
    for (var depth = begin; depth < end; depth += DEPTH) {
        lefts[l.y * PITCH + l.x] = next_left;
        rights[r.y * PITCH + r.x] = next_right;
        workgroupBarrier();
        next_left = fetch_left(left_at, depth + DEPTH + l.y, end);
        next_right = fetch_right(right_at, depth + DEPTH + r.y, end);
        for (var at = 0u; at < DEPTH * PITCH; at += PITCH) {
            let a = lefts[at + y];
            let b = rights[at + x];
            s00 = outer(a, b, s00);
            if BLOCKS == 2u {
                let lower = lefts[at + y + SIDE];
                let further = rights[at + x + SIDE];
                s01 = outer(a, further, s01);
                s10 = outer(lower, b, s10);
                s11 = outer(lower, further, s11);
            }
        }
        workgroupBarrier();
    }

    write_block(base, row, column, s00);
    if BLOCKS == 2u {
        write_block(base, row, column + apart, s01);
        write_block(base, row + apart, column, s10);
        write_block(base, row + apart, column + apart, s11);
    }
}

// kernel sparse(starts:u32, entries:u32, factors, dense, bias, output; width, begin, length, start)
// An entry is a row of `dense` and a place in `factors`. This takes `length` of each row's entries.
fn each(at: u32) {
    let row = at / p.width;
    let column = at % p.width;
    var sum = 0.0;
    if p.start == 1u { sum = bias[column]; }
    if p.start == 2u { sum = output[at]; }
    let begin = starts[row] + p.begin;
    let end = min(starts[row + 1u], begin + p.length);
    for (var entry = begin; entry < end; entry++) {
        sum = mad(dense[entries[2u * entry] * p.width + column], factors[entries[2u * entry + 1u]], sum);
    }
    output[at] = sum;
}
