//! A layer that carries each channel across a board, and leaves mixing them to linear maps.

#[cfg(feature = "models")]
use burn::tensor::Tensor;

use super::Linear;
#[cfg(feature = "models")]
use super::operations::{self, RAYS, REACH, SparseRows, TAPS};
#[cfg(feature = "models")]
use crate::Pass;
use crate::{Declared, Start};

/// The gates of a square.
const GATES: usize = 8;
/// A weight for each of the 25 offsets of a 5 × 5 window, and for each of the 8 directions.
const OWN: usize = 25 + 8;
/// The board's rotations and reflections sort those into 6 classes of offsets and 2 of directions.
const SHARED: usize = 6 + 2;

/// Maps each square to values and gates, and spreads the values to the squares nearby and along
/// ranks, files and diagonals. How far a value travels depends on the gates that it passes.
///
/// Each weight is a part of its own plus a part that it shares with its images under the board's
/// symmetries, so what is learned in one direction is soon known in the others.
#[derive(Clone, Debug)]
pub struct Spread {
    values: Linear,
    gates: Linear,
    reach: Linear,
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

    /// Maps `[boards, 64, width]` to `[boards, 64, channels]`.
    #[cfg(feature = "models")]
    pub fn forward(&self, pass: &Pass, boards: Tensor<3>) -> Tensor<3> {
        /// A shared part counts this much more than an own one, and so is learned faster.
        const SHARED_FACTOR: f32 = 3.0;
        /// Gates start mostly open, so a value is heard across the board before anything is learned.
        const OPENING: f32 = 2.0;
        let tap_class = |tap: usize| {
            let [rank, file] =
                [tap / (2 * REACH + 1), tap % (2 * REACH + 1)].map(|at| at.abs_diff(REACH));
            rank.max(file) * (rank.max(file) + 1) / 2 + rank.min(file)
        };
        let ray_class = |[rank, file]: [isize; 2]| SHARED - 2 + usize::from(rank * file != 0);
        let mut parts = SparseRows::default();
        for (own, class) in (0..TAPS).map(tap_class).chain(RAYS.map(ray_class)).enumerate() {
            parts.push_row([(own as u32, 1.0), ((OWN + class) as u32, SHARED_FACTOR)]);
        }
        let (values, gates) =
            (self.values.forward(pass, boards.clone()), self.gates.forward(pass, boards));
        operations::spread(values, gates + OPENING, self.reach.forward_sparse(pass, parts))
    }
}
