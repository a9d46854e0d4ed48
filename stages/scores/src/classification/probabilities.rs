//! The columns of probabilities, and whether they can be what their names say.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_stage::StageError;
use arbiter_stats::{mean, sum};
use arbiter_tables::{key, quoted};

use super::options::Classification;
use crate::joined::Side;
use crate::metrics::Ranking;
use crate::spelling::{likeness, listed};

const PROBABILITY_LIMIT: usize = 100_000_000;
/// How far a row's probabilities may be from adding up to 1, since they are often rounded.
const SLACK: f64 = 0.02;
/// A class's probability is higher in a row that is predicted so than in one that is not, in at least
/// this share of such pairs. One threshold gives 1, and a column of something else 0.5 or less.
const LEAST_AGREEMENT: f64 = 0.7;
/// Of many classes, one that fewer rows are given may disagree by chance.
const LEAST_PREDICTED: usize = 5;
/// Probabilities that are never below 0.5 are taken for confidences if their mean is this far above
/// the class's share of this many rows or more.
const CONFIDENCE_EXCESS: f64 = 0.25;
const LEAST_ROWS: usize = 20;

impl Classification {
    /// The class whose probabilities a column holds, or empty text for the positive class's.
    pub(super) fn class_of_column(&self, name: &str) -> Option<String> {
        let (start, rest) = name.split_at_checked(self.probability.len())?;
        if !start.eq_ignore_ascii_case(&self.probability) {
            return None;
        }
        let within = |open, close| rest.trim_start().strip_prefix(open)?.strip_suffix(close);
        let class = within('(', ')').or_else(|| within('[', ']'));
        match rest {
            "" => Some(String::new()),
            _ => key(class.or_else(|| rest.strip_prefix(['_', ' ', '.', '-', ':']))?),
        }
    }
}

