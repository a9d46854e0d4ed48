//! The vector on x86-64 with AVX2 and FMA.
//!
//! SAFETY, for every intrinsic below: only `vectorised!` and `widest!` name [`Avx2`], and only where
//! the processor has these instructions.

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use super::arithmetic::Arithmetic;
use super::lanes::{NARROW, Narrow, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Avx2(__m256);

#[inline(always)]
fn first_lanes(count: usize) -> __m256i {
    unsafe {
        _mm256_cmpgt_epi32(
            _mm256_set1_epi32(count as i32),
            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
        )
    }
}

macro_rules! operator {
    ($name:ident, $method:ident, $intrinsic:ident) => {
        impl $name for Avx2 {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    };
}
operator!(Add, add, _mm256_add_ps);
operator!(Sub, sub, _mm256_sub_ps);
operator!(Mul, mul, _mm256_mul_ps);
operator!(Div, div, _mm256_div_ps);

impl Arithmetic for Avx2 {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self(unsafe { _mm256_set1_ps(value) })
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(unsafe { _mm256_fmadd_ps(self.0, factor.0, addend.0) })
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(unsafe { _mm256_max_ps(self.0, other.0) })
    }

    #[inline(always)]
    fn minus_magnitude(self) -> Self {
        Self(unsafe { _mm256_or_ps(self.0, _mm256_set1_ps(-0.0)) })
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(unsafe {
            _mm256_blendv_ps(otherwise.0, then.0, _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0))
        })
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        Self(unsafe { _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self.0))) })
    }
}

impl Vector for Avx2 {
    const LANES: usize = NARROW;

    #[inline(always)]
    unsafe fn read(from: *const f32, count: usize, fill: f32) -> Self {
        // SAFETY: the caller vouches for `count` values, and masked lanes are not accessed.
        unsafe {
            if count >= NARROW {
                return Self(_mm256_loadu_ps(from));
            }
            std::hint::cold_path();
            let mask = first_lanes(count);
            let values = _mm256_maskload_ps(from, mask);
            Self(_mm256_blendv_ps(_mm256_set1_ps(fill), values, _mm256_castsi256_ps(mask)))
        }
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut f32, count: usize) {
        // SAFETY: the caller vouches for `count` values, and masked lanes are not accessed.
        unsafe {
            if count >= NARROW {
                _mm256_storeu_ps(to, self.0);
            } else {
                std::hint::cold_path();
                _mm256_maskstore_ps(to, first_lanes(count), self.0);
            }
        }
    }

    #[inline(always)]
    fn swap_pairs(self) -> Self {
        Self(unsafe { _mm256_permute_ps::<0b10_11_00_01>(self.0) })
    }
}

impl Narrow for Avx2 {
    #[inline(always)]
    fn reduce(self, join: impl Fn(Self, Self) -> Self) -> f32 {
        unsafe {
            let four = join(self, Self(_mm256_permute2f128_ps::<1>(self.0, self.0)));
            let two = join(four, Self(_mm256_permute_ps::<0b01_00_11_10>(four.0)));
            _mm256_cvtss_f32(join(two, two.swap_pairs()).0)
        }
    }

    #[inline(always)]
    fn transpose(rows: [Self; NARROW]) -> [Self; NARROW] {
        let mut halves = rows;
        let mut columns = rows;
        unsafe {
            for first in [0, 4] {
                let [a, b, c, d] =
                    [rows[first].0, rows[first + 1].0, rows[first + 2].0, rows[first + 3].0];
                let (low_ab, high_ab) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (low_cd, high_cd) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                halves[first] = Self(_mm256_shuffle_ps::<0x44>(low_ab, low_cd));
                halves[first + 1] = Self(_mm256_shuffle_ps::<0xEE>(low_ab, low_cd));
                halves[first + 2] = Self(_mm256_shuffle_ps::<0x44>(high_ab, high_cd));
                halves[first + 3] = Self(_mm256_shuffle_ps::<0xEE>(high_ab, high_cd));
            }
            for column in 0..4 {
                let (upper, lower) = (halves[column].0, halves[column + 4].0);
                columns[column] = Self(_mm256_permute2f128_ps::<0x20>(upper, lower));
                columns[column + 4] = Self(_mm256_permute2f128_ps::<0x31>(upper, lower));
            }
        }
        columns
    }
}
