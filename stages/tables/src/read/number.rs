//! Numbers, truth values and gaps, as people write them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The mark between the whole part of a number and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Decimal {
    /// `1234.5` or `1,234.5`.
    #[serde(rename = ".")]
    Point,
    /// `1234,5` or `1.234,5`.
    #[serde(rename = ",")]
    Comma,
}

/// Whether a cell marks a gap. It counts as one only among numbers or truth values: in a column
/// of text, `NA` is Namibia.
pub(crate) fn is_missing(cell: &str) -> bool {
    const MARKS: [&str; 9] = ["", "na", "n/a", "nan", "-nan", "null", "none", "#n/a", "<na>"];
    !cell.starts_with(|c: char| c.is_ascii_digit())
        && MARKS.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

pub(crate) fn parse_bool(cell: &str) -> Option<bool> {
    let is = |word: &str| cell.eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}

/// A whole number that is written back exactly as it was read, which `007` and `+7` are not.
pub(super) fn parse_whole(cell: &str) -> Option<i64> {
    let plain = matches!(cell.as_bytes(), [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
    cell.parse().ok().filter(|_| plain)
}

/// Whether a cell is digits that a float would change: `007`, `+7`, or more than it holds.
pub fn is_code(cell: &str) -> bool {
    let digits = cell.strip_prefix(['-', '+']).unwrap_or(cell);
    digits.bytes().all(|byte| byte.is_ascii_digit())
        && (digits.len() > 15
            || cell.starts_with('+')
            || (digits.len() > 1 && digits.starts_with('0')))
}

impl Decimal {
    /// The cell's value with this decimal mark. Thousands may be grouped by the other mark, by a
    /// space that does not break, or by an apostrophe.
    pub(super) fn parse(self, cell: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        if let Ok(value) = cell.parse::<f64>()
            && (self == Self::Point || !cell.contains('.'))
        {
            // `1e999` is more likely part of a hash than infinity.
            return (value.is_finite() || cell.ends_with(char::is_alphabetic)).then_some(value);
        }
        let unsigned = cell.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(cell);
        let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
        let is_gap = |c: char| c == other || matches!(c, '\u{a0}' | '\u{202f}' | '\'' | '\u{2019}');
        let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let mut groups = whole.split(is_gap);
        let first = groups.next().filter(|first| !first.is_empty() && digits(first))?;
        let may_group = first.len() <= 3 && !first.starts_with('0');
        if !groups.all(|group| may_group && group.len() == 3 && digits(group)) {
            return None;
        }
        let value: f64 = format!("{}.{fraction}", whole.replace(is_gap, "")).parse().ok()?;
        let negative = cell.starts_with(['-', '\u{2212}']);
        Some(if negative { -value } else { value }).filter(|value| value.is_finite())
    }
}

/// The value of a cell that must be a number, or why it has none.
pub(crate) fn lone_number(cell: &str) -> Result<f64, &'static str> {
    match (Decimal::Point.parse(cell), Decimal::Comma.parse(cell)) {
        (Some(_), Some(_)) if cell.contains(',') => {
            Err("in which the comma could be a decimal mark or could group thousands")
        }
        (point, comma) => point.or(comma).ok_or("which is not a number"),
    }
}
