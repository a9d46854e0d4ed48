//! The board as the side to move sees it.

use crate::Tokens;
use crate::process::Guess;

/// The side to move's token for Black.
const BLACK: u8 = 1;
/// The pieces of one colour.
pub(crate) const PIECE_TYPES: usize = Tokens::PIECES.len() / 2;

/// How a position is shown to a network. Either view, applied twice, changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum View {
    /// As it stands.
    Plain,
    /// With the ranks mirrored and the colours swapped. The token of the side to move stays, so the
    /// network can still learn how White and Black differ.
    Flipped,
}

impl View {
    /// The view in which the side to move has the white pieces. It is plain if that side is hidden.
    pub(crate) fn of_mover(tokens: &[u8]) -> Self {
        if tokens[Tokens::SIDE] == BLACK { Self::Flipped } else { Self::Plain }
    }

    /// `tokens` in this view. A mask stays a mask.
    pub(crate) fn tokens(self, tokens: &[u8]) -> Tokens {
        Tokens(std::array::from_fn(|place| match self {
            Self::Plain => tokens[place],
            Self::Flipped => recoloured(place, tokens[mirrored(place)]),
        }))
    }

    /// `guess` in this view.
    pub(crate) fn guess(self, mut guess: Guess) -> Guess {
        if self == Self::Flipped {
            for place in (0..Tokens::LENGTH).filter(|&place| place < mirrored(place)) {
                guess.swap(place, mirrored(place));
            }
            for shares in &mut guess[..Tokens::SQUARES] {
                shares[1..].rotate_left(PIECE_TYPES);
            }
        }
        guess
    }
}

fn mirrored(place: usize) -> usize {
    if place < Tokens::SQUARES {
        place ^ 56
    } else if (Tokens::CASTLING..Tokens::EN_PASSANT).contains(&place) {
        Tokens::CASTLING + ((place - Tokens::CASTLING) ^ 2)
    } else {
        place
    }
}

fn recoloured(place: usize, token: u8) -> u8 {
    match (place, token) {
        (0..Tokens::SQUARES, 1..=6) => token + PIECE_TYPES as u8,
        (0..Tokens::SQUARES, 7..=12) => token - PIECE_TYPES as u8,
        _ => token,
    }
}
