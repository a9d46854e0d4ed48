//! Material, and the phase of the game that it implies.

use std::fmt;
use std::str::FromStr;

use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Tokens;

/// A phase of the game, told by the material of both sides together.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum GamePhase {
    /// Material of 60 or more.
    Opening,
    /// Material from 30 to 59.
    Middlegame,
    /// Material below 30.
    Endgame,
}

impl GamePhase {
    /// The phases in order, so that `ALL[phase as usize]` is `phase`.
    pub const ALL: [Self; 3] = [Self::Opening, Self::Middlegame, Self::Endgame];

    /// Its name in plans, tables and metrics.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Opening => "opening",
            Self::Middlegame => "middlegame",
            Self::Endgame => "endgame",
        }
    }
}

impl fmt::Display for GamePhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for GamePhase {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|phase| phase.name() == name).ok_or_else(|| {
            format!("{} is not a phase: use opening, middlegame or endgame", quoted(name))
        })
    }
}

impl Tokens {
    /// White's material and Black's, at 1 a pawn, 3 a knight or bishop, 5 a rook and 9 a queen.
    pub fn material(&self) -> [i64; 2] {
        const WORTH: [i64; 6] = [0, 9, 5, 3, 3, 1];
        let mut material = [0; 2];
        for token in self.0[..Self::SQUARES].iter().filter(|token| (1..=12).contains(*token)) {
            let piece = usize::from(token - 1);
            material[piece / 6] += WORTH[piece % 6];
        }
        material
    }

    /// The phase of the game. A square whose token means nothing counts as empty.
    pub fn phase(&self) -> GamePhase {
        match self.material().iter().sum::<i64>() {
            60.. => GamePhase::Opening,
            30.. => GamePhase::Middlegame,
            _ => GamePhase::Endgame,
        }
    }
}
