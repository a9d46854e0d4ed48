//! Tests of chess positions, teachers, puzzles and move scores.

mod answers;
mod calibration;
mod engines;
mod facts;
mod fixtures;
mod positions;
mod puzzles;
mod scores;
mod selfplay;
