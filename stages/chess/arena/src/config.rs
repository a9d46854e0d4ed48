//! The settings of a match: the games that it consists of, and whether a record keeps to them.

use std::collections::BTreeSet;
use std::time::Duration;

use arbiter_chess::teacher::EngineOptions;
use arbiter_chess::{Move, Position};
use arbiter_stage::{StageError, Stream};
use shakmaty::{ByColor, Color, Outcome};

use crate::clock::TimeControl;
use crate::game::{Game, Ply, Step};
use crate::players::Sort;
use crate::rules::{Ending, Referee};

/// How often an opening is drawn before one is accepted that is short or has been used.
const ATTEMPTS: usize = 16;

/// One of a match's two players.
pub(crate) struct PlayerConfig {
    /// The parameter that names it, which is also the port of its checkpoint.
    pub role: &'static str,
    pub sort: Sort,
    pub name: String,
    pub nodes: u32,
    pub options: EngineOptions,
}

/// The port of the temperature for the model in a role.
pub(crate) fn calibration(role: &str) -> String {
    format!("{role}_calibration")
}

/// A match's parameters, parsed.
pub(crate) struct MatchConfig {
    /// The player, and the opponent.
    pub entrants: [PlayerConfig; 2],
    pub games: usize,
    pub start: Position,
    pub opening_plies: usize,
    pub plies: usize,
    pub claims: bool,
    pub control: Option<TimeControl>,
    pub seed: u64,
    pub hash_megabytes: u32,
    pub patience: Duration,
}

impl MatchConfig {
    /// Every game of the match, as it stands after its opening.
    pub fn schedule(&self) -> Vec<Game> {
        let mut games = Vec::with_capacity(self.games + 1);
        for (index, moves) in self.openings().into_iter().enumerate() {
            for player in [Color::White, Color::Black] {
                let name = |side| self.entrants[usize::from(side != player)].name.clone();
                games.push(Game {
                    number: games.len() + 1,
                    opening: index + 1,
                    player,
                    names: ByColor::new_with(name),
                    start: self.start.clone(),
                    claims: self.claims,
                    control: self.control,
                    opening_plies: moves.len(),
                    plies: moves.iter().copied().map(Ply::plain).collect(),
                    ending: Ending::PlyLimit,
                    result: Outcome::Unknown,
                });
            }
        }
        games.truncate(self.games);
        games
    }

    /// Lines of uniform moves that end no game and, as far as there are enough, lead to different
    /// positions. A longer match begins with the openings of a shorter one.
    fn openings(&self) -> Vec<Vec<Move>> {
        let mut used = BTreeSet::new();
        let draw = |index: usize| {
            let mut stream = Stream::new(self.seed, "arena opening", index as u64);
            let mut longest = Vec::new();
            for _ in 0..ATTEMPTS {
                let (mut referee, mut moves) = (Referee::new(&self.start, self.claims), Vec::new());
                while moves.len() < self.opening_plies {
                    let legal = referee.position().legal_moves();
                    let Some(&drawn) = legal.get(stream.below(legal.len())) else { break };
                    if referee.play(drawn).is_err() || referee.ending().is_some() {
                        break;
                    }
                    moves.push(drawn);
                }
                if moves.len() == self.opening_plies && used.insert(referee.position().state()) {
                    return moves;
                }
                longest = std::cmp::max_by_key(longest, moves, Vec::len);
            }
            longest
        };
        (0..self.games.div_ceil(2)).map(draw).collect()
    }

    /// Who makes the ply at `index` of a game.
    pub fn mover(&self, game: &Game, index: usize) -> &PlayerConfig {
        &self.entrants[usize::from(game.mover(index) != game.player)]
    }

    /// The ways in which `games` are not this match, one sentence for each game at most.
    pub fn violations(&self, games: &[Game]) -> Vec<String> {
        if games.len() != self.games {
            return vec![format!("the record has {} games, not {}", games.len(), self.games)];
        }
        let pairs = games.iter().zip(self.schedule());
        let faults = pairs.filter_map(|(game, scheduled)| self.confirm(game, &scheduled).err());
        faults.map(|fault| fault.to_string()).collect()
    }

    fn confirm(&self, game: &Game, scheduled: &Game) -> Result<(), StageError> {
        let fault = |message: &str| Err(StageError::new(message).at(scheduled.place()));
        let has_opening = game.opening_plies == scheduled.opening_plies
            && game.plies.starts_with(&scheduled.plies);
        for (holds, what) in [
            ((game.number, game.opening) == (scheduled.number, scheduled.opening), "number"),
            (game.player == scheduled.player, "choice of colours"),
            (game.names == scheduled.names, "pair of names"),
            (game.start.fen() == scheduled.start.fen(), "start position"),
            (game.claims == scheduled.claims, "rule on claims"),
            (game.control == scheduled.control, "clock"),
            (has_opening, "opening"),
        ] {
            if !holds {
                return fault(&format!("its {what} is not the one that the plan gives"));
            }
        }
        game.replay(|step| self.confirm_move(game, &step))?;
        let (length, next) = (game.plies.len(), self.mover(game, game.plies.len()));
        match game.ending {
            _ if length > self.plies => fault("it goes past the ply limit"),
            Ending::PlyLimit if length < self.plies => fault("it stops before the ply limit"),
            ending if ending.is_forfeit() && length == self.plies => {
                fault("it is forfeited at the ply limit, where it is unfinished")
            }
            Ending::IllegalMove | Ending::Crash if next.sort != Sort::Engine => {
                fault("only an engine can crash or choose an illegal move")
            }
            _ => Ok(()),
        }
    }

    fn confirm_move(&self, game: &Game, step: &Step) -> Result<(), StageError> {
        if step.index < game.opening_plies {
            return Ok(());
        }
        let (PlayerConfig { sort, role, .. }, played) =
            (self.mover(game, step.index), step.ply.played);
        if step.ply.candidates.is_empty() == (*sort == Sort::Model) {
            return Err(StageError::new("a model's moves have probabilities, and no others do"));
        }
        let Sort::Rule(rule) = sort else { return Ok(()) };
        match rule.choose(step.before, self.seed, game.number, step.index) {
            Some(due) if due != played => {
                Err(StageError::new(format!("the {role} must play {due}, not {played}")))
            }
            _ => Ok(()),
        }
    }
}
