//! Numbers written for people.

use arbiter_stage::ParamProblem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How numbers are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// `0.1436` or `206,833`; the very large and the very small as `1.436e-9`.
    #[default]
    Number,
    /// A share as a percentage: 0.1436 is `14.36%`.
    Percent,
    /// `1.436e-1`.
    Scientific,
}

/// A format with its number of decimals, so that a column of numbers lines up.
#[derive(Clone, Copy)]
pub struct Style {
    /// The format.
    pub format: Format,
    /// Digits after the point.
    pub decimals: usize,
}

/// The power of ten of a value's first digit; 0 for zero.
pub fn exponent(value: f64) -> i32 {
    let text = format!("{value:e}");
    text.split_once('e').and_then(|(_, exponent)| exponent.parse().ok()).unwrap_or(0)
}

/// The nearest float to `digits` × 10^`power`.
pub fn decimal(digits: i64, power: i32) -> f64 {
    format!("{digits}e{power}").parse().unwrap_or(0.0)
}

/// A decimal number with commas between its thousands.
pub fn grouped(number: &str) -> String {
    let end = number.find('.').unwrap_or(number.len());
    let start = usize::from(number.starts_with('-'));
    let mut text = number.to_owned();
    for at in (start + 1..end).rev().filter(|at| (end - at).is_multiple_of(3)) {
        text.insert(at, ',');
    }
    text
}

/// A count, with commas between its thousands.
pub fn whole(count: usize) -> String {
    grouped(&count.to_string())
}

/// One number on its own, to four significant digits.
pub fn alone(value: f64) -> String {
    Style::fitting(Format::Number, None, [value]).write(value)
}

impl Style {
    /// What is wrong with a parameter that gives a number of decimals.
    pub fn problem(path: &str, decimals: Option<usize>) -> Option<ParamProblem> {
        ParamProblem::outside(path, decimals?, 0..=12)
    }

    /// The style that shows the largest of `values` to four significant digits and the smallest to
    /// at least two, unless `decimals` says otherwise.
    pub fn fitting(
        format: Format,
        decimals: Option<usize>,
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        let (mut largest, mut smallest, mut whole) = (0.0_f64, f64::MAX, true);
        for size in values.into_iter().map(f64::abs).filter(|size| *size > 0.0) {
            (largest, smallest) = (largest.max(size), smallest.min(size));
            whole &= size.fract() == 0.0;
        }
        let needed = (3 - exponent(largest)).max(1 - exponent(smallest)).max(0) as usize;
        let (format, usual) = match format {
            Format::Percent => (format, 2),
            Format::Number if whole && largest < 1e15 => (format, 0),
            Format::Number if decimals.is_some() || (needed <= 8 && largest < 1e15) => {
                (format, needed)
            }
            _ => (Format::Scientific, 3),
        };
        Self { format, decimals: decimals.unwrap_or(usual) }
    }

    /// The style for numbers in a figure, which the largest of them decides: `0.984`, `12.5`, `98.4%`.
    pub fn brief(
        format: Format,
        decimals: Option<usize>,
        values: impl Iterator<Item = f64> + Clone,
    ) -> Self {
        let largest = values.clone().map(f64::abs).fold(0.0, f64::max);
        let usual = match format {
            Format::Percent => Some(1),
            Format::Number if values.clone().all(|value| value.fract() == 0.0) => Some(0),
            // Scores keep their digits when one of them is perfect.
            Format::Number if largest == 1.0 => Some(3),
            Format::Number if largest >= 1e-4 => Some((2 - exponent(largest)).max(0) as usize),
            _ => None,
        };
        Self::fitting(format, decimals.or(usual).filter(|_| largest < 1e15), values)
    }

    /// The value without its unit.
    pub fn digits(self, value: f64) -> String {
        let value = if self.format == Format::Percent { value * 100.0 } else { value } + 0.0;
        let decimals = self.decimals;
        if self.format == Format::Scientific || value.abs() >= 1e15 {
            return format!("{value:.decimals$e}");
        }
        let text = format!("{value:.decimals$}");
        let is_zero = !text.contains(|digit| matches!(digit, '1'..='9'));
        grouped(if is_zero { text.trim_start_matches('-') } else { &text })
    }

    /// The value with its unit.
    pub fn write(self, value: f64) -> String {
        self.digits(value) + if self.format == Format::Percent { "%" } else { "" }
    }
}
