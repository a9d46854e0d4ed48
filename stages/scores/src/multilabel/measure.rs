//! Each label's scores, and their averages.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_stage::{Context, MetricRow, StageError};
use arbiter_stats::{Interval, mean, sum};
use arbiter_tables::quoted;

use super::answers::{Answer, Answers, Labels};
use super::options::{Method, Multilabel};
use super::thresholds::Thresholds;
use crate::intervals::decisions::{self, Average, Decisions};
use crate::intervals::{Design, Sample};
use crate::metrics::Counts;

type Measure = fn(&Counts) -> f64;

pub(super) const MEASURES: [(&str, Measure); 4] = [
    ("precision", Counts::precision),
    ("recall", Counts::recall),
    ("f1", Counts::f1),
    ("jaccard", Counts::jaccard),
];

pub(super) struct Scores<'a> {
    pub options: &'a Multilabel,
    pub labels: &'a Labels,
    pub answers: &'a Answers,
    pub thresholds: &'a Thresholds,
    /// By the label's place, then by method.
    counts: Vec<[Counts; 3]>,
    /// By the label's place: its average precision.
    pub areas: Vec<f64>,
    /// By the label's place: its published F1.
    pub published: BTreeMap<usize, f64>,
}

/// In an average, a label that was never given has a precision of 0: leaving it out would reward
/// silence.
fn or_zero(value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { value }
}

fn average(labels: &[usize], value: impl Fn(usize) -> f64) -> f64 {
    mean(&labels.iter().map(|label| or_zero(value(*label))).collect::<Vec<_>>())
}

impl<'a> Scores<'a> {
    pub fn new(
        options: &'a Multilabel,
        labels: &'a Labels,
        answers: &'a Answers,
        thresholds: &'a Thresholds,
    ) -> Self {
        let count = |(label, answer): (usize, &Answer)| {
            Method::ALL.map(|(method, _)| answer.counts(thresholds.of(label, method)))
        };
        let counts = answers.by_label.iter().enumerate().map(count).collect();
        let area = |answer: &Answer| answer.curve(answers.ids.len()).average_precision();
        let areas = answers.by_label.iter().map(area).collect();
        let placed = |(name, f1): (&String, &f64)| Some((labels.place(name)?, *f1));
        let published = options.published.iter().filter_map(placed).collect();
        Self { options, labels, answers, thresholds, counts, areas, published }
    }

    pub fn by(&self, label: usize, method: Method) -> Counts {
        self.counts[label][method as usize]
    }

    /// The counts at the thresholds that the plan chose.
    pub fn of(&self, label: usize) -> Counts {
        self.by(label, self.options.thresholds)
    }

    pub fn threshold(&self, label: usize) -> f64 {
        self.thresholds.of(label, self.options.thresholds)
    }

    pub fn always_yes(&self, label: usize) -> f64 {
        let hits = self.of(label).support();
        Counts { hits, false_alarms: self.answers.ids.len() as u64 - hits, misses: 0 }.f1()
    }

    pub fn metrics(
        &self,
        design: &Design,
        context: &Context,
    ) -> Result<Vec<MetricRow>, StageError> {
        let all = 0..self.counts.len();
        let present: Vec<usize> = all.filter(|label| self.of(*label).support() > 0).collect();
        let mut groups = BTreeMap::<&str, Vec<usize>>::new();
        for label in &present {
            if let Some(group) = &self.labels.groups[*label] {
                groups.entry(group).or_default().push(*label);
            }
        }
        let group_names = BTreeSet::from_iter(self.labels.groups.iter().flatten());
        if let Some(name) = self.options.sets.keys().find(|name| group_names.contains(name)) {
            return Err(StageError::new(format!("{} names a set and a group", quoted(name)))
                .with_hint("rename the set"));
        }
        let mut values = self.overall(&present);
        values.extend(self.means(&present, ""));
        for (name, labels) in groups {
            values.push((format!("f1_macro.{name}"), average(&labels, |it| self.of(it).f1())));
            values.extend(self.means(&labels, &format!(".{name}")));
        }
        let sets = self.options.sets.iter().map(|(name, labels)| (&**name, self.places(labels)));
        let sets: Vec<_> = sets.collect();
        values.extend(self.named(&sets));
        let mut metrics = Vec::new();
        for (done, (name, labels)) in sets.iter().enumerate() {
            context.advance(done as u64, sets.len() as u64)?;
            let value = average(labels, |label| self.of(label).f1());
            let interval = design.sample.as_ref().and_then(|sample| self.interval(labels, sample));
            metrics.push(design.metric(&format!("f1_macro.{name}"), value, interval));
        }
        metrics.extend(design.group_count());
        metrics.extend(values.into_iter().map(|(name, value)| MetricRow::new(name, value)));
        Ok(metrics)
    }