/// The names of the columns of probabilities.
pub(super) enum ProbabilityColumns<'a> {
    None,
    OfPositive(&'a str),
    ByClass(BTreeMap<String, &'a str>),
}

impl<'a> ProbabilityColumns<'a> {
    /// A column's name may spell one of the `known` classes loosely: `Probability Cat` for `cat`.
    pub fn find(
        kind: &Classification,
        given: &'a Side,
        known: &BTreeSet<&String>,
    ) -> Result<Self, StageError> {
        let mut columns = BTreeMap::new();
        for name in given.table.names() {
            if let Some(twin) = kind.class_of_column(name).and_then(|it| columns.insert(it, name)) {
                let (twin, name) = (quoted(twin), quoted(name));
                return Err(StageError::new(format!("columns {twin} and {name} are of one class")));
            }
        }
        let single = columns.remove("");
        let mut spare = BTreeMap::<String, Vec<String>>::new();
        for class in columns.keys().filter(|class| !known.contains(class)) {
            spare.entry(likeness(class)).or_default().push(class.clone());
        }
        for class in known {
            if !columns.contains_key(*class)
                && let Some([spelt]) = spare.get(&likeness(class)).map(Vec::as_slice)
                && let Some(name) = columns.remove(spelt)
            {
                columns.insert((*class).clone(), name);
            }
        }
        Ok(match single {
            Some(name) if !columns.keys().any(|class| known.contains(class)) => {
                Self::OfPositive(name)
            }
            _ if columns.is_empty() => Self::None,
            _ => Self::ByClass(columns),
        })
    }

    /// The classes that have a column of their own.
    pub fn classes(&self) -> Vec<&String> {
        if let Self::ByClass(columns) = self { columns.keys().collect() } else { Vec::new() }
    }

    /// For each class, each row's probability; or nothing.
    pub fn read(
        &self,
        given: &Side,
        classes: &[String],
        positive: Option<usize>,
    ) -> Result<Vec<Vec<f64>>, StageError> {
        let read = |name: &str| {
            let values = given.numbers(name)?;
            let Some(row) = values.iter().position(|value| !(0.0..=1.0).contains(value)) else {
                return Ok(values);
            };
            let fault = format!("has {} in column {}", values[row], quoted(name));
            Err(given.fault(row, &fault).with_hint("a probability is from 0 to 1"))
        };
        let columns = match self {
            Self::None => return Ok(Vec::new()),
            Self::OfPositive(name) => {
                let positive = positive.ok_or_else(|| {
                    let (name, classes) = (quoted(name), listed(classes));
                    StageError::new(format!("column {name} could be of any class: {classes}"))
                        .with_hint(
                            "set `positive` for two classes; for more, write a column for each",
                        )
                })?;
                let yes = read(name)?;
                let no = yes.iter().map(|value| 1.0 - value).collect();
                return Ok(if positive == 1 { vec![no, yes] } else { vec![yes, no] });
            }
            Self::ByClass(columns) => columns,
        };
        if classes.len() * given.table.rows() > PROBABILITY_LIMIT {
            return Err(StageError::new(
                "there are more than the limit of 100,000,000 probabilities",
            ));
        }
        let column = |class: &String| {
            read(columns.get(class).ok_or_else(|| {
                let (class, others) = (quoted(class), listed(columns.keys()));
                StageError::new(format!("the class {class} has no probabilities; {others} have"))
                    .with_hint("write a column for each class, spelt as in `truth`")
            })?)
        };
        let all = classes.iter().map(column).collect::<Result<Vec<_>, _>>()?;
        for row in 0..given.table.rows() {
            let total = sum(all.iter().map(|column| column[row]));
            if (total - 1.0).abs() > SLACK {
                return Err(
                    given.fault(row, &format!("has probabilities that add up to {total:.4}"))
                );
            }
        }
        Ok(all)
    }

    /// Refuses a lone column that looks like the confidence in each row's own answer, where no
    /// predictions show what it is. `share` of the rows are of the positive `class`.
    pub fn demand_no_confidence(
        &self,
        class: &str,
        probabilities: &[f64],
        share: f64,
    ) -> Result<(), StageError> {
        let Self::OfPositive(name) = self else { return Ok(()) };
        let average = mean(probabilities);
        if probabilities.len() < LEAST_ROWS
            || average - share < CONFIDENCE_EXCESS
            || probabilities.iter().any(|it| *it < 0.5)
            || probabilities.iter().all(|it| *it == probabilities[0])
        {
            return Ok(());
        }
        let (name, class) = (quoted(name), quoted(class));
        Err(StageError::new(format!(
            "column {name} looks like the confidence in each row's own prediction: it is never below \
             0.5 and averages {average:.2}, but {share:.2} of the rows are {class}"
        ))
        .with_hint(format!(
            "write the probability of {class} in every row or, if it is that, add the predictions"
        )))
    }

    /// Refuses the `probabilities` of a class if the `predicted` classes cannot have come from them.
    /// They may be the confidence in each row's own prediction, or another class's.
    pub fn demand_agreement(
        &self,
        classes: &[String],
        class: usize,
        probabilities: &[f64],
        predicted: &[u32],
    ) -> Result<(), StageError> {
        let is_given = |row: usize| predicted[row] as usize == class;
        // The rows that are not predicted so, and those that are: how many, the lowest, the highest.
        let mut sides = [(0, f64::INFINITY, f64::NEG_INFINITY); 2];
        for (row, value) in probabilities.iter().enumerate() {
            let (rows, lowest, highest) = &mut sides[usize::from(is_given(row))];
            (*rows, *lowest, *highest) = (*rows + 1, lowest.min(*value), highest.max(*value));
        }
        let [no, yes] = sides;
        let has_threshold = yes.0 > 0 && no.2 <= yes.1;
        let (name, is_confidence) = match self {
            Self::None => return Ok(()),
            Self::OfPositive(name) => (name, no.1.min(yes.1) >= 0.5 && no.2 > 0.5),
            Self::ByClass(columns) => (&columns[&classes[class]], false),
        };
        let disagrees = || {
            (classes.len() == 2 || yes.0 >= LEAST_PREDICTED)
                && Ranking::new(probabilities, is_given).curve().roc_auc() < LEAST_AGREEMENT
        };
        if has_threshold || !(is_confidence || disagrees()) {
            return Ok(());
        }
        let range = |(rows, lowest, highest): (usize, f64, f64)| match rows {
            0 => "no row".to_owned(),
            1 => format!("1 row, with {lowest:.3},"),
            _ => format!("{rows} rows, with {lowest:.3} to {highest:.3},"),
        };
        let (name, class, yes, no) = (quoted(name), quoted(&classes[class]), range(yes), range(no));
        let cure = match is_confidence {
            true => format!(
                "it looks like the confidence in each row's own prediction; write the probability of {class} in every row"
            ),
            false => "check which class each column of probabilities is of".to_owned(),
        };
        Err(StageError::new(format!(
            "column {name} cannot be the probability of {class}: the prediction is that class in {yes} and another in {}", no.trim_end_matches(',')
        ))
        .with_hint(format!("{cure}, or leave the probabilities or the predictions out")))
    }
}
