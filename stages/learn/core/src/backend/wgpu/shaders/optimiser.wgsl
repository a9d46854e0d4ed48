// The optimisers. `sums` holds the gradients of all tensors end to end, and `first` is one's place.

// kernel accumulate(gradient, sums; first, weight:f32)
fn each(at: u32) { sums[p.first + at] = add(sums[p.first + at], mul(gradient[at], p.weight)); }

// kernel span_squares(values, edges:u32, output;)
// A workgroup has a thread for each of the CPU's lanes, and sums one span.
var<workgroup> lanes: array<array<f32, 2>, THREADS>;

fn together(span: u32, thread: u32) {
    let end = edges[span + 1u];
    let whole = end - (end - edges[span]) % THREADS;
    var lane = 0.0;
    for (var at = edges[span] + thread; at < whole; at += THREADS) {
        lane = add(lane, mul(values[at], values[at]));
    }
    var sum = array(lane, 0.0f);
    for (var apart = THREADS / 2u; apart > 0u; apart /= 2u) {
        lanes[thread] = sum;
        workgroupBarrier();
        let other = lanes[(thread + apart) % THREADS];
        workgroupBarrier();
        sum = wide_add(sum[0], sum[1], other[0], other[1]);
    }
    if thread != 0u { return; }
    for (var at = whole; at < end; at++) {
        sum = wide_add(sum[0], sum[1], mul(values[at], values[at]), 0.0);
    }
    output[2u * span] = sum[0];
    output[2u * span + 1u] = sum[1];
}

// kernel clip(squares, norm, scale; weight_high:f32, weight_low:f32, most:f32)
fn each(at: u32) {
    let found = clipped(squares[0], squares[1], p.weight_high, p.weight_low, p.most);
    norm[at] = found[0];
    scale[at] = found[1];
}

// kernel advance(values, means, squares, sums, scale, copies; first, trusts, lr:f32,
//     c0:f32, c1:f32, c2:f32, c3:f32, c4:f32, c5:f32, c6:f32, c7:f32, c8:f32)
// For LAMB it takes no step, and leaves the directions in `sums` and the values in `copies`.
fn each(at: u32) {
    let found = advanced(
        values[at], sums[p.first + at], means[at], squares[at], scale[0],
        p.c0, p.c1, p.c2, p.c3, p.c4, p.c5, p.c6, p.c7, p.c8,
    );
    means[at] = found[0];
    squares[at] = found[1];
    if p.trusts == 1u {
        sums[p.first + at] = found[2];
        copies[p.first + at] = values[at];
    } else {
        values[at] = sub(values[at], mul(found[2], p.lr));
    }
}

// kernel rates(values, directions, spans:u32, output; lr:f32)
// LAMB's rate for each tensor, from the sums of squares of its spans.
fn each(at: u32) {
    var own = array(0.0f, 0.0f);
    var moved = array(0.0f, 0.0f);
    for (var span = spans[at]; span < spans[at + 1u]; span++) {
        own = wide_add(own[0], own[1], values[2u * span], values[2u * span + 1u]);
        moved = wide_add(moved[0], moved[1], directions[2u * span], directions[2u * span + 1u]);
    }
    output[at] = mul(p.lr, trust(own[0], own[1], moved[0], moved[1]));
}

// kernel descend(values, directions, rates; first, tensor)
fn each(at: u32) { values[at] = sub(values[at], mul(directions[p.first + at], rates[p.tensor])); }
