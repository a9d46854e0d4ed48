//! Column names and users' text, compared and quoted in messages.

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

/// A name for a level of pandas' index that has none, which joins those `taken`.
pub(super) fn index_name(taken: &mut Vec<String>) -> String {
    let levels = (0..).map(|level| format!("level_{level}"));
    let mut names = std::iter::once("index".to_owned()).chain(levels);
    let name = names.find(|name| !taken.iter().any(|it| it.eq_ignore_ascii_case(name)));
    taken.extend(name.clone());
    name.unwrap_or_default()
}

pub(super) fn not_utf8(line: u64, bytes: &[u8]) -> StageError {
    let start = bytes.utf8_chunks().next().map_or(0, |it| it.valid().len()).saturating_sub(20);
    let near = String::from_utf8_lossy(&bytes[start..bytes.len().min(start + 40)]);
    StageError::new(format!("line {line} is not UTF-8, near {}", quoted(&near))).with_hint(
        "save the file as UTF-8, or read it with `table.read` and `encoding: windows-1252`",
    )
}

pub(super) fn too_long(line: u64) -> StageError {
    StageError::new(format!("line {line} is longer than the limit of 16 MiB"))
        .with_hint("look for a quote that is never closed")
}
