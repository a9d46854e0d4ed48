//! Tests of chess positions, teachers, puzzles and move scores.

mod answers;
mod bench;
mod calibration;
mod engines;
mod facts;
mod positions;
mod puzzles;
mod scores;
mod selfplay;
