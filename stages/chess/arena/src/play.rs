//! Plays a match's games to their ends.

use std::time::Duration;

use arbiter_stage::{Context, StageError};

use crate::clock::Clocks;
use crate::game::Game;
use crate::rules::{Ending, Referee};
use crate::seat::{Answer, Seat};
use crate::terms::Terms;

/// Off the clock this many games advance in step, so that a model sees its positions in batches.
const IN_STEP: usize = 256;

/// A game in progress.
pub(crate) struct Live {
    pub game: Game,
    pub referee: Referee,
    pub clocks: Option<Clocks>,
    is_over: bool,
}

impl Live {
    fn begin(game: Game, limit: usize) -> Result<Self, StageError> {
        let mut referee = Referee::new(&game.start, game.claims);
        game.plies.iter().try_for_each(|ply| referee.play(ply.played))?;
        let mut live =
            Self { clocks: game.control.map(Clocks::new), game, referee, is_over: false };
        live.end_if_due(limit);
        Ok(live)
    }

    fn advance(&mut self, answer: Answer, limit: usize) -> Result<(), StageError> {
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

    fn end_if_due(&mut self, limit: usize) {
        let at_limit = (self.game.plies.len() >= limit).then_some(Ending::PlyLimit);
        if let Some(ending) = self.referee.ending().or(at_limit) {
            self.end(ending);
        }
    }

    fn end(&mut self, ending: Ending) {
        self.game.ending = ending;
        self.game.result = self.referee.result(ending);
        self.is_over = true;
    }
}

/// The finished games, in order. On the clock they are played one at a time, so that no player is
/// slowed down by another game.
pub(crate) fn play(terms: &Terms, context: &Context) -> Result<Vec<Game>, StageError> {
    let [player, opponent] = &terms.entrants;
    let mut seats = [Seat::take(player, terms, context)?, Seat::take(opponent, terms, context)?];
    let in_step = if terms.control.is_some() { 1 } else { IN_STEP };
    let mut finished = Vec::with_capacity(terms.games);
    for scheduled in terms.schedule().chunks(in_step) {
        let round = scheduled.iter().map(|game| Live::begin(game.clone(), terms.plies));
        let mut round = round.collect::<Result<Vec<_>, _>>()?;
        while round.iter().any(|live| !live.is_over) {
            let over = finished.len() + round.iter().filter(|live| live.is_over).count();
            context.advance(over as u64, terms.games as u64)?;
            for (seat, is_player) in seats.iter_mut().zip([true, false]) {
                let is_waiting = |live: &&mut Live| {
                    !live.is_over && (live.referee.turn() == live.game.player) == is_player
                };
                let waiting: Vec<&mut Live> = round.iter_mut().filter(is_waiting).collect();
                let answers =
                    seat.answer(&Vec::from_iter(waiting.iter().map(|it| &**it)), context)?;
                for (live, answer) in waiting.into_iter().zip(answers) {
                    live.advance(answer, terms.plies)?;
                }
            }
        }
        finished.extend(round.into_iter().map(|live| live.game));
    }
    Ok(finished)
}
