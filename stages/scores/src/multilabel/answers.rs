//! The true labels and the probabilities, label by label.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use arbiter_stage::{Context, StageError};
use arbiter_tables::{Keep, column_name, load_columns, quoted};

use super::lists::{Phrases, probabilities, words};
use crate::joined::{Columns, Side, join};
use crate::metrics::{Counts, Curve};
use crate::spelling::{likeness, listed};

const MOST_LABELS: usize = 100_000;
const MOST_GROUPS: usize = 100;
/// The group of labels that the model does not know.
const UNSEEN: &str = "unseen";

/// The vocabulary's labels in its order, then any others in the order met.
#[derive(Default)]
pub(super) struct Labels {
    pub names: Vec<String>,
    pub groups: Vec<Option<String>>,
    /// How many are the vocabulary's.
    pub known: usize,
    places: BTreeMap<String, usize>,
    /// The vocabulary in lower case, with no place where two labels then become one.
    lower_case: BTreeMap<String, Option<usize>>,
    phrases: Phrases,
}

impl Labels {
    pub fn read(context: &Context, port: &str) -> Result<Self, StageError> {
        let read = || {
            let table = load_columns(context.input(port)?, |_| Keep::Text)?;
            let names = table.display(column_name(&table, "label")?)?;
            let groups = match column_name(&table, "group") {
                Ok(column) => table.display(column)?,
                Err(_) => vec![None; names.len()],
            };
            if BTreeSet::from_iter(&groups).len() > MOST_GROUPS {
                return Err(StageError::new(format!("it has more than {MOST_GROUPS} groups")));
            }
            let mut labels = Self::default();
            for (row, (name, group)) in names.into_iter().zip(groups).enumerate() {
                let name = name.as_deref().map(str::trim).filter(|name| !name.is_empty());
                let name =
                    name.ok_or_else(|| StageError::new(format!("row {} has no label", row + 1)))?;
                if labels.add(name)? != row {
                    return Err(StageError::new(format!("{} is there twice", quoted(name))));
                }
                labels.groups[row] = group.map(|group| group.trim().to_owned());
            }
            labels.known = labels.names.len();
            labels.phrases = Phrases::of(&labels.names);
            for (place, name) in labels.names.iter().enumerate() {
                let entry = labels.lower_case.entry(name.to_lowercase());
                entry.and_modify(|shared| *shared = None).or_insert(Some(place));
            }
            Ok(labels)
        };
        read().map_err(|error| error.at(format!("`{port}`")))
    }

    /// Letter case counts only where two labels of the vocabulary differ in nothing else.
    pub fn place(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied().or_else(|| *self.lower_case.get(&name.to_lowercase())?)
    }

    /// Whether a name is no label, but holds a known one beside a comma, a semicolon or a bar. It
    /// would otherwise be scored as one unseen label.
    fn is_list(&self, name: &str) -> bool {
        let is_known = |part: &str| self.place(part).is_some_and(|place| place < self.known);
        !is_known(name) && name.split([',', ';', '|']).any(is_known)
    }

    /// Refuses true labels that seem to be the vocabulary's under other names. They would be scored
    /// as unseen.
    fn demand_same_names(&self, by_label: &[Answer]) -> Result<(), StageError> {
        let named = |places: std::ops::Range<usize>, has_rows: bool| {
            let places = places.filter(move |place| by_label[*place].rows.is_empty() != has_rows);
            Vec::from_iter(places.map(|place| &self.names[place]))
        };
        let (unused, unseen) =
            (named(0..self.known, false), named(self.known..by_label.len(), true));
        let alike = BTreeMap::from_iter(unused.iter().map(|label| (likeness(label), label)));
        let fault = match unseen
            .iter()
            .find_map(|label| Some((label, alike.get(&likeness(label))?)))
        {
            Some((label, twin)) => {
                format!("the label {} looks like {} of `vocabulary`", quoted(label), quoted(twin))
            }
            None if unused.len() == self.known && !unseen.is_empty() => {
                format!(
                    "none of its labels ({}) is in `vocabulary` ({})",
                    listed(unseen),
                    listed(unused)
                )
            }
            None => return Ok(()),
        };
        Err(StageError::new(fault)
            .with_hint("spell them alike or, if they are distinct, add them to `vocabulary`"))
    }

    /// The label's place, which is new if it had none.
    pub fn add(&mut self, name: &str) -> Result<usize, StageError> {
        if let Some(place) = self.place(name) {
            return Ok(place);
        }
        if self.names.len() == MOST_LABELS {
            return Err(StageError::new(format!("there are more than {MOST_LABELS} labels")));
        }
        self.places.insert(name.to_owned(), self.names.len());
        self.names.push(name.to_owned());
        self.groups.push(Some(UNSEEN.to_owned()));
        Ok(self.names.len() - 1)
    }
}

/// A probability above 0 that one row was given for one label.
#[derive(Clone, Copy)]
pub(super) struct Guess {
    pub probability: f64,
    pub row: u32,
    pub right: bool,
}

/// All that was said of one label.
#[derive(Clone, Default)]
pub(super) struct Answer {
    /// The rows that have it, in order.
    pub rows: Vec<u32>,
    /// By falling probability.
    pub guesses: Vec<Guess>,
}

