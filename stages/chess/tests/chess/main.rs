//! Tests of chess positions, teachers, puzzles and move scores.

mod answers;
mod bench;
mod engines;
mod positions;
mod puzzles;
mod scores;
mod selfplay;
