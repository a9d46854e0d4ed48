//! The legal replies to one move: listed, weighed by the attack maps, and never made.

use shakmaty::{Bitboard, Move, Position as _, Role, Square, attacks};

use super::field::{Field, Shift};
use super::outcome::{MATE, Outcome, THEM, US};
use super::outlook::Outlook;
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
    /// What it exposes, and those of our strikes that it does not meet.
    pub outlook: Outlook,
    pub chances: Chances,
    /// The greatest of their threats that our best strike would leave standing.
    pub counter: i32,
    /// The same for taking each of the outlook's prizes.
    pub counters: [i32; 2],
    /// The material that we may expect from the reply and our best answer to it.
    pub promise: i32,
    /// Their king's flights, and the weak squares beside it.
    pub flights: Bitboard,
    pub weak: usize,
    /// How many of their pieces are pinned, and how many hang.
    pub liabilities: [usize; 2],
    pub has_battery: bool,
}

/// All the replies to a move of an upright position, the most testing first.
/// `threatened` are our strikes on the board after that move.
pub(super) fn replies(outcome: &Outcome, threatened: &[Strike]) -> Vec<Reply> {
    let (survey, threats) = (&outcome.after.survey, &outcome.after.theirs.threats);
    let (theirs, home) = (Field::new(survey, THEM, None), survey.kings[US]);
    let mut replies = Vec::new();
    for legal in outcome.next.legal_moves() {
        let Some(from) = legal.from() else { continue };
        if legal.promotion().is_some_and(|role| role != Role::Queen) {
            continue;
        }
        let to = legal.castling_side().map_or(legal.to(), |side| side.king_to(THEM));
        let (strike, taken) = (theirs.strike(from, to), takings(legal));
        let role = legal.promotion().unwrap_or(legal.role());
        let field = Field::new(survey, US, Some(Shift { from, to, role }));
        let allowed = match strike.check {
            None => Bitboard::FULL,
            Some(check) if check.manner == 0 => attacks::between(home, to).with(to),
            Some(_) => Bitboard::EMPTY,
        };
        let stands = |it: &&Strike| {
            let path = attacks::between(it.from, it.to).with(it.from);
            let is_met =
                path.contains(to) || it.to == from || it.check.is_some() && role == Role::King;
            allowed.contains(it.to) && !is_met
        };
        let outlook = field.outlook(allowed);
        let chances = Chances::of(&Vec::from_iter(threatened.iter().filter(stands).copied()));

        let standing = threats.iter().filter(|it| it.from != from && it.to != to);
        // Their greatest threat that a move between these squares would leave standing.
        let counter = |start: Square, end: Square| {
            let mut left = standing.clone().filter(|it| it.to != start && it.from != end);
            let fresh = if end == to { 0 } else { strike.prey[0] };
            left.next().map_or(0, |threat| threat.gain).max(fresh)
        };
        let counters =
            outlook.prizes.map(|it| it.map_or(0, |it| counter(it.attacker.1, it.square)));
        let prizes = outlook.prizes.into_iter().flatten().zip(counters);
        let prizes = prizes.map(|(it, counter)| if it.bears { it.gain } else { it.gain - counter });
        // With nothing to win, we save one piece unless we are in check.
        let older = standing.clone().next().map_or(0, |threat| threat.gain);
        let quiet = match strike.check {
            Some(_) => -strike.prey[0].max(older),
            None => -strike.prey[1].max(strike.prey[0].min(older)),
        };
        let best = prizes.chain(Some(outlook.promise()).filter(|it| *it > 0)).fold(quiet, i32::max);
        replies.push(Reply {
            legal,
            strike,
            taken,
            outlook,
            chances,
            counter: chances.strikes[0]
                .map_or(older.max(strike.prey[0]), |it| counter(it.from, it.to)),
            counters,
            promise: if strike.mates() { -MATE } else { best - taken },
            flights: field.flights(),
            weak: field.weak().count(),
            liabilities: field.liabilities().map(Bitboard::count),
            has_battery: field.has_battery(),
        });
    }
    // Checks and captures go ahead of their estimates, which are the least certain.
    replies.sort_by_key(|it| {
        let urgency = 3 * i32::from(it.strike.check.is_some()) + 2 * i32::from(it.taken > 0);
        let left = it.chances.winning + it.chances.checks[0];
        (it.promise.min(12) - urgency, -it.strike.prey[0], left, it.strike.from, it.strike.to)
    });
    replies
}
