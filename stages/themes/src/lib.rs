//! Puzzle themes and openings for Arbiter: labels, reflection and what a classifier sees.

use arbiter_stage::Kind;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    Vec::new()
}
