//! Plays a match's games to their ends.

use arbiter_stage::{Context, StageError};

use crate::config::MatchConfig;
use crate::game::Game;
use crate::live::LiveGame;
use crate::running::RunningPlayer;

/// Off the clock this many games advance in step, so that a model sees its positions in batches.
const IN_STEP: usize = 256;

/// The finished games, in order. On the clock they are played one at a time, so that no player is
/// slowed down by another game.
pub(crate) fn play(config: &MatchConfig, context: &Context) -> Result<Vec<Game>, StageError> {
    let [player, opponent] = &config.entrants;
    let mut players = [
        RunningPlayer::start(player, config, context)?,
        RunningPlayer::start(opponent, config, context)?,
    ];
    let in_step = if config.control.is_some() { 1 } else { IN_STEP };
    let mut finished = Vec::with_capacity(config.games);
    for scheduled in config.schedule().chunks(in_step) {
        let round = scheduled.iter().map(|game| LiveGame::begin(game.clone(), config.plies));
        let mut round = round.collect::<Result<Vec<_>, _>>()?;
        while round.iter().any(|live| !live.is_over) {
            let over = finished.len() + round.iter().filter(|live| live.is_over).count();
            context.advance(over as u64, config.games as u64)?;
            for (seat, is_player) in players.iter_mut().zip([true, false]) {
                let is_waiting = |live: &&mut LiveGame| {
                    !live.is_over && (live.referee.turn() == live.game.player) == is_player
                };
                let waiting: Vec<&mut LiveGame> = round.iter_mut().filter(is_waiting).collect();
                let answers =
                    seat.answer(&Vec::from_iter(waiting.iter().map(|it| &**it)), context)?;
                for (live, answer) in waiting.into_iter().zip(answers) {
                    live.advance(answer, config.plies)?;
                }
            }
        }
        finished.extend(round.into_iter().map(|live| live.game));
    }
    Ok(finished)
}
