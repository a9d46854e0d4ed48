// Sums down a column. A thread sums one column over one run of rows, from the first to the last.

// Where a thread's values start and end. They lie a row's width apart.
fn reach(at: u32, rows: u32, width: u32, run: u32) -> vec2u {
    let first = at / width * run;
    return vec2u(first * width + at % width, min(rows, first + run) * width);
}

fn rectified(rectify: u32) -> f32 { return select(minus_infinity(), 0.0, rectify == 1u); }

// kernel sum_columns(values, output; rows, width, run)
fn each(own: u32) {
    let span = reach(own, p.rows, p.width, p.run);
    var sum = 0.0;
    for (var at = span.x; at < span.y; at += p.width) { sum = add(sum, values[at]); }
    output[own] = sum;
}

// kernel sum_products(left, right, output; rows, width, run)
fn each(own: u32) {
    let span = reach(own, p.rows, p.width, p.run);
    var sum = 0.0;
    for (var at = span.x; at < span.y; at += p.width) { sum = add(sum, mul(left[at], right[at])); }
    output[own] = sum;
}

// kernel layer_norm_sums(gradient, input, moments, for_scales, for_shifts; rows, width, run)
fn each(own: u32) {
    let span = reach(own, p.rows, p.width, p.run);
    var row = own / p.width * p.run;
    var sums = vec2f();
    for (var at = span.x; at < span.y; at += p.width) {
        let normal = mul(sub(input[at], moments[2u * row]), moments[2u * row + 1u]);
        sums = vec2f(add(sums.x, mul(gradient[at], normal)), add(sums.y, gradient[at]));
        row++;
    }
    for_scales[own] = sums.x;
    for_shifts[own] = sums.y;
}

// kernel sum_deviations(input, means, output; rows, width, run)
fn each(own: u32) {
    let span = reach(own, p.rows, p.width, p.run);
    let mean = means[own % p.width];
    var sum = 0.0;
    for (var at = span.x; at < span.y; at += p.width) {
        let centred = sub(input[at], mean);
        sum = mad(centred, centred, sum);
    }
    output[own] = sum;
}

// kernel batch_norm_map(means, variances, scales, shifts, map; epsilon:f32)
// For each column its mean, factor, shift and inverse deviation.
fn each(at: u32) {
    let inverse = div(1.0, root(add(variances[at], p.epsilon)));
    map[4u * at] = means[at];
    map[4u * at + 1u] = mul(inverse, scales[at]);
    map[4u * at + 2u] = shifts[at];
    map[4u * at + 3u] = inverse;
}

// kernel batch_norm(input, map:vec4f, output; width, rectify)
fn each(at: u32) {
    let m = map[at % p.width];
    output[at] = greater(rectified(p.rectify), mad(sub(input[at], m.x), m.y, m.z));
}

// kernel batch_norm_sums(gradient, input, map:vec4f, along, for_shifts; rows, width, run, rectify)
fn each(own: u32) {
    let span = reach(own, p.rows, p.width, p.run);
    let m = map[own % p.width];
    var sums = vec2f();
    for (var at = span.x; at < span.y; at += p.width) {
        let centred = sub(input[at], m.x);
        let passed = if_less(rectified(p.rectify), mad(centred, m.y, m.z), gradient[at], 0.0);
        sums = vec2f(mad(passed, centred, sums.x), add(sums.y, passed));
    }
    along[own] = sums.x;
    for_shifts[own] = sums.y;
}

// kernel batch_norm_backward(gradient, input, map:vec4f, along, for_shifts, for_input, for_scales;
//     width, rectify, share:f32)
fn each(at: u32) {
    let column = at % p.width;
    let m = map[column];
    let for_scale = mul(along[column], m.w);
    if at < p.width { for_scales[at] = for_scale; }
    let centred = sub(input[at], m.x);
    let passed = if_less(rectified(p.rectify), mad(centred, m.y, m.z), gradient[at], 0.0);
    let removed = mad(centred, mul(mul(for_scale, m.w), p.share), mul(for_shifts[column], p.share));
    for_input[at] = mul(sub(passed, removed), m.y);
}

// kernel summarise(input, output; rows, width, run)
fn each(own: u32) {
    let span = reach(own, p.rows, p.width, p.run);
    var sum = 0.0;
    var greatest = minus_infinity();
    for (var at = span.x; at < span.y; at += p.width) {
        sum = add(sum, input[at]);
        greatest = greater(greatest, input[at]);
    }
    let place = own + own / p.width * p.width;
    output[place] = div(sum, f32(p.run));
    output[place + p.width] = greatest;
}

// kernel summarise_backward(gradient, input, summary, output; rows, width, run)
fn each(own: u32) {
    let span = reach(own, p.rows, p.width, p.run);
    let place = own + own / p.width * p.width;
    let even = div(gradient[place], f32(p.run));
    let greatest = summary[place + p.width];
    var unspent = gradient[place + p.width];
    for (var at = span.x; at < span.y; at += p.width) {
        output[at] = if_less(input[at], greatest, even, add(even, unspent));
        unspent = if_less(input[at], greatest, unspent, 0.0);
    }
}
