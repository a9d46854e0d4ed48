//! One board's attack maps, with one defending piece perhaps counted on another square.

use shakmaty::{Bitboard, Color, Rank, Role, Square, attacks};

use super::survey::{Survey, forward, screens, worth};

/// One piece of the defending side, taken to stand on another square.
#[derive(Clone, Copy)]
pub(super) struct Shift {
    pub from: Square,
    pub to: Square,
    pub role: Role,
}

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

/// A survey's maps, as the side that attacks sees them.
///
/// With a [`Shift`], that piece guards from its new square, and whatever it lands on counts no
/// more. All other pieces keep the maps that they have in the survey.
pub(super) struct Field<'a> {
    pub survey: &'a Survey,
    pub side: Color,
    pub shift: Option<Shift>,
    /// What the shifted piece attacks.
    shifted: Bitboard,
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
    pub fn new(survey: &'a Survey, side: Color, shift: Option<Shift>) -> Self {
        let board = &survey.board;
        let (mut own, mut other) = (board.by_color(side), board.by_color(!side));
        let (mut king, mut shifted) = (survey.kings[!side], Bitboard::EMPTY);
        if let Some(Shift { from, to, role }) = shift {
            (own, other) = (own.without(to), other.without(from).with(to));
            shifted = attacks::attacks(to, role.of(!side), own | other);
            king = if role == Role::King { to } else { king };
        }
        let screens = screens(board, king, own, own | other);
        let (mut attack, mut guard) = (Cover::default(), Cover::default());
        own.into_iter().for_each(|square| attack.add(survey.attacks_from(square)));
        let (pawns, empty) = (other & board.by_piece((!side).pawn()) & !screens, !(own | other));
        let step = forward(!side, pawns) & empty;
        let blocks = step | forward(!side, step & (!side).relative_rank(Rank::Third));
        let mut field =
            Self { survey, side, shift, shifted, own, other, king, screens, attack, guard, blocks };
        for square in other.without(king) {
            let squares = field.guarded_from(square);
            guard.add(squares);
            if field.role_on(square) != Role::Pawn {
                field.blocks |= squares;
            }
        }
        Self { guard, ..field }
    }

    /// The squares that the defending king could step on.
    pub fn flights(&self) -> Bitboard {
        attacks::king_attacks(self.king) & !self.other & !self.attack.once
    }

    /// The attacked squares next to that king that only it defends.
    pub fn weak(&self) -> Bitboard {
        attacks::king_attacks(self.king) & self.attack.once & !self.guard.once
    }

    /// The defending pieces, without the king and the pawns, that are pinned, and those that are
    /// attacked and not defended.
    pub fn liabilities(&self) -> [Bitboard; 2] {
        let pieces = self.other.without(self.king) & !self.survey.board.pawns();
        let held = self.guard.once | attacks::king_attacks(self.king);
        [pieces & self.screens, pieces & self.attack.once & !held]
    }

    /// Whether the attacker has a piece that could uncover a check.
    pub fn has_battery(&self) -> bool {
        self.screens.intersects(self.own)
    }

    pub fn role_on(&self, square: Square) -> Role {
        match self.shift {
            Some(shift) if shift.to == square => shift.role,
            _ => self.survey.board.role_at(square).unwrap_or(Role::Pawn),
        }
    }

    pub fn guarded_from(&self, square: Square) -> Bitboard {
        let is_shifted = self.shift.is_some_and(|shift| shift.to == square);
        let squares = if is_shifted { self.shifted } else { self.survey.attacks_from(square) };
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
        let board = &self.survey.board;
        let standing = board.attacks_to(square, !self.side, occupied) & self.other;
        let shifted = if self.shifted.contains(square) { self.landing() } else { Bitboard::EMPTY };
        (standing | shifted).without(self.king)
    }

    /// The pieces that screen the attacker's own king from a defender that has not been shifted.
    pub fn pinned(&self) -> Bitboard {
        let (home, foes) = (self.survey.kings[self.side], self.other & !self.landing());
        screens(&self.survey.board, home, foes, self.own | self.other)
    }

    fn landing(&self) -> Bitboard {
        self.shift.map_or(Bitboard::EMPTY, |shift| shift.to.into())
    }
}
