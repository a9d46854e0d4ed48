//! One of a classifier's metrics, measured so that it can be compared with another classifier's.

use std::ops::Range;

use arbiter_stage::StageError;
use arbiter_tables::quoted;

use super::answers::Answers;
use super::measure::{MEASURES, Scorer};
use crate::axes::choices;
use crate::intervals::decisions::{Average, Decisions, Measure};
use crate::intervals::{Measurement, Spread};
use crate::metrics::Ranking;

/// Leaving out one observation takes a pass over the rows. Past this many rows over all passes,
/// observations are merged, but into no fewer than [`LEAST_UNIONS`].
const JACKKNIFE_WORK: usize = 100_000_000;
const LEAST_UNIONS: usize = 200;

impl Scorer<'_> {
    pub fn measure(&self, metric: &str) -> Result<Measurement, StageError> {
        let metrics = self.metrics(true)?;
        let Some(row) = metrics.iter().find(|row| row.name == metric) else {
            let hint = match metric {
                "log_loss" | "brier" | "roc_auc" if self.answers.probabilities.is_empty() => {
                    "it needs a column of probabilities".to_owned()
                }
                "precision" | "recall" | "f1" => {
                    format!("set `positive`, or compare `{metric}_macro` or `{metric}.CLASS`")
                }
                _ => choices(metric, "metrics", metrics.iter().map(|row| row.name.as_str())),
            };
            let message = format!("these predictions have no metric {}", quoted(metric));
            return Err(StageError::new(message).with_hint(hint));
        };
        let Answers { classes, positive, .. } = self.answers;
        let (name, class) = match metric.split_once('.') {
            Some((name, class)) => (name, classes.iter().position(|it| it == class)),
            None => (metric, *positive),
        };
        let (stem, average) = name.split_once('_').unwrap_or((name, ""));
        let measure = MEASURES.iter().find(|it| it.0 == stem).map(|it| it.1);
        let measurement = match (name, measure, average, class) {
            ("log_loss", ..) => Measurement::of_mean(self.design, self.row_losses().0, None),
            ("brier", ..) => {
                let (_, briers, worst) = self.row_losses();
                Measurement::of_mean(self.design, briers, Some(worst))
            }
            ("roc_auc", ..) => self.of_roc_area(class)?,
            ("average_precision", ..) => self.of_average_precision(class)?,
            ("mcc", ..) => {
                let measurement = self.of_classes(self.labels(), Decisions::matthews_left_out);
                Measurement { range: Some(2.0), ..measurement }
            }
            ("balanced_accuracy" | "recall_macro", ..) => self
                .of_classes(self.hits(), |it| it.average_left_out(Measure::Recall, Average::Macro)),
            (_, Some(measure), "", Some(class)) => self.of_class(class, measure),
            (_, Some(measure), "macro", _) => {
                self.of_classes(self.labels(), |it| it.average_left_out(measure, Average::Macro))
            }
            (_, Some(measure @ (Measure::Precision | Measure::F1)), "weighted", _) => {
                let left_out = |it: &Decisions| it.average_left_out(measure, Average::Weighted);
                Measurement { count: None, ..self.of_classes(self.labels(), left_out) }
            }
            // Each micro average is the accuracy, and so is the weighted recall.
            _ => Measurement::of_mean(self.design, self.hits(), Some(1.0)),
        };
        let is_binary = classes.len() == 2 && matches!(metric, "brier" | "average_precision");
        Ok(Measurement { value: row.value.unwrap_or(f64::NAN), is_binary, ..measurement })
    }

    fn by_row(&self, mark: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let rows = self.answers.truths.iter().zip(&self.answers.predicted);
        rows.map(|(truth, given)| mark(*truth as usize, *given as usize)).collect()
    }

    fn hits(&self) -> Vec<f64> {
        self.by_row(|truth, given| f64::from(truth == given))
    }

    /// Each predicted class, numbered by the first row that has it, since two classifiers may know
    /// different classes.
    fn labels(&self) -> Vec<f64> {
        let mut firsts = vec![-1.0; self.answers.classes.len()];
        for (row, class) in self.answers.truths.iter().enumerate().rev() {
            firsts[*class as usize] = row as f64;
        }
        self.by_row(|_, given| firsts[given])
    }

    /// A score from 0 to 1 in which all classes weigh alike.
    fn balanced(&self, marks: Vec<f64>, spread: Option<Spread>) -> Measurement {
        let count = self.decisions.as_ref().map(Decisions::balanced_count);
        let spread = spread.unwrap_or(Spread::Unknown);
        Measurement { value: f64::NAN, spread, marks, count, range: Some(1.0), is_binary: false }
    }

    fn of_classes<'b>(
        &'b self,
        marks: Vec<f64>,
        left_out: impl Fn(&Decisions<'b>) -> Vec<f64>,
    ) -> Measurement {
        self.balanced(marks, self.decisions.as_ref().map(|it| Spread::jackknife(left_out(it))))
    }

    fn of_class(&self, class: usize, measure: Measure) -> Measurement {
        let marks = self.by_row(|truth, given| {
            f64::from(given == class && (truth == class || measure != Measure::Recall))
        });
        let count = self.decisions.as_ref().map(|it| it.share(class, measure).effective_count());
        Measurement { count, ..self.of_classes(marks, |it| it.class_left_out(class, measure)) }
    }

    /// The classes whose areas are averaged: the one named, one of two, or else all.
    fn ranked_classes(&self, class: Option<usize>) -> Range<usize> {
        let count = self.answers.classes.len();
        class.or((count == 2).then_some(1)).map_or(0..count, |class| class..class + 1)
    }

    fn of_roc_area(&self, class: Option<usize>) -> Result<Measurement, StageError> {
        let (_, areas) = self.areas_of(self.ranked_classes(class))?;
        let spread = areas.map(|[roc, _]| Spread::Effects(roc.effects()));
        Ok(self.balanced(self.row_losses().1, spread))
    }

    /// A jackknife, because the rows' influence understates how much the top of a ranking matters.
    fn of_average_precision(&self, class: Option<usize>) -> Result<Measurement, StageError> {
        let Answers { truths, probabilities, .. } = self.answers;
        let marks = self.row_losses().1;
        let Some(sample) = &self.design.sample else { return Ok(self.balanced(marks, None)) };
        let groups = sample.groups.at_most((JACKKNIFE_WORK / truths.len()).max(LEAST_UNIONS));
        // Without each group: the sum of the classes' areas, and how many have one.
        let mut sums = vec![(0.0, 0.0); groups.count()];
        for class in self.ranked_classes(class) {
            self.context.advance(class as u64, probabilities.len() as u64)?;
            let mut ranking =
                Ranking::new(&probabilities[class], |it| truths[it] as usize == class);
            for (rows, (total, count)) in groups.iter().zip(&mut sums) {
                let area = ranking.curve_without(rows).average_precision();
                if !area.is_nan() {
                    (*total, *count) = (*total + area, *count + 1.0);
                }
            }
        }
        let spread = Spread::jackknife(sums.iter().map(|(total, count)| total / count).collect());
        let measurement = self.balanced(marks, Some(spread));
        let count = measurement.count.map(|count| count.min(groups.count() as f64));
        Ok(Measurement { count, ..measurement })
    }
}
