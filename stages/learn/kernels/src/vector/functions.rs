//! Elementary functions, lane by lane, to within a few units in the last place. A NaN stays a NaN.
//!
//! The coefficients for `exp` and `tanh` are those of the Cephes library, and for `ln` of FreeBSD's.

use super::arithmetic::{Arithmetic, Scalar};

pub(crate) trait Functions: Arithmetic {
    /// For values up to zero, which cannot overflow. Below -87 it is zero, and so never subnormal.
    #[inline(always)]
    fn exp(self) -> Self {
        const LOWEST: f32 = -87.0;
        // Adding this rounds to a whole number, and leaves it plus the exponent's bias in the low bits.
        const ROUNDER: f32 = 12_582_912.0 + 127.0;
        const LN_2_HIGH: f32 = 355.0 / 512.0;
        const LN_2_LOW: f32 = -2.121_944_4e-4;

        let rounded = self.mul_add(Self::splat(std::f32::consts::LOG2_E), Self::splat(ROUNDER));
        let power = rounded - Self::splat(ROUNDER);
        let rest =
            power.mul_add(Self::splat(-LN_2_LOW), power.mul_add(Self::splat(-LN_2_HIGH), self));
        // Three short chains rather than Horner's long one, whose latency would set the pace.
        let square = rest * rest;
        let high = rest.polynomial([1.987_569_1e-4, 1.398_2e-3]);
        let middle = rest.polynomial([8.333_452e-3, 4.166_579_6e-2]);
        let low = rest.polynomial([0.166_666_66, 0.5]);
        let series = high.mul_add(square, middle).mul_add(square, low).mul_add(square, rest);
        let scale = rounded.low_bits_as_exponent();
        self.if_less(Self::splat(LOWEST), Self::zero(), series.mul_add(scale, scale))
    }

    #[inline(always)]
    fn sigmoid(self) -> Self {
        let (one, small) = (Self::splat(1.0), self.minus_magnitude().exp());
        self.if_less(Self::zero(), small, one) / (one + small)
    }

    #[inline(always)]
    fn tanh(self) -> Self {
        let one = Self::splat(1.0);
        let square = self * self;
        let series = square.polynomial([
            -5.704_988_7e-3,
            2.063_908_8e-2,
            -5.373_971_5e-2,
            0.133_314_42,
            -0.333_332_8,
        ]);
        let near_zero = (series * square).mul_add(self, self);
        let small = (self + self).minus_magnitude().exp();
        let elsewhere = self.if_less(Self::zero(), small - one, one - small) / (one + small);
        square.if_less(Self::splat(0.625 * 0.625), near_zero, elsewhere)
    }

    /// `ln(1 + exp(x))`, as `max(x, 0) + ln(1 + u)` with `u = exp(-|x|)`. The logarithm is the
    /// series of `2 atanh(u / (2 + u))`.
    #[inline(always)]
    fn softplus(self) -> Self {
        let small = self.minus_magnitude().exp();
        let ratio = small / (small + Self::splat(2.0));
        let coefficients =
            [2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0];
        ratio.mul_add((ratio * ratio).polynomial(coefficients), Self::zero().max(self))
    }

    /// Horner's rule, from the highest power down.
    #[inline(always)]
    fn polynomial<const TERMS: usize>(self, coefficients: [f32; TERMS]) -> Self {
        let mut value = Self::splat(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            value = value.mul_add(self, Self::splat(coefficient));
        }
        value
    }
}

impl<V: Arithmetic> Functions for V {}

/// The natural logarithm, by the series of `2 atanh(f / (2 + f))` for a fraction of `1 + f`.
#[inline(always)]
pub(crate) fn ln<S: Scalar>(x: S) -> S {
    let [ln_2_high, ln_2_low] = [0x3f31_7180, 0x3717_f7d1].map(|it| S::splat(f32::from_bits(it)));
    let [c1, c2, c3, c4] =
        [0x3f2a_aaaa, 0x3ecc_ce13, 0x3e91_e9ee, 0x3e78_9e26].map(|it| S::splat(f32::from_bits(it)));
    let [fraction, power] = x.fraction_and_power();
    let f = fraction - S::splat(1.0);
    let ratio = f / (S::splat(2.0) + f);
    let square = ratio * ratio;
    let fourth = square * square;
    let series = square * (c1 + fourth * c3) + fourth * (c2 + fourth * c4);
    let half_square = S::splat(0.5) * f * f;
    let finite =
        ratio * (half_square + series) + power * ln_2_low - half_square + f + power * ln_2_high;
    let not_positive = x.if_less(S::zero(), S::splat(f32::NAN), S::splat(f32::NEG_INFINITY));
    x.if_less(S::splat(f32::INFINITY), S::zero().if_less(x, finite, not_positive), x)
}
