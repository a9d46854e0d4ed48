//! Samples with their verdicts, and the counts that scores are made of.

use arbiter_stage::MetricRow;

use super::histogram::{Histograms, measure};
use crate::rules::{Reading, Reason, State};
use crate::{GamePhase, Sample};

/// The standard normal quantile of a two-sided 95% interval.
const Z: f64 = 1.959963984540054;

/// A sample and what was found in it.
pub(super) struct Judged {
    pub sample: Sample,
    pub state: State,
    pub phase: GamePhase,
    /// The strict reading's reasons, which include the lenient one's.
    reasons: Vec<Reason>,
}

impl Judged {
    pub fn of(sample: Sample) -> Self {
        let tokens = &sample.tokens;
        let reasons = Reading::Strict.reasons(tokens);
        Self { sample, state: State::of(tokens), phase: tokens.phase(), reasons }
    }

    pub fn reasons(&self, reading: Reading) -> impl Iterator<Item = Reason> {
        self.reasons.iter().copied().filter(move |reason| reading.counts(*reason))
    }

    pub fn is_valid(&self, reading: Reading) -> bool {
        self.reasons(reading).next().is_none()
    }
}

/// How many of some samples have a property.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub part: usize,
    pub whole: usize,
}

impl Share {
    pub fn of<T>(items: impl IntoIterator<Item = T>, has: impl Fn(T) -> bool) -> Self {
        let count = |share: Self, item| Self {
            part: share.part + usize::from(has(item)),
            whole: share.whole + 1,
        };
        items.into_iter().fold(Self { part: 0, whole: 0 }, count)
    }

    /// It is undefined for no samples.
    pub fn value(self) -> Option<f64> {
        (self.whole > 0).then(|| self.part as f64 / self.whole as f64)
    }

    /// Wilson's 95% interval, which unlike a bootstrap has a width at 0 and at 1.
    pub fn interval(self) -> Option<(f64, f64)> {
        let (share, whole) = (self.value()?, self.whole as f64);
        let pull = Z * Z / whole;
        let centre = (share + pull / 2.0) / (1.0 + pull);
        let reach = Z * libm::sqrt((share * (1.0 - share) + pull / 4.0) / whole) / (1.0 + pull);
        Some(((centre - reach).clamp(0.0, share), (centre + reach).clamp(share, 1.0)))
    }

    pub fn metric(self, name: impl Into<String>) -> MetricRow {
        MetricRow { name: name.into(), value: self.value(), interval: self.interval() }
    }
}

/// All samples of a node, in their table's order.
pub(super) struct Samples(pub Vec<Judged>);

impl Samples {
    /// Those that the lenient reading accepts. Distributions are measured on these, as published.
    pub fn valid(&self) -> impl Iterator<Item = &Judged> {
        self.0.iter().filter(|judged| judged.is_valid(Reading::Lenient))
    }

    pub fn histograms(&self) -> Histograms {
        Histograms::of(self.valid().map(|judged| measure(&judged.sample.tokens)))
    }

    pub fn refused_for(&self, reason: Reason, reading: Reading) -> Share {
        Share::of(&self.0, |judged| judged.reasons(reading).any(|found| found == reason))
    }

    pub fn in_phase(&self, phase: GamePhase) -> Share {
        Share::of(self.valid(), |judged| judged.phase == phase)
    }

    /// Of the valid samples that were asked for one of `phases`, those that are in the phase
    /// asked for. There is none if no sample, valid or not, was asked for one.
    pub fn delivered(&self, phases: &[GamePhase]) -> Option<Share> {
        let asked = |judged: &&Judged| judged.sample.asked.is_some_and(|it| phases.contains(&it));
        let delivers = |judged: &Judged| judged.sample.asked == Some(judged.phase);
        self.0.iter().find(asked).map(|_| Share::of(self.valid().filter(asked), delivers))
    }
}
