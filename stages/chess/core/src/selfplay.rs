//! `chess.selfplay`: positions from half-random games, labelled by a teacher.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
    Stream,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::position::quoted;
use crate::teacher::{Engine, EngineOptions, OptionValue, Settings, Teacher};
use crate::{LabelledPosition, Position, State};

const BUILTIN: &str = "builtin";
/// The most games that are played before their positions are sorted out.
const ROUND: usize = 64;

/// Plays games from the start position and labels their positions with a teacher's move and score.
///
/// Writes two tables of labelled positions, `train` and `dev`, with the columns `id`, `game`,
/// `fen`, `move` (UCI) and `value`, which is tanh(centipawns / 600) for the side to move, a mate
/// counting 10,000. They share no game, and no state (placement, side, castling rights, en
/// passant square) occurs twice. The teacher sees each position without its history.
///
/// The optional port `exclude` takes labelled positions whose states neither table may hold, such
/// as a development set that is shared with other training data.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SelfPlay {
    /// `builtin`, a small search that needs nothing installed, or a UCI engine's name or path.
    /// An engine runs on one thread, and its hash is cleared before each position.
    teacher: String,
    /// How many nodes the teacher searches in each position.
    nodes: u32,
    /// How many positions `train` holds.
    train: usize,
    /// How many positions `dev` holds.
    dev: usize,
    /// The most games that may be played for `train`. Too few to fill it is an error.
    train_games: usize,
    /// The most games that may be played for `dev`.
    dev_games: usize,
    /// The longest game, in plies.
    plies: usize,
    /// The probability that a move is drawn from the legal ones, rather than being the teacher's.
    random_moves: f64,
    /// The seed, from which each game gets its own.
    seed: u64,
    /// The size of an engine's hash table, in megabytes.
    hash: u32,
    /// How many seconds an engine may take over any one answer.
    timeout: f64,
    /// An engine's UCI options, by name: `{ Skill Level: 5 }`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    options: BTreeMap<String, OptionValue>,
    /// The UCI options that take a path, each with the port under `in` that reads its file or
    /// folder: `{ EvalFile: net }`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    files: BTreeMap<String, String>,
}

impl Default for SelfPlay {
    fn default() -> Self {
        Self {
            teacher: BUILTIN.to_owned(),
            nodes: 2000,
            train: 4096,
            dev: 1024,
            train_games: 160,
            dev_games: 64,
            plies: 40,
            random_moves: 0.5,
            seed: 0,
            hash: 16,
            timeout: 30.0,
            options: BTreeMap::new(),
            files: BTreeMap::new(),
        }
    }
}

/// One output, and what is asked of it.
struct Split {
    name: &'static str,
    positions: usize,
    games: usize,
}

impl Split {
    fn advice(&self) -> String {
        format!("raise `{0}_games` or `plies`, or lower `{0}`", self.name)
    }
}

impl SelfPlay {
    fn splits(&self) -> [Split; 2] {
        [
            Split { name: "train", positions: self.train, games: self.train_games },
            Split { name: "dev", positions: self.dev, games: self.dev_games },
        ]
    }

    fn engine_options(&self) -> EngineOptions {
        EngineOptions { values: self.options.clone(), files: self.files.clone() }
    }

    fn hire(&self, context: &Context) -> Result<Teacher, StageError> {
        if self.teacher == BUILTIN {
            return Ok(Teacher::Builtin);
        }
        let (patience, options) = (Duration::from_secs_f64(self.timeout), &self.engine_options());
        let settings =
            Settings { name: &self.teacher, hash_megabytes: self.hash, patience, options };
        let engine = Engine::start(context.program("teacher")?, &settings, context)?;
        Ok(Teacher::Uci(Box::new(engine)))
    }

    /// Every position of one game. It depends on nothing but the seed, the split and its number.
    fn play(
        &self,
        split: &Split,
        number: usize,
        teacher: &mut Teacher,
        context: &Context,
    ) -> Result<Vec<LabelledPosition>, StageError> {
        let mut random = Stream::new(self.seed, &format!("{} game", split.name), number as u64);
        let game = format!("{}-{number}", split.name);
        let (mut position, mut rows) = (Position::default(), Vec::new());
        while rows.len() < self.plies && !position.is_over() {
            if context.monitor.interrupted() {
                return Err(StageError::Interrupted);
            }
            let advice = teacher.advise(&position, self.nodes, context)?;
            rows.push(LabelledPosition {
                id: format!("{game}-{}", rows.len()),
                game: game.clone(),
                position: position.clone(),
                label: advice.best,
                value: Some(advice.value()),
            });
            let legal = position.legal_moves();
            let at_random = random.uniform() < self.random_moves;
            position.play(if at_random {
                legal[random.below(legal.len())]
            } else {
                advice.best
            })?;
        }
        Ok(rows)
    }

    /// The positions of the given games, in order. Each teacher takes the next game that is free.
    fn play_round(
        &self,
        split: &Split,
        games: std::ops::Range<usize>,
        teachers: &mut [Teacher],
        context: &Context,
    ) -> Result<Vec<LabelledPosition>, StageError> {
        let next = AtomicUsize::new(games.start);
        let work = |teacher: &mut Teacher| {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let play = |number| {
                let game = self.play(split, number, teacher, context);
                (number, game.inspect_err(|_| next.store(games.end, Ordering::Relaxed)))
            };
            numbers.take_while(|number| *number < games.end).map(play).collect::<Vec<_>>()
        };
        let played: BTreeMap<_, _> = std::thread::scope(|scope| {
            let workers: Vec<_> = teachers.iter_mut().map(|t| scope.spawn(|| work(t))).collect();
            let finished = workers.into_iter().map(|worker| worker.join());
            finished
                .flat_map(|games| games.unwrap_or_else(|p| std::panic::resume_unwind(p)))
                .collect()
        });
        Ok(played.into_values().collect::<Result<Vec<_>, _>>()?.concat())
    }
}

