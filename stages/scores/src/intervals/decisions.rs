//! Intervals of the metrics of hard decisions.

use arbiter_stats::{Estimate, Interval, Share, jackknife_variance, sum};

use super::sample::Sample;
use crate::metrics::{Counts, in_average};

/// A metric of one class against the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Measure {
    Precision,
    Recall,
    F1,
}

impl Measure {
    pub fn function(self) -> fn(&Counts) -> f64 {
        match self {
            Self::Precision => Counts::precision,
            Self::Recall => Counts::recall,
            Self::F1 => Counts::f1,
        }
    }
}

/// Which classes a mean is over, and what each weighs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Average {
    /// Those that occur, alike.
    Macro,
    /// By their rows.
    Weighted,
    /// All alike, with 0 for one that does not occur.
    All,
}

impl Average {
    /// A class's weighted value, and its weight.
    fn terms(self, class: &Counts, measure: Measure) -> [f64; 2] {
        match (self, in_average(class, measure.function())) {
            (Self::All, value) => [value.unwrap_or(0.0), 1.0],
            (_, None) => [0.0; 2],
            (Self::Macro, Some(value)) => [value, 1.0],
            (Self::Weighted, Some(value)) => [value, 1.0].map(|it| it * class.support() as f64),
        }
    }
}

fn matthews_terms(class: &Counts) -> [f64; 5] {
    let (real, given) = (class.support() as f64, class.predicted() as f64);
    [class.hits as f64, real, real * given, real * real, given * given]
}

fn matthews([right, rows, products, real, given]: [f64; 5]) -> f64 {
    (right * rows - products) / libm::sqrt((rows * rows - real) * (rows * rows - given))
}

type Change = fn(u64, u64) -> u64;

/// `counts` with each of its three numbers changed by that of `by`.
fn changed(counts: &Counts, by: &Counts, change: Change) -> Counts {
    Counts {
        hits: change(counts.hits, by.hits),
        false_alarms: change(counts.false_alarms, by.false_alarms),
        misses: change(counts.misses, by.misses),
    }
}

/// How the decisions about each class went in each observation.
pub(crate) struct Decisions<'a> {
    sample: &'a Sample,
    /// Whether a row has just one class, so that a miss of one is a false alarm of another.
    is_exclusive: bool,
    totals: Vec<Counts>,
    /// By class, then by measure. F1's is the Jaccard index, of which F1 is a function.
    shares: Vec<[Share; 3]>,
    /// The classes that each observation touches, laid end to end, and where each one's end.
    touched: Vec<(usize, Counts)>,
    ends: Vec<usize>,
}

impl<'a> Decisions<'a> {
    /// `of_row` lists the classes that a row has or was given: each with whether it has it, and
    /// whether it was given it.
    pub fn new<I: IntoIterator<Item = (usize, bool, bool)>>(
        sample: &'a Sample,
        classes: usize,
        is_exclusive: bool,
        of_row: impl Fn(usize) -> I,
    ) -> Self {
        let (mut totals, mut own) =
            (vec![Counts::default(); classes], vec![Counts::default(); classes]);
        let mut shares = vec![[Share::default(); 3]; classes];
        let (mut touched, mut ends) = (Vec::new(), Vec::new());
        for rows in sample.groups.iter() {
            let start = touched.len();
            for (class, truth, predicted) in rows.flat_map(&of_row) {
                if own[class] == Counts::default() {
                    touched.push((class, Counts::default()));
                }
                own[class].add(truth, predicted);
                totals[class].add(truth, predicted);
            }
            for (class, counts) in &mut touched[start..] {
                *counts = std::mem::take(&mut own[*class]);
                let wholes =
                    [counts.predicted(), counts.support(), counts.predicted() + counts.misses];
                for (share, whole) in shares[*class].iter_mut().zip(wholes) {
                    share.add(counts.hits as f64, whole as f64);
                }
            }
            ends.push(touched.len());
        }
        Self { sample, is_exclusive, totals, shares, touched, ends }
    }

    /// The share behind one class's measure.
    pub fn share(&self, class: usize, measure: Measure) -> &Share {
        &self.shares[class][measure as usize]
    }

    pub fn of_class(&self, class: usize, measure: Measure) -> Option<Interval> {
        let (low, high) = self.share(class, measure).interval(self.sample.confidence)?;
        let f1 = |jaccard: f64| 2.0 * jaccard / (1.0 + jaccard);
        Some(if measure == Measure::F1 { (f1(low), f1(high)) } else { (low, high) })
    }

    /// None where all rows are of one class, since they say nothing of the others.
    pub fn of_average(&self, measure: Measure, average: Average) -> Option<Interval> {
        if self.is_exclusive && self.totals.iter().filter(|it| it.support() > 0).count() < 2 {
            return None;
        }
        let terms = |class: &Counts| average.terms(class, measure);
        let mut estimate = self.estimate(terms, |[values, weights]| values / weights)?;
        // The bias of each class's ratio falls with its own rows, so more classes do not shrink it
        // as they shrink the variance. These are its second-order terms: precision is too high
        // where each class has a set number of rows, and F1 too low where that number is random.
        let spread = estimate.value * (1.0 - estimate.value);
        let all = sum(self.totals.iter().map(|class| terms(class)[1]));
        for (class, counts) in self.totals.iter().enumerate() {
            let (share, weight) = (self.share(class, measure), terms(counts)[1] / all);
            let count = share.effective_count();
            match measure {
                _ if count.is_nan() => estimate.bias[1] += weight,
                Measure::Precision => estimate.bias[0] += weight * spread / count,
                Measure::Recall => {}
                Measure::F1 => {
                    estimate.bias[1] += weight * spread / (count * (1.0 + share.value()))
                }
            }
        }
        Some(estimate.interval(self.sample.confidence))
    }

