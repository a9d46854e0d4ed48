//! Tests of chess positions, teachers, puzzles and move scores.

mod answers;
mod calibration;
mod details;
mod engines;
mod facts;
mod fixtures;
mod lines;
mod positions;
mod puzzles;
mod scores;
mod selfplay;
