//! Charts, report tables and the report page.

/// The kinds of this family.
pub fn kinds() -> Vec<arbiter_stage::Kind> {
    Vec::new()
}
