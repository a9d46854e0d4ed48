//! The vector on x86-64 with AVX-512.
//!
//! SAFETY, for every intrinsic below: only `widest!` names [`Avx512`], and only where the processor
//! has these instructions.

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use super::arithmetic::Arithmetic;
use super::lanes::Vector;

#[derive(Clone, Copy)]
pub(crate) struct Avx512(__m512);

/// `count` must be below 16.
#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    (1 << count) - 1
}

macro_rules! operator {
    ($name:ident, $method:ident, $intrinsic:ident) => {
        impl $name for Avx512 {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    };
}
operator!(Add, add, _mm512_add_ps);
operator!(Sub, sub, _mm512_sub_ps);
operator!(Mul, mul, _mm512_mul_ps);
operator!(Div, div, _mm512_div_ps);

impl Arithmetic for Avx512 {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(unsafe { _mm512_fmadd_ps(self.0, factor.0, addend.0) })
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(unsafe { _mm512_max_ps(self.0, other.0) })
    }

    #[inline(always)]
    fn minus_magnitude(self) -> Self {
        Self(unsafe { _mm512_or_ps(self.0, _mm512_set1_ps(-0.0)) })
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(unsafe {
            let less = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0);
            _mm512_mask_blend_ps(less, otherwise.0, then.0)
        })
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        Self(unsafe { _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self.0))) })
    }
}

impl Vector for Avx512 {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;

    #[inline(always)]
    unsafe fn read(from: *const f32, count: usize, fill: f32) -> Self {
        // SAFETY: the caller vouches for `count` values, and masked lanes are not accessed.
        unsafe {
            if count >= Self::LANES {
                return Self(_mm512_loadu_ps(from));
            }
            Self(_mm512_mask_loadu_ps(_mm512_set1_ps(fill), first_lanes(count), from))
        }
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut f32, count: usize) {
        // SAFETY: the caller vouches for `count` values, and masked lanes are not accessed.
        unsafe {
            if count >= Self::LANES {
                _mm512_storeu_ps(to, self.0);
            } else {
                _mm512_mask_storeu_ps(to, first_lanes(count), self.0);
            }
        }
    }

    #[inline(always)]
    fn swap_pairs(self) -> Self {
        Self(unsafe { _mm512_permute_ps::<0b10_11_00_01>(self.0) })
    }
}
