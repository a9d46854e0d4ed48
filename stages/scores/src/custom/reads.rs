//! Which columns of the truth a script reads, as far as its text shows.

use regex::Regex;

/// The columns that `script` takes from the first argument of `score`, as `truth.NAME` or
/// `truth["NAME"]`. None if the row is also used in another way, such as by a function of the
/// script's own, and so may have any column read. Beside `target`, no other holds answers.
pub(super) fn of_truth(script: &str) -> Vec<String> {
    let pattern = |text: &str| Regex::new(text).expect("it is valid");
    let script = pattern(r"(?s)//[^\n]*|/\*.*?\*/").replace_all(script, " ");
    let Some(head) = pattern(r"\bfn\s+score\s*\(\s*([A-Za-z0-9_]{1,100})\s*,").captures(&script)
    else {
        return Vec::new();
    };
    let uses =
        pattern(&format!(r#"\b{}\b(?:\s*\.\s*(\w+)\s*(\()?|\s*\[\s*"([^"\\]*)"\s*\])?"#, &head[1]));
    let column = |found: regex::Captures| {
        let name = found.get(1).filter(|_| found.get(2).is_none()).or(found.get(3))?;
        Some(name.as_str().to_owned())
    };
    let body = &script[head.get(0).map_or(0, |head| head.end())..];
    let columns = Vec::from_iter(uses.captures_iter(body).map(column));
    if columns.iter().flatten().any(|name| name == "target") {
        return vec!["target".to_owned()];
    }
    columns.into_iter().collect::<Option<_>>().unwrap_or_default()
}
