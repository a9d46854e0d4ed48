//! Mating nets: how near a king is to mate, as one board's attack maps show it.
//!
//! No move is made, so a net is an estimate: it knows nothing of pins.

use shakmaty::{Bitboard, Board, Color, Role, Square, attacks};

use super::board::king;
use super::marks::Pick;

/// The most dangerous check that one side could give next, the most dangerous first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Danger {
    /// It leaves the king no flight, and no piece attacks its square or its line.
    Closed,
    /// The same, but a piece attacks its line.
    Blockable,
    OneFlight,
    /// It leaves no flight, but a piece attacks its square.
    Guarded,
    TwoFlights,
    Open,
    NoSafeCheck,
}

impl Danger {
    pub fn pick(self) -> Pick {
        (self as usize, Self::NoSafeCheck as usize + 1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Net {
    pub danger: Danger,
    /// Whether the check runs along the back rank, behind a wall of the king's own pieces.
    pub is_back_rank: bool,
}

/// The squares that each piece attacks. Sliders see through the other king.
pub(super) struct Maps<'a> {
    board: &'a Board,
    reach: [Bitboard; 64],
}

impl<'a> Maps<'a> {
    pub fn of(board: &'a Board) -> Self {
        let mut reach = [Bitboard::EMPTY; 64];
        for (square, piece) in board {
            let solid = board.occupied().without(king(board, !piece.color));
            reach[square.to_usize()] = attacks::attacks(square, piece, solid);
        }
        Self { board, reach }
    }

    /// The squares that any of `pieces` attacks.
    pub fn covered(&self, pieces: Bitboard) -> Bitboard {
        pieces.into_iter().fold(Bitboard::EMPTY, |all, it| all | self.reach[it.to_usize()])
    }

    /// The net that `side` has around the other king.
    pub fn net(&self, side: Color) -> Net {
        let (board, king) = (self.board, king(self.board, !side));
        let (own, guards) = (board.by_color(side), board.by_color(!side).without(king));
        let (guarded, blockable) = (self.covered(guards), self.covered(guards & !board.pawns()));
        let (ring, home) = (attacks::king_attacks(king), Bitboard::from((!side).backrank()));
        let is_walled = home.contains(king) && (ring & !home & !guards).is_empty();
        let reach = |square: Square| self.reach[square.to_usize()];
        let (mut once, mut twice) = (Bitboard::EMPTY, Bitboard::EMPTY);
        for square in own {
            twice |= once & reach(square);
            once |= reach(square);
        }

        let mut tightest = Net { danger: Danger::NoSafeCheck, is_back_rank: false };
        for square in own & !board.kings() {
            let (mut role, mut posts) =
                (board.role_at(square).unwrap_or(Role::Pawn), reach(square));
            if role == Role::Pawn {
                posts =
                    posts & guards | Bitboard::from(square).shift(side.fold_wb(8, -8)) & !guards;
                role = if (posts & home).any() { Role::Queen } else { role };
            }
            let solid = (own | guards).without(square);
            let others = twice | once & !reach(square);
            for post in posts & !own & attacks::attacks(king, role.of(!side), solid) {
                let is_supported = (board.attacks_to(post, side, solid) & own & solid).any();
                if ring.contains(post) && !is_supported {
                    continue;
                }
                let closed = guards | others | attacks::attacks(post, role.of(side), solid);
                let flights = (ring & !closed).without(post).count();
                let can_block = (attacks::between(post, king) & blockable).any();
                let danger = match (guarded.contains(post), flights) {
                    (true, 0) => Danger::Guarded,
                    (true, _) => continue,
                    (false, 0) if can_block => Danger::Blockable,
                    (false, 0) => Danger::Closed,
                    (false, 1) => Danger::OneFlight,
                    (false, 2) => Danger::TwoFlights,
                    (false, _) => Danger::Open,
                };
                tightest =
                    tightest.min(Net { danger, is_back_rank: is_walled && home.contains(post) });
            }
        }
        tightest
    }
}
