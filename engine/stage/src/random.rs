//! Random numbers that depend on a seed, a purpose and an index, and on nothing else.

use arbiter_artifacts::Digest;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// A reproducible stream of random numbers, the same on every machine and in every release.
///
/// The distributions are written here because `rand` reserves the right to change its own.
#[derive(Clone, Debug)]
pub struct Stream(ChaCha8Rng);

impl Stream {
    /// The stream for one use of a seed: `Stream::new(seed, "batch order", epoch)`.
    pub fn new(seed: u64, purpose: &str, index: u64) -> Self {
        let material = [&seed.to_le_bytes(), &index.to_le_bytes(), purpose.as_bytes()].concat();
        Self(ChaCha8Rng::from_seed(*Digest::of(&material).as_bytes()))
    }

    /// The key of its ChaCha8, with which a device can draw the same bits from their start.
    pub fn key(&self) -> [u8; 32] {
        self.0.get_seed()
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A whole number below `bound`, each equally likely; 0 if `bound` is 0.
    pub fn below(&mut self, bound: usize) -> usize {
        let bound = bound.max(1) as u64;
        loop {
            let wide = u128::from(self.bits()) * u128::from(bound);
            if wide as u64 >= bound || wide as u64 >= bound.wrapping_neg() % bound {
                return (wide >> 64) as usize;
            }
        }
    }

    /// A number from 0 up to, but never, 1.
    pub fn uniform(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A standard normal number.
    pub fn normal(&mut self) -> f64 {
        let radius = libm::sqrt(-2.0 * libm::log(1.0 - self.uniform()));
        radius * libm::cos(std::f64::consts::TAU * self.uniform())
    }

    /// Puts `items` in a random order, each order equally likely.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
