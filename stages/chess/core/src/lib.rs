//! Chess positions, teachers, puzzles and move scores.

mod attempt;
mod bands;
mod calibrate;
mod compare;
mod encoding;
mod facts;
mod labelled;
pub mod material;
mod position;
mod predictions;
mod puzzle;
mod score;
mod selfplay;
mod solved;
pub mod teacher;
mod upright;
mod vocabulary;

use arbiter_stage::Kind;
pub use calibrate::{CALIBRATE, read_temperature};
pub use encoding::INPUT_COUNT;
pub use facts::{Analysis, Details, Fact, FactColumns, Facts};
pub use labelled::LabelledPosition;
pub use position::{ChessError, Position, State};
pub use predictions::MovePrediction;
pub use puzzle::{HoldOut, Puzzle, Puzzles};
pub use vocabulary::{MOVE_COUNT, Move, VOCABULARY_SHA256};

pub use shakmaty;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<selfplay::SelfPlay>(),
        Kind::of::<puzzle::ReadPuzzles>(),
        Kind::of::<puzzle::Answers>(),
        Kind::of::<puzzle::Lines>(),
        Kind::of::<score::Score>(),
        Kind::of::<solved::Solved>(),
        Kind::of::<score::Baselines>(),
        Kind::of::<compare::Compare>(),
        Kind::of::<calibrate::Calibrate>(),
    ]
}
