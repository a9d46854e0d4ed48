//! The 841 numbers that a student sees of a position.

use shakmaty::{CastlingSide, Color, Position as _};

use crate::Position;

/// The number of a student's inputs.
pub const INPUT_COUNT: usize = 841;

const SIDE: usize = 12 * 64;
const CASTLING: usize = SIDE + 2;
const EN_PASSANT: usize = CASTLING + 4;
const HALFMOVES: usize = EN_PASSANT + 65;
const FULLMOVES: usize = HALFMOVES + 1;

impl Position {
    /// The student's inputs that are not zero, as index and value, by rising index. There are at
    /// most 40.
    ///
    /// | inputs | hold |
    /// |---|---|
    /// | 0 to 767 | White's pawns, knights, bishops, rooks, queens and king, then Black's: 64 squares each, from a1, b1 to h8 |
    /// | 768, 769 | White to move, Black to move |
    /// | 770 to 773 | the castling rights K, Q, k, q |
    /// | 774 to 838 | the en passant square; the last means none |
    /// | 839 | the halfmove clock / 150 |
    /// | 840 | ln(1 + the move number) / 10 |
    pub fn sparse_inputs(&self) -> Vec<(usize, f32)> {
        let chess = self.rules();
        let mut ones = Vec::with_capacity(40);
        for (square, piece) in chess.board().iter() {
            let plane = piece.color.fold_wb(0, 6) + usize::from(piece.role) - 1;
            ones.push(plane * 64 + usize::from(square));
        }
        ones.sort_unstable();
        ones.push(SIDE + chess.turn().fold_wb(0, 1));
        for (color, first) in [(Color::White, CASTLING), (Color::Black, CASTLING + 2)] {
            for (side, offset) in [(CastlingSide::KingSide, 0), (CastlingSide::QueenSide, 1)] {
                ones.extend(chess.castles().has(color, side).then_some(first + offset));
            }
        }
        ones.push(EN_PASSANT + chess.legal_ep_square().map_or(64, usize::from));
        let mut inputs: Vec<_> = ones.into_iter().map(|index| (index, 1.0)).collect();
        if chess.halfmoves() > 0 {
            inputs.push((HALFMOVES, (f64::from(chess.halfmoves()) / 150.0) as f32));
        }
        inputs.push((FULLMOVES, (libm::log1p(f64::from(chess.fullmoves().get())) / 10.0) as f32));
        inputs
    }
}
