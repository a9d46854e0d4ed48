//! Columns that name rows, told by their names.

/// Whether a column is named as pandas names an index that it was told to keep.
pub(crate) fn is_named_like_an_index(name: &str) -> bool {
    let lower = name.to_lowercase();
    matches!(lower.as_str(), "index" | "level_0") || lower.starts_with("unnamed: ")
}

/// Whether a column is named as ids are, such as `patient_id` or `PassengerId`, or as an index.
pub fn is_named_like_an_id(name: &str) -> bool {
    let lower = name.to_lowercase();
    let before = |end: &str| name.strip_suffix(end).and_then(|rest| rest.chars().next_back());
    lower == "id"
        || is_named_like_an_index(name)
        || lower.strip_suffix("id").is_some_and(|rest| rest.ends_with(['_', ' ', '.', '-']))
        || before("Id").or(before("ID")).is_some_and(char::is_lowercase)
}
