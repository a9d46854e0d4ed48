//! A side's prospects, square by square: what hangs, and from where the king could be checked.
//!
//! This is what `Assets` tells of a surveyed board, read from a [`Field`]. No move is listed.

use shakmaty::{Bitboard, Role, Square, attacks};

use super::field::Field;
use super::outcome::MATE;
use super::survey::{PROMOTION, forward, worth};

/// A piece that a static exchange would win, or trade.
#[derive(Clone, Copy)]
pub(super) struct Prize {
    pub gain: i32,
    pub square: Square,
    pub victim: Role,
    /// The least valuable attacker, and where it stands.
    pub attacker: (Role, Square),
    /// Whether it could be taken back, and whether it would bear on the king from there.
    pub is_defended: bool,
    pub bears: bool,
}

/// One side's prospects against the other's king and pieces.
#[derive(Clone, Copy, Default)]
pub(super) struct Outlook {
    /// For each role but the king, the grade of the best square that it attacks and that bears on
    /// the king: none, lost to an exchange, a trade, free, past blocking, covering every flight,
    /// and both of the last.
    pub checks: [usize; 5],
    /// The two greatest prizes.
    pub prizes: [Option<Prize>; 2],
    /// The most that is to be won from a safe square that bears on the king, and from one that
    /// bears on two other pieces.
    pub forks: [i32; 2],
    /// Whether a pawn faces a square of the last rank where it would be lost, and a safe one.
    pub promotion: [bool; 2],
}

impl Outlook {
    pub const GRADES: usize = 7;

    /// The material that it stands for, apart from the prizes.
    pub fn promise(&self) -> i32 {
        match self.checks.contains(&(Self::GRADES - 1)) {
            true => MATE,
            false => self.forks[0].max(self.forks[1]).max(PROMOTION * i32::from(self.promotion[1])),
        }
    }
}

impl Field<'_> {
    /// What the attacker loses on `square` by putting the piece from `from` there, worth `stake`,
    /// and whether anything could take it.
    fn risk(&self, from: Square, square: Square, stake: i32) -> (i32, bool) {
        let occupied = (self.own | self.other).without(from);
        let backers =
            self.survey.board.attacks_to(square, self.side, occupied) & self.own.without(from);
        let free = !self.screens | attacks::ray(self.king, square) | attacks::ray(self.king, from);
        let mut takers = self.defenders(square, occupied) & free;
        if self.king.distance(square) == 1 && backers.is_empty() {
            takers.add(self.king);
        }
        (self.exchange(stake, takers, backers), takers.any())
    }

    /// `allowed` holds the squares that count for a piece other than the king.
    pub fn outlook(&self, allowed: Bitboard) -> Outlook {
        let (board, king, occupied) = (&self.survey.board, self.king, self.own | self.other);
        let (home, pinned) = (self.survey.kings[self.side], self.pinned());
        let attackers = |square| {
            let free = if allowed.contains(square) {
                !pinned | attacks::ray(home, square)
            } else {
                home.into()
            };
            board.attacks_to(square, self.side, occupied) & self.own & free
        };
        let bearing =
            |square, role: Role, solid| attacks::attacks(square, role.of(!self.side), solid);
        let (mut outlook, targets) = (Outlook::default(), self.other.without(king));
        for square in targets {
            let Some(attacker @ (role, from)) = self.least(attackers(square)) else { continue };
            let (victim, (loss, is_defended)) =
                (self.role_on(square), self.risk(from, square, worth(role)));
            let crowns = role == Role::Pawn && Bitboard::BACKRANKS.contains(square) && !is_defended;
            let gain = worth(victim) - loss + PROMOTION * i32::from(crowns);
            let bears = bearing(king, role, occupied.without(from)).contains(square)
                || self.screens.contains(from);
            let mut prize = (gain >= 0 && !(role == Role::King && is_defended)).then_some(Prize {
                gain,
                square,
                victim,
                attacker,
                is_defended,
                bears,
            });
            for place in &mut outlook.prizes {
                if prize.map(|it| (it.gain, it.bears)) > place.map(|it| (it.gain, it.bears)) {
                    std::mem::swap(place, &mut prize);
                }
            }
        }

        let (ring, past_king) = (attacks::king_attacks(king), occupied.without(king));
        let held = self.guard.once | ring;
        for (at, role) in Role::ALL[..5].iter().copied().enumerate() {
            let pieces = self.own & board.by_role(role);
            let mut reach = Bitboard::EMPTY;
            pieces.into_iter().for_each(|square| reach |= self.survey.attacks_from(square));
            if role == Role::Pawn {
                reach = reach & targets | forward(self.side, pieces) & !occupied;
            }
            reach &= !self.own.with(king) & allowed;
            let source = |square: Square| match role {
                Role::Pawn if !occupied.contains(square) => {
                    forward(!self.side, square.into()).first()
                }
                _ => (attackers(square) & pieces).first(),
            };
            if role == Role::Pawn {
                for square in reach & Bitboard::BACKRANKS {
                    let loss =
                        source(square).map(|from| self.risk(from, square, worth(Role::Queen)).0);
                    outlook.promotion[usize::from(loss == Some(0))] = true;
                }
            }
            let [mut checks, mut safe, mut free] = [Bitboard::EMPTY; 3];
            for square in reach & bearing(king, role, occupied) {
                let Some(from) = source(square) else { continue };
                let (loss, is_defended) = self.risk(from, square, worth(role));
                checks.add(square);
                safe.set(square, loss == 0);
                free.set(square, !is_defended);
            }
            let unblockable = free & bearing(king, role, occupied | self.blocks);
            let closing =
                |all: Bitboard, flight| all & bearing(flight, role, past_king).with(flight);
            let net = self.flights().into_iter().fold(free, closing);
            let grades = [checks, safe, free, unblockable, net, net & unblockable];
            outlook.checks[at] = grades.iter().rposition(|it| it.any()).map_or(0, |at| at + 1);

            let (posts, mut hit, mut greatest) = (reach & !held, Bitboard::EMPTY, 0);
            for square in if (safe | posts).any() { targets } else { Bitboard::EMPTY } {
                let cost = if held.contains(square) { worth(role) } else { 0 };
                let gain = worth(self.role_on(square)) - cost;
                if gain <= 0 {
                    continue;
                }
                let squares = bearing(square, role, past_king);
                if squares.intersects(safe) {
                    outlook.forks[0] = outlook.forks[0].max(gain);
                }
                if gain > 1 && (squares & posts).any() {
                    if squares.intersects(hit) {
                        outlook.forks[1] = outlook.forks[1].max(gain.min(greatest));
                    }
                    (hit, greatest) = (hit | squares & posts, greatest.max(gain));
                }
            }
        }
        outlook
    }
}
