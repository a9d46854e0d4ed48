//! A classifier's metrics, with their intervals.

use arbiter_stage::{Context, MetricRow, StageError};
use arbiter_stats::{mean, sum};
use arbiter_tables::quoted;

use super::answers::Answers;
use crate::intervals::areas::{Area, of_losses, worst_log_loss};
use crate::intervals::decisions::{Average, Decisions, Measure};
use crate::intervals::{Design, Sample};
use crate::metrics::{Confusion, Counts, Ranking, log_loss, macro_average, weighted_average};

pub(super) const MEASURES: [(&str, Measure); 3] =
    [("precision", Measure::Precision), ("recall", Measure::Recall), ("f1", Measure::F1)];

pub(super) struct Scorer<'a> {
    pub answers: &'a Answers,
    pub design: &'a Design,
    /// None where there are no intervals.
    sample: Option<&'a Sample>,
    pub decisions: Option<Decisions<'a>>,
    pub context: &'a Context,
}

impl<'a> Scorer<'a> {
    pub fn new(answers: &'a Answers, design: &'a Design, context: &'a Context) -> Self {
        let sample = design.sample.as_ref();
        let decisions = sample.map(|sample| {
            Decisions::new(sample, answers.classes.len(), true, |row| {
                let (truth, given) =
                    (answers.truths[row] as usize, answers.predicted[row] as usize);
                std::iter::once((truth, true, truth == given))
                    .chain((truth != given).then_some((given, false, true)))
            })
        });
        Self { answers, design, sample, decisions, context }
    }

    pub fn metrics(&self, per_class: bool) -> Result<Vec<MetricRow>, StageError> {
        let Self { answers, design, sample, .. } = *self;
        let mut confusion = Confusion::new(answers.classes.len());
        for (truth, given) in answers.truths.iter().zip(&answers.predicted) {
            confusion.add(*truth as usize, *given as usize, 1);
        }
        let (classes, decisions) = (confusion.classes(), self.decisions.as_ref());

        let is_right = |row: usize| f64::from(answers.truths[row] == answers.predicted[row]);
        // Each micro average is the accuracy, and so is the weighted recall.
        let accuracy = sample.and_then(|sample| sample.share(is_right).interval(sample.confidence));
        let of_average = |measure, average| decisions?.of_average(measure, average);
        let balanced = of_average(Measure::Recall, Average::Macro);
        let of_class = |name: &str, class: usize, measure: Measure| {
            let interval = decisions.and_then(|decisions| decisions.of_class(class, measure));
            design.metric(name, measure.function()(&classes[class]), interval)
        };
        let mut metrics = vec![
            design.metric("accuracy", confusion.accuracy(), accuracy),
            design.metric("balanced_accuracy", confusion.balanced_accuracy(), balanced),
            design.metric("mcc", confusion.matthews(), decisions.and_then(Decisions::of_matthews)),
        ];
        if !answers.probabilities.is_empty() {
            metrics.extend(self.losses());
            metrics.extend(self.areas()?);
        }
        for (name, measure) in MEASURES {
            let metric = measure.function();
            let (plain, weighted) = match measure {
                Measure::Recall => (balanced, accuracy),
                _ => (of_average(measure, Average::Macro), of_average(measure, Average::Weighted)),
            };
            metrics.extend(
                answers.positive.map(|class| self.naming(class, of_class(name, class, measure))),
            );
            metrics.extend([
                design.metric(&format!("{name}_macro"), macro_average(classes, metric), plain),
                design.metric(&format!("{name}_micro"), metric(&Counts::pooled(classes)), accuracy),
                design.metric(
                    &format!("{name}_weighted"),
                    weighted_average(classes, metric),
                    weighted,
                ),
            ]);
        }
        for (class, label) in answers.classes.iter().enumerate().filter(|_| per_class) {
            metrics.extend(
                MEASURES
                    .map(|(name, measure)| of_class(&format!("{name}.{label}"), class, measure)),
            );
        }
        metrics.extend(design.group_count());
        Ok(metrics)
    }

    /// A metric of the positive class, with a note that names it.
    fn naming(&self, class: usize, mut metric: MetricRow) -> MetricRow {
        let class = format!("of the class {}", quoted(&self.answers.classes[class]));
        metric.note = Some(Vec::from_iter(std::iter::once(class).chain(metric.note)).join("; "));
        metric
    }

