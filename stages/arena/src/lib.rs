//! Games between chess players for Arbiter: the arena, its records and its results.

use arbiter_stage::Kind;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    Vec::new()
}
