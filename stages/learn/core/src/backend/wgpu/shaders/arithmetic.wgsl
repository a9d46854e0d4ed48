// IEEE 754 single precision with subnormal numbers flushed to zero, in three forms: `native_`,
// `flushed_` and `software_`. The self-test binds `add`, `mul`, `mad`, `div` and `root` to one each.
// Kernels use those and never an operator on floats.

const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;
const NAN = 0x7fc00000u;
const MAGNITUDE = 0x7fffffffu;

fn bits(x: f32) -> u32 { return bitcast<u32>(x); }

// A compiler cannot know that `p.zero` is zero, so it cannot fuse, reorder or fold across this.
fn number(x: u32) -> f32 { return bitcast<f32>(x | p.zero); }
fn hide(x: f32) -> f32 { return number(bits(x)); }

fn flush(x: f32) -> f32 {
    return number(select(bits(x), bits(x) & SIGN, (bits(x) & INFINITY) == 0u));
}

fn native_add(a: f32, b: f32) -> f32 { return hide(a) + hide(b); }
fn native_mul(a: f32, b: f32) -> f32 { return hide(a) * hide(b); }
fn native_mad(a: f32, b: f32, c: f32) -> f32 { return fma(hide(a), hide(b), hide(c)); }
fn native_div(a: f32, b: f32) -> f32 { return hide(a) / hide(b); }
fn native_root(a: f32) -> f32 { return sqrt(hide(a)); }

fn flushed_add(a: f32, b: f32) -> f32 { return flush(flush(a) + flush(b)); }
fn flushed_mul(a: f32, b: f32) -> f32 { return flush(flush(a) * flush(b)); }
fn flushed_mad(a: f32, b: f32, c: f32) -> f32 { return flush(fma(flush(a), flush(b), flush(c))); }
fn flushed_div(a: f32, b: f32) -> f32 { return flush(flush(a) / flush(b)); }
fn flushed_root(a: f32) -> f32 { return sqrt(flush(a)); }

fn sub(a: f32, b: f32) -> f32 { return add(a, number(bits(b) ^ SIGN)); }
fn less(a: f32, b: f32) -> bool { return hide(a) < hide(b); }
fn if_less(a: f32, b: f32, then: f32, otherwise: f32) -> f32 {
    return bitcast<f32>(select(bits(otherwise), bits(then), less(a, b)));
}
fn greater(a: f32, b: f32) -> f32 { return if_less(b, a, a, b); }
fn minus_magnitude(a: f32) -> f32 { return number(bits(a) | SIGN); }
fn minus_infinity() -> f32 { return number(SIGN | INFINITY); }

// The software forms use integers only.

fn exponent_of(x: u32) -> i32 { return i32((x >> 23u) & 255u); }
fn significand_of(x: u32) -> u32 { return (x & 0x7fffffu) | 0x800000u; }
fn is_zero(x: u32) -> bool { return (x & INFINITY) == 0u; }
fn is_infinite(x: u32) -> bool { return (x & MAGNITUDE) == INFINITY; }
fn is_nan(x: u32) -> bool { return (x & MAGNITUDE) > INFINITY; }

// Rounds to nearest, ties to even. `digits` has its top bit set, and its lowest if any were lost.
fn rounded(sign: u32, exponent: i32, digits: u32) -> u32 {
    let kept = (digits >> 8u) + u32((digits & 255u) + ((digits >> 8u) & 1u) > 128u);
    let carried = exponent + i32(kept >> 24u);
    let normal = (u32(carried) << 23u) | (kept & 0x7fffffu);
    return sign | select(select(normal, INFINITY, carried >= 255), 0u, carried <= 0);
}

// Shifts 64 bits, the low word first, and sets the lowest bit if any that were set are lost.
fn shifted_right(x: vec2u, distance: u32) -> vec2u {
    let far = distance >= 32u;
    let low = select(x.x, x.y, far);
    let high = select(x.y, 0u, far);
    let by = min(distance, 63u) & 31u;
    let lost = select(0u, x.x, far) | (low & ((1u << by) - 1u));
    return vec2u((low >> by) | ((high << 1u) << (31u - by)) | u32(lost != 0u), high >> by);
}

fn negated(x: vec2u) -> vec2u { return vec2u(0u - x.x, 0u - x.y - u32(x.x != 0u)); }

