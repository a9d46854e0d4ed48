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

/// Whether a cell has digits that a float would change: `007`, `008.45`, `+7`, `12e3`, or a whole
/// part longer than it holds.
pub fn is_code(cell: &str) -> bool {
    let unsigned = cell.strip_prefix(['-', '+']).unwrap_or(cell);
    let (whole, rest) = unsigned.split_at(unsigned.bytes().take_while(u8::is_ascii_digit).count());
    (whole.len() > 1 && whole.starts_with('0'))
        || match rest.as_bytes() {
            [] => whole.len() > 15 || cell.starts_with('+'),
            [b'e' | b'E', b'0'..=b'9', ..] => whole.len() > 1,
            _ => whole.len() > 15 && !whole.parse::<u64>().is_ok_and(|it| it <= 1 << 53),
        }
}

/// Whether a cell is a number with either decimal mark.
pub(super) fn is_number(cell: &str) -> bool {
    !is_missing(cell) && Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell)).is_some()
}

/// Whether a cell is a number below 0.0001 as Python and R write it: `1.5e-05`.
pub(super) fn is_small_power(cell: &str) -> bool {
    let Some((mantissa, exponent)) = cell.split_once("e-") else { return false };
    matches!(exponent.as_bytes(), [b'0', b'5'..=b'9'] | [b'1'..=b'9', b'0'..=b'9'])
        && Plain::of(mantissa).is_some_and(|it| (1..10).contains(&it.whole) && it.digits % 10 != 0)
}

/// A number as programs write most: `-12.5`, with no leading zero, and at most 15 digits before the
/// point. Reading these without the general parser is what makes a large file quick.
#[derive(Clone, Copy)]
pub(super) struct Plain {
    negative: bool,
    pub whole: u64,
    /// All digits, as one whole number, and how many of them follow the point.
    pub digits: u64,
    pub decimals: u32,
}

const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// Appends the digits at the start of `bytes` to `number`, and returns how many there are.
#[inline]
fn append_digits(number: &mut u64, bytes: &[u8]) -> usize {
    let digits = bytes.iter().map(|byte| byte.wrapping_sub(b'0')).take_while(|digit| *digit < 10);
    digits.map(|digit| *number = number.wrapping_mul(10).wrapping_add(digit.into())).count()
}

impl Plain {
    #[inline]
    pub fn of(cell: &str) -> Option<Self> {
        let negative = cell.starts_with('-');
        let (bytes, mut digits) = (&cell.as_bytes()[negative.into()..], 0);
        let length = append_digits(&mut digits, bytes);
        if !(1..=15).contains(&length) || (length > 1 && bytes[0] == b'0') {
            return None;
        }
        let whole = digits;
        let decimals = match &bytes[length..] {
            [] => 0,
            [b'.', fraction @ ..] => {
                let count = append_digits(&mut digits, fraction);
                // Nineteen digits always fit, and zeros at the start do not count.
                let fits = length + count <= 19
                    || (whole == 0
                        && count <= 22
                        && fraction[..count - 19].iter().all(|it| *it == b'0'));
                (fits && count > 0 && count == fraction.len()).then_some(count as u32)?
            }
            _ => return None,
        };
        Some(Self { negative, whole, digits, decimals })
    }

    /// Whether it is below 0.0001, and written with more decimals than that.
    #[inline]
    pub fn is_small(self) -> bool {
        self.decimals > 4 && (self.digits as f64) < POWERS_OF_TEN[self.decimals as usize - 4]
    }

    /// The nearest float, if one division of two exact floats gives it.
    #[inline]
    pub fn exact(self) -> Option<f64> {
        let value = self.digits as f64 / POWERS_OF_TEN[self.decimals as usize];
        (self.digits <= 1 << 53).then_some(if self.negative { -value } else { value })
    }
}

impl Decimal {
    /// The cell's value with this decimal mark. Thousands may be grouped by the other mark, by a
    /// space that does not break, or by an apostrophe.
    pub(super) fn parse(self, cell: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        if let Ok(value) = cell.parse::<f64>()
            && (self == Self::Point || !cell.contains('.'))
        {
            // `1e999` is more likely part of a hash than infinity, and `1e-999` is not 0.
            let mantissa = || cell.split(['e', 'E']).next().unwrap_or_default();
            let vanished = value == 0.0 && mantissa().contains(|c| matches!(c, '1'..='9'));
            let is_held = (value.is_finite() && !vanished) || cell.ends_with(char::is_alphabetic);
            return is_held.then_some(value);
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
