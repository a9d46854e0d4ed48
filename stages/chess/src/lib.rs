//! Chess positions, teachers, puzzles and move scores.

/// The kinds of this family.
pub fn kinds() -> Vec<arbiter_stage::Kind> {
    Vec::new()
}
