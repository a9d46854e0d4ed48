//! A classifier's metrics, over rows that each count any number of times.

use arbiter_stats::{mean, sum};

use super::Answers;
use crate::metrics::{Confusion, Counts, Curve, log_loss, macro_average, weighted_average};

type Metric = fn(&Counts) -> f64;

const OF_A_CLASS: [(&str, Metric); 3] =
    [("precision", Counts::precision), ("recall", Counts::recall), ("f1", Counts::f1)];

/// The answers, with all that is the same in every resample worked out once.
pub(super) struct Scorer<'a> {
    answers: &'a Answers,
    per_class: bool,
    /// Each row's log loss and Brier score.
    losses: Vec<(f64, f64)>,
    /// The classes that are ranked, each with the rows by falling probability.
    rankings: Vec<(usize, Vec<u32>)>,
}

impl<'a> Scorer<'a> {
    pub fn new(answers: &'a Answers, per_class: bool) -> Self {
        let columns = &answers.probabilities;
        // Of two classes only one is ranked, and the Brier score runs from 0 to 1.
        let (only, scale) = match columns.len() {
            2 => (Some(answers.positive.unwrap_or(1)), 0.5),
            _ => (None, 1.0),
        };
        let loss = |(row, &truth): (usize, &usize)| {
            let error =
                |(class, column): (usize, &Vec<f64>)| column[row] - f64::from(class == truth);
            let brier = sum(columns.iter().enumerate().map(error).map(|error| error * error));
            Some((log_loss(columns.get(truth)?[row]), scale * brier))
        };
        let ranking = |class: usize| {
            let mut rows: Vec<u32> = (0..answers.truths.len() as u32).collect();
            rows.sort_by(|a, b| {
                columns[class][*b as usize].total_cmp(&columns[class][*a as usize])
            });
            (class, rows)
        };
        let ranked = (0..columns.len()).filter(|class| only.is_none_or(|only| only == *class));
        let losses = answers.truths.iter().enumerate().filter_map(loss).collect();
        Self { answers, per_class, losses, rankings: ranked.map(ranking).collect() }
    }

    pub fn measure(&self, times: &[u64]) -> Vec<(String, f64)> {
        let answers = self.answers;
        let mut confusion = Confusion::new(answers.classes.len());
        for (row, times) in times.iter().enumerate() {
            confusion.add(answers.truths[row], answers.predicted[row], *times);
        }
        let classes = confusion.classes();
        let mut metrics = vec![
            ("accuracy".to_owned(), confusion.accuracy()),
            ("balanced_accuracy".to_owned(), confusion.balanced_accuracy()),
            ("mcc".to_owned(), confusion.matthews()),
        ];
        if !self.losses.is_empty() {
            metrics
                .extend(self.of_probabilities(times).map(|(name, value)| (name.to_owned(), value)));
        }
        for (name, metric) in OF_A_CLASS {
            metrics
                .extend(answers.positive.map(|class| (name.to_owned(), metric(&classes[class]))));
            metrics.push((format!("{name}_macro"), macro_average(classes, metric)));
            metrics.push((format!("{name}_micro"), metric(&Counts::pooled(classes))));
            metrics.push((format!("{name}_weighted"), weighted_average(classes, metric)));
        }
        for (class, counts) in answers.classes.iter().zip(classes).filter(|_| self.per_class) {
            metrics.extend(
                OF_A_CLASS.map(|(name, metric)| (format!("{name}.{class}"), metric(counts))),
            );
        }
        metrics
    }

    /// With more than two classes, the areas are means over each class against the rest.
    fn of_probabilities(&self, times: &[u64]) -> [(&'static str, f64); 4] {
        let mean_loss = |part: fn(&(f64, f64)) -> f64| {
            let losses =
                self.losses.iter().zip(times).map(|(row, times)| part(row) * *times as f64);
            sum(losses) / times.len() as f64
        };
        let (mut aucs, mut precisions) = (Vec::new(), Vec::new());
        for (class, rows) in &self.rankings {
            let (scores, truths) = (&self.answers.probabilities[*class], &self.answers.truths);
            let rows = rows.iter().map(|row| *row as usize);
            let curve =
                Curve::of_sorted(rows.map(|row| (scores[row], truths[row] == *class, times[row])));
            aucs.extend(Some(curve.roc_auc()).filter(|area| !area.is_nan()));
            precisions.extend(Some(curve.average_precision()).filter(|area| !area.is_nan()));
        }
        [
            ("log_loss", mean_loss(|row| row.0)),
            ("brier", mean_loss(|row| row.1)),
            ("roc_auc", mean(&aucs)),
            ("average_precision", mean(&precisions)),
        ]
    }
}
