//! Which classes there are, and whether the truth and the predictions name them alike.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::plain_text;
use arbiter_stage::StageError;
use arbiter_tables::{key, quoted};
use serde_json::Value;

use super::options::Classification;
use crate::joined::Labels;
use crate::spelling::{likeness, listed};

const CLASS_LIMIT: usize = 10_000;
/// Pairs of classes in which the second is plainly the positive one.
const YES_AND_NO: [[&str; 2]; 3] = [["0", "1"], ["false", "true"], ["-1", "1"]];

pub(super) fn class_key(value: &Value) -> String {
    key(&plain_text(value)).unwrap_or_default()
}

impl Classification {
    /// All classes, numbers by size and then text by its bytes, and the positive one.
    pub(super) fn classes_of(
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

/// Refuses predictions that seem to name the classes otherwise than the truth does. Each sign of that
/// is a stranger: a predicted class that no row has, and that is not among the `declared`.
pub(super) fn demand_same_names(
    truth: &Labels,
    predicted: &Labels,
    declared: &BTreeSet<&String>,
) -> Result<(), StageError> {
    let (real, given) = (BTreeSet::from_iter(&truth.names), BTreeSet::from_iter(&predicted.names));
    let strangers =
        BTreeSet::from_iter(given.difference(&real).copied().filter(|it| !declared.contains(it)));
    if strangers.is_empty() {
        return Ok(());
    }
    let sign = misspelt(&real, &strangers)
        .or_else(|| numbered_apart(&real, &given, &strangers))
        .or_else(|| renamed(truth, predicted, &strangers));
    let is_one_pair = |pair: &[&str; 2]| real.union(&given).all(|it| pair.contains(&it.as_str()));
    let sign = match sign {
        _ if YES_AND_NO.iter().any(is_one_pair) => return Ok(()),
        Some(sign) => sign,
        None if real.is_disjoint(&given) => "no predicted class is a true class".to_owned(),
        None if real.len() == 2 && given.len() == 2 => {
            "the two tables have different pairs of classes".to_owned()
        }
        None => return Ok(()),
    };
    let (real, given) = (listed(real), listed(given));
    Err(StageError::new(format!("{sign}: `truth` has {real}, and `predictions` has {given}"))
        .with_hint(
            "spell the classes alike in both or, if they are all distinct, list them in `classes`",
        ))
}

/// Refuses to match the number 250 of one table where the other has both `250.0` and `250.00`.
pub(super) fn demand_one_spelling(truth: &Labels, predicted: &Labels) -> Result<(), StageError> {
    let (floats, texts, port) = match (truth.are_floats, predicted.are_floats) {
        (true, false) => (truth, predicted, "truth"),
        (false, true) => (predicted, truth, "predictions"),
        _ => return Ok(()),
    };
    let mut spellings = BTreeMap::from_iter(floats.names.iter().map(|it| (likeness(it), None)));
    for text in &texts.names {
        if let Some(other) = spellings.get_mut(&likeness(text)).and_then(|it| it.replace(text)) {
            let (other, text) = (quoted(other), quoted(text));
            let message = format!("`{port}` holds numbers, which cannot tell {other} from {text}");
            return Err(StageError::new(message).with_hint(
                "read it with `table.read`, and list its column of classes under `text`",
            ));
        }
    }
    Ok(())
}

type Classes<'a> = BTreeSet<&'a String>;

fn misspelt(real: &Classes, strangers: &Classes) -> Option<String> {
    let alike = BTreeMap::from_iter(real.iter().map(|class| (likeness(class), class)));
    strangers.iter().find_map(|stranger| {
        let (class, stranger) = (quoted(alike.get(&likeness(stranger))?), quoted(stranger));
        Some(format!("the predicted class {stranger} looks like the true class {class}"))
    })
}

/// Scores in the place of classes, or classes counted from 0 on one side and from 1 on the other.
fn numbered_apart(real: &Classes, given: &Classes, strangers: &Classes) -> Option<String> {
    let whole = |classes: &Classes| -> Option<BTreeSet<i64>> {
        classes.iter().map(|class| likeness(class).parse().ok()).collect()
    };
    let real = whole(real)?;
    let is_fraction =
        |class: &&&String| likeness(class).parse().is_ok_and(|it: f64| it.fract().abs() > 0.0);
    if let Some(score) = strangers.iter().find(is_fraction) {
        return Some(format!("the prediction {} is a score and not a class", quoted(score)));
    }
    let given = whole(given)?;
    let is_shifted =
        |by: i64| real.iter().map(|class| class.saturating_add(by)).eq(given.iter().copied());
    (is_shifted(1) || is_shifted(-1))
        .then(|| "the predicted classes are the true ones, off by one".to_owned())
}

/// Some true class is never predicted, and a stranger stands for a true class in most rows of both.
fn renamed(truth: &Labels, predicted: &Labels, strangers: &Classes) -> Option<String> {
    let given = BTreeSet::from_iter(&predicted.names);
    truth.names.iter().find(|class| !given.contains(class))?;
    let is_stranger = Vec::from_iter(predicted.names.iter().map(|class| strangers.contains(class)));
    let (mut real_rows, mut given_rows) =
        (vec![0; truth.names.len()], vec![0; predicted.names.len()]);
    let mut pairs = BTreeMap::new();
    for (real, given) in truth.of_rows.iter().zip(&predicted.of_rows) {
        let (real, given) = (*real as usize, *given as usize);
        real_rows[real] += 1;
        given_rows[given] += 1;
        if is_stranger[given] {
            *pairs.entry((real, given)).or_insert(0) += 1;
        }
    }
    // Fewer rows may agree by chance.
    let least = (truth.of_rows.len() / 4).clamp(2, 5);
    let ((real, given), rows) = pairs.into_iter().find(|((real, given), rows)| {
        *rows >= least && 2 * rows > real_rows[*real].max(given_rows[*given])
    })?;
    let (class, stranger) = (quoted(&truth.names[real]), quoted(&predicted.names[given]));
    Some(format!(
        "{rows} of the {} rows of {class} are predicted as {stranger}, which no row is",
        real_rows[real]
    ))
}
