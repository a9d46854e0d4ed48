//! One orientation for a position, its mirror image, and both with the colours swapped.

use shakmaty::{
    CastlingMode, Chess, EnPassantMode, File, Move, Position as _, PositionError, Square,
};

/// A position turned so that White moves and, unless a side may still castle, Black's king stands
/// on the files e to h. The rules are the same before and after.
pub(crate) struct Upright {
    pub chess: Chess,
    swaps_colours: bool,
    swaps_wings: bool,
}

impl Upright {
    pub fn of(chess: &Chess) -> Self {
        let mut setup = chess.to_setup(EnPassantMode::Legal);
        let swaps_colours = chess.turn().is_black();
        let king = chess.board().king_of(!chess.turn());
        let swaps_wings = !chess.castles().any() && king.is_some_and(|it| it.file() < File::E);
        if swaps_colours {
            setup.mirror();
        }
        if swaps_wings {
            setup.board.flip_horizontal();
            setup.ep_square = setup.ep_square.map(Square::flip_horizontal);
        }
        let chess = setup
            .position(CastlingMode::Standard)
            .or_else(PositionError::ignore_impossible_check)
            .expect("the image of a legal position is legal");
        Self { chess, swaps_colours, swaps_wings }
    }

    /// What a legal move of the original position becomes.
    pub fn image(&self, legal: Move) -> Move {
        let mut image = if self.swaps_colours { legal.to_mirrored() } else { legal };
        if self.swaps_wings
            && let Move::Normal { from, to, .. } | Move::EnPassant { from, to } = &mut image
        {
            (*from, *to) = (from.flip_horizontal(), to.flip_horizontal());
        }
        image
    }
}
