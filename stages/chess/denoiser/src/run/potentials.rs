//! The potentials' forward pass.

use std::panic::resume_unwind;

use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::operations::{
    RAYS, SparseRows, TAPS, add, constant, linear, reshape, spread,
};
use arbiter_learn::{Pass, download};

use super::inputs::{reached, symbol};
use super::layers::Corrupted;
use crate::Tokens;
use crate::potentials::{
    COUNT_FEATURES, LINE_CHANNELS, MOST_COUNTED, MOST_LEAD, PIECES, Potentials, SIGHT_FEATURES,
    SPAN,
};
use crate::process::MASK;
use crate::tokens::SYMBOLS;
use crate::view::PIECE_TYPES;

/// The gates that `spread` takes for a square. Here they are all the same.
const GATES: usize = 8;
/// The size of a feature of the tables. A larger one is learned sooner, but less steadily.
const SIZE: f32 = 2.0;
/// The size of a feature of the lines. They have few weights, which can be learned fast.
const LINE_SIZE: f32 = 3.0;

impl Potentials {
    /// Adds to `logits`, which have a row for each square of each position. Also returns the
    /// auxiliary logits, which train the gates and `probe` and nothing else.
    pub(super) fn add_to_squares(
        &self,
        pass: &Pass,
        positions: &[Corrupted],
        logits: Tensor<2>,
    ) -> [Tensor<2>; 2] {
        let offsets = self.offsets.forward_sparse(pass, offsets(positions));
        let counts = self.counts.forward_sparse(pass, counts(positions));
        let without_lines = add(logits, add(offsets, counts));
        let arrived =
            reshape(self.arrived(pass, positions), [without_lines.dims()[0], LINE_CHANNELS]);
        let lines = self.lines.forward(pass, arrived.clone().detach());
        let sight = self.sight.forward_sparse(pass, in_sight(positions, &self.open_gates(pass)));
        let auxiliary = add(self.probe.forward(pass, arrived), without_lines.clone().detach());
        [add(without_lines, add(lines, sight)), auxiliary]
    }

    /// What is added to the castling rights' logits: a row for each position.
    pub(super) fn for_rights(&self, pass: &Pass, positions: &[Corrupted]) -> Tensor<2> {
        let mut rows = SparseRows::default();
        for position in positions {
            let feature = |square| ((square * SYMBOLS + symbol(position, square)) as u32, 1.0);
            rows.push_row((0..Tokens::SQUARES).map(feature));
        }
        self.rights.forward_sparse(pass, rows)
    }

    /// For each symbol, whether it has learned to let more than half pass.
    fn open_gates(&self, pass: &Pass) -> Vec<bool> {
        // A pass returns no errors: like a failed operation, a failed read unwinds to `Compute`.
        let logits = download(self.gates.weight(pass).detach())
            .unwrap_or_else(|error| resume_unwind(Box::new(error)));
        logits.iter().map(|&logit| logit > 0.0).collect()
    }

    /// How much of each piece reaches each square along lines, through the learned gates.
    fn arrived(&self, pass: &Pass, positions: &[Corrupted]) -> Tensor<3> {
        let shape = |channels| [positions.len(), Tokens::SQUARES, channels];
        let mut values = vec![0.0; positions.len() * Tokens::SQUARES * LINE_CHANNELS];
        let mut symbols = SparseRows::default();
        let boards = values.chunks_mut(Tokens::SQUARES * LINE_CHANNELS);
        for (position, board) in positions.iter().zip(boards) {
            for (square, piece) in pieces(position) {
                board[square * LINE_CHANNELS + piece] = LINE_SIZE;
                board[square * LINE_CHANNELS + PIECES + piece] = LINE_SIZE;
            }
            for square in 0..Tokens::SQUARES {
                symbols.push_row([(symbol(position, square) as u32, LINE_SIZE)]);
            }
        }
        let mut routes = vec![0.0; TAPS * LINE_CHANNELS];
        for [up, right] in RAYS {
            let diagonal = up != 0 && right != 0;
            routes.extend((0..LINE_CHANNELS).map(|at| f32::from((at >= PIECES) == diagonal)));
        }
        let copies = constant(vec![1.0; GATES], [1, GATES], pass.device());
        let gates = linear(self.gates.forward_sparse(pass, symbols), copies, None);
        spread(
            constant(values, shape(LINE_CHANNELS), pass.device()),
            reshape(gates, shape(GATES)),
            constant(routes, [TAPS + RAYS.len(), LINE_CHANNELS], pass.device()),
        )
    }
}

