//! A player at work: a loaded model, running engines, or a rule.

use std::time::Duration;

use arbiter_chess::teacher::{Engine, Limit, Settings, builtin_move};
use arbiter_chess::{Move, Position};
use arbiter_stage::{Context, StageError};
use arbiter_tables::quoted;

use crate::clock::timed;
use crate::config::{MatchConfig, PlayerConfig};
use crate::game::Ply;
use crate::live::{Answer, LiveGame};
use crate::model;
use crate::players::{Rule, Sort};
use crate::rules::Ending;

pub(crate) enum RunningPlayer<'a> {
    Rule {
        rule: Rule,
        seed: u64,
    },
    Builtin {
        nodes: u32,
    },
    /// One for each core.
    Engines(Vec<RunningEngine<'a>>),
    Model(Box<model::MovePredictor>),
}

impl<'a> RunningPlayer<'a> {
    pub fn start(
        entrant: &'a PlayerConfig,
        config: &'a MatchConfig,
        context: &Context,
    ) -> Result<Self, StageError> {
        let engine = |_| RunningEngine { entrant, config, engine: None, last_game: 0 };
        Ok(match entrant.sort {
            Sort::Rule(rule) => Self::Rule { rule, seed: config.seed },
            Sort::Builtin => Self::Builtin { nodes: entrant.nodes },
            Sort::Engine => Self::Engines((0..context.cores.max(1)).map(engine).collect()),
            Sort::Model => Self::Model(Box::new(model::load(entrant.role, context)?)),
        })
    }

    /// An answer for each game, in order. Off the clock, none depends on the other games.
    pub fn answer(
        &mut self,
        games: &[&LiveGame],
        context: &Context,
    ) -> Result<Vec<Answer>, StageError> {
        match self {
            Self::Rule { rule, seed } => side_by_side(&mut [()], games, |(), live| {
                let (game, ply) = (live.game.number, live.game.plies.len());
                choice(live, |position| rule.choose(position, *seed, game, ply))
            }),
            Self::Builtin { nodes } => {
                side_by_side(&mut vec![(); context.cores.max(1)], games, |(), live| {
                    if context.monitor.interrupted() {
                        return Err(StageError::Interrupted);
                    }
                    choice(live, |position| builtin_move(position, *nodes))
                })
            }
            Self::Engines(hired) => side_by_side(hired, games, |it, live| it.answer(live, context)),
            Self::Model(predictor) => model::answer(predictor, games),
        }
    }
}

fn choice(
    live: &LiveGame,
    choose: impl FnOnce(&Position) -> Option<Move>,
) -> Result<Answer, StageError> {
    let (chosen, spent) = timed(|| choose(live.referee.position()));
    let chosen = chosen.ok_or_else(|| StageError::new("there is no legal move"))?;
    Ok(Ok(Ply { spent, ..Ply::plain(chosen) }))
}

/// Shares the games out among the workers, each on a thread of its own.
fn side_by_side<W: Send>(
    workers: &mut [W],
    games: &[&LiveGame],
    work: impl Fn(&mut W, &LiveGame) -> Result<Answer, StageError> + Sync,
) -> Result<Vec<Answer>, StageError> {
    let all = |worker: &mut W, games: &[&LiveGame]| -> Result<Vec<Answer>, StageError> {
        let answer = |live: &&LiveGame| work(worker, live).map_err(|e| e.at(live.game.place()));
        games.iter().map(answer).collect()
    };
    let share = games.len().div_ceil(workers.len());
    if share == games.len() {
        return all(&mut workers[0], games);
    }
    std::thread::scope(|scope| {
        let (all, shares) = (&all, workers.iter_mut().zip(games.chunks(share)));
        let threads: Vec<_> = shares.map(|(it, some)| scope.spawn(move || all(it, some))).collect();
        let mut answers = Vec::with_capacity(games.len());
        for thread in threads {
            answers.extend(thread.join().unwrap_or_else(|p| std::panic::resume_unwind(p))?);
        }
        Ok(answers)
    })
}

/// An engine that is started when it is needed, and again after it has crashed or overrun.
pub(crate) struct RunningEngine<'a> {
    entrant: &'a PlayerConfig,
    config: &'a MatchConfig,
    engine: Option<Engine>,
    last_game: usize,
}

impl RunningEngine<'_> {
    /// An engine that cannot be started, or that hangs off the clock, fails the node: neither says
    /// anything of its play.
    fn answer(&mut self, live: &LiveGame, context: &Context) -> Result<Answer, StageError> {
        let mut engine = self.engine.take().map_or_else(|| self.start(context), Ok)?;
        let note = |name, what: &dyn std::fmt::Display| {
            context.monitor.note(name, &format!("in {}: {what}", live.game.place()));
        };
        match self.ask(&mut engine, live, context) {
            Ok((Some(text), spent)) => {
                self.engine = Some(engine);
                let chosen = live.referee.position().parse_move(&text).map_err(|_| {
                    note("illegal_move", &quoted(&text));
                    Ending::IllegalMove
                });
                Ok(chosen.map(|chosen| Ply { spent, ..Ply::plain(chosen) }))
            }
            Ok((None, _)) => Ok(Err(Ending::Time)),
            Err(error @ StageError::Failed { .. }) if engine.has_ended() => {
                note("crash", &error);
                Ok(Err(Ending::Crash))
            }
            Err(error) => Err(error),
        }
    }

    fn start(&self, context: &Context) -> Result<Engine, StageError> {
        let MatchConfig { hash_megabytes, patience, .. } = *self.config;
        let PlayerConfig { name, options, .. } = self.entrant;
        let settings = Settings { name, hash_megabytes, patience, options };
        Engine::start(context.program(self.entrant.role)?, &settings, context)
    }

    /// Off the clock the engine forgets everything before each move, so that its move depends on
    /// this game alone. On the clock it remembers until the game ends.
    fn ask(
        &mut self,
        engine: &mut Engine,
        live: &LiveGame,
        context: &Context,
    ) -> Result<(Option<String>, Duration), StageError> {
        let is_new_game =
            std::mem::replace(&mut self.last_game, live.game.number) != live.game.number;
        if is_new_game || live.clocks.is_none() {
            engine.forget(context)?;
        }
        let limit = live.clocks.map_or(Limit::Nodes(self.entrant.nodes), |clocks| Limit::Clock {
            white: clocks.left.white,
            black: clocks.left.black,
            increment: clocks.increment,
        });
        let moves: Vec<Move> = live.game.plies.iter().map(|ply| ply.played).collect();
        let (text, spent) = timed(|| engine.best_move(&live.game.start, &moves, limit, context));
        Ok((text?, spent))
    }
}
