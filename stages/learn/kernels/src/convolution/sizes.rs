//! The sizes of a board and of a convolution.

/// Squares along one edge of a board.
pub const SIDE: usize = 8;

pub(super) const SQUARES: usize = SIDE * SIDE;

pub(super) const TAPS: usize = 9;

/// The sizes of a convolution.
#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    /// Channels read.
    pub inputs: usize,
    /// Channels written.
    pub outputs: usize,
    /// Squares between neighbouring taps: 1 for an ordinary convolution.
    pub dilation: usize,
}
