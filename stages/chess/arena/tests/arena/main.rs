//! Matches, their records, their scores and PGN.

mod endings;
mod fixtures;
mod forgeries;
mod matches;
#[cfg(feature = "models")]
mod models;
mod pgn;
mod scores;