    /// Each row's log loss and Brier score, and the highest that the latter can be.
    pub fn row_losses(&self) -> (Vec<f64>, Vec<f64>, f64) {
        let Answers { truths, probabilities, .. } = self.answers;
        let rows = 0..truths.len();
        let logs = rows.clone().map(|row| log_loss(probabilities[truths[row] as usize][row]));
        // Of two classes, the Brier score runs from 0 to 1.
        let scale = if probabilities.len() == 2 { 0.5 } else { 1.0 };
        let briers = rows.map(|row| {
            let errors = (0..)
                .zip(probabilities)
                .map(|(class, column)| column[row] - f64::from(class == truths[row]));
            scale * sum(errors.map(|error| error * error))
        });
        (logs.collect(), briers.collect(), 2.0 * scale)
    }

    fn losses(&self) -> [MetricRow; 2] {
        let Answers { predicted, probabilities, .. } = self.answers;
        let (logs, briers, worst) = self.row_losses();
        let of_logs = self.sample.and_then(|sample| {
            let others = (probabilities.len() - 1).max(1) as f64;
            let given = |row: usize| probabilities[predicted[row] as usize][row];
            let mistakes = (0..logs.len()).map(|row| log_loss((1.0 - given(row)) / others));
            of_losses(sample, &logs, worst_log_loss(sample, &logs, mistakes.collect()))
        });
        let of_briers = self.sample.and_then(|sample| of_losses(sample, &briers, worst));
        [
            self.design.metric("log_loss", mean(&logs), of_logs),
            self.design.metric("brier", mean(&briers), of_briers),
        ]
    }

    /// Of two classes, the ROC area is the same for both and the average precision is not. With more,
    /// each is the mean over each class against the rest.
    fn areas(&self) -> Result<Vec<MetricRow>, StageError> {
        let classes = &self.answers.classes;
        const NAME: &str = "average_precision";
        Ok(match self.answers.positive {
            Some(class) => {
                let [roc, precision] = self.mean_areas(class..class + 1, NAME)?;
                vec![roc, self.naming(class, precision)]
            }
            None if classes.len() == 2 => {
                let own = |class: usize| {
                    self.mean_areas(class..class + 1, &format!("{NAME}.{}", classes[class]))
                };
                let ([_, first], [roc, second]) = (own(0)?, own(1)?);
                vec![roc, first, second]
            }
            None => self.mean_areas(0..classes.len(), NAME)?.into(),
        })
    }

    /// The mean ROC area of those of `classes` that have one, and their mean average precision.
    fn mean_areas(
        &self,
        classes: std::ops::Range<usize>,
        name: &str,
    ) -> Result<[MetricRow; 2], StageError> {
        let ([roc, precision], spreads) = self.areas_of(classes)?;
        let interval = |at: usize| spreads.as_ref()?[at].interval();
        Ok([
            self.design.metric("roc_auc", roc, interval(0)),
            self.design.metric(name, precision, interval(1)),
        ])
    }

    /// Those two means and, if there is a sample, how the rows bear on them.
    pub fn areas_of(
        &self,
        classes: std::ops::Range<usize>,
    ) -> Result<([f64; 2], Option<[Area<'a>; 2]>), StageError> {
        let Answers { truths, probabilities, .. } = self.answers;
        let (mut rocs, mut precisions) = (Vec::new(), Vec::new());
        let mut spreads =
            self.sample.map(|sample| [(); 2].map(|()| Area::new(sample, truths.len())));
        for class in classes {
            self.context.advance(class as u64, probabilities.len() as u64)?;
            let ranking = Ranking::new(&probabilities[class], |row| truths[row] as usize == class);
            let curve = ranking.curve();
            let (roc, precision) = (curve.roc_auc(), curve.average_precision());
            if !precision.is_nan() {
                precisions.push(precision);
            }
            if roc.is_nan() {
                continue;
            }
            rocs.push(roc);
            if let (Some([of_rocs, of_precisions]), Some(counts)) =
                (&mut spreads, self.observations(class))
            {
                of_rocs.add_roc(roc, &ranking, counts);
                of_precisions.add_precision(precision, &ranking, counts);
            }
        }
        Ok(([mean(&rocs), mean(&precisions)], spreads))
    }

    /// How many observations the other classes' rows are worth, and those of `class`.
    fn observations(&self, class: usize) -> Option<[f64; 2]> {
        let (sample, decisions) = self.sample.zip(self.decisions.as_ref())?;
        let of = |class: usize| decisions.share(class, Measure::Recall).effective_count();
        let others = (0..self.answers.classes.len()).filter(|other| *other != class).map(of);
        Some([sum(others.filter(|count| !count.is_nan())).min(sample.effective_count), of(class)])
    }
}
