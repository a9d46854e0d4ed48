//! Games between chess players for Arbiter: the arena, its records and its results.
//!
//! Playing needs a model or an engine, so only the higher audit levels repeat it. The default audit
//! replays the stored moves instead, and derives every ending and every score from them.

mod clock;
mod compare;
mod contest;
mod game;
mod limits;
mod live;
#[cfg(feature = "models")]
mod model;
#[cfg(not(feature = "models"))]
mod model {
    use arbiter_stage::{Context, StageError};

    use crate::live::{Answer, LiveGame};

    pub enum MovePredictor {}

    pub fn load(_: &str, _: &Context) -> Result<MovePredictor, StageError> {
        Err(arbiter_learn::without_burn())
    }

    pub fn answer(model: &MovePredictor, _: &[&LiveGame]) -> Result<Vec<Answer>, StageError> {
        match *model {}
    }
}
mod config;
mod pgn;
mod play;
mod players;
mod plies;
mod record;
mod rules;
mod running;
mod score;

use arbiter_stage::Kind;
pub use limits::LONGEST_NAME;
pub use plies::copy_game;

/// The players that need neither a checkpoint nor a program.
pub const BUILT_IN_PLAYERS: [&str; 3] = ["material", "random", "builtin"];

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<contest::Contest<true>>(),
        Kind::of::<contest::Contest<false>>(),
        Kind::of::<score::Score>(),
        Kind::of::<plies::OneGame>(),
    ]
}
