//! Vectors of `f32`, on any processor.
//!
//! Each operation rounds as IEEE 754 says, so all implementations give the same bits. A kernel that
//! sums along a row takes eight lanes everywhere; any other takes as many as the processor has.
#![allow(unsafe_code)]

mod arithmetic;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
mod functions;
mod instructions;
mod lanes;
pub(crate) mod portable;

pub(crate) use arithmetic::{Arithmetic, ROOT_OF_HALF, Scalar};
pub(crate) use functions::{Functions, ln};
pub use instructions::Instructions;
pub(crate) use lanes::{NARROW, Narrow, Vector};

/// Evaluates a body with a name bound to the best [`Narrow`] vector that the processor can run.
///
/// Whatever the body calls with a vector must be `#[inline(always)]`, closures too: code that is
/// not inlined is compiled without the vector instructions, and is many times slower.
macro_rules! vectorised {
    (|$vector:ident| $body:expr) => {
        match $crate::vector::Instructions::chosen() {
            #[cfg(target_arch = "x86_64")]
            $crate::vector::Instructions::Avx2 | $crate::vector::Instructions::Avx512 => {
                $crate::vector::compiled_for!("avx2,fma", avx2::Avx2, |$vector| $body)
            }
            _ => {
                type $vector = $crate::vector::portable::Portable;
                $body
            }
        }
    };
}
pub(crate) use vectorised;

/// The same with the widest [`Vector`], for a body that is right at any width.
macro_rules! widest {
    (|$vector:ident| $body:expr) => {
        match $crate::vector::Instructions::chosen() {
            #[cfg(target_arch = "x86_64")]
            $crate::vector::Instructions::Avx512 => {
                $crate::vector::compiled_for!("avx512f,avx512dq", avx512::Avx512, |$vector| $body)
            }
            _ => $crate::vector::vectorised!(|$vector| $body),
        }
    };
}
pub(crate) use widest;

#[cfg(target_arch = "x86_64")]
macro_rules! compiled_for {
    ($features:literal, $module:ident::$form:ident, |$vector:ident| $body:expr) => {{
        // Declared here so that a profile shows it under the kernel's name.
        #[target_feature(enable = $features)]
        fn $module<T>(body: impl FnOnce() -> T) -> T {
            body()
        }
        let body = $crate::vector::inlined(
            #[inline(always)]
            || {
                type $vector = $crate::vector::$module::$form;
                $body
            },
        );
        // SAFETY: a form is chosen only where the processor has its instructions.
        #[allow(unsafe_code)]
        unsafe {
            $module(body)
        }
    }};
}
#[cfg(target_arch = "x86_64")]
pub(crate) use compiled_for;

/// Returns its argument: a closure can be marked `#[inline(always)]` only where it is an argument.
/// The bound matters: an `Fn` closure is called once through a shim, which is not inlined.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn inlined<T>(closure: impl FnOnce() -> T) -> impl FnOnce() -> T {
    closure
}