/// Pieces are paired only if this holds. Otherwise a colour does not say whose move it is.
fn shows_side(position: &Corrupted) -> bool {
    position.tokens[Tokens::SIDE] != MASK
}

/// The squares that show a piece, each with its piece from 0 to 11.
fn pieces(position: &Corrupted) -> Vec<(usize, usize)> {
    if !shows_side(position) {
        return Vec::new();
    }
    let symbols = (0..Tokens::SQUARES).map(|square| (square, symbol(position, square)));
    let pieces = symbols.filter(|(_, symbol)| (1..=PIECES).contains(symbol));
    pieces.map(|(square, symbol)| (square, symbol - 1)).collect()
}

/// Adds a row for each square. Only hidden squares get `features`, as no other's logits are read.
fn push_board<F: IntoIterator<Item = usize>>(
    rows: &mut SparseRows,
    position: &Corrupted,
    features: impl Fn(usize) -> F,
) {
    for square in 0..Tokens::SQUARES {
        let features = (position.tokens[square] == MASK).then(|| features(square));
        rows.push_row(features.into_iter().flatten().map(|feature| (feature as u32, SIZE)));
    }
}

fn offsets(positions: &[Corrupted]) -> SparseRows {
    let mut rows = SparseRows::default();
    for position in positions {
        let pieces = pieces(position);
        push_board(&mut rows, position, |square| {
            pieces.iter().map(move |&(other, piece)| {
                let (up, right) = (7 + other / 8 - square / 8, 7 + other % 8 - square % 8);
                (piece * SPAN + up) * SPAN + right
            })
        });
    }
    rows
}

fn in_sight(positions: &[Corrupted], open: &[bool]) -> SparseRows {
    /// The steps in rank and file along a rank, a file and the two diagonals.
    const LINES: [[isize; 2]; 4] = [[0, 1], [1, 0], [1, 1], [1, -1]];
    let mut rows = SparseRows::default();
    for position in positions {
        let lines = if shows_side(position) { &LINES[..] } else { &[] };
        push_board(&mut rows, position, |square| {
            let mut features = Vec::with_capacity(16);
            for &[up, right] in lines {
                let first = if up != 0 && right != 0 { SIGHT_FEATURES } else { 0 };
                let look = |step| seen(position, open, square, step);
                let [ahead, behind] = [look([up, right]), look([-up, -right])];
                features.extend(members(ahead).chain(members(behind)).map(|piece| first + piece));
                for one in members(ahead) {
                    let pair = |other: usize| (1 + one.min(other)) * PIECES + one.max(other);
                    features.extend(members(behind).map(|other| first + pair(other)));
                }
            }
            features
        });
    }
    rows
}

/// A bit for each piece that is reached from `square` in one direction. The way ends at a mask, and
/// after any symbol whose gate is not `open`.
fn seen(position: &Corrupted, open: &[bool], square: usize, [up, right]: [isize; 2]) -> u16 {
    let (mut rank, mut file, mut symbols) = (square / 8, square % 8, 0);
    loop {
        (rank, file) = (rank.wrapping_add_signed(up), file.wrapping_add_signed(right));
        if rank >= 8 || file >= 8 || position.tokens[rank * 8 + file] == MASK {
            break;
        }
        let symbol = symbol(position, rank * 8 + file);
        symbols |= 1 << symbol;
        if !open[symbol] {
            break;
        }
    }
    // The empty square, symbol 0, is no piece.
    symbols >> 1
}

/// The places of the bits that are set.
fn members(mut bits: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

fn counts(positions: &[Corrupted]) -> SparseRows {
    let mut rows = SparseRows::default();
    for position in positions {
        let mut counts = [0; SYMBOLS];
        (0..Tokens::SQUARES).for_each(|square| counts[symbol(position, square)] += 1);
        let mut first = reached(counts[SYMBOLS - 1]).saturating_sub(1) * COUNT_FEATURES;
        let mut features = Vec::new();
        let mut choose = |value: usize, most: usize| {
            features.push(first + value.min(most));
            first += most + 1;
        };
        for &count in &counts[1..=PIECES] {
            choose(count, MOST_COUNTED);
        }
        for (white, black) in counts[1..=PIECE_TYPES].iter().zip(&counts[1 + PIECE_TYPES..]) {
            choose((MOST_LEAD + white).saturating_sub(*black), 2 * MOST_LEAD);
        }
        push_board(&mut rows, position, |_| features.iter().copied());
    }
    rows
}