    pub fn of_matthews(&self) -> Option<Interval> {
        let from_0_to_1 = |sums| (1.0 + matthews(sums)) / 2.0;
        let estimate = self.estimate(matthews_terms, from_0_to_1)?;
        let (low, high) = estimate.interval(self.sample.confidence);
        Some((2.0 * low - 1.0, 2.0 * high - 1.0))
    }

    /// One class's measure with each observation left out in turn.
    pub fn class_left_out(&self, class: usize, measure: Measure) -> Vec<f64> {
        let total = &self.totals[class];
        let without = |touched: &[(usize, Counts)]| {
            let own = touched.iter().find(|it| it.0 == class).map(|it| it.1).unwrap_or_default();
            measure.function()(&changed(total, &own, u64::wrapping_sub))
        };
        self.observations().map(without).collect()
    }

    /// The same for an average over classes.
    pub fn average_left_out(&self, measure: Measure, average: Average) -> Vec<f64> {
        let terms = |class: &Counts| average.terms(class, measure);
        let with = self.statistic(terms, |[values, weights]| values / weights);
        self.observations().map(|touched| with(touched, u64::wrapping_sub)).collect()
    }

    /// The same for Matthews' correlation.
    pub fn matthews_left_out(&self) -> Vec<f64> {
        let with = self.statistic(matthews_terms, matthews);
        self.observations().map(|touched| with(touched, u64::wrapping_sub)).collect()
    }

    /// How many observations a score is worth in which all classes weigh alike, by Welch and
    /// Satterthwaite's formula. A rare class then decides much of its variance.
    pub fn balanced_count(&self) -> f64 {
        let counts = self.shares.iter().map(|it| it[Measure::Recall as usize].effective_count());
        let counts = counts.filter(|count| !count.is_nan());
        let variance = sum(counts.clone().map(f64::recip));
        1.0 + variance * variance / sum(counts.map(|it| 1.0 / (it * it * (it - 1.0).max(1.0))))
    }

    /// The classes that each observation touches.
    fn observations(&self) -> impl Iterator<Item = &[(usize, Counts)]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(start, end)| &self.touched[*start..*end])
    }

    /// A function, `finish`, of the sums of the classes' `terms`, given a change to some classes'
    /// counts. That takes a few steps, however many classes there are.
    fn statistic<const N: usize>(
        &self,
        terms: impl Fn(&Counts) -> [f64; N],
        finish: impl Fn([f64; N]) -> f64,
    ) -> impl Fn(&[(usize, Counts)], Change) -> f64 {
        let each = Vec::from_iter(self.totals.iter().map(&terms));
        let sums: [f64; N] = std::array::from_fn(|at| sum(each.iter().map(|terms| terms[at])));
        move |classes: &[(usize, Counts)], change: Change| {
            let mut sums = sums;
            for (class, counts) in classes {
                let new = terms(&changed(&self.totals[*class], counts, change));
                (0..N).for_each(|at| sums[at] += new[at] - each[*class][at]);
            }
            finish(sums)
        }
    }

    /// Such a [statistic](Self::statistic) from 0 to 1. None if it is undefined without some
    /// observation.
    fn estimate<const N: usize>(
        &self,
        terms: impl Fn(&Counts) -> [f64; N],
        finish: impl Fn([f64; N]) -> f64,
    ) -> Option<Estimate> {
        let with = self.statistic(terms, finish);
        let left_out = Vec::from_iter(self.observations().map(|it| with(it, u64::wrapping_sub)));
        let (value, variance) = (with(&[], u64::wrapping_add), jackknife_variance(&left_out));
        let mut pull = self.sample.pull(value);
        for observation in self.unlucky_observations() {
            let moved = with(&observation, u64::wrapping_add) - value;
            pull = [pull[0].max(-moved), pull[1].max(moved)];
        }
        variance.is_finite().then_some(Estimate { value, variance, pull, bias: [0.0; 2] })
    }

    /// For each class that has rows, one more typical observation of only hits, only misses or only
    /// false alarms. The other side of a mistake is the largest other class.
    fn unlucky_observations(&self) -> Vec<Vec<(usize, Counts)>> {
        let mut by_size = Vec::from_iter(0..self.totals.len());
        by_size.sort_by_key(|class| std::cmp::Reverse(self.totals[*class].support()));
        let mut observations = Vec::new();
        for &class in by_size.iter().filter(|class| self.totals[**class].support() > 0) {
            let rows = self.share(class, Measure::Recall).typical_size().round() as u64;
            let none = Counts::default();
            let (misses, alarms) =
                (Counts { misses: rows, ..none }, Counts { false_alarms: rows, ..none });
            let other = by_size.iter().find(|other| **other != class).filter(|_| self.is_exclusive);
            observations.push(vec![(class, Counts { hits: rows, ..none })]);
            for (own, theirs) in [(misses, alarms), (alarms, misses)] {
                let theirs = other.map(|other| (*other, theirs));
                observations.push(std::iter::once((class, own)).chain(theirs).collect());
            }
        }
        observations
    }
}
