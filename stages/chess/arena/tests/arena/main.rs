//! Matches, their records, their scores and PGN.

mod bench;
mod endings;
mod forgeries;
mod matches;
#[cfg(feature = "models")]
mod models;
mod pgn;
mod scores;
