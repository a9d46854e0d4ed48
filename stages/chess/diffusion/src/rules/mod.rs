//! The rules of chess, as far as they decide whether tokens are a position.
//!
//! This is for judging samples. The study asks what a model learns without being told the rules,
//! so nothing that trains or samples may use it.

mod reason;
mod setting;

pub use reason::Reason;
use setting::Setting;
use shakmaty::{Bitboard, Position as _};

use crate::Tokens;

/// How tokens are read before they are judged by the rules of python-chess 2.0's `is_valid`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// Impossible castling rights and en passant squares are dropped. A token that means nothing
    /// in its place is read as an empty square, as Black to move, as a right claimed, or as no en
    /// passant square.
    Lenient,
    /// Nothing is dropped: tokens are valid exactly if python-chess reads [`Tokens::fen`] and
    /// finds it valid. Whatever is valid by this reading is valid by the lenient one.
    Strict,
}

impl Reading {
    /// Its name in tables and metrics.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Lenient => "lenient",
            Self::Strict => "strict",
        }
    }

    /// Whether the tokens are a valid position. The two counters play no part.
    pub fn accepts(self, tokens: &Tokens) -> bool {
        self.reasons(tokens).is_empty()
    }

    /// Every reason why the tokens are not a valid position, in the order of [`Reason::ALL`].
    pub fn reasons(self, tokens: &Tokens) -> Vec<Reason> {
        let setting = Setting::of(tokens);
        let counted = Reason::ALL.into_iter().filter(|reason| self.counts(*reason));
        counted.filter(|reason| setting.fault(*reason).is_some()).collect()
    }

    /// Whether this reading holds `reason` against a sample. The rules of check ignore an
    /// impossible en passant square in any case, so to drop one changes no other reason.
    pub(crate) fn counts(self, reason: Reason) -> bool {
        use Reason::{CastlingRights, EnPassantSquare, UnreadableToken};
        self == Self::Strict
            || !matches!(reason, UnreadableToken | CastlingRights | EnPassantSquare)
    }
}

/// The squares to look at to see why the strict reading refuses the tokens.
pub(crate) fn squares_at_fault(tokens: &Tokens) -> Bitboard {
    let setting = Setting::of(tokens);
    Reason::ALL.into_iter().filter_map(|reason| setting.fault(reason)).flatten().collect()
}

/// What makes two samples the same position: their lenient reading without the counters, and with
/// an en passant square only where the capture is legal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct State(Tokens);

impl State {
    pub fn of(tokens: &Tokens) -> Self {
        let mut plain = *tokens;
        for token in plain.0[..Tokens::SQUARES].iter_mut().filter(|token| **token > 12) {
            *token = 0;
        }
        plain.0[Tokens::SIDE] = plain.0[Tokens::SIDE].min(1);
        if plain.0[Tokens::CASTLING..Tokens::EN_PASSANT] != [0; 4] {
            let possible = Setting::of(tokens).possible_rights();
            for (token, rook) in plain.0[Tokens::CASTLING..].iter_mut().zip(setting::ROOKS) {
                *token = possible.contains(rook).into();
            }
        }
        (plain.0[Tokens::HALFMOVES], plain.0[Tokens::MOVE_NUMBER]) = (0, 1);
        if plain.0[Tokens::EN_PASSANT] != 0 {
            let position = arbiter_chess::Position::from_fen(&plain.fen());
            if !position.is_ok_and(|position| position.rules().legal_ep_square().is_some()) {
                plain.0[Tokens::EN_PASSANT] = 0;
            }
        }
        Self(plain)
    }

    /// 64 bits that are spread evenly and depend only on the state and the seed.
    pub fn hash(&self, seed: u64) -> u64 {
        arbiter_artifacts::Digest::of(&[&seed.to_le_bytes()[..], &self.0.0].concat()).to_u64()
    }
}
