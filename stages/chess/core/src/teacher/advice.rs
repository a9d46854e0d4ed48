//! What a teacher says of a position.

use crate::Move;

/// The score of a forced mate, in centipawns.
pub(super) const MATE: i32 = 10_000;

/// A teacher's answer about one position.
pub(crate) struct Advice {
    pub best: Move,
    /// For the side to move; a forced mate is [`MATE`], with its sign.
    pub centipawns: i32,
}

impl Advice {
    /// The score as a student's target, from -1 to 1.
    pub fn value(&self) -> f32 {
        libm::tanh(f64::from(self.centipawns) / 600.0) as f32
    }
}
