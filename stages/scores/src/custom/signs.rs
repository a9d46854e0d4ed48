//! Finds `-x ** 2`. Rhai takes it for `(-x) ** 2`, and mathematics and Python for `-(x ** 2)`.

/// Words after which a `-` is a sign.
const KEYWORDS: [&str; 5] = ["if", "in", "return", "switch", "while"];
/// A longer base is not followed to its start.
const LONGEST_BASE: usize = 1000;

fn is_of_a_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

/// What stands before the operand that `text` ends with, such as `row.x` or `(a - b).abs()`.
fn before_operand(text: &str) -> Option<&str> {
    let mut depth = 0;
    for (at, c) in text.char_indices().rev().take(LONGEST_BASE) {
        match c {
            ')' | ']' => depth += 1,
            '(' | '[' if depth > 0 => depth -= 1,
            _ if depth > 0 || is_of_a_name(c) => {}
            _ => return Some(&text[..at + c.len_utf8()]).filter(|it| it.len() < text.len()),
        }
    }
    None
}

fn ends_with_a_sign(text: &str) -> bool {
    let Some(before) = text.trim_end().strip_suffix('-').map(str::trim_end) else { return false };
    let word = before.rsplit(|c| !is_of_a_name(c)).next().unwrap_or_default();
    KEYWORDS.contains(&word) || (word.is_empty() && !before.ends_with([')', ']', '}']))
}

/// The first line, from 1, with a power whose base has a sign.
pub(super) fn negated_power(script: &str) -> Option<usize> {
    let lines = script.lines().map(|line| line.split("//").next().unwrap_or_default());
    let code = Vec::from_iter(lines).join("\n");
    let mut starts = code.match_indices("**").map(|(at, _)| &code[..at]);
    let start = starts.find(|it| before_operand(it.trim_end()).is_some_and(ends_with_a_sign))?;
    Some(start.matches('\n').count() + 1)
}
