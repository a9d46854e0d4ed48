//! Learned terms that lead straight from what a board shows to a hidden square's logits.
//!
//! Each weight stands for one plain event, such as "a black knight is two files to the left". If a
//! symbol never occurs with that event, the weight only ever falls. So these terms learn that
//! something never happens much sooner, and more sharply, than the blocks do.

use arbiter_learn::layers::Linear;
use arbiter_learn::{Declared, Start};

use crate::Tokens;
use crate::tokens::{COUNTS, SYMBOLS};
use crate::view::PIECE_TYPES;

pub(crate) const PIECES: usize = Tokens::PIECES.len();
/// The differences in rank, or in file, between two squares.
pub(crate) const SPAN: usize = 15;
/// A piece's count is told apart up to this.
pub(crate) const MOST_COUNTED: usize = 8;
/// One colour's lead in a type of piece is told apart up to this.
pub(crate) const MOST_LEAD: usize = 3;
/// Each piece along ranks and files, and then each along diagonals.
pub(crate) const LINE_CHANNELS: usize = 2 * PIECES;

/// The features of `counts`, for one number of masks.
pub(crate) const COUNT_FEATURES: usize =
    PIECES * (MOST_COUNTED + 1) + PIECE_TYPES * (2 * MOST_LEAD + 1);

/// The features of `sight`, for one sort of line: each piece, and each pair on opposite sides.
pub(crate) const SIGHT_FEATURES: usize = PIECES + PIECES * PIECES;

/// All weights start at zero.
pub(crate) struct Potentials {
    /// For each piece at each offset from the square.
    pub(crate) offsets: Linear,
    /// For each piece's count and each lead in a type of piece, by the number of masks.
    pub(crate) counts: Linear,
    /// For each symbol, the logit of how much it lets pass along a line.
    pub(crate) gates: Linear,
    /// For each piece that arrives along a line.
    pub(crate) lines: Linear,
    /// The same for auxiliary logits that lack `lines` and `sight`. Only these train the gates:
    /// beside `sight`, the gates would have nothing left to explain, and would drift shut.
    pub(crate) probe: Linear,
    /// For the pieces that are in sight along a line, singly and in pairs. Here the gates are
    /// rounded to open or shut, since a gate that leaks would blur "never" into "seldom".
    pub(crate) sight: Linear,
    /// From each symbol on each square to the logits of the castling rights.
    pub(crate) rights: Linear,
}

impl Potentials {
    pub(crate) fn new() -> Self {
        let table = |name, rows, columns| {
            let table = Linear::new(&format!("potentials.{name}"), rows, columns);
            table.without_bias().starting(Start::Constant(0.0))
        };
        let logits = Tokens::values_at(0);
        Self {
            offsets: table("offsets", PIECES * SPAN * SPAN, logits),
            counts: table("counts", COUNTS.len() * COUNT_FEATURES, logits),
            gates: table("gates", SYMBOLS, 1),
            lines: table("lines", LINE_CHANNELS, logits),
            probe: table("probe", LINE_CHANNELS, logits),
            sight: table("sight", 2 * SIGHT_FEATURES, logits),
            rights: table("rights", Tokens::SQUARES * SYMBOLS, 2 * Tokens::RIGHTS.len()),
        }
    }

    pub(crate) fn tensors(&self) -> Vec<Declared> {
        [
            &self.offsets,
            &self.counts,
            &self.gates,
            &self.lines,
            &self.probe,
            &self.sight,
            &self.rights,
        ]
        .map(Linear::tensors)
        .concat()
    }
}
