//! What a formula may use. It is written once against these traits, and then runs on vectors, runs
//! on single values, or is printed as WGSL.

use std::ops::{Add, Div, Mul, Sub};

/// Arithmetic on each lane by itself, rounded as IEEE 754 says.
pub trait Arithmetic:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn splat(value: f32) -> Self;

    /// `self * factor + addend`, rounded once.
    fn mul_add(self, factor: Self, addend: Self) -> Self;

    /// `self` where it is greater, otherwise `other`: so a NaN in `other` is kept.
    fn max(self, other: Self) -> Self;

    /// `-|self|`.
    fn minus_magnitude(self) -> Self;

    /// `then` where `self < other`, and `otherwise` elsewhere.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;

    /// Moves each lane's low bits into the place of the exponent.
    fn low_bits_as_exponent(self) -> Self;

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }
}

/// The bits of the square root of one half.
pub(crate) const ROOT_OF_HALF: u32 = 0x3f35_04f3;

/// What only formulas on single values need.
pub trait Scalar: Arithmetic {
    fn root(self) -> Self;

    /// A positive normal number as a fraction from √½ to below √2, and a power of two.
    fn fraction_and_power(self) -> [Self; 2];
}

impl Arithmetic for f32 {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        f32::mul_add(self, factor, addend)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        other.if_less(self, self, other)
    }

    #[inline(always)]
    fn minus_magnitude(self) -> Self {
        -self.abs()
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        if self < other { then } else { otherwise }
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        Self::from_bits(self.to_bits() << 23)
    }
}

impl Scalar for f32 {
    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn fraction_and_power(self) -> [Self; 2] {
        let bits = self.to_bits().wrapping_sub(ROOT_OF_HALF);
        [Self::from_bits((bits & 0x7f_ffff) + ROOT_OF_HALF), (bits as i32 >> 23) as f32]
    }
}
