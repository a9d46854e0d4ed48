//! Eight lanes of `f32`, on any processor.
//!
//! The width is part of the results' definition, since it sets the order of sums. Each operation
//! rounds as IEEE 754 says, so both implementations give the same bits.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
mod functions;
mod lanes;
pub(crate) mod portable;

pub(crate) use functions::Functions;
pub(crate) use lanes::{LANES, Vector};

/// Runs `work` with this thread's kernels in their portable form, whatever the processor offers.
pub fn portably<T>(work: impl FnOnce() -> T) -> T {
    let before = portable::PORTABLE.replace(true);
    let result = work();
    portable::PORTABLE.set(before);
    result
}

/// Evaluates a body with a name bound to the best [`Vector`] that the processor can run.
///
/// Whatever the body calls with a vector must be `#[inline(always)]`, closures too: code that is
/// not inlined is compiled without the vector instructions, and is many times slower.
macro_rules! vectorised {
    (|$vector:ident| $body:expr) => {
        match () {
            #[cfg(target_arch = "x86_64")]
            () if $crate::vector::avx2::is_chosen() => {
                // Declared here so that a profile shows it under the kernel's name.
                #[target_feature(enable = "avx2,fma")]
                fn with_avx2<T>(body: impl FnOnce() -> T) -> T {
                    body()
                }
                let body = $crate::vector::inlined(
                    #[inline(always)]
                    || {
                        type $vector = $crate::vector::avx2::Avx2;
                        $body
                    },
                );
                // SAFETY: `is_chosen` has found both instruction sets.
                #[allow(unsafe_code)]
                unsafe {
                    with_avx2(body)
                }
            }
            () => {
                type $vector = $crate::vector::portable::Portable;
                $body
            }
        }
    };
}
pub(crate) use vectorised;

/// Returns its argument: a closure can be marked `#[inline(always)]` only where it is an argument.
/// The bound matters: an `Fn` closure is called once through a shim, which is not inlined.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn inlined<T>(closure: impl FnOnce() -> T) -> impl FnOnce() -> T {
    closure
}

/// Where each vector of a row of `length` values starts. The last may be partial.
#[inline(always)]
pub(crate) fn starts(length: usize) -> impl Iterator<Item = usize> {
    (0..length.div_ceil(LANES)).map(|index| index * LANES)
}
