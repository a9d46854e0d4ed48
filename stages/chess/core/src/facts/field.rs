//! One board's attack maps, as the side that attacks sees them.

use shakmaty::{Bitboard, Color, Rank, Role, Square, attacks};

use super::survey::{Survey, forward, worth};

/// The squares that some pieces attack at least once, and at least twice.
#[derive(Clone, Copy, Default)]
pub(super) struct Cover {
    pub once: Bitboard,
    pub twice: Bitboard,
}

impl Cover {
    fn add(&mut self, squares: Bitboard) {
        self.twice |= self.once & squares;
        self.once |= squares;
    }

    /// What is still attacked without the piece that attacks `squares`.
    pub fn without(self, squares: Bitboard) -> Bitboard {
        self.twice | self.once & !squares
    }
}

/// A survey's maps, in which a pinned defender guards only along its pin.
pub(super) struct Field<'a> {
    pub survey: &'a Survey,
    pub side: Color,
    pub own: Bitboard,
    pub other: Bitboard,
    /// The defending king, and the pieces that screen it.
    pub king: Square,
    pub screens: Bitboard,
    pub attack: Cover,
    /// The defence, without the king.
    pub guard: Cover,
    /// Where a defender could step in.
    pub blocks: Bitboard,
}

impl<'a> Field<'a> {
    pub fn new(survey: &'a Survey, side: Color) -> Self {
        let board = &survey.board;
        let (own, other) = (board.by_color(side), board.by_color(!side));
        let (king, screens) = (survey.kings[!side], survey.screens[!side]);
        let (mut attack, mut guard) = (Cover::default(), Cover::default());
        own.into_iter().for_each(|square| attack.add(survey.attacks_from(square)));
        let (pawns, empty) = (other & board.by_piece((!side).pawn()) & !screens, !(own | other));
        let step = forward(!side, pawns) & empty;
        let blocks = step | forward(!side, step & (!side).relative_rank(Rank::Third));
        let mut field = Self { survey, side, own, other, king, screens, attack, guard, blocks };
        for square in other.without(king) {
            let squares = field.guarded_from(square);
            guard.add(squares);
            if field.role_on(square) != Role::Pawn {
                field.blocks |= squares;
            }
        }
        Self { guard, ..field }
    }

    pub fn role_on(&self, square: Square) -> Role {
        self.survey.board.role_at(square).unwrap_or(Role::Pawn)
    }

    pub fn guarded_from(&self, square: Square) -> Bitboard {
        let squares = self.survey.attacks_from(square);
        if self.screens.contains(square) {
            squares & attacks::ray(self.king, square)
        } else {
            squares
        }
    }

    pub fn least(&self, pieces: Bitboard) -> Option<(Role, Square)> {
        pieces.into_iter().map(|square| (self.role_on(square), square)).min()
    }

    /// The static exchange of `stake` between two sets of attackers.
    pub fn exchange(&self, stake: i32, takers: Bitboard, backers: Bitboard) -> i32 {
        match self.least(takers) {
            Some((role, square)) if role != Role::King || backers.is_empty() => {
                (stake - self.exchange(worth(role), backers, takers.without(square))).max(0)
            }
            _ => 0,
        }
    }

    /// The defending pieces, without the king, that attack `square` through `occupied`.
    pub fn defenders(&self, square: Square, occupied: Bitboard) -> Bitboard {
        self.survey.board.attacks_to(square, !self.side, occupied) & self.other.without(self.king)
    }
}
