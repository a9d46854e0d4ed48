//! A classifier's answers and the truth, with classes as numbers.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::plain_text;
use arbiter_stage::StageError;
use arbiter_stats::sum;
use arbiter_tables::{column_name, key, quoted};
use serde_json::Value;

use super::options::Classification;
use crate::joined::Side;

const CLASS_LIMIT: usize = 10_000;
const PROBABILITY_LIMIT: usize = 100_000_000;
/// How far a row's probabilities may be from adding up to 1, since they are often rounded.
const SLACK: f64 = 0.02;
/// Pairs of classes in which the second is plainly the positive one.
const YES_AND_NO: [[&str; 2]; 3] = [["0", "1"], ["false", "true"], ["-1", "1"]];

pub(super) struct Answers {
    pub classes: Vec<String>,
    /// The positive class, if there are two and it is known.
    pub positive: Option<usize>,
    pub truths: Vec<usize>,
    pub predicted: Vec<usize>,
    /// For each class, each row's probability; or nothing.
    pub probabilities: Vec<Vec<f64>>,
}

fn class_key(value: &Value) -> String {
    key(&plain_text(value)).unwrap_or_default()
}

fn listed<'a>(classes: impl IntoIterator<Item = &'a String>) -> String {
    classes.into_iter().take(8).map(|class| quoted(class)).collect::<Vec<_>>().join(", ")
}

impl Classification {
    /// The class whose probabilities a column holds, or empty text for the positive class's.
    pub(super) fn class_of_column(&self, name: &str) -> Option<String> {
        let (start, rest) = name.split_at_checked(self.probability.len())?;
        let class =
            if rest.is_empty() { Some(String::new()) } else { key(rest.strip_prefix('_')?) };
        class.filter(|_| start.eq_ignore_ascii_case(&self.probability))
    }

    /// All classes, numbers by size and then text by its bytes, and the positive one.
    fn classes_of(
        &self,
        seen: BTreeSet<&String>,
    ) -> Result<(Vec<String>, Option<usize>), StageError> {
        let mut classes: BTreeSet<String> = self.classes.iter().map(class_key).collect();
        let stated = self.positive.as_ref().map(class_key);
        if classes.is_empty() {
            classes.extend(seen.into_iter().chain(&stated).take(2 * CLASS_LIMIT).cloned());
        } else if let Some(other) =
            seen.into_iter().chain(&stated).find(|it| !classes.contains(*it))
        {
            return Err(StageError::new(format!(
                "the class {} is not in `classes`",
                quoted(other)
            )));
        }
        if classes.len() > CLASS_LIMIT {
            return Err(StageError::new("there are more than the limit of 10,000 classes")
                .with_hint("for numbers, use `score.regression`"));
        }
        let pair =
            YES_AND_NO.iter().find(|pair| classes.iter().all(|it| pair.contains(&it.as_str())));
        classes.extend(pair.into_iter().flatten().map(|class| (*class).to_owned()));
        let mut classes: Vec<String> = classes.into_iter().collect();
        let size = |class: &String| class.parse().unwrap_or(f64::INFINITY);
        classes.sort_by(|one, other| size(one).total_cmp(&size(other)));
        if stated.is_some() && classes.len() != 2 {
            let message =
                format!("`positive` needs two classes, but they are {}", listed(&classes));
            return Err(StageError::new(message).with_hint("check its spelling, or list `classes`"));
        }
        let positive = stated.as_deref().or(pair.map(|pair| pair[1]));
        let positive = classes.iter().position(|class| Some(class.as_str()) == positive);
        Ok((classes, positive))
    }
}

