//! Samples with their verdicts, and the counts that scores are made of.

use arbiter_stage::MetricRow;

use super::histogram::{Histograms, measure};
use crate::rules::{Reading, Reason, State};
use crate::{GamePhase, Sample};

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

    pub fn interval(self) -> Option<(f64, f64)> {
        self.metric("").interval
    }

    pub fn metric(self, name: impl Into<String>) -> MetricRow {
        arbiter_stats::proportion(name, self.part, self.whole)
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