impl Answer {
    /// The guesses that mean yes at `threshold`, which is above 0.
    pub fn given(&self, threshold: f64) -> &[Guess] {
        &self.guesses[..self.guesses.partition_point(|guess| guess.probability >= threshold)]
    }

    /// How the answers at `threshold` go.
    pub fn counts(&self, threshold: f64) -> Counts {
        let given = self.given(threshold);
        let hits = given.iter().filter(|guess| guess.right).count() as u64;
        Counts {
            hits,
            false_alarms: given.len() as u64 - hits,
            misses: self.rows.len() as u64 - hits,
        }
    }

    /// The curve over `rows` rows. Those with no guess tie at 0, in its last point.
    pub fn curve(&self, rows: usize) -> Curve {
        let missed = self.counts(f64::MIN_POSITIVE).misses;
        let rest = (rows - self.guesses.len()) as u64 - missed;
        let guesses = self.guesses.iter().map(|guess| (guess.probability, guess.right, 1));
        Curve::of_sorted(guesses.chain([(0.0, true, missed), (0.0, false, rest)]))
    }
}

/// The truth and the predictions of one set of rows.
pub(super) struct Answers {
    pub ids: Vec<String>,
    /// By the label's place.
    pub by_label: Vec<Answer>,
}

impl Answers {
    /// Reads the ports of the truth and of the predictions. True labels that are new join `labels`.
    /// The table of the truth comes back too, with its columns of `groups`.
    pub fn read(
        context: &Context,
        ports: [&'static str; 2],
        column: &str,
        groups: &[String],
        labels: &mut Labels,
    ) -> Result<(Self, Side), StageError> {
        let columns = Columns::new("id", column, groups, &|_| Keep::Label);
        let (truth, predictions) = join(context, ports, columns)?;
        let mut by_label = vec![Answer::default(); labels.names.len()];
        let at = |port: &'static str| move |error: StageError| error.at(format!("`{port}`"));
        let true_names = words(&truth.table, column, &labels.phrases).map_err(at(ports[0]))?;
        let is_text =
            !truth.table.array(column_name(&truth.table, column)?)?.data_type().is_nested();
        for (row, names) in (0_u32..).zip(true_names) {
            for name in &names {
                if is_text && labels.is_list(name) {
                    let fault = format!("has {}, which looks like several labels", quoted(name));
                    let error = truth.fault(row as usize, &fault);
                    return Err(error.with_hint("separate labels with spaces"));
                }
                let place = labels.add(name)?;
                by_label.resize(labels.names.len(), Answer::default());
                if by_label[place].rows.last() != Some(&row) {
                    by_label[place].rows.push(row);
                }
            }
        }
        labels.demand_same_names(&by_label).map_err(at(ports[0]))?;
        let names = words(&predictions.table, "labels", &labels.phrases).map_err(at(ports[1]))?;
        let probabilities = probabilities(&predictions.table).map_err(at(ports[1]))?;
        let rows = predictions.in_order(names).into_iter().zip(predictions.in_order(probabilities));
        for (row, (names, probabilities)) in rows.enumerate() {
            add_guesses(&mut by_label, labels, &predictions, row, &names, &probabilities)?;
        }
        for answer in &mut by_label {
            answer.guesses.retain(|guess| guess.probability >= f64::MIN_POSITIVE);
            answer.guesses.sort_by(|one, other| other.probability.total_cmp(&one.probability));
        }
        Ok((Self { ids: truth.ids()?, by_label }, truth))
    }

    /// For each row, those of `labels` that it has or is given: each one's place in `labels`,
    /// whether the row has it, and whether it is given.
    pub fn decisions(
        &self,
        labels: &[usize],
        threshold: impl Fn(usize) -> f64,
    ) -> Vec<Vec<(usize, bool, bool)>> {
        let mut rows = vec![Vec::new(); self.ids.len()];
        for (place, label) in labels.iter().enumerate() {
            let answer = &self.by_label[*label];
            answer.rows.iter().for_each(|row| rows[*row as usize].push((place, true, false)));
            for guess in answer.given(threshold(*label)) {
                let row = &mut rows[guess.row as usize];
                row.pop_if(|_| guess.right);
                row.push((place, guess.right, true));
            }
        }
        rows
    }
}

fn add_guesses(
    by_label: &mut [Answer],
    labels: &Labels,
    predictions: &Side,
    row: usize,
    names: &[Cow<str>],
    probabilities: &[f64],
) -> Result<(), StageError> {
    if names.len() != probabilities.len() {
        let fault = format!("has {} labels and {} probabilities", names.len(), probabilities.len());
        return Err(predictions.fault(row, &fault));
    }
    for (name, &probability) in names.iter().zip(probabilities) {
        let fault = |fault| predictions.fault(row, &format!("gives {} {fault}", quoted(name)));
        let place = labels.place(name).filter(|place| *place < labels.known);
        let answer = &mut by_label
            [place.ok_or_else(|| fault("a probability, but it is not in `vocabulary`"))?];
        let row = row as u32;
        if !(0.0..=1.0).contains(&probability) {
            return Err(fault("a probability that is no number from 0 to 1"));
        }
        if answer.guesses.last().is_some_and(|last| last.row == row) {
            return Err(fault("two probabilities"));
        }
        let right = answer.rows.binary_search(&row).is_ok();
        answer.guesses.push(Guess { probability, row, right });
    }
    Ok(())
}
