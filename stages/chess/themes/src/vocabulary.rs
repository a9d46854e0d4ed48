//! The labels that a classifier knows.

use std::collections::BTreeSet;

use arbiter_artifacts::table::Table;
use arbiter_stage::StageError;
use arbiter_tables::quoted;
use serde::{Deserialize, Serialize};
use shakmaty::Position as _;

use crate::{Input, Question};

pub(crate) const MOST_LABELS: usize = 10_000;
pub(crate) const LONGEST_LABEL: usize = 200;
/// The values of the column `group`.
pub(crate) const GROUPS: [&str; 2] = ["theme", "opening"];

/// Themes and openings. A label's place counts the themes first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Vocabulary {
    /// The themes.
    pub themes: Vec<String>,
    /// The openings.
    pub openings: Vec<String>,
    /// By place, what a row that has the label counts for in the loss. Empty if all count 1.
    pub weights: Vec<f64>,
    /// The latest move number of a training row that has an opening.
    pub latest_move: u32,
    /// The fewest pieces in such a row.
    pub fewest_pieces: u32,
}

impl Vocabulary {
    /// Reads a table from `themes.labels`. Only `label` and `group` are needed, and `weight` if
    /// `weighted`.
    pub fn from_table(table: &Table, weighted: bool) -> Result<Self, StageError> {
        let hinted = |error| StageError::from(error).with_hint("wire a table from `themes.labels`");
        let labels = table.get::<&str>("label").map_err(hinted)?;
        let groups = table.get::<&str>("group").map_err(hinted)?;
        if let Some(group) = groups.iter().find(|group| !GROUPS.contains(group)) {
            let message = format!("the group {} is neither `theme` nor `opening`", quoted(group));
            return Err(StageError::new(message));
        }
        let [themes, openings] = GROUPS
            .map(|group| Vec::from_iter((0..labels.len()).filter(|row| groups[*row] == group)));
        let mut weights = Vec::new();
        if weighted {
            let all = table.get::<f64>("weight").map_err(hinted)?;
            weights.extend(themes.iter().chain(&openings).map(|row| all[*row]));
        }
        let of_openings = |name: &str| -> Result<Vec<u32>, StageError> {
            if !table.has(name) {
                return Ok(Vec::new());
            }
            let cells = table.get::<Option<i64>>(name)?;
            Ok(openings.iter().filter_map(|row| u32::try_from(cells[*row]?).ok()).collect())
        };
        let names = |rows: &[usize]| rows.iter().map(|row| labels[*row].to_owned()).collect();
        let vocabulary = Self {
            themes: names(&themes),
            openings: names(&openings),
            weights,
            latest_move: of_openings("latest_move")?.into_iter().max().unwrap_or(u32::MAX),
            fewest_pieces: of_openings("fewest_pieces")?.into_iter().min().unwrap_or(0),
        };
        vocabulary.fault().map_or(Ok(vocabulary), |fault| Err(StageError::new(fault)))
    }

    /// The number of labels.
    pub fn size(&self) -> usize {
        self.themes.len() + self.openings.len()
    }

    /// The labels, by place.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.themes.iter().chain(&self.openings).map(String::as_str)
    }

    /// Why no classifier can have it, if none can.
    pub fn fault(&self) -> Option<String> {
        if self.themes.is_empty() || self.size() > MOST_LABELS {
            return Some(format!("a vocabulary has a theme, and at most {MOST_LABELS} labels"));
        }
        let mut met = BTreeSet::new();
        let is_bad = |label: &&str| label.len() > LONGEST_LABEL || !met.insert((*label).to_owned());
        if let Some(label) = self.labels().find(is_bad) {
            let label = quoted(label);
            return Some(format!("{label} is there twice, or has over {LONGEST_LABEL} bytes"));
        }
        let are_sound = self.weights.iter().all(|weight| (1e-9..=1e6).contains(weight));
        (!are_sound || ![0, self.size()].contains(&self.weights.len()))
            .then(|| "each label needs a weight from 1e-9 to 1e6".to_owned())
    }

    /// Whether `question` is as early in its game as some training row that has an opening, as far
    /// as `input` can tell.
    pub fn may_have_opening(&self, question: &Question, input: Input) -> bool {
        let (number, pieces) = progress(question);
        !self.openings.is_empty()
            && pieces >= self.fewest_pieces
            && (input == Input::Board || number <= self.latest_move)
    }
}

/// The move number and the number of pieces, in the FEN as it was given.
pub(crate) fn progress(question: &Question) -> (u32, u32) {
    (question.given().rules().fullmoves().get(), question.board().occupied().count() as u32)
}
