//! Column names and users' values, compared and quoted.

use arbiter_artifacts::{printable, shortened};
use arbiter_stage::StageError;

/// Whether two column names differ only in letter case.
pub(crate) fn same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

/// A user's value in a message: in backticks, shortened, and unable to steer a terminal.
pub fn quoted(value: &str) -> String {
    format!("`{}`", printable(&shortened(value, 60)))
}

pub(super) fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<(), StageError> {
    let mut seen = std::collections::BTreeSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(StageError::new(format!("two columns are named {}", quoted(name)))
            .with_hint("rename one of them")),
        None => Ok(()),
    }
}
