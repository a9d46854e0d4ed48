//! The vector as a plain array, which the compiler maps to whatever the target always has.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use super::arithmetic::Arithmetic;
use super::lanes::{NARROW, Narrow, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Portable([f32; NARROW]);

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl $name for Portable {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|lane| self.0[lane].$method(other.0[lane])))
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl Arithmetic for Portable {
    #[inline]
    fn splat(value: f32) -> Self {
        Self([value; NARROW])
    }

    #[inline]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(from_fn(|lane| self.0[lane].mul_add(factor.0[lane], addend.0[lane])))
    }

    #[inline]
    fn max(self, other: Self) -> Self {
        other.if_less(self, self, other)
    }

    #[inline]
    fn minus_magnitude(self) -> Self {
        Self(self.0.map(|value| -value.abs()))
    }

    #[inline]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(from_fn(
            |lane| if self.0[lane] < other.0[lane] { then.0[lane] } else { otherwise.0[lane] },
        ))
    }

    #[inline]
    fn low_bits_as_exponent(self) -> Self {
        Self(self.0.map(|value| f32::from_bits(value.to_bits() << 23)))
    }
}

impl Vector for Portable {
    const LANES: usize = NARROW;

    #[inline]
    unsafe fn read(from: *const f32, count: usize, fill: f32) -> Self {
        let mut lanes = [fill; NARROW];
        // SAFETY: the caller vouches for `count` values.
        unsafe { from.copy_to_nonoverlapping(lanes.as_mut_ptr(), count.min(NARROW)) };
        Self(lanes)
    }

    #[inline]
    unsafe fn write(self, to: *mut f32, count: usize) {
        // SAFETY: the caller vouches for `count` values.
        unsafe { to.copy_from_nonoverlapping(self.0.as_ptr(), count.min(NARROW)) };
    }

    #[inline]
    fn swap_pairs(self) -> Self {
        Self(from_fn(|lane| self.0[lane ^ 1]))
    }
}

impl Narrow for Portable {
    #[inline]
    fn reduce(mut self, join: impl Fn(Self, Self) -> Self) -> f32 {
        for distance in [4, 2, 1] {
            self = join(self, Self(from_fn(|lane| self.0[lane ^ distance])));
        }
        self.0[0]
    }

    #[inline]
    fn transpose(rows: [Self; NARROW]) -> [Self; NARROW] {
        from_fn(|column| Self(from_fn(|row| rows[row].0[column])))
    }
}
