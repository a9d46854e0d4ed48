//! A layer that carries each channel across a board, and leaves mixing them to linear maps.

use super::Linear;
use crate::{Declared, Start};

/// The gates of a square.
const GATES: usize = 8;
/// A weight for each of the 25 offsets of a 5 × 5 window, and for each of the 8 directions.
pub(super) const OWN: usize = 25 + 8;
/// The board's rotations and reflections sort those into 6 classes of offsets and 2 of directions.
pub(super) const SHARED: usize = 6 + 2;

/// Maps each square to values and gates, and spreads the values to the squares nearby and along
/// ranks, files and diagonals. How far a value travels depends on the gates that it passes.
///
/// Each weight is a part of its own plus a part that it shares with its images under the board's
/// symmetries, so what is learned in one direction is soon known in the others.
#[derive(Clone, Debug)]
pub struct Spread {
    pub(super) values: Linear,
    pub(super) gates: Linear,
    pub(super) reach: Linear,
}

impl Spread {
    /// A layer with `<path>.values`, `.gates` and `.reach`, from `width` to `channels`.
    pub fn new(path: &str, width: usize, channels: usize) -> Self {
        let reach = Linear::new(&format!("{path}.reach"), OWN + SHARED, channels).without_bias();
        Self {
            values: Linear::new(&format!("{path}.values"), width, channels).without_bias(),
            gates: Linear::new(&format!("{path}.gates"), width, GATES),
            reach: reach.starting(Start::Normal { mean: 0.0, deviation: 0.05 }),
        }
    }

    /// Its tensors.
    pub fn tensors(&self) -> Vec<Declared> {
        [&self.values, &self.gates, &self.reach].into_iter().flat_map(Linear::tensors).collect()
    }
}
