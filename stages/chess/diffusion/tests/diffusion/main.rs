//! Tokens, noise processes, validity and scores.

mod fixtures;
mod process;
mod scores;
mod tokens;
mod validity;
