//! Metrics of hard decisions.

use arbiter_stats::sum;

use super::ratio;

/// How the decisions about one class or label went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Rows that have it and were given it.
    pub hits: u64,
    /// Rows that were given it wrongly.
    pub false_alarms: u64,
    /// Rows that have it and were not given it.
    pub misses: u64,
}

impl Counts {
    /// Counts one row.
    pub fn add(&mut self, truth: bool, predicted: bool) {
        self.hits += u64::from(truth && predicted);
        self.false_alarms += u64::from(!truth && predicted);
        self.misses += u64::from(truth && !predicted);
    }

    /// The counts of all classes together, whose metrics are the micro averages.
    pub fn pooled(classes: &[Self]) -> Self {
        let total = |part: fn(&Self) -> u64| classes.iter().map(part).sum();
        Self {
            hits: total(|it| it.hits),
            false_alarms: total(|it| it.false_alarms),
            misses: total(|it| it.misses),
        }
    }

    /// The rows that have it.
    pub fn support(&self) -> u64 {
        self.hits + self.misses
    }

    /// The rows that were given it.
    pub fn predicted(&self) -> u64 {
        self.hits + self.false_alarms
    }

    /// Undefined if no row was given it.
    pub fn precision(&self) -> f64 {
        ratio(self.hits as f64, self.predicted() as f64)
    }

    /// Undefined if no row has it.
    pub fn recall(&self) -> f64 {
        ratio(self.hits as f64, self.support() as f64)
    }

    /// Undefined if no row has it or was given it.
    pub fn f1(&self) -> f64 {
        ratio(2.0 * self.hits as f64, (self.support() + self.predicted()) as f64)
    }

    /// Undefined if no row has it or was given it.
    pub fn jaccard(&self) -> f64 {
        ratio(self.hits as f64, (self.support() + self.false_alarms) as f64)
    }
}

/// What a class counts for in an average. One that has rows and is never predicted has a precision
/// of 0, since leaving it out would reward silence. Any other undefined value is left out.
pub(crate) fn in_average(class: &Counts, metric: fn(&Counts) -> f64) -> Option<f64> {
    let value = metric(class);
    if value.is_nan() { (class.support() > 0).then_some(0.0) } else { Some(value) }
}

fn average(classes: &[Counts], metric: fn(&Counts) -> f64, weight: fn(&Counts) -> f64) -> f64 {
    let counted = || classes.iter().filter_map(|it| Some((weight(it), in_average(it, metric)?)));
    ratio(sum(counted().map(|(weight, value)| weight * value)), sum(counted().map(|it| it.0)))
}

/// The mean of a metric over classes: `macro_average(&all, Counts::f1)`. Where it is undefined, a
/// class that has rows counts as 0 and any other is left out.
pub fn macro_average(classes: &[Counts], metric: fn(&Counts) -> f64) -> f64 {
    average(classes, metric, |_| 1.0)
}

/// The same mean, weighted by support.
pub fn weighted_average(classes: &[Counts], metric: fn(&Counts) -> f64) -> f64 {
    average(classes, metric, |class| class.support() as f64)
}

/// The decisions of a classifier that gives each row one class.
#[derive(Clone, Debug)]
pub struct Confusion(Vec<Counts>);

impl Confusion {
    /// No rows yet, over classes numbered from 0.
    pub fn new(classes: usize) -> Self {
        Self(vec![Counts::default(); classes])
    }

    /// Counts `times` equal rows.
    ///
    /// # Panics
    /// If a class is out of range.
    pub fn add(&mut self, truth: usize, predicted: usize, times: u64) {
        if truth == predicted {
            self.0[truth].hits += times;
        } else {
            self.0[truth].misses += times;
            self.0[predicted].false_alarms += times;
        }
    }

    /// Each class against the rest.
    pub fn classes(&self) -> &[Counts] {
        &self.0
    }

    /// The share of rows that are right.
    pub fn accuracy(&self) -> f64 {
        Counts::pooled(&self.0).recall()
    }

    /// The mean recall of the classes that occur.
    pub fn balanced_accuracy(&self) -> f64 {
        macro_average(&self.0, Counts::recall)
    }

    /// Matthews' correlation. Undefined if the truth or the predictions are all of one class,
    /// where scikit-learn answers 0.
    pub fn matthews(&self) -> f64 {
        let all = Counts::pooled(&self.0);
        let (rows, right) = (i128::from(all.support()), i128::from(all.hits));
        let dot = |one: fn(&Counts) -> u64, other: fn(&Counts) -> u64| -> i128 {
            self.0.iter().map(|class| i128::from(one(class)) * i128::from(other(class))).sum()
        };
        let spread = |side| (rows * rows - dot(side, side)) as f64;
        let together = (right * rows - dot(Counts::support, Counts::predicted)) as f64;
        ratio(together, libm::sqrt(spread(Counts::support) * spread(Counts::predicted)))
    }
}