    pub fn places(&self, names: &[String]) -> Vec<usize> {
        names.iter().filter_map(|name| self.labels.place(name)).collect()
    }

    fn overall(&self, present: &[usize]) -> Vec<(String, f64)> {
        let pooled = |method: Method| {
            Counts::pooled(&Vec::from_iter(self.counts.iter().map(|it| it[method as usize])))
        };
        let all = pooled(self.options.thresholds);
        let mut values = Vec::new();
        for (name, measure) in MEASURES {
            let each = present.iter().map(|label| self.of(*label));
            let weighted = sum(each.map(|it| it.support() as f64 * or_zero(measure(&it))));
            values.extend([
                (format!("{name}_micro"), measure(&all)),
                (format!("{name}_macro"), average(present, |label| measure(&self.of(label)))),
                (format!("{name}_weighted"), weighted / all.support() as f64),
            ]);
        }
        values.push(("jaccard_samples".to_owned(), self.mean_jaccard_of_rows()));
        let micro = |(method, name)| (format!("f1_micro_{name}"), pooled(method).f1());
        values.extend(Method::ALL.map(micro));
        values
    }

    /// A row with no label that is given none is wholly right: `min` turns its NaN into 1.
    fn mean_jaccard_of_rows(&self) -> f64 {
        let mut rows = vec![Counts::default(); self.answers.ids.len()];
        for (label, answer) in self.answers.by_label.iter().enumerate() {
            answer.rows.iter().for_each(|row| rows[*row as usize].misses += 1);
            for guess in answer.given(self.threshold(label)) {
                let row = &mut rows[guess.row as usize];
                row.misses -= u64::from(guess.right);
                row.add(guess.right, true);
            }
        }
        mean(&Vec::from_iter(rows.iter().map(|row| row.jaccard().min(1.0))))
    }

    fn means(&self, labels: &[usize], suffix: &str) -> Vec<(String, f64)> {
        let f1 = |(method, name)| {
            (format!("f1_macro_{name}"), average(labels, |label| self.by(label, method).f1()))
        };
        let others = [
            ("area_macro".to_owned(), average(labels, |label| self.areas[label])),
            ("always_yes_f1_macro".to_owned(), average(labels, |label| self.always_yes(label))),
            ("labels".to_owned(), labels.len() as f64),
        ];
        let all = Method::ALL.map(f1).into_iter().chain(others);
        all.map(|(name, value)| (name + suffix, value)).collect()
    }

    /// The figures of the labels that the plan names.
    fn named(&self, sets: &[(&str, Vec<usize>)]) -> Vec<(String, f64)> {
        let (mut values, mut listed) = (Vec::new(), BTreeSet::new());
        for (name, labels) in sets {
            values.extend(self.means(labels, &format!(".{name}")));
            let theirs = labels.iter().map(|label| self.published.get(label).copied());
            if let Some(theirs) = theirs.collect::<Option<Vec<_>>>() {
                values.push((format!("published_f1_macro.{name}"), mean(&theirs)));
            }
            for label in labels.iter().filter(|label| listed.insert(**label)) {
                let name = format!("f1.{}", self.labels.names[*label]);
                values.push((name, or_zero(self.of(*label).f1())));
            }
        }
        let leads = self.published.iter().map(|(label, f1)| or_zero(self.of(*label).f1()) - f1);
        if let Some(least) = leads.clone().reduce(f64::min) {
            let behind = leads.filter(|lead| *lead < 0.0).count();
            values.push(("behind_published".to_owned(), behind as f64));
            values.push(("least_lead_over_published".to_owned(), least));
        }
        values
    }

    /// The interval of a set's mean F1, with the thresholds as they were fitted.
    fn interval(&self, labels: &[usize], sample: &Sample) -> Option<Interval> {
        let rows = self.answers.decisions(labels, |label| self.threshold(label));
        let decisions =
            Decisions::new(sample, labels.len(), false, |row| rows[row].iter().copied());
        decisions.of_average(decisions::Measure::F1, Average::All)
    }
}
