//! When a game ends, and with what result.

use std::collections::BTreeMap;

use arbiter_chess::{ChessError, Move, Position, State};
use shakmaty::{Color, KnownOutcome, Outcome, Position as _};

/// Why a game stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Mate,
    Stalemate,
    InsufficientMaterial,
    Repetition,
    MoveRule,
    Time,
    IllegalMove,
    Crash,
    PlyLimit,
}

impl Ending {
    pub const ALL: [Self; 9] = [
        Self::Mate,
        Self::Stalemate,
        Self::InsufficientMaterial,
        Self::Repetition,
        Self::MoveRule,
        Self::Time,
        Self::IllegalMove,
        Self::Crash,
        Self::PlyLimit,
    ];

    /// Its name in a table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mate => "mate",
            Self::Stalemate => "stalemate",
            Self::InsufficientMaterial => "insufficient_material",
            Self::Repetition => "repetition",
            Self::MoveRule => "move_rule",
            Self::Time => "time",
            Self::IllegalMove => "illegal_move",
            Self::Crash => "crash",
            Self::PlyLimit => "ply_limit",
        }
    }

    /// Whether the side to move failed to make a move, which the board cannot show.
    pub fn is_forfeit(self) -> bool {
        matches!(self, Self::Time | Self::IllegalMove | Self::Crash)
    }
}

/// Follows a game, and knows what the rules say of it.
#[derive(Clone)]
pub(crate) struct Referee {
    position: Position,
    claims: bool,
    /// How often each position has stood since the last capture or pawn move.
    seen: BTreeMap<State, u32>,
}

impl Referee {
    /// With `claims`, a draw is claimed as soon as the position on the board allows it. A draw that
    /// only the next move would allow is not: the player may have a better move.
    pub fn new(start: &Position, claims: bool) -> Self {
        Self { position: start.clone(), claims, seen: BTreeMap::from([(start.state(), 1)]) }
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    pub fn turn(&self) -> Color {
        self.position.rules().turn()
    }

    pub fn play(&mut self, chosen: Move) -> Result<(), ChessError> {
        self.position.play(chosen)?;
        if self.position.rules().halfmoves() == 0 {
            self.seen.clear();
        }
        *self.seen.entry(self.position.state()).or_default() += 1;
        Ok(())
    }

    /// The ending on the board, if there is one. Where several apply, the order is python-chess's.
    pub fn ending(&self) -> Option<Ending> {
        let board = self.position.rules();
        let (quiet_plies, repetitions) = if self.claims { (100, 3) } else { (150, 5) };
        let is_stuck = board.legal_moves().is_empty();
        Some(if is_stuck && board.is_check() {
            Ending::Mate
        } else if board.is_insufficient_material() {
            Ending::InsufficientMaterial
        } else if is_stuck {
            Ending::Stalemate
        } else if board.halfmoves() >= quiet_plies {
            Ending::MoveRule
        } else if self.seen[&self.position.state()] >= repetitions {
            Ending::Repetition
        } else {
            return None;
        })
    }

    /// The result of a game that stops here. A forfeit is a draw if the other side lacks the
    /// material to mate.
    pub fn result(&self, ending: Ending) -> Outcome {
        let winner = !self.turn();
        let could_win = !self.position.rules().has_insufficient_material(winner);
        match ending {
            Ending::PlyLimit => Outcome::Unknown,
            _ if ending == Ending::Mate || (ending.is_forfeit() && could_win) => {
                Outcome::Known(KnownOutcome::Decisive { winner })
            }
            _ => Outcome::Known(KnownOutcome::Draw),
        }
    }

    /// How a game that stops here ended, as a sentence.
    pub fn describe(&self, ending: Ending) -> String {
        let [mover, other] = [self.turn(), !self.turn()].map(title);
        let forfeit = |what: &str| match self.result(ending).winner() {
            Some(_) => format!("{other} wins: {mover} {what}."),
            None => format!("Draw: {mover} {what}, but {other} cannot mate."),
        };
        match (ending, self.claims) {
            (Ending::Mate, _) => format!("{other} wins by checkmate."),
            (Ending::Stalemate, _) => "Draw by stalemate.".to_owned(),
            (Ending::InsufficientMaterial, _) => "Draw by insufficient material.".to_owned(),
            (Ending::Repetition, true) => "Draw by threefold repetition.".to_owned(),
            (Ending::Repetition, false) => "Draw by fivefold repetition.".to_owned(),
            (Ending::MoveRule, true) => "Draw by the fifty-move rule.".to_owned(),
            (Ending::MoveRule, false) => "Draw by the seventy-five-move rule.".to_owned(),
            (Ending::Time, _) => forfeit("ran out of time"),
            (Ending::IllegalMove, _) => forfeit("chose an illegal move"),
            (Ending::Crash, _) => forfeit("crashed"),
            (Ending::PlyLimit, _) => "Unfinished: stopped at the ply limit.".to_owned(),
        }
    }
}

/// `White` or `Black`.
pub(crate) fn title(side: Color) -> &'static str {
    side.fold_wb("White", "Black")
}
