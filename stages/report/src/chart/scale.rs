//! The range and the ticks of an axis. plotters' own use the platform's logarithm, whose last bit
//! could move a tick.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use super::canvas::widest;
use super::model::Axis;
use crate::Format;
use crate::number::{Style, decimal, exponent};
use crate::text::Face;

/// Values are drawn as if no larger than this, so that no range overflows.
const LARGEST: f64 = 1e300;

/// An axis, ready to draw.
#[derive(Clone)]
pub struct Scale {
    /// The values at its two ends or, if it is logarithmic, their logarithms.
    ends: (f64, f64),
    logarithmic: bool,
    /// Each tick's value and label.
    pub ticks: Vec<(f64, String)>,
}

fn place(value: f64, logarithmic: bool) -> f64 {
    if logarithmic {
        libm::log10(value.clamp(1.0 / LARGEST, LARGEST))
    } else {
        value.clamp(-LARGEST, LARGEST)
    }
}

impl Scale {
    /// Named rows, from the top.
    pub fn rows(labels: Vec<String>) -> Self {
        let ends = (labels.len().max(1) as f64 - 0.5, -0.5);
        Self { ends, logarithmic: false, ticks: (0..).map(f64::from).zip(labels).collect() }
    }

    /// An axis that holds `values` with a little room to spare, and has at most `most` ticks.
    pub fn holding(axis: &Axis, values: &[f64], most: usize) -> Self {
        let logarithmic = axis.logarithmic;
        let places = || values.iter().map(|value| place(*value, logarithmic));
        let (low, high) =
            places().reduce(f64::min).zip(places().reduce(f64::max)).unwrap_or((0.0, 1.0));
        let size = low.abs().max(high.abs());
        let room = match high - low {
            span if span > size * 1e-10 && span > 1.0 / LARGEST => span * 0.04,
            _ if logarithmic || size < 1e10 / LARGEST => 1.0,
            _ => size * 0.1,
        };
        let ends = (low - room, high + room);
        let ticks = if logarithmic {
            logarithmic_ticks(ends, axis.format, most)
        } else {
            let whole = high - low >= 1.0 && values.iter().all(|value| value.fract() == 0.0);
            even_ticks(ends, axis.format, most, whole && axis.format != Format::Percent)
        };
        Self { ends, logarithmic, ticks }
    }

    /// A horizontal axis `span` pixels long, with as many ticks as leave their labels clear.
    pub fn across(axis: &Axis, values: &[f64], face: Face, span: f64) -> Self {
        (3..=8)
            .rev()
            .map(|most| Self::holding(axis, values, most))
            .find(|x| (x.label_width(face) + 12.0) * (x.ticks.len() + 1) as f64 <= span)
            .unwrap_or_else(|| Self::holding(axis, values, 2))
    }

    /// The same axis, starting exactly at zero if that is `wanted` and no value is negative.
    pub fn grounded(mut self, wanted: bool, values: &[f64]) -> Self {
        if wanted && !self.logarithmic && values.iter().all(|value| *value >= 0.0) {
            self.ends.0 = self.ends.0.max(0.0);
            self.ticks.retain(|tick| tick.0 >= 0.0);
        }
        self
    }

    /// The width of the widest tick's label.
    pub fn label_width(&self, face: Face) -> f64 {
        widest(face, self.ticks.iter().map(|tick| &tick.1))
    }

    /// The label of the tick at `value`.
    pub fn label(&self, value: f64) -> String {
        self.ticks
            .iter()
            .find(|tick| tick.0 == value)
            .map(|tick| tick.1.clone())
            .unwrap_or_default()
    }
}

/// A style that shows the digit worth 10^`last` of numbers up to `largest`.
fn style(format: Format, last: i32, largest: f64) -> Style {
    let shift = if format == Format::Percent { 2 } else { 0 };
    if format == Format::Scientific || last + shift < -6 || largest >= 1e9 {
        Style {
            format: Format::Scientific,
            decimals: (exponent(largest) - last).clamp(0, 15) as usize,
        }
    } else {
        Style { format, decimals: (-last - shift).max(0) as usize }
    }
}

/// Multiples of 1, 2 or 5 times a power of ten; only whole numbers if `whole`.
fn even_ticks(
    (low, high): (f64, f64),
    format: Format,
    most: usize,
    whole: bool,
) -> Vec<(f64, String)> {
    let start = exponent((high - low) / most as f64).max(if whole { 0 } else { i32::MIN });
    for (digit, power) in (start..start + 3).flat_map(|power| [(1, power), (2, power), (5, power)])
    {
        let step = decimal(digit, power);
        let (first, last) = ((low / step).ceil() as i64, (high / step).floor() as i64);
        if last.saturating_sub(first) < most as i64 {
            let style = style(format, power, low.abs().max(high.abs()));
            let values = (first..=last).map(|count| decimal(count.saturating_mul(digit), power));
            return values.map(|value| (value, style.write(value))).collect();
        }
    }
    Vec::new()
}

/// Powers of ten, with 2 and 5 times them if there is room; even ticks over a short range.
fn logarithmic_ticks((low, high): (f64, f64), format: Format, most: usize) -> Vec<(f64, String)> {
    let (from, to) = (libm::exp10(low.max(-305.0)), libm::exp10(high.min(305.0)));
    if high - low < 1.0 {
        return even_ticks((from, to), format, most, false);
    }
    let ticks = |digits: &[i64], every: i32| -> Vec<(f64, String)> {
        let powers = (exponent(from)..=exponent(to)).filter(|power| power % every == 0);
        let values =
            powers.flat_map(|power| digits.iter().map(move |digit| decimal(*digit, power)));
        let values = values.filter(|value| (from..=to).contains(value));
        values.map(|value| (value, style(format, exponent(value), value).write(value))).collect()
    };
    let fine = ticks(&[1, 2, 5], 1);
    if fine.len() <= most { fine } else { ticks(&[1], ((high - low) / most as f64) as i32 + 1) }
}

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let share = (place(*value, self.logarithmic) - self.ends.0) / (self.ends.1 - self.ends.0);
        start + (f64::from(end - start) * share.clamp(0.0, 1.0)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().filter(|_| !hint.weight().allow_light_points());
        ticks.map(|tick| tick.0).collect()
    }

    fn range(&self) -> Range<f64> {
        let value = |end: f64| if self.logarithmic { libm::exp10(end) } else { end };
        value(self.ends.0)..value(self.ends.1)
    }
}