fn excluded(context: &Context) -> Result<BTreeSet<State>, StageError> {
    let rows = context.optional("exclude").map_or(Ok(Vec::new()), LabelledPosition::read);
    let rows = rows.map_err(|error| error.at("port `exclude`"))?;
    Ok(rows.iter().map(|row| row.position.state()).collect())
}

impl Stage for SelfPlay {
    const DECLARATION: Declaration =
        Declaration::new("chess.selfplay", Phase::Data, Level::Replay, env!("ARBITER_CODE"))
            .parallel();

    fn ports(&self) -> Ports {
        let ports =
            self.engine_options().add_ports(Ports::new().optional("exclude", PortType::Table));
        ports.output("train", PortType::Table).output("dev", PortType::Table)
    }

    fn flow(&self) -> Flow {
        Flow::mixing().only("train", &[]).only("dev", &[])
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems: Vec<_> = [
            ParamProblem::outside("nodes", self.nodes, 1..=100_000_000),
            ParamProblem::outside("train", self.train, 1..=2_000_000),
            ParamProblem::outside("dev", self.dev, 1..=2_000_000),
            ParamProblem::outside("train_games", self.train_games, 1..=1_000_000),
            ParamProblem::outside("dev_games", self.dev_games, 1..=1_000_000),
            ParamProblem::outside("plies", self.plies, 1..=1000),
            ParamProblem::outside("random_moves", self.random_moves, 0.0..=1.0),
            ParamProblem::outside("hash", self.hash, 1..=4096),
            ParamProblem::outside("timeout", self.timeout, 0.1..=3600.0),
        ]
        .into_iter()
        .flatten()
        .collect();
        for split in self.splits() {
            let Split { name, positions, games } = split;
            if problems.is_empty() && positions > games * self.plies {
                let message = format!(
                    "`{name}` asks for {positions} positions, more than {games} games of {} plies hold",
                    self.plies
                );
                problems.push(ParamProblem::new(name, message).with_hint(split.advice()));
            }
        }
        problems.extend(self.engine_options().problems("", self.teacher != BUILTIN, &["exclude"]));
        problems
    }

    fn programs(&self) -> Vec<&'static str> {
        if self.teacher == BUILTIN { Vec::new() } else { vec!["teacher"] }
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let mut seen = excluded(context)?;
        let barred = seen.len();
        let teachers = (0..context.cores.clamp(1, ROUND)).map(|_| self.hire(context));
        let mut teachers = teachers.collect::<Result<Vec<_>, _>>()?;
        for split in self.splits() {
            let (mut rows, mut played) = (Vec::new(), 0);
            while rows.len() < split.positions {
                context.advance((seen.len() - barred) as u64, (self.train + self.dev) as u64)?;
                let missing = split.positions - rows.len();
                // No fewer games could supply what is missing, so none is played in vain.
                let round = missing.div_ceil(self.plies).min(ROUND).min(split.games - played);
                if round == 0 {
                    let Split { name, positions, games } = split;
                    let found = rows.len();
                    return Err(StageError::new(format!(
                        "{games} games gave {found} new positions, but `{name}` asks for {positions}"
                    ))
                    .with_hint(split.advice()));
                }
                let games = played..played + round;
                let fresh = self.play_round(&split, games, &mut teachers, context)?.into_iter();
                rows.extend(fresh.filter(|row| seen.insert(row.position.state())).take(missing));
                played += round;
            }
            LabelledPosition::write(&rows, context.output(split.name)?)?;
        }
        Ok(())
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let (mut broken, excluded) = (Vec::new(), excluded(context)?);
        let (mut earlier_games, mut earlier_states) = (BTreeSet::new(), BTreeSet::new());
        for Split { name, positions, games: most_games } in self.splits() {
            let rows = match LabelledPosition::read(context.output(name)?) {
                Ok(rows) => rows,
                Err(error) => {
                    broken.push(format!("`{name}`: {error}"));
                    continue;
                }
            };
            if rows.len() != positions {
                broken.push(format!("`{name}` has {} positions, not {positions}", rows.len()));
            }
            let games: BTreeSet<String> = rows.iter().map(|row| row.game.clone()).collect();
            if games.len() > most_games {
                broken.push(format!("`{name}` has {} games, more than {most_games}", games.len()));
            }
            let mut states = BTreeSet::new();
            let mut first = |fault: &str, test: &mut dyn FnMut(&LabelledPosition) -> bool| {
                let row = rows.iter().filter(|row| test(row)).reduce(|first, _| first);
                broken.extend(
                    row.map(|row| format!("`{name}` position {} {fault}", quoted(&row.id))),
                );
            };
            first("has no value", &mut |row| row.value.is_none());
            first("repeats an earlier state", &mut |row| !states.insert(row.position.state()));
            first("is from a game of `train`", &mut |row| earlier_games.contains(&row.game));
            first("has a state that is also in `train`", &mut |row| {
                earlier_states.contains(&row.position.state())
            });
            first("has a state that is also in `exclude`", &mut |row| {
                excluded.contains(&row.position.state())
            });
            (earlier_games, earlier_states) = (games, states);
        }
        Ok(broken)
    }
}
