//! Why tokens are not a position.

use std::fmt;

/// One reason why tokens are not a valid position. Each but the first is a flag of python-chess's
/// `Board.status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reason {
    /// A square, the side, a castling right or the en passant file has a token that means nothing
    /// there.
    UnreadableToken,
    /// There is no piece at all.
    EmptyBoard,
    /// A side has no king.
    MissingKing,
    /// A side has several kings.
    TooManyKings,
    /// A pawn stands on the first or the eighth rank.
    PawnsOnBackRank,
    /// A castling right lacks its rook, or its king at home.
    CastlingRights,
    /// No pawn can just have passed over the en passant square.
    EnPassantSquare,
    /// The side that is not to move is in check.
    OppositeCheck,
    /// No one move gives these checks.
    ImpossibleCheck,
    /// A side has more than its eight pawns could have become.
    TooMuchMaterial,
}

impl Reason {
    /// Every reason.
    pub const ALL: [Self; 10] = [
        Self::UnreadableToken,
        Self::EmptyBoard,
        Self::MissingKing,
        Self::TooManyKings,
        Self::PawnsOnBackRank,
        Self::CastlingRights,
        Self::EnPassantSquare,
        Self::OppositeCheck,
        Self::ImpossibleCheck,
        Self::TooMuchMaterial,
    ];

    /// Its name in tables and metrics.
    pub const fn name(self) -> &'static str {
        match self {
            Self::UnreadableToken => "unreadable_token",
            Self::EmptyBoard => "empty_board",
            Self::MissingKing => "missing_king",
            Self::TooManyKings => "too_many_kings",
            Self::PawnsOnBackRank => "pawns_on_backrank",
            Self::CastlingRights => "invalid_castling_rights",
            Self::EnPassantSquare => "invalid_ep_square",
            Self::OppositeCheck => "opposite_check",
            Self::ImpossibleCheck => "impossible_check",
            Self::TooMuchMaterial => "too_much_material",
        }
    }
}

/// The reason in a few words, for a caption.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UnreadableToken => "token out of range",
            Self::EmptyBoard => "empty board",
            Self::MissingKing => "king missing",
            Self::TooManyKings => "too many kings",
            Self::PawnsOnBackRank => "pawn on a back rank",
            Self::CastlingRights => "impossible castling right",
            Self::EnPassantSquare => "impossible en passant",
            Self::OppositeCheck => "waiting side in check",
            Self::ImpossibleCheck => "impossible check",
            Self::TooMuchMaterial => "too much material",
        })
    }
}
