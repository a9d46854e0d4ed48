//! Tests of this crate, as one program so that it is linked once.
//!
//! Gradients are compared with burn's, in the tests of the layers.

mod convolution;
mod functions;
mod matrix;
mod plain;
mod portable;
mod winograd;

use arbiter_kernels::Instructions;

/// Values from -1 to 1 that depend on `seed` alone.
fn values(count: usize, seed: u64) -> Vec<f32> {
    let mut state = seed;
    let mut next = move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    (0..count).map(|_| next()).collect()
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

/// Demands the `expected` bits of `kernel`, in every form that this processor can run.
#[track_caller]
fn assert_bits<const N: usize>(
    name: &str,
    expected: [&[f32]; N],
    kernel: impl Fn() -> [Vec<f32>; N],
) {
    for form in Instructions::available() {
        for (index, (found, expected)) in form.run(&kernel).iter().zip(expected).enumerate() {
            assert!(bits(found) == bits(expected), "{name}: result {index} with {form:?}");
        }
    }
}
