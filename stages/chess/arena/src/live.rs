//! A game as the players advance it.

use std::time::Duration;

use arbiter_stage::StageError;

use crate::clock::Clocks;
use crate::game::{Game, Ply};
use crate::rules::{Ending, Referee};

/// A move, or the ending that stands in its place.
pub(crate) type Answer = Result<Ply, Ending>;

/// A game in progress.
pub(crate) struct LiveGame {
    pub game: Game,
    pub referee: Referee,
    pub clocks: Option<Clocks>,
    pub(crate) is_over: bool,
}

impl LiveGame {
    pub(crate) fn begin(game: Game, limit: usize) -> Result<Self, StageError> {
        let mut referee = Referee::new(&game.start, game.claims);
        game.plies.iter().try_for_each(|ply| referee.play(ply.played))?;
        let mut live =
            Self { clocks: game.control.map(Clocks::new), game, referee, is_over: false };
        live.end_if_due(limit);
        Ok(live)
    }

    pub(crate) fn advance(&mut self, answer: Answer, limit: usize) -> Result<(), StageError> {
        let in_time = answer.and_then(|mut ply| match &mut self.clocks {
            Some(clocks) => {
                clocks.charge(self.referee.turn(), ply.spent).then_some(ply).ok_or(Ending::Time)
            }
            None => {
                ply.spent = Duration::ZERO;
                Ok(ply)
            }
        });
        match in_time {
            Ok(ply) => {
                self.referee.play(ply.played)?;
                self.game.plies.push(ply);
                self.end_if_due(limit);
            }
            Err(forfeit) => self.end(forfeit),
        }
        Ok(())
    }

    pub(crate) fn end_if_due(&mut self, limit: usize) {
        let at_limit = (self.game.plies.len() >= limit).then_some(Ending::PlyLimit);
        if let Some(ending) = self.referee.ending().or(at_limit) {
            self.end(ending);
        }
    }

    pub(crate) fn end(&mut self, ending: Ending) {
        self.game.ending = ending;
        self.game.result = self.referee.result(ending);
        self.is_over = true;
    }
}
