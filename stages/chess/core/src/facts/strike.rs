//! What a move would take, threaten and check, as far as one board's attack maps tell.
//!
//! Nothing here makes a move or surveys a second board. The answers are estimates, and a network
//! learns how far to trust them.

use std::cmp::Reverse;

use shakmaty::{Bitboard, Role, Square, attacks};

use super::field::Field;
use super::outcome::MATE;
use super::survey::{PROMOTION, forward, worth};

/// Whether a piece could step between a check and the king.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Block {
    #[default]
    None,
    Undefended,
    Defended,
}

/// What a check leaves the king.
#[derive(Clone, Copy, Default)]
pub(super) struct Check {
    /// 0 if it is direct, 1 if discovered, 2 if both.
    pub manner: usize,
    pub flights: usize,
    pub block: Block,
}

/// The estimate for one move.
#[derive(Clone, Copy)]
pub(super) struct Strike {
    pub from: Square,
    pub to: Square,
    pub role: Role,
    pub victim: Option<Role>,
    pub promotes: bool,
    /// The worth of what it takes and promotes to, less what the exchange on its square loses.
    pub exchange: i32,
    pub is_safe: bool,
    /// The least valuable piece that could take it there.
    pub taker: Option<Role>,
    pub is_supported: bool,
    pub check: Option<Check>,
    /// The two greatest gains that it would threaten from there.
    pub prey: [i32; 2],
}

impl Strike {
    /// One that does nothing.
    pub const NONE: Self = Self {
        from: Square::A1,
        to: Square::A1,
        role: Role::King,
        victim: None,
        promotes: false,
        exchange: 0,
        is_safe: true,
        taker: None,
        is_supported: false,
        check: None,
        prey: [0; 2],
    };

    pub fn mates(&self) -> bool {
        self.taker.is_none()
            && self.check.is_some_and(|it| it.flights == 0 && it.block == Block::None)
    }

    /// The exchange, plus the threat that one reply cannot meet.
    pub fn promise(&self) -> i32 {
        match (self.mates(), self.is_safe) {
            (true, _) => MATE,
            (_, true) => self.exchange + self.prey[usize::from(self.check.is_none())],
            _ => self.exchange,
        }
    }

    /// How many ways out its check leaves, roughly.
    pub fn escapes(&self) -> Option<usize> {
        let taken = 2 * usize::from(self.taker.is_some()) + usize::from(!self.is_safe);
        self.check.map(|check| check.flights + check.block as usize + taken)
    }
}

impl Field<'_> {
    /// The estimate for the attacker's piece on `from` going to `to`. A pawn promotes to a queen.
    pub fn strike(&self, from: Square, to: Square) -> Strike {
        let (board, king, role) = (&self.survey.board, self.king, self.role_on(from));
        let promotes = role == Role::Pawn && Bitboard::BACKRANKS.contains(to);
        let piece = if promotes { Role::Queen } else { role }.of(self.side);
        let victim = self.other.contains(to).then(|| self.role_on(to));
        let occupied = (self.own | self.other).without(from);
        let reach = attacks::attacks(to, piece, occupied.without(king));
        let is_direct = reach.contains(king);
        let is_discovered = self.screens.contains(from) && !attacks::aligned(king, from, to);

        let backers = board.attacks_to(to, self.side, occupied) & self.own.without(from);
        let mut takers = Bitboard::EMPTY;
        if !is_discovered {
            takers = self.defenders(to, occupied);
            // A pin holds unless the move stays on its line or leaves it.
            takers &= !self.screens | attacks::ray(king, to) | attacks::ray(king, from);
        }
        let ring = attacks::king_attacks(king);
        if ring.contains(to) && backers.is_empty() {
            takers.add(king);
        }
        let loss = self.exchange(worth(piece.role), takers, backers);

        let check = (is_direct || is_discovered).then(|| {
            let mut covered = self.attack.without(self.survey.attacks_from(from)) | reach;
            if is_discovered {
                covered |= attacks::ray(king, from);
            }
            let source = if is_discovered { from } else { to };
            let gap = attacks::between(king, source).with(source).without(to) & self.blocks;
            let block = match gap {
                _ if gap.is_empty() || is_direct && is_discovered => Block::None,
                _ if gap.intersects(self.guard.twice | ring & !self.attack.once) => Block::Defended,
                _ => Block::Undefended,
            };
            let manner = usize::from(is_discovered) + usize::from(is_direct && is_discovered);
            Check { manner, flights: (ring.without(to) & !self.other & !covered).count(), block }
        });

        let removed = if victim.is_some() { self.guarded_from(to) } else { Bitboard::EMPTY };
        let held = self.guard.without(removed) | ring & !self.attack.twice;
        let mut prey = [0; 2];
        for square in reach & self.other.without(king) {
            let cost = if held.contains(square) { worth(piece.role) } else { 0 };
            let gain = worth(self.role_on(square)) - cost;
            prey = [prey[0].max(gain), prey[1].max(gain.min(prey[0]))];
        }
        let gain = victim.map_or(0, worth) + if promotes { PROMOTION } else { 0 };
        Strike {
            from,
            to,
            role,
            victim,
            promotes,
            exchange: gain - loss,
            is_safe: loss == 0,
            taker: self.least(takers).map(|taker| taker.0),
            is_supported: backers.any(),
            check,
            prey,
        }
    }

    /// The captures, promotions, checks and forks that the maps show, the most promising first.
    pub fn strikes(&self) -> Vec<Strike> {
        let mut found = Vec::new();
        let (survey, side, occupied) = (self.survey, self.side, self.own | self.other);
        let (home, targets) = (survey.kings[side], self.other.without(self.king));
        let held = self.guard.once | attacks::king_attacks(self.king);
        let pinned = survey.screens[side];
        let valuable = targets & (!held | survey.board.rooks_and_queens());
        for from in self.own {
            let (role, mut squares) = (self.role_on(from), survey.attacks_from(from));
            let mut sharp = targets | attacks::attacks(self.king, role.of(!side), occupied);
            if role == Role::Pawn {
                squares = squares & targets | forward(side, from.into()) & !occupied;
                sharp |= Bitboard::BACKRANKS;
            }
            squares &=
                !self.own.with(self.king) & if role == Role::King { !held } else { Bitboard::FULL };
            if pinned.contains(from) {
                squares &= attacks::ray(home, from);
            }
            for to in squares {
                let forks = || {
                    let hit = attacks::attacks(to, role.of(side), occupied) & valuable;
                    !held.contains(to) && hit.more_than_one()
                };
                if sharp.contains(to) || self.screens.contains(from) || forks() {
                    found.push(self.strike(from, to));
                }
            }
        }
        found
            .sort_by_key(|it| (Reverse(it.promise()), it.escapes().unwrap_or(usize::MAX), it.role));
        found
    }
}
