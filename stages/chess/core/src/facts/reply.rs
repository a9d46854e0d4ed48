//! The legal replies to one move: listed, weighed by the attack maps, and never made.
//!
//! Our threats are found once, on the board after the move. A reply can meet some of them, but we
//! never look for the new ones that it would allow: that would be a second ply.

use shakmaty::{Bitboard, Move, Position as _, Role, attacks};

use super::field::Field;
use super::outcome::{MATE, Outcome, THEM, US};
use super::strike::Strike;
use crate::material::takings;

/// What one side could do next.
#[derive(Clone, Copy, Default)]
pub(super) struct Chances {
    /// The most promising strike, the tightest other check, and the best that goes elsewhere.
    pub strikes: [Option<Strike>; 3],
    /// How many checks are safe, and how many are not.
    pub checks: [usize; 2],
    /// How many strikes win material.
    pub winning: usize,
}

impl Chances {
    /// `strikes` come the most promising first.
    pub fn of(strikes: &[Strike]) -> Self {
        let Some((best, rest)) = strikes.split_first() else { return Self::default() };
        let check = rest.iter().filter(|it| it.check.is_some()).min_by_key(|it| it.escapes());
        let is_new = |it: &&Strike| it.to != best.to && check.is_none_or(|other| it.to != other.to);
        let checks = [true, false].map(|is_safe| {
            strikes.iter().filter(|it| it.check.is_some() && it.is_safe == is_safe).count()
        });
        Self {
            strikes: [Some(*best), check.copied(), rest.iter().find(is_new).copied()],
            checks,
            winning: strikes.iter().filter(|it| it.promise() > 0).count(),
        }
    }

    pub fn promise(&self) -> i32 {
        self.strikes[0].map_or(0, |best| best.promise().max(0))
    }
}

/// One legal reply.
pub(super) struct Reply {
    pub legal: Move,
    /// The reply itself, as the other side's strike.
    pub strike: Strike,
    pub taken: i32,
    /// Those of our strikes that it does not meet.
    pub chances: Chances,
    /// The greatest of their threats that our best strike would leave standing.
    pub counter: i32,
    /// The exchange on its square or our best strike that stands, less what it takes.
    pub promise: i32,
}

/// All the replies to a move of an upright position, the most testing first.
/// `threatened` are our strikes on the board after that move.
pub(super) fn replies(outcome: &Outcome, threatened: &[Strike]) -> Vec<Reply> {
    let (survey, threats) = (&outcome.after.survey, &outcome.after.theirs.threats);
    let (theirs, home) = (Field::new(survey, THEM), survey.kings[US]);
    let mut replies = Vec::new();
    for legal in outcome.next.legal_moves() {
        let Some(from) = legal.from() else { continue };
        if legal.promotion().is_some_and(|role| role != Role::Queen) {
            continue;
        }
        let to = legal.castling_side().map_or(legal.to(), |side| side.king_to(THEM));
        let (strike, taken) = (theirs.strike(from, to), takings(legal));
        let allowed = match strike.check {
            None => Bitboard::FULL,
            Some(check) if check.manner == 0 => attacks::between(home, to).with(to),
            Some(_) => Bitboard::EMPTY,
        };
        let stands = |it: &&Strike| {
            let path = attacks::between(it.from, it.to).with(it.from);
            let is_met = path.contains(to)
                || it.to == from
                || it.check.is_some() && strike.role == Role::King;
            allowed.contains(it.to) && !is_met
        };
        let chances = Chances::of(&Vec::from_iter(threatened.iter().filter(stands).copied()));

        let standing = threats.iter().filter(|it| it.from != from && it.to != to);
        let older = standing.clone().next().map_or(0, |threat| threat.gain);
        let counter = chances.strikes[0].map_or(older.max(strike.prey[0]), |best| {
            let mut left = standing.clone().filter(|it| it.to != best.from && it.from != best.to);
            let fresh = if best.to == to { 0 } else { strike.prey[0] };
            left.next().map_or(0, |threat| threat.gain).max(fresh)
        });
        // With nothing to win, we save one piece unless we are in check.
        let quiet = match strike.check {
            Some(_) => -strike.prey[0].max(older),
            None => -strike.prey[1].max(strike.prey[0].min(older)),
        };
        let retaken = (!strike.is_safe).then_some(taken - strike.exchange);
        let struck = chances.strikes[0]
            .filter(|best| best.promise() > 0)
            .map(|best| best.promise() - if best.check.is_some() { 0 } else { counter });
        let best = retaken.into_iter().chain(struck).fold(quiet, i32::max);
        let promise = if strike.mates() { -MATE } else { best - taken };
        replies.push(Reply { legal, strike, taken, chances, counter, promise });
    }
    // Checks and captures go ahead of their estimates, which are the least certain.
    replies.sort_by_key(|it| {
        let urgency = 3 * i32::from(it.strike.check.is_some()) + 2 * i32::from(it.taken > 0);
        let left = it.chances.winning + it.chances.checks[0];
        (it.promise.min(12) - urgency, -it.strike.prey[0], left, it.strike.from, it.strike.to)
    });
    replies
}
