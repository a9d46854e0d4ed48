//! Tokens, noise processes, validity and scores.

mod lab;
mod process;
mod scores;
mod tokens;
mod validity;
