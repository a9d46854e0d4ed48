//! A classifier's answers and the truth, with classes as numbers.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_stage::StageError;
use arbiter_tables::column_name;

use super::classes::{class_key, demand_one_spelling, demand_same_names};
use super::options::Classification;
use super::probabilities::ProbabilityColumns;
use crate::joined::{Labels, Side};
use crate::spelling::likeness;

pub(super) struct Answers {
    pub classes: Vec<String>,
    /// The positive class, if there are two and it is known.
    pub positive: Option<usize>,
    pub truths: Vec<u32>,
    pub predicted: Vec<u32>,
    /// For each class, each row's probability; or nothing.
    pub probabilities: Vec<Vec<f64>>,
}

impl Answers {
    pub fn read(kind: &Classification, truth: &Side, given: Side) -> Result<Self, StageError> {
        let truths = truth.labels(&kind.target, "class")?;
        let has_probabilities =
            given.table.names().iter().any(|name| kind.class_of_column(name).is_some());
        let is_stated = !has_probabilities || column_name(&given.table, &kind.prediction).is_ok();
        let predicted =
            if is_stated { given.labels(&kind.prediction, "class")? } else { Labels::default() };

        let stated = Vec::from_iter(kind.classes.iter().chain(&kind.positive).map(class_key));
        let mut seen = BTreeSet::from_iter(truths.names.iter().chain(&predicted.names));
        let columns =
            ProbabilityColumns::find(kind, &given, &seen.iter().copied().chain(&stated).collect())?;
        demand_one_spelling(&truths, &predicted)?;
        // With `positive` set, a table of one class may be all wrong.
        let is_pair = kind.positive.is_some()
            && truths.names.len() == 1
            && predicted.names.len() == 1
            && likeness(&truths.names[0]) != likeness(&predicted.names[0]);
        if kind.classes.is_empty() && !is_pair {
            // Columns for all true classes show that the model tells them from its others.
            let mut declared = BTreeSet::from_iter(columns.classes());
            if !truths.names.iter().all(|class| declared.contains(class)) {
                declared.clear();
            }
            demand_same_names(&truths, &predicted, &declared)?;
        }
        seen.extend(columns.classes());
        let (classes, positive) = kind.classes_of(seen)?;

        let places: BTreeMap<&String, u32> = classes.iter().zip(0..).collect();
        let number = |labels: &Labels| {
            let places = Vec::from_iter(labels.names.iter().map(|name| places[name]));
            labels.of_rows.iter().map(|label| places[*label as usize]).collect()
        };
        let (truths, predicted) = (number(&truths), number(&predicted));
        let probabilities = columns.read(&given, &classes, positive)?;
        let mut answers = Self { classes, positive, truths, predicted, probabilities };
        if !is_stated {
            answers.predicted = answers.likeliest();
            let Self { classes, probabilities, truths, .. } = &answers;
            if let Some(class) = positive.filter(|_| !probabilities.is_empty()) {
                let rows = truths.iter().filter(|it| **it as usize == class).count();
                let share = rows as f64 / truths.len() as f64;
                columns.demand_no_confidence(&classes[class], &probabilities[class], share)?;
            }
        } else if has_probabilities {
            let Self { classes, probabilities, predicted, .. } = &answers;
            for class in (0..classes.len()).filter(|class| positive.is_none_or(|it| it == *class)) {
                columns.demand_agreement(classes, class, &probabilities[class], predicted)?;
            }
        }
        Ok(answers)
    }

    /// Among equally probable classes, the first; of two, the negative one.
    fn likeliest(&self) -> Vec<u32> {
        let mut classes = Vec::from_iter(0..self.classes.len());
        classes.sort_by_key(|class| Some(*class) == self.positive);
        let mut best = vec![(f64::NEG_INFINITY, 0); self.truths.len()];
        for class in classes {
            for (best, probability) in best.iter_mut().zip(&self.probabilities[class]) {
                if *probability > best.0 {
                    *best = (*probability, class as u32);
                }
            }
        }
        best.into_iter().map(|best| best.1).collect()
    }
}
