//! Kinds that read, sample, split and check tables.

/// The kinds of this family.
pub fn kinds() -> Vec<arbiter_stage::Kind> {
    Vec::new()
}
