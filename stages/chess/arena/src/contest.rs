//! `arena.play` and `arena.engines`: a match between two players.
//!
//! They are two kinds because a kind declares its audit level, and whether it needs burn and a
//! device, whatever its parameters.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use arbiter_chess::Position;
use arbiter_chess::teacher::{EngineOptions, OptionValue};
use arbiter_stage::{
    Comparison, Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::clock::TimeControl;
use crate::config::{MatchConfig, PlayerConfig, calibration};
use crate::limits::{LONGEST_NAME, MOST_GAMES, MOST_PLIES};
use crate::players::Sort;
use crate::rules::Referee;
use crate::{compare, pgn, play, record};

const PGN: &str = "games.pgn";
const ROLES: [&str; 2] = ["player", "opponent"];
/// The most plies that all games of a match together may reach.
const MOST_PLIES_IN_ALL: usize = 3_000_000;

const WITH_MODELS: &str = "\
Plays a match of chess in which one or both players are models.

A model reads its checkpoint from the port `player` or `opponent`, and plays its most probable move.
The port `player_calibration` or `opponent_calibration` may give it the `metrics` of a
`chess.calibrate`, whose temperature changes the stored probabilities but no move.
Each seeded opening is played with both colours. Writes `games`, a table with a row for each game,
and `games.pgn`. A game stopped at the ply limit is unfinished (`*`). The default audit replays
every move, and confirms the openings, the endings, the results and the moves of `material` and
`random`.";

const WITHOUT_MODELS: &str = "\
Plays a match of chess among engines and built-in players.

It is `arena.play` without models, so it also runs in a build without them. Writes `games`, a table
with a row for each game, and `games.pgn`.";

#[derive(Serialize, Deserialize, JsonSchema)]
// A bare `default` is more than serde can derive for a type with a constant.
#[serde(default = "Contest::<MODELS>::default", deny_unknown_fields)]
#[schemars(description = description(MODELS))]
pub(crate) struct Contest<const MODELS: bool> {
    /// The side that `arena.score` scores: `model`; `material`, which mates or else gains the most
    /// material in one move; `random`; `builtin`, a small search; or a UCI engine's name or path.
    player: String,
    /// The other side: any word that `player` takes.
    opponent: String,
    /// What the games call the player. By default, `player` without its folders.
    player_name: Option<String>,
    /// What the games call the opponent. By default, `opponent` without its folders.
    opponent_name: Option<String>,
    /// How many games: an even number, or 1. The player has White in the odd ones.
    games: usize,
    /// How many plies of each opening are drawn at random.
    opening_plies: usize,
    /// The most plies in a game, the opening included. A game that reaches it is unfinished.
    plies: usize,
    /// The FEN of the position before the opening. By default, the start position.
    start: Option<String>,
    /// Whether a third repetition or fifty quiet moves end a game, as if claimed at once. If not,
    /// the fifth repetition or seventy-five do.
    claims: bool,
    /// The seed of the openings, and of the choices of `material` and `random`.
    seed: u64,
    /// How many nodes `builtin` searches for a move, and an engine that is not on the clock.
    nodes: u32,
    /// How many nodes the opponent searches for a move. By default, `nodes`.
    opponent_nodes: Option<u32>,
    /// Each side's time for a game, in seconds. By default there is no clock; games on one are not
    /// reproducible.
    clock: Option<f64>,
    /// The seconds that each move adds to the clock.
    increment: f64,
    /// The size of an engine's hash table, in megabytes.
    hash: u32,
    /// How many seconds an engine may take over an answer off the clock before the node fails.
    timeout: f64,
    /// The UCI options of an engine that is the player, by name: `{ Skill Level: 5 }`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    player_options: BTreeMap<String, OptionValue>,
    /// Its options that take a path, each with the port under `in` that reads its file or folder:
    /// `{ EvalFile: net }`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    player_files: BTreeMap<String, String>,
    /// The UCI options of an engine that is the opponent.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    opponent_options: BTreeMap<String, OptionValue>,
    /// Its options that take a path, each with its port.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    opponent_files: BTreeMap<String, String>,
}

impl<const MODELS: bool> Default for Contest<MODELS> {
    fn default() -> Self {
        Self {
            player: if MODELS { "model" } else { "builtin" }.to_owned(),
            opponent: "material".to_owned(),
            player_name: None,
            opponent_name: None,
            games: 200,
            opening_plies: 4,
            plies: 300,
            start: None,
            claims: true,
            seed: 0,
            nodes: 2000,
            opponent_nodes: None,
            clock: None,
            increment: 0.0,
            hash: 16,
            timeout: 30.0,
            player_options: BTreeMap::new(),
            player_files: BTreeMap::new(),
            opponent_options: BTreeMap::new(),
            opponent_files: BTreeMap::new(),
        }
    }
}

impl<const MODELS: bool> Contest<MODELS> {
    /// The parameters that name a player of this sort.
    fn roles(&self, sort: Sort) -> Vec<&'static str> {
        let roles = [("player", &self.player), ("opponent", &self.opponent)].into_iter();
        roles.filter(|(_, word)| Sort::of(word) == sort).map(|(role, _)| role).collect()
    }

    fn engine_options(&self, role: &str) -> EngineOptions {
        let (values, files) = match role {
            "player" => (&self.player_options, &self.player_files),
            _ => (&self.opponent_options, &self.opponent_files),
        };
        EngineOptions { values: values.clone(), files: files.clone() }
    }

    fn start(&self) -> Result<Position, StageError> {
        let start = self.start.as_deref().map(Position::from_fen).transpose()?.unwrap_or_default();
        match Referee::new(&start, self.claims).ending() {
            Some(ending) => Err(StageError::new(format!("it has ended by `{}`", ending.name()))),
            None => Ok(start),
        }
    }

    fn config(&self) -> Result<MatchConfig, StageError> {
        // A path is not in the key, so it must not reach an output.
        let entrant = |role, word: &str, name: &Option<String>, nodes| PlayerConfig {
            role,
            sort: Sort::of(word),
            name: name.as_deref().or(word.rsplit('/').next()).unwrap_or(word).to_owned(),
            nodes,
            options: self.engine_options(role),
        };
        let opponent_nodes = self.opponent_nodes.unwrap_or(self.nodes);
        Ok(MatchConfig {
            entrants: [
                entrant("player", &self.player, &self.player_name, self.nodes),
                entrant("opponent", &self.opponent, &self.opponent_name, opponent_nodes),
            ],
            games: self.games,
            start: self.start()?,
            opening_plies: self.opening_plies,
            plies: self.plies,
            claims: self.claims,
            control: self.clock.and_then(|initial| TimeControl::new(initial, self.increment)),
            seed: self.seed,
            hash_megabytes: self.hash,
            patience: Duration::from_secs_f64(self.timeout),
        })
    }

    fn ranges(&self) -> Vec<ParamProblem> {
        let (nodes, longest) = (|| 1..=100_000_000, TimeControl::LONGEST);
        let problems = [
            ParamProblem::outside("games", self.games, 1..=MOST_GAMES),
            ParamProblem::outside("plies", self.plies, 1..=MOST_PLIES),
            ParamProblem::outside("opening_plies", self.opening_plies, 0..=self.plies.min(40)),
            ParamProblem::outside("nodes", self.nodes, nodes()),
            self.opponent_nodes.and_then(|it| ParamProblem::outside("opponent_nodes", it, nodes())),
            self.clock.and_then(|it| ParamProblem::outside("clock", it, 0.001..=longest)),
            ParamProblem::outside("increment", self.increment, 0.0..=longest),
            ParamProblem::outside("hash", self.hash, 1..=4096),
            ParamProblem::outside("timeout", self.timeout, 0.1..=3600.0),
        ];
        problems.into_iter().flatten().collect()
    }
}

