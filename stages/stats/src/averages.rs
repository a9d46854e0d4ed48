//! Sums, means and quantiles.

/// The sum, with Neumaier's compensation for rounding.
pub fn sum(values: impl IntoIterator<Item = f64>) -> f64 {
    let (mut total, mut lost) = (0.0_f64, 0.0);
    for value in values {
        let next = total + value;
        lost +=
            if total.abs() >= value.abs() { total - next + value } else { value - next + total };
        total = next;
    }
    total + lost
}

/// How a mean adds up its values. The three can differ in the last bit, so a kind that changes
/// its choice changes its results.
#[derive(Clone, Copy, Debug)]
pub enum Summation {
    /// With [`sum`], which is the most accurate.
    Compensated,
    /// One after another.
    Plain,
    /// Each divided by their number first, which cannot overflow. Equal values give that value.
    Scaled,
}

impl Summation {
    /// The mean; undefined for no values.
    pub fn mean(self, values: impl ExactSizeIterator<Item = f64>) -> f64 {
        let count = values.len() as f64;
        match self {
            Self::Compensated => sum(values) / count,
            Self::Plain => values.fold(0.0, |sum, value| sum + value) / count,
            Self::Scaled => match Vec::from_iter(values).as_slice() {
                [] => f64::NAN,
                [first, rest @ ..] if rest.iter().all(|value| value == first) => *first,
                values => values.iter().map(|value| value / count).sum(),
            },
        }
    }
}

/// The [compensated](Summation::Compensated) mean; undefined for no values.
pub fn mean(values: &[f64]) -> f64 {
    Summation::Compensated.mean(values.iter().copied())
}

/// The middle value, or the mean of the middle two; undefined for no values. It sorts `values`.
pub fn median(values: &mut [f64]) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    values.sort_by(f64::total_cmp);
    Summation::Scaled.mean([values[last / 2], values[values.len() / 2]].into_iter())
}

/// The value below which `share` of `values` lie, interpolated as NumPy does by default; undefined
/// for no values. The order of `values` changes.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let place = share.clamp(0.0, 1.0) * last as f64;
    let (_, &mut below, rest) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let above = rest.iter().copied().reduce(f64::min).unwrap_or(below);
    below + (above - below) * place.fract()
}
