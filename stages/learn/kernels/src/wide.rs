//! Numbers of about 48 bits, as the sum of two `f32`. Losses and norms are summed in them, because
//! GPUs have no `f64`.

use std::ops::{Add, Div};

use crate::vector::Scalar;

/// The terms of a [`total`] that are added one after the other.
pub const RUN: usize = 64;

/// `high + low`, of which `high` is the nearest `f32`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wide<S = f32> {
    /// The number, rounded.
    pub high: S,
    /// What the rounding lost, or zero if `high` is not finite.
    pub low: S,
}

impl Wide {
    /// Zero.
    pub const ZERO: Self = Self { high: 0.0, low: 0.0 };

    /// The nearest to `value`.
    pub fn nearest(value: f64) -> Self {
        Self { high: value as f32, low: (value - f64::from(value as f32)) as f32 }
    }
}

impl<S: Scalar> Wide<S> {
    /// `value` itself.
    pub fn of(value: S) -> Self {
        Self { high: value, low: S::zero() }
    }

    /// `correction` is far smaller than `estimate`. It is ignored if the sum is not finite.
    #[inline]
    fn corrected(estimate: S, correction: S) -> Self {
        let high = estimate + correction;
        let low = correction - (high - estimate);
        let if_finite = |then, otherwise| {
            S::splat(f32::NEG_INFINITY).if_less(high.minus_magnitude(), then, otherwise)
        };
        Self { high: if_finite(high, estimate), low: if_finite(low, S::zero()) }
    }

    pub(crate) fn times(self, factor: S) -> Self {
        let high = self.high * factor;
        Self::corrected(high, self.high.mul_add(factor, S::zero() - high) + self.low * factor)
    }

    pub(crate) fn root(self) -> Self {
        let high = self.high.root();
        let rest = high.mul_add(S::zero() - high, self.high) + self.low;
        Self::corrected(high, rest / (high + high))
    }
}

impl<S: Scalar> Add for Wide<S> {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let high = self.high + other.high;
        let taken = high - self.high;
        let lost = (self.high - (high - taken)) + (other.high - taken);
        Self::corrected(high, lost + (self.low + other.low))
    }
}

impl<S: Scalar> Div for Wide<S> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let high = self.high / other.high;
        let rest = high.mul_add(S::zero() - other.high, self.high) + (self.low - high * other.low);
        Self::corrected(high, rest / other.high)
    }
}

/// The sum of each [`RUN`] of terms, then of each run of those sums, and so on.
pub fn total(mut terms: Vec<Wide>) -> Wide {
    let sum = |run: &[Wide]| run.iter().fold(Wide::ZERO, |sum, term| sum + *term);
    while terms.len() > RUN {
        terms = terms.chunks(RUN).map(sum).collect();
    }
    sum(&terms)
}
