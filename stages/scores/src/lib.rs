//! Kinds that score stored predictions and decide gates.

/// The kinds of this family.
pub fn kinds() -> Vec<arbiter_stage::Kind> {
    Vec::new()
}
