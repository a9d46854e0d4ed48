//! A position as 72 tokens. This module knows notation and no rule of play.

use std::fmt::Write;

/// What a square can show: its alphabet, and the mask.
pub(crate) const SYMBOLS: usize = Tokens::values_at(0) + 1;
/// A symbol's count is given as which of these it reaches, and as a number.
pub(crate) const COUNTS: [usize; 20] =
    [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64];

/// What a FEN shows for a token that means nothing in its place. No FEN reader accepts it.
const UNREADABLE: char = '?';

/// A position, or a model's attempt at one: any value may stand in any place.
///
/// | place | values |
/// |---|---|
/// | 0 to 63: a1, b1, ... h8 | 0 empty, 1 to 6 white K Q R B N P, 7 to 12 black likewise |
/// | 64: side to move | 0 white, 1 black |
/// | 65 to 68: castling rights K, Q, k, q | 0 or 1 |
/// | 69: en passant file | 0 none, 1 to 8 for a to h |
/// | 70: halfmove clock | 0 to 50 |
/// | 71: move number | 1 to 150 |
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tokens(pub [u8; Self::LENGTH]);

impl Tokens {
    /// The letters of the square tokens 1 to 12.
    pub const PIECES: &[u8; 12] = b"KQRBNPkqrbnp";
    /// The letters of the castling tokens: the usual ones, and those that name the rook's file.
    pub const RIGHTS: [[char; 2]; 4] = [['K', 'H'], ['Q', 'A'], ['k', 'h'], ['q', 'a']];
    /// The tokens in a position.
    pub const LENGTH: usize = 72;
    /// The size of the vocabulary that all places share.
    pub const VOCABULARY: usize = 151;
    /// The number of squares, which come first.
    pub const SQUARES: usize = 64;
    /// The place of the side to move.
    pub const SIDE: usize = 64;
    /// The place of the first of the four castling rights.
    pub const CASTLING: usize = 65;
    /// The place of the en passant file.
    pub const EN_PASSANT: usize = 69;
    /// The place of the halfmove clock.
    pub const HALFMOVES: usize = 70;
    /// The place of the move number.
    pub const MOVE_NUMBER: usize = 71;

    /// How many values a place has: the encoding writes only smaller tokens there.
    pub const fn values_at(place: usize) -> usize {
        match place {
            0..Self::SQUARES => Self::PIECES.len() + 1,
            Self::SIDE..Self::EN_PASSANT => 2,
            Self::EN_PASSANT => 9,
            Self::HALFMOVES => 51,
            _ => Self::VOCABULARY,
        }
    }

    /// The tokens as a FEN of six fields, with nothing dropped or repaired.
    ///
    /// A square, side, castling right or en passant file whose token means nothing there is
    /// written `?`, so that no reader takes the line for a position. Counters are plain numbers.
    pub fn fen(&self) -> String {
        let mut fen = self.placement();
        let side = self.0[Self::SIDE];
        fen.extend([' ', ['w', 'b'].get(usize::from(side)).copied().unwrap_or(UNREADABLE), ' ']);
        let rights = &self.0[Self::CASTLING..Self::EN_PASSANT];
        fen.extend(rights.iter().zip(Self::RIGHTS).filter_map(
            |(token, [letter, _])| match token {
                0 => None,
                1 => Some(letter),
                _ => Some(UNREADABLE),
            },
        ));
        fen.extend(rights.iter().all(|token| *token == 0).then_some('-'));
        fen.push(' ');
        match self.0[Self::EN_PASSANT] {
            0 => fen.push('-'),
            file @ 1..=8 => {
                fen.extend([char::from(b'a' + file - 1), if side == 0 { '6' } else { '3' }]);
            }
            _ => fen.push(UNREADABLE),
        }
        let _ = write!(fen, " {} {}", self.0[Self::HALFMOVES], self.0[Self::MOVE_NUMBER]);
        fen
    }

    /// The FEN letter of the piece on a square from 0 to 63, unless its token is empty or means
    /// nothing.
    pub fn piece(&self, square: usize) -> Option<char> {
        Self::PIECES.get(usize::from(self.0[square]).checked_sub(1)?).copied().map(char::from)
    }

    fn placement(&self) -> String {
        let mut text = String::with_capacity(90);
        for rank in (0..8).rev() {
            let mut empty = 0;
            for square in rank * 8..rank * 8 + 8 {
                if self.0[square] == 0 {
                    empty += 1;
                } else {
                    text.extend((empty > 0).then_some(char::from(b'0' + empty)));
                    text.push(self.piece(square).unwrap_or(UNREADABLE));
                    empty = 0;
                }
            }
            text.extend((empty > 0).then_some(char::from(b'0' + empty)));
            text.extend((rank > 0).then_some('/'));
        }
        text
    }
}
