//! One system's score with how each observation bears on it, from which two systems are compared.

use arbiter_stage::{Context, StageError, Stream};
use arbiter_stats::{Groups, Paired, mean, sum};

use super::sample::{Design, Sample};

/// How many resamples estimate the variance of a difference of medians.
const RESAMPLES: u64 = 400;

/// How a score varies between samples.
pub(crate) enum Spread {
    /// There is no sample.
    Unknown,
    /// How far each observation moves it. The squares add up to its variance.
    Effects(Vec<f64>),
    /// It is the median of these, one for each row. A jackknife fails for a median.
    Median(Vec<f64>),
}

impl Spread {
    /// The jackknife, from the score with each observation `left_out` in turn.
    pub fn jackknife(mut left_out: Vec<f64>) -> Self {
        let (centre, count) = (mean(&left_out), left_out.len() as f64);
        let scale = ((count - 1.0) / count).sqrt();
        left_out.iter_mut().for_each(|value| *value = (centre - *value) * scale);
        Self::Effects(left_out)
    }

    /// That of a function of the means of `columns`.
    pub fn of_means(design: &Design, columns: &[Vec<f64>], score: impl Fn(&[f64]) -> f64) -> Self {
        let Some(sample) = &design.sample else { return Self::Unknown };
        Self::jackknife(sample.groups.means_without_each(columns).map(|it| score(&it)).collect())
    }
}

pub(crate) struct Measurement {
    pub value: f64,
    pub spread: Spread,
    /// For each row, a number that is equal for two systems if they do alike there.
    pub marks: Vec<f64>,
    /// How many observations the score rests on, if fewer than the sample's: a rare class's.
    pub count: Option<f64>,
    /// The width of the score's range, if it has one.
    pub range: Option<f64>,
    /// Whether it follows a definition for two classes, which is not that for more.
    pub is_binary: bool,
}

impl Measurement {
    /// The mean of a value in each row.
    pub fn of_mean(design: &Design, values: Vec<f64>, range: Option<f64>) -> Self {
        let spread = Spread::of_means(design, std::slice::from_ref(&values), |means| means[0]);
        Self { value: mean(&values), spread, marks: values, count: None, range, is_binary: false }
    }

    /// This system as `a`, beside `b` on the same rows.
    pub fn against(
        &self,
        b: &Self,
        sample: Option<&Sample>,
        context: &Context,
    ) -> Result<Paired, StageError> {
        if self.is_binary != b.is_binary {
            let message = "one of `a` and `b` has two classes and the other has not, and this \
                           metric is defined otherwise for two";
            return Err(StageError::new(message)
                .with_hint("give both a column of probabilities for the same classes"));
        }
        let variance = match (&self.spread, &b.spread, sample) {
            (Spread::Effects(a), Spread::Effects(b), _) => {
                sum(a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)))
            }
            (Spread::Median(a), Spread::Median(b), Some(sample)) => {
                of_medians([a, b], &sample.groups, context)?
            }
            _ => f64::NAN,
        };
        let groups = sample.iter().flat_map(|sample| sample.groups.iter());
        let differs = |row: usize| self.marks[row] != b.marks[row];
        let counts = [self.count, b.count, sample.map(|sample| sample.effective_count)];
        Ok(Paired {
            scores: [self.value, b.value],
            variance,
            effective_count: counts.into_iter().flatten().fold(f64::INFINITY, f64::min),
            differing: groups.filter(|rows| rows.clone().any(differs)).count(),
            range: self.range.zip(b.range).map(|(a, b)| a.max(b)),
        })
    }
}

/// The variance of a difference of medians, by a paired bootstrap whose draws are always the same.
fn of_medians(sides: [&[f64]; 2], groups: &Groups, context: &Context) -> Result<f64, StageError> {
    let sides = sides.map(|values| {
        let rows = (0_u32..).zip(groups.iter());
        let rows = rows.flat_map(|(group, rows)| rows.map(move |row| (values[row], group)));
        let mut rows = Vec::from_iter(rows);
        rows.sort_by(|one, other| one.0.total_cmp(&other.0));
        rows
    });
    let sizes = Vec::from_iter(groups.iter().map(|rows| rows.len() as u64));
    let (mut stream, mut differences) = (Stream::new(0, "medians", 0), Vec::new());
    for done in 0..RESAMPLES {
        context.advance(done, RESAMPLES)?;
        let mut draws = vec![0_u32; sizes.len()];
        (0..sizes.len()).for_each(|_| draws[stream.below(sizes.len())] += 1);
        let total: u64 = draws.iter().zip(&sizes).map(|(it, size)| u64::from(*it) * size).sum();
        let [a, b] = sides.each_ref().map(|rows| {
            let (mut seen, mut lower) = (0, None);
            for (value, group) in rows {
                seen += u64::from(draws[*group as usize]);
                if 2 * seen >= total {
                    let lower = *lower.get_or_insert(*value);
                    if 2 * seen > total {
                        return f64::midpoint(lower, *value);
                    }
                }
            }
            f64::NAN
        });
        differences.push(a - b);
    }
    let centre = mean(&differences);
    Ok(sum(differences.iter().map(|it| (it - centre) * (it - centre))) / (RESAMPLES - 1) as f64)
}
