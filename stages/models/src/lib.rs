//! Model, training and prediction kinds.

/// The kinds of this family.
pub fn kinds() -> Vec<arbiter_stage::Kind> {
    Vec::new()
}
