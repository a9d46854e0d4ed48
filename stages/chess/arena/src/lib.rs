//! Games between chess players for Arbiter: the arena, its records and its results.
//!
//! Playing needs a model or an engine, so only the higher audit levels repeat it. The default audit
//! replays the stored moves instead, and derives every ending and every score from them.

mod clock;
mod compare;
mod contest;
mod game;
mod pgn;
mod play;
mod players;
mod plies;
mod record;
mod rules;
mod score;
mod seat;
mod terms;

use arbiter_stage::Kind;
pub use plies::copy_game;

const CODE: &str = env!("ARBITER_CODE");

/// The players that need neither a checkpoint nor a program.
pub const BUILT_IN_PLAYERS: [&str; 3] = ["material", "random", "builtin"];
/// The most characters in the name of a player.
pub const LONGEST_NAME: usize = 100;
/// The most games in one match.
const MOST_GAMES: usize = 20_000;
/// The longest game, in plies.
const MOST_PLIES: usize = 2_000;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<contest::Contest<true>>(),
        Kind::of::<contest::Contest<false>>(),
        Kind::of::<score::Score>(),
        Kind::of::<plies::OneGame>(),
    ]
}
