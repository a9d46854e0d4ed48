// Sums along a row. Eight threads share a row, as the eight lanes of the CPU's vectors do, and
// like those they read zeros past its end.

var<workgroup> lanes: array<f32, THREADS>;

struct Row {
    index: u32,
    first: u32,
    lane: u32,
    // Both are zero for the threads past the last row, which only keep the others company.
    width: u32,
    padded: u32,
}

fn row_of(group: u32, thread: u32, rows: u32, width: u32) -> Row {
    let index = (group * THREADS + thread) / 8u;
    let own = select(0u, width, index < rows);
    return Row(min(index, rows - 1u), index * width, thread % 8u, own, (own + 7u) / 8u * 8u);
}

fn leads(row: Row) -> bool { return row.lane == 0u && row.width > 0u; }

fn exchange(thread: u32, value: f32) -> array<f32, 8> {
    workgroupBarrier();
    lanes[thread] = value;
    workgroupBarrier();
    let at = thread / 8u * 8u;
    return array(
        lanes[at], lanes[at + 1u], lanes[at + 2u], lanes[at + 3u],
        lanes[at + 4u], lanes[at + 5u], lanes[at + 6u], lanes[at + 7u],
    );
}

fn sum_of_lanes(thread: u32, value: f32) -> f32 {
    let v = exchange(thread, value);
    return add(add(add(v[0], v[4]), add(v[2], v[6])), add(add(v[1], v[5]), add(v[3], v[7])));
}

fn greatest_of_lanes(thread: u32, value: f32) -> f32 {
    let v = exchange(thread, value);
    let even = greater(greater(v[0], v[4]), greater(v[2], v[6]));
    return greater(even, greater(greater(v[1], v[5]), greater(v[3], v[7])));
}

// kernel layer_norm(input, scales, shifts, output, moments; rows, width, run, epsilon:f32)
fn together(group: u32, thread: u32) {
    let row = row_of(group, thread, p.rows, p.width);
    var sum = 0.0;
    for (var at = row.lane; at < row.padded; at += 8u) {
        var value = 0.0;
        if at < row.width { value = input[row.first + at]; }
        sum = add(sum, value);
    }
    let mean = div(sum_of_lanes(thread, sum), f32(p.width));
    var squares = 0.0;
    for (var at = row.lane; at < row.padded; at += 8u) {
        var value = mean;
        if at < row.width { value = input[row.first + at]; }
        let centred = sub(value, mean);
        squares = mad(centred, centred, squares);
    }
    let inverse = div(1.0, root(add(div(sum_of_lanes(thread, squares), f32(p.width)), p.epsilon)));
    if leads(row) {
        moments[2u * row.index] = mean;
        moments[2u * row.index + 1u] = inverse;
    }
    let own = row.index / p.run * p.width;
    for (var at = row.lane; at < row.width; at += 8u) {
        let normal = mul(sub(input[row.first + at], mean), inverse);
        output[row.first + at] = mad(normal, scales[own + at], shifts[own + at]);
    }
}

// kernel layer_norm_backward(gradient, input, scales, moments, output; rows, width, run)
fn together(group: u32, thread: u32) {
    let row = row_of(group, thread, p.rows, p.width);
    let own = row.index / p.run * p.width;
    let mean = moments[2u * row.index];
    let inverse = moments[2u * row.index + 1u];
    var sum = 0.0;
    var along = 0.0;
    for (var at = row.lane; at < row.padded; at += 8u) {
        var value = 0.0;
        var scaled = 0.0;
        if at < row.width {
            value = input[row.first + at];
            scaled = mul(gradient[row.first + at], scales[own + at]);
        }
        sum = add(sum, scaled);
        along = mad(scaled, mul(sub(value, mean), inverse), along);
    }
    sum = div(sum_of_lanes(thread, sum), f32(p.width));
    along = div(sum_of_lanes(thread, along), f32(p.width));
    for (var at = row.lane; at < row.width; at += 8u) {
        let removed = mad(mul(sub(input[row.first + at], mean), inverse), along, sum);
        output[row.first + at] = mul(sub(mul(gradient[row.first + at], scales[own + at]), removed), inverse);
    }
}

// kernel softmax(input, bias, output, summaries; rows, width, period, scale:f32)
// Logits are scaled first, and have the bias added if it has a `period`. A row's summary is its
// greatest logit and the sum of its exponentials.
fn logit(at: u32) -> f32 {
    let scaled = mul(input[at], p.scale);
    if p.period == 0u { return scaled; }
    return add(scaled, bias[at % p.period]);
}

