//! Generated chess positions for Arbiter: tokens, noise processes, validity and scores.

use arbiter_stage::Kind;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    Vec::new()
}
