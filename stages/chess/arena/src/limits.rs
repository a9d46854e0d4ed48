//! The sizes that a match may have.

/// The most characters in the name of a player.
pub const LONGEST_NAME: usize = 100;

/// The most games in one match.
pub(crate) const MOST_GAMES: usize = 20_000;

/// The longest game, in plies.
pub(crate) const MOST_PLIES: usize = 2_000;