impl Answers {
    pub fn read(kind: &Classification, truth: &Side, given: &Side) -> Result<Self, StageError> {
        let mut columns = BTreeMap::new();
        for name in given.table.names() {
            if let Some(twin) = kind.class_of_column(name).and_then(|it| columns.insert(it, name)) {
                let (twin, name) = (quoted(twin), quoted(name));
                return Err(StageError::new(format!("columns {twin} and {name} are of one class")));
            }
        }
        let single = columns.remove("");
        let has_probabilities = single.is_some() || !columns.is_empty();
        let truths = truth.labels(&kind.target)?;
        let is_stated = !has_probabilities || column_name(&given.table, &kind.prediction).is_ok();
        let predicted = if is_stated { given.labels(&kind.prediction)? } else { Vec::new() };
        let (real, guessed) = (BTreeSet::from_iter(&truths), BTreeSet::from_iter(&predicted));
        let seen = real.iter().chain(&guessed).copied().chain(columns.keys()).collect();
        let (classes, positive) = kind.classes_of(seen)?;
        if is_stated && real.is_disjoint(&guessed) && positive.is_none() && kind.classes.is_empty()
        {
            let (real, guessed) = (listed(real), listed(guessed));
            return Err(StageError::new(format!(
                "no predicted class ({guessed}) is a true class ({real})"
            ))
            .with_hint("spell them alike or, if this is right, list `classes`"));
        }
        let places: BTreeMap<&String, usize> = classes.iter().zip(0..).collect();
        let number = |labels: &[String]| labels.iter().map(|label| places[label]).collect();
        let (truths, predicted) = (number(&truths), number(&predicted));
        let mut answers = Self { classes, positive, truths, predicted, probabilities: Vec::new() };
        if has_probabilities {
            answers.probabilities = answers.read_probabilities(given, single, &columns)?;
        }
        if !is_stated {
            answers.predicted =
                (0..answers.truths.len()).map(|row| answers.likeliest(row)).collect();
        }
        Ok(answers)
    }

    /// Among equally probable classes, the first; of two, the negative one.
    fn likeliest(&self, row: usize) -> usize {
        let rank = |class: &usize| (self.probabilities[*class][row], Some(*class) != self.positive);
        let classes = (0..self.classes.len()).rev();
        classes
            .reduce(|best, class| if rank(&class) >= rank(&best) { class } else { best })
            .unwrap_or(0)
    }

    fn read_probabilities(
        &self,
        given: &Side,
        single: Option<&str>,
        columns: &BTreeMap<String, &str>,
    ) -> Result<Vec<Vec<f64>>, StageError> {
        if self.classes.len() * self.truths.len() > PROBABILITY_LIMIT {
            return Err(StageError::new(
                "there are more than the limit of 100,000,000 probabilities",
            ));
        }
        let read = |name: &str| {
            let values = given.numbers(name)?;
            let Some(row) = values.iter().position(|value| !(0.0..=1.0).contains(value)) else {
                return Ok(values);
            };
            let fault = format!("has {} in column {}", values[row], quoted(name));
            Err(given.fault(row, &fault).with_hint("a probability is from 0 to 1"))
        };
        if let Some(name) = single.filter(|_| columns.is_empty()) {
            let positive = self.positive.ok_or_else(|| {
                let (name, classes) = (quoted(name), listed(&self.classes));
                StageError::new(format!("column {name} could be of any class: {classes}"))
                    .with_hint("set `positive` for two classes; for more, write a column for each")
            })?;
            let yes = read(name)?;
            let no = yes.iter().map(|value| 1.0 - value).collect();
            return Ok(if positive == 1 { vec![no, yes] } else { vec![yes, no] });
        }
        let column = |class: &String| {
            let lack =
                || StageError::new(format!("the class {} has no probabilities", quoted(class)));
            read(columns.get(class).ok_or_else(lack)?)
        };
        let all = self.classes.iter().map(column).collect::<Result<Vec<_>, _>>()?;
        for row in 0..self.truths.len() {
            let total = sum(all.iter().map(|column| column[row]));
            if (total - 1.0).abs() > SLACK {
                return Err(
                    given.fault(row, &format!("has probabilities that add up to {total:.4}"))
                );
            }
        }
        Ok(all)
    }
}
