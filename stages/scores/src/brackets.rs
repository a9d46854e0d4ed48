//! Lists that a cell of text spells out.

use std::borrow::Cow;

/// The items within brackets, as Python, NumPy and JSON write them: `['a b', "c"]` or `[0.1 0.2]`.
/// Each comes with whether it was in quotes. None if the cell is no such list.
pub(crate) fn bracketed(cell: &str) -> Option<Vec<(Cow<'_, str>, bool)>> {
    let within = |[open, close]: [char; 2]| cell.strip_prefix(open)?.strip_suffix(close);
    // Round and curly brackets may be part of a label, unless a quote or nothing follows.
    let is_python = |rest: &&str| rest.is_empty() || rest.starts_with(['\'', '"']);
    let python = || within(['(', ')']).or_else(|| within(['{', '}'])).filter(is_python);
    let (mut rest, mut items) = (within(['[', ']']).or_else(python)?, Vec::new());
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        let Some(first) = rest.chars().next() else { return Some(items) };
        let end = if matches!(first, '\'' | '"') {
            let mut is_escaped = false;
            let closes = |c: char| {
                let closes = c == first && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                closes
            };
            let end = rest[1..].find(closes)? + 2;
            items.push((unquoted(&rest[..end]), true));
            end
        } else {
            let end = rest.find(',').unwrap_or(rest.len());
            items.push((Cow::Borrowed(rest[..end].trim_end()), false));
            end
        };
        rest = &rest[end..];
    }
}

fn unquoted(literal: &str) -> Cow<'_, str> {
    let text = &literal[1..literal.len() - 1];
    if !text.contains('\\') {
        return Cow::Borrowed(text);
    }
    Cow::Owned(
        serde_json::from_str(literal)
            .unwrap_or_else(|_| text.replace("\\'", "'").replace("\\\\", "\\")),
    )
}
