//! What every form of a vector can do.
#![allow(unsafe_code)]

use super::arithmetic::Arithmetic;

/// The lanes of a [`Narrow`] vector.
pub(crate) const NARROW: usize = 8;

/// A vector of any width. No lane is ever added to another, so the width changes no result.
pub(crate) trait Vector: Arithmetic {
    const LANES: usize;
    /// How many of them the processor's registers hold.
    const REGISTERS: usize = 16;

    /// Reads `count` values, or a whole vector if that is fewer. Other lanes hold `fill`.
    ///
    /// # Safety
    /// That many values must be readable at `from`.
    unsafe fn read(from: *const f32, count: usize, fill: f32) -> Self;

    /// Writes `count` lanes, or all of them if that is fewer.
    ///
    /// # Safety
    /// That many values must be writable at `to`.
    unsafe fn write(self, to: *mut f32, count: usize);

    /// Exchanges lanes 0 and 1, 2 and 3, and so on.
    fn swap_pairs(self) -> Self;

    /// Where each vector of a row of `length` values starts. The last may be partial.
    #[inline(always)]
    fn starts(length: usize) -> impl Iterator<Item = usize> {
        (0..length.div_ceil(Self::LANES)).map(|index| index * Self::LANES)
    }

    /// The values from `at` on, with `fill` past the end of the slice.
    #[inline(always)]
    fn load_or(values: &[f32], at: usize, fill: f32) -> Self {
        if at < values.len().saturating_sub(Self::LANES - 1) {
            // SAFETY: a whole vector lies within the slice.
            return unsafe { Self::read(values.as_ptr().add(at), Self::LANES, fill) };
        }
        std::hint::cold_path();
        let rest = &values[at..];
        // SAFETY: no more than the slice's own values are read.
        unsafe { Self::read(rest.as_ptr(), rest.len(), fill) }
    }

    /// The values from `at` on, with zeros past the end of the slice.
    #[inline(always)]
    fn load(values: &[f32], at: usize) -> Self {
        Self::load_or(values, at, 0.0)
    }

    /// Overwrites the values from `at` on, dropping lanes past the end of the slice.
    #[inline(always)]
    fn store(self, values: &mut [f32], at: usize) {
        if at < values.len().saturating_sub(Self::LANES - 1) {
            // SAFETY: a whole vector lies within the slice.
            return unsafe { self.write(values.as_mut_ptr().add(at), Self::LANES) };
        }
        std::hint::cold_path();
        let rest = &mut values[at..];
        // SAFETY: no more than the slice's own values are written.
        unsafe { self.write(rest.as_mut_ptr(), rest.len()) }
    }

    #[inline(always)]
    fn add_to(self, values: &mut [f32], at: usize) {
        (Self::load(values, at) + self).store(values, at);
    }
}

/// A vector of eight lanes. That width sets the order of a sum along a row, so it is part of the
/// results' definition.
pub(crate) trait Narrow: Vector {
    /// Joins lanes 4 apart, then 2 apart, then the remaining pair.
    fn reduce(self, join: impl Fn(Self, Self) -> Self) -> f32;

    fn transpose(rows: [Self; NARROW]) -> [Self; NARROW];

    #[inline(always)]
    fn sum(self) -> f32 {
        self.reduce(Self::add)
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        self.reduce(Self::max)
    }
}