fn together(group: u32, thread: u32) {
    let row = row_of(group, thread, p.rows, p.width);
    var greatest = minus_infinity();
    for (var at = row.lane; at < row.padded; at += 8u) {
        var value = minus_infinity();
        if at < row.width { value = logit(row.first + at); }
        greatest = greater(greatest, value);
    }
    greatest = greatest_of_lanes(thread, greatest);
    var sum = 0.0;
    for (var at = row.lane; at < row.width; at += 8u) {
        let odds = exponential(sub(logit(row.first + at), greatest));
        output[row.first + at] = odds;
        sum = add(sum, odds);
    }
    sum = sum_of_lanes(thread, sum);
    if leads(row) {
        summaries[2u * row.index] = greatest;
        summaries[2u * row.index + 1u] = sum;
    }
    let inverse = div(1.0, sum);
    for (var at = row.lane; at < row.width; at += 8u) {
        output[row.first + at] = mul(output[row.first + at], inverse);
    }
}

// kernel softmax_backward(gradient, probabilities, output; rows, width, scale:f32)
fn together(group: u32, thread: u32) {
    let row = row_of(group, thread, p.rows, p.width);
    var expected = 0.0;
    for (var at = row.lane; at < row.padded; at += 8u) {
        var pair = vec2f();
        if at < row.width { pair = vec2f(gradient[row.first + at], probabilities[row.first + at]); }
        expected = mad(pair.x, pair.y, expected);
    }
    expected = sum_of_lanes(thread, expected);
    for (var at = row.first + row.lane; at < row.first + row.width; at += 8u) {
        output[at] = mul(mul(sub(gradient[at], expected), probabilities[at]), p.scale);
    }
}

// kernel selected(input, weight, bias, chosen:u32, output; rows, width, most, padding:f32)
// A row here is one place of the output. Its choice is past every weight if the place is padding.
fn together(group: u32, thread: u32) {
    let row = row_of(group, thread, p.rows, p.width);
    let choice = chosen[row.index];
    let is_real = choice != 0xffffffffu;
    let first = row.index / p.most * p.width;
    var sum = 0.0;
    for (var at = row.lane; is_real && at < row.padded; at += 8u) {
        var pair = vec2f();
        if at < row.width { pair = vec2f(input[first + at], weight[choice * p.width + at]); }
        sum = mad(pair.x, pair.y, sum);
    }
    sum = sum_of_lanes(thread, sum);
    if !leads(row) { return; }
    if is_real { output[row.index] = add(sum, bias[choice]); } else { output[row.index] = p.padding; }
}

// kernel sum_runs(values, labels, weights, slopes, terms; rows, width, size)
// The weighted sum of each run of values, or with BINARY of their cross-entropies, as a wide number.
fn together(group: u32, thread: u32) {
    let row = row_of(group, thread, p.rows, p.width);
    let end = min(row.first + row.width, p.size);
    var sum = 0.0;
    for (var at = row.first + row.lane; at - row.lane < end; at += 8u) {
        var term = vec3f();
        if at < end { term = vec3f(values[at], 0.0, weights[at]); }
        if BINARY == 1u {
            if at < end { term.y = labels[at]; }
            let found = binary_cross_entropy(term.x, term.y, term.z);
            term.x = found[0];
            if at < end { slopes[at] = found[1]; }
        }
        sum = mad(term.x, term.z, sum);
    }
    sum = sum_of_lanes(thread, sum);
    if leads(row) {
        terms[2u * row.index] = sum;
        terms[2u * row.index + 1u] = 0.0;
    }
}

// kernel cross_entropy(logits, summaries, labels:u32, weights, slopes, terms; width)
// `slopes` holds the probabilities at first.
fn each(at: u32) {
    let row = at / p.width;
    let weight = weights[row];
    let counts = !is_zero(bits(weight));
    var slope = slopes[at];
    if at % p.width == labels[row] {
        slope = sub(slope, 1.0);
        let term = surprise(weight, logits[at], summaries[2u * row], summaries[2u * row + 1u]);
        terms[2u * row] = select(0.0, term[0], counts);
        terms[2u * row + 1u] = select(0.0, term[1], counts);
    }
    slopes[at] = select(0.0, mul(slope, weight), counts);
}

// kernel total(terms, output; size, run)
fn each(at: u32) {
    var sum = array(0.0f, 0.0f);
    for (var term = at * p.run; term < min(p.size, (at + 1u) * p.run); term++) {
        sum = wide_add(sum[0], sum[1], terms[2u * term], terms[2u * term + 1u]);
    }
    output[2u * at] = sum[0];
    output[2u * at + 1u] = sum[1];
}

// kernel narrow(wide, output; factor:f32)
fn each(at: u32) { output[at] = wide_times(wide[0], wide[1], p.factor); }