fn software_mad(a: f32, b: f32, c: f32) -> f32 {
    let x = bits(a);
    let y = bits(b);
    let z = bits(c);
    let sign = (x ^ y) & SIGN;

    // Both terms as 64 bits, with the point after bit 60.
    let u = significand_of(x) << 7u;
    let v = significand_of(y) << 7u;
    let middle = (u >> 16u) * (v & 0xffffu) + (u & 0xffffu) * (v >> 16u);
    let low = u * v;
    let high = (u >> 16u) * (v >> 16u) + (middle >> 16u) + u32(low < (middle << 16u));
    let of_product = exponent_of(x) + exponent_of(y) - 127;
    let of_addend = select(exponent_of(z), of_product, is_zero(z));
    let addend = vec2u(0u, select(significand_of(z) << 5u, 0u, is_zero(z)));

    let leads = of_product >= of_addend;
    let first = select(addend, vec2u(low, high), leads);
    var second = shifted_right(select(vec2u(low, high), addend, leads), u32(abs(of_product - of_addend)));
    second = select(second, negated(second), sign != (z & SIGN));
    var sum = first + second;
    sum.y += u32(sum.x < first.x);
    let turned = sum.y & SIGN;
    sum = select(sum, negated(sum), turned != 0u);

    let short = sum.y == 0u;
    let top = select(sum.y, sum.x, short);
    let rest = select(sum.x, 0u, short);
    let by = countLeadingZeros(top) & 31u;
    let digits = (top << by) | ((rest >> 1u) >> (31u - by)) | u32((rest << by) != 0u);
    let exponent = max(of_product, of_addend) + 3 - i32(by) - select(0, 32, short);
    var result = rounded(select(z & SIGN, sign, leads) ^ turned, exponent, digits);
    result = select(result, 0u, top == 0u);

    let vanishes = is_zero(x) | is_zero(y);
    let overflows = is_infinite(x) | is_infinite(y);
    result = select(result, select(z, z & sign, is_zero(z)), vanishes);
    result = select(result, z, is_infinite(z));
    result = select(result, sign | INFINITY, overflows);
    let undefined = overflows & (vanishes | (z == ((sign ^ SIGN) | INFINITY)));
    return bitcast<f32>(select(result, NAN, undefined | is_nan(x) | is_nan(y) | is_nan(z)));
}

fn software_add(a: f32, b: f32) -> f32 { return software_mad(a, 1.0, b); }
fn software_mul(a: f32, b: f32) -> f32 { return software_mad(a, b, number(SIGN)); }

// One step of long division, on the quotient so far and the remainder.
fn divided(state: vec2u, divisor: u32, places: u32) -> vec2u {
    let digit = (state.y << places) / divisor;
    return vec2u((state.x << places) | digit, (state.y << places) - digit * divisor);
}

fn software_div(a: f32, b: f32) -> f32 {
    let x = bits(a);
    let y = bits(b);
    let sign = (x ^ y) & SIGN;
    let divisor = significand_of(y);
    let smaller = u32(significand_of(x) < divisor);
    var state = vec2u(1u, (significand_of(x) << smaller) - divisor);
    state = divided(divided(divided(state, divisor, 8u), divisor, 8u), divisor, 8u);
    let exponent = exponent_of(x) - exponent_of(y) + 127 - i32(smaller);
    var result = rounded(sign, exponent, (state.x << 7u) | u32(state.y != 0u));
    result = select(result, sign, is_zero(x) | is_infinite(y));
    result = select(result, sign | INFINITY, is_infinite(x) | is_zero(y));
    let undefined = (is_zero(x) & is_zero(y)) | (is_infinite(x) & is_infinite(y));
    return bitcast<f32>(select(result, NAN, undefined | is_nan(x) | is_nan(y)));
}

fn software_root(a: f32) -> f32 {
    let x = bits(a);
    var unread = significand_of(x) << (8u - u32(exponent_of(x) & 1));
    var found = 0u;
    var remainder = 0u;
    for (var digit = 0; digit < 25; digit++) {
        remainder = (remainder << 2u) | (unread >> 30u);
        unread <<= 2u;
        let trial = (found << 2u) | 1u;
        found = (found << 1u) | u32(remainder >= trial);
        remainder -= select(0u, trial, remainder >= trial);
    }
    var result = rounded(0u, (exponent_of(x) + 127) >> 1u, (found << 7u) | u32(remainder != 0u));
    result = select(result, x, is_infinite(x));
    result = select(result, NAN, x > INFINITY);
    return bitcast<f32>(select(result, x & SIGN, is_zero(x)));
}
