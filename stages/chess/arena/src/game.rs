//! One game, and what must be true of it whoever played it.

use std::time::Duration;

use arbiter_chess::{Move, Position};
use arbiter_stage::StageError;
use shakmaty::san::SanPlus;
use shakmaty::{ByColor, Color, Outcome, Position as _};

use crate::clock::{Clocks, TimeControl};
use crate::limits::MOST_PLIES;
use crate::rules::{Ending, Referee};

/// How many of a model's most probable moves are kept.
pub(crate) const CANDIDATES: usize = 5;

/// A game as it is stored.
#[derive(Clone)]
pub(crate) struct Game {
    /// Its place in the match, from 1.
    pub number: usize,
    /// The number of its opening, from 1. It shares that with the game of the other colours.
    pub opening: usize,
    /// The colour of the match's `player`.
    pub player: Color,
    pub names: ByColor<String>,
    pub start: Position,
    pub claims: bool,
    pub control: Option<TimeControl>,
    /// How many of the plies were drawn rather than chosen.
    pub opening_plies: usize,
    pub plies: Vec<Ply>,
    pub ending: Ending,
    pub result: Outcome,
}

/// One side's move.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Ply {
    pub played: Move,
    /// A model's most probable moves, the highest first. Other players have none.
    pub candidates: Vec<(Move, f32)>,
    /// Zero unless the move was made on the clock.
    pub spent: Duration,
}

impl Ply {
    /// A move of which nothing more is known.
    pub fn plain(played: Move) -> Self {
        Self { played, candidates: Vec::new(), spent: Duration::ZERO }
    }

    fn candidates_are_sound(&self, position: &Position) -> bool {
        let Some((first, _)) = self.candidates.first() else { return true };
        let (legal, all) = (position.legal_moves(), &self.candidates);
        let is_new = |at: usize| all[..at].iter().all(|earlier| earlier.0 != all[at].0);
        *first == self.played
            && all.len() == legal.len().min(CANDIDATES)
            && all.iter().all(|(listed, share)| legal.contains(listed) && *share >= 0.0)
            && (0..all.len()).all(is_new)
            && all.is_sorted_by(|a, b| a.1 >= b.1)
            && all.iter().map(|candidate| candidate.1).sum::<f32>() <= 1.0001
    }
}

/// One ply, as [`Game::replay`] comes to it.
pub(crate) struct Step<'a> {
    /// From 0.
    pub index: usize,
    pub before: &'a Position,
    pub ply: &'a Ply,
    /// The clocks after it.
    pub clocks: Option<Clocks>,
}

impl Game {
    /// Who makes the ply at `index`, counted from 0.
    pub fn mover(&self, index: usize) -> Color {
        self.start.rules().turn() ^ (index % 2 == 1)
    }

    /// Plays the moves again, showing each to `visit`, and gives the referee at the end. It fails
    /// unless every move is legal and in time, and the ending and the result are those of the rules.
    pub fn replay(
        &self,
        mut visit: impl FnMut(Step) -> Result<(), StageError>,
    ) -> Result<Referee, StageError> {
        let fault = |message: String| Err(StageError::new(message).at(self.place()));
        if self.plies.len() > MOST_PLIES {
            return fault(format!("it is longer than the limit of {MOST_PLIES} plies"));
        }
        let mut referee = Referee::new(&self.start, self.claims);
        let mut clocks = self.control.map(Clocks::new);
        for (index, ply) in self.plies.iter().enumerate() {
            let mut step = || {
                if let Some(ending) = referee.ending() {
                    return Err(StageError::new(format!("it had ended by `{}`", ending.name())));
                }
                let before = referee.position().clone();
                let is_in_time = match &mut clocks {
                    Some(clocks) if index >= self.opening_plies => {
                        clocks.charge(referee.turn(), ply.spent)
                    }
                    _ => ply.spent.is_zero(),
                };
                referee.play(ply.played)?;
                if !is_in_time {
                    return Err(StageError::new("the move took more time than there was"));
                }
                if !ply.candidates_are_sound(&before) {
                    return Err(StageError::new("the probabilities do not lead to the move"));
                }
                visit(Step { index, before: &before, ply, clocks })
            };
            step().map_err(|error| error.at(format!("{}, ply {}", self.place(), index + 1)))?;
        }
        let (stated, result) = (self.ending.name(), referee.result(self.ending));
        match referee.ending() {
            Some(ending) if ending != self.ending => {
                fault(format!("it ends by `{}`, not by `{stated}`", ending.name()))
            }
            None if !self.ending.is_forfeit() && self.ending != Ending::PlyLimit => {
                fault(format!("its last position is no `{stated}`"))
            }
            None if self.ending == Ending::Time && self.control.is_none() => {
                fault("it ends by `time`, but has no clock".to_owned())
            }
            _ if result != self.result => {
                fault(format!("its moves give the result {result}, not {}", self.result))
            }
            _ => Ok(referee),
        }
    }

    /// What messages call it.
    pub fn place(&self) -> String {
        format!("game {}", self.number)
    }
}

/// A move in standard algebraic notation, or as it is if it is not legal.
pub(crate) fn san(position: &Position, played: Move) -> String {
    let board = position.rules();
    match played.uci().to_move(board) {
        Ok(legal) => SanPlus::from_move(board.clone(), legal).to_string(),
        Err(_) => played.to_string(),
    }
}

/// What goes before the next move: `12.` for White, `12...` for Black.
pub(crate) fn move_number(position: &Position) -> String {
    let board = position.rules();
    format!("{}{}", board.fullmoves(), board.turn().fold_wb(".", "..."))
}

pub(crate) fn no_such_game(number: usize, count: usize) -> StageError {
    StageError::new(match count {
        0 => "it holds no game".to_owned(),
        _ => format!("there is no game {number}: the last is game {count}"),
    })
}