const fn description(has_models: bool) -> &'static str {
    if has_models { WITH_MODELS } else { WITHOUT_MODELS }
}

impl<const MODELS: bool> Stage for Contest<MODELS> {
    const DECLARATION: Declaration = if MODELS {
        Declaration::new("arena.play", Phase::Model, Level::Models, env!("ARBITER_CODE"))
            .parallel()
            .on_device()
            .with_backend(arbiter_learn::BACKEND)
            .unavailable(arbiter_learn::WITHOUT_BURN)
    } else {
        Declaration::new("arena.engines", Phase::Data, Level::Replay, env!("ARBITER_CODE"))
            .parallel()
    };

    fn ports(&self) -> Ports {
        let ports = Ports::new().output("games", PortType::Table).output(PGN, PortType::File);
        let models = self.roles(Sort::Model).into_iter();
        let ports = models.fold(ports, |ports, role| {
            ports.input(role, PortType::Checkpoint).optional(&calibration(role), PortType::Metrics)
        });
        ROLES.iter().fold(ports, |ports, role| self.engine_options(role).add_ports(ports))
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = self.ranges();
        let is_too_long = problems.is_empty() && self.games * self.plies > MOST_PLIES_IN_ALL;
        let mut refuse = |is_wrong: bool, param: &str, message: &str, hint: &str| {
            problems.extend(is_wrong.then(|| ParamProblem::new(param, message).with_hint(hint)));
        };
        let (models, is_odd) = (self.roles(Sort::Model), self.games > 1 && self.games % 2 == 1);
        refuse(
            is_too_long,
            "games",
            "`games` times `plies` is over 3,000,000",
            "play several matches, with a matrix of seeds",
        );
        refuse(
            is_odd,
            "games",
            "`games` must be even, or 1",
            "each opening is played with both colours",
        );
        refuse(
            self.increment > 0.0 && self.clock.is_none(),
            "increment",
            "there is an `increment` but no `clock`",
            "give `clock` in seconds",
        );
        refuse(
            MODELS && models.is_empty(),
            "player",
            "neither player is a `model`",
            "use the kind `arena.engines`",
        );
        for role in models {
            refuse(
                !MODELS,
                role,
                "`arena.engines` cannot play a `model`",
                "use the kind `arena.play`",
            );
        }
        for (param, word) in [("player", &self.player), ("opponent", &self.opponent)] {
            let hint = "write `model`, `material`, `random`, `builtin`, or an engine's name";
            refuse(word.trim().is_empty(), param, &format!("`{param}` is empty"), hint);
            // Only a program's file name is recorded, which must not be taken for another player.
            let file = word.rsplit_once('/').map(|(_, file)| file);
            refuse(
                file.is_some_and(|file| Sort::of(file) != Sort::Engine),
                param,
                &format!("`{param}` is an engine with the name of a built-in player"),
                "rename its file",
            );
        }
        for (param, name) in
            [("player_name", &self.player_name), ("opponent_name", &self.opponent_name)]
        {
            let is_long = name.as_ref().is_some_and(|name| name.chars().count() > LONGEST_NAME);
            refuse(
                is_long,
                param,
                &format!("`{param}` is longer than {LONGEST_NAME} characters"),
                "shorten it",
            );
        }
        let (engines, calibrations) = (self.roles(Sort::Engine), ROLES.map(calibration));
        let taken = [ROLES, calibrations.each_ref().map(String::as_str)].concat();
        for role in ROLES {
            let (prefix, is_engine) = (format!("{role}_"), engines.contains(&role));
            problems.extend(self.engine_options(role).problems(&prefix, is_engine, &taken));
        }
        let unusable = self.start().err();
        problems
            .extend(unusable.map(|cause| ParamProblem::new("start", format!("`start`: {cause}"))));
        problems
    }

    fn programs(&self) -> Vec<&'static str> {
        self.roles(Sort::Engine)
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let games = play::play(&self.config()?, context)?;
        record::write(&games, context.output("games")?)?;
        Ok(fs::write(context.output(PGN)?, pgn::write(&games)?)?)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let games = match record::read(context.output("games")?) {
            Ok(games) => games,
            Err(error) => return Ok(vec![format!("`games`: {error}")]),
        };
        let mut broken = self.config()?.violations(&games);
        if broken.is_empty() {
            let (expected, path) = (pgn::write(&games)?, context.output(PGN)?);
            let has_its_size = fs::metadata(path)?.len() == expected.len() as u64;
            if !has_its_size || fs::read(path)? != expected.as_bytes() {
                broken.push(format!("`{PGN}` does not hold the games of the table"));
            }
        }
        Ok(broken)
    }

    fn compare(
        &self,
        port: &str,
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        // The invariants tie the PGN to the table, so the table decides.
        if port == PGN {
            return Ok(Some(Comparison::WithinTolerance("it follows `games`".to_owned())));
        }
        Ok(Some(compare::games(&self.config()?, &record::read(recorded)?, &record::read(rerun)?)))
    }
}
