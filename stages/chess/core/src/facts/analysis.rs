//! Facts in two rounds: a little about every move, and much more about a few.

use shakmaty::{Chess, Position as _};

use super::describe::Choice;
use super::field::Field;
use super::outcome::{THEM, US};
use super::reply::replies;
use super::sheet::Sheet;
use super::{FactColumns, Facts, detail};
use crate::upright::Upright;
use crate::{Move, Position};

/// A position in which each legal move has been made once.
///
/// The board is first turned so that the mover plays upwards and, unless a side may castle, the
/// other king is on the right. So a position and its mirror image have the same facts.
pub struct Analysis {
    upright: Upright,
    choice: Choice,
}

/// A closer look at one move.
pub struct Details {
    /// In place of a position's row it has the move's, and then a row for each reply.
    facts: Facts,
    replies: Vec<Move>,
}

impl Analysis {
    /// Makes each legal move of `position`.
    pub fn of(position: &Position) -> Self {
        let upright = Upright::of(position.rules());
        let mut legal = position.rules().legal_moves();
        legal.sort_by_cached_key(|legal| Move::of_legal(*legal));
        let choice = Choice::new(&upright.chess, legal.into_iter().map(|it| upright.image(it)));
        Self { upright, choice }
    }

    /// The position and every move, in the order of [`Position::legal_moves`].
    pub fn facts(&self) -> Facts {
        Facts::of_choice(&self.choice, usize::MAX)
    }

    /// The move at `place` in that order, with up to `most` of its replies, the most testing first.
    pub fn details(&self, place: usize, most: usize) -> Details {
        let (outcome, mut sheet) = (&self.choice.outcomes[place], Sheet::default());
        let field = Field::new(&outcome.after.survey, US);
        let threatened = field.strikes();
        let (all, lead) = (replies(outcome, &threatened), self.lead());
        detail::describe_move(outcome, &threatened, &all, lead, &mut sheet);
        let (mut ends, mut replies) = (vec![sheet.facts.len() as u32], Vec::new());
        for reply in all.iter().take(most) {
            detail::describe_reply(outcome, &field, reply, lead, &mut sheet);
            ends.push(sheet.facts.len() as u32);
            // Turning the board twice gives the original.
            replies.push(Move::of_legal(self.upright.image(reply.legal)));
        }
        Details { facts: Facts { facts: sheet.facts.into(), ends: ends.into() }, replies }
    }

    fn lead(&self) -> i32 {
        self.choice.before.material(US) - self.choice.before.material(THEM)
    }
}

impl Details {
    /// What the columns are: under `position` those of the move, and under `moves` a reply's.
    pub fn columns() -> FactColumns {
        let start = Chess::default();
        let outcome = &Choice::new(&start, start.legal_moves().into_iter()).outcomes[0];
        let (all, mut own, mut reply) =
            (replies(outcome, &[]), Sheet::with_layout(), Sheet::with_layout());
        detail::describe_move(outcome, &[], &all, 0, &mut own);
        let field = Field::new(&outcome.after.survey, US);
        detail::describe_reply(outcome, &field, &all[0], 0, &mut reply);
        let [position, moves] = [own, reply].map(|sheet| sheet.layout.unwrap_or_default());
        FactColumns { position, moves }
    }

    /// The move's row, as a position's, and a row for each of [`Details::replies`], as its moves'.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// The replies that are described.
    pub fn replies(&self) -> &[Move] {
        &self.replies
    }
}
