//! The `score.text` kind.

use arbiter_artifacts::table::Table;
use arbiter_artifacts::table::arrow::array::{Array, AsArray};
use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, Ports, Stage, StageError,
};
use arbiter_tables::{Keep, borrowed_key, column_name, keys, quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brackets::bracketed;
use crate::intervals::{Design, GroupColumns, Intervals, Measurement, group_columns};
use crate::joined::{self, Columns};
use crate::names::OF_TEXT;

/// Scores predicted text against one or more accepted answers. Joins `predictions` to `truth` by id,
/// and demands exactly one prediction for each row.
///
/// Writes `metrics`, each with an interval: `exact_match`, and `token_f1`, the F1 of the words in
/// common. A row gets the best score among its answers. A row with no answer is right only if its
/// prediction is empty too, as in SQuAD 2.0.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Text {
    /// The column, in both tables, that tells rows apart.
    id: String,
    /// The column of `truth` that holds the answer, or a list of answers. In CSV a list is written as
    /// JSON or Python writes it: `["Paris", "City of Light"]`.
    target: String,
    /// The column of `predictions` that holds the predicted text.
    prediction: String,
    /// What is made alike before texts are compared. By default it is `squad`, with an error if that
    /// would take one number or choice for another.
    #[serde(skip_serializing_if = "Option::is_none")]
    normalize: Option<Normalize>,
    /// The text between the answers in one cell, such as `|`. Brackets then make no list.
    separator: Option<String>,
    /// The column of `truth`, or a list of them, whose equal values mark rows that are not
    /// independent. Intervals count a group as one observation. By default it is the `group` of each
    /// split upstream; `[]` treats rows as independent.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<GroupColumns>,
    /// The intervals' `confidence`; `{ resamples: 0 }` turns them off.
    bootstrap: Intervals,
}

/// What does not count as a difference between texts.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Normalize {
    /// Letter case, ASCII punctuation, the words a, an and the, and spacing, as in SQuAD.
    Squad,
    /// Letter case and spacing. Use it for numbers such as -1.5, and for choices such as A.
    Case,
    /// Only spacing.
    Spacing,
}

impl Default for Text {
    fn default() -> Self {
        let [id, target, prediction] = ["id", "target", "prediction"].map(str::to_owned);
        let (normalize, bootstrap) = (None, Intervals::default());
        Self { id, target, prediction, normalize, separator: None, group: None, bootstrap }
    }
}

fn without_articles(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    for piece in text.split_inclusive(|c: char| !c.is_alphanumeric()) {
        match piece.trim_end_matches(|c: char| !c.is_alphanumeric()) {
            word @ ("a" | "an" | "the") => kept.extend([" ", &piece[word.len()..]]),
            _ => kept.push_str(piece),
        }
    }
    kept
}

impl Normalize {
    /// The text's words, with one space between them.
    fn apply(self, text: &str) -> String {
        let mut text =
            if matches!(self, Self::Spacing) { text.into() } else { text.to_lowercase() };
        if matches!(self, Self::Squad) {
            text.retain(|c| !c.is_ascii_punctuation());
            text = without_articles(&text);
        }
        Vec::from_iter(text.split_whitespace()).join(" ")
    }
}

/// What SQuAD's normalisation drops although it can decide an answer: the sign, point or slash of
/// each number, or else the word that it leaves nothing of.
fn essentials(text: &str) -> String {
    if Normalize::Squad.apply(text).is_empty() {
        return text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    }
    let padded = Vec::from_iter(format!(" {text} ").chars());
    let counts = |three: &&[char]| match **three {
        [before, '-', after] => {
            !before.is_alphanumeric() && (after.is_ascii_digit() || after == '.')
        }
        [before, '.', after] => !before.is_alphabetic() && after.is_ascii_digit(),
        [before, '/', after] => before.is_ascii_digit() && after.is_ascii_digit(),
        _ => three[1].is_ascii_digit(),
    };
    padded.windows(3).filter(counts).map(|three| three[1]).collect()
}

/// Refuses a prediction that equals an answer only once its [`essentials`] are dropped.
fn demand_true_match(answers: &[String], given: &str) -> Result<(), StageError> {
    let (plain, needed) = (Normalize::Squad.apply(given), essentials(given));
    let mut matched = answers.iter().filter(|it| Normalize::Squad.apply(it) == plain).peekable();
    let Some(answer) = matched.peek().copied() else { return Ok(()) };
    if matched.any(|it| essentials(it) == needed) {
        return Ok(());
    }
    let (given, answer) = (quoted(given), quoted(answer));
    let message =
        format!("SQuAD's normalisation takes the prediction {given} for the answer {answer}");
    Err(StageError::new(message).with_hint(
        "set `normalize: case` for numbers and choices, or `normalize: squad` to score as SQuAD does",
    ))
}

fn sorted_words(text: &str) -> Vec<&str> {
    let mut words = Vec::from_iter(text.split_whitespace());
    words.sort_unstable();
    words
}

fn token_f1(answer: &[&str], given: &[&str]) -> f64 {
    let (mut shared, mut rest) = (0, given);
    for word in answer {
        rest = &rest[rest.partition_point(|other| other < word)..];
        if rest.first() == Some(word) {
            (shared, rest) = (shared + 1, &rest[1..]);
        }
    }
    f64::from(2 * shared) / (answer.len() + given.len()) as f64
}

/// The cells as they are written, or as keys if they are not text, so that 7.0 is `7`.
fn texts(table: &Table, name: &str) -> Result<Vec<String>, StageError> {
    let name = column_name(table, name)?;
    let cells = match table.array(name)?.data_type() {
        DataType::Utf8 => table.get::<Option<String>>(name)?,
        cells if cells.is_nested() => {
            let message = format!("column {} holds lists or records, not text", quoted(name));
            return Err(StageError::new(message).with_hint("save the text as a column of its own"));
        }
        _ => keys(table, name)?,
    };
    Ok(cells.into_iter().map(Option::unwrap_or_default).collect())
}

/// Whether a column holds fractions or truth values, which do not say how they were spelt.
fn is_unspelt(table: &Table, name: &str) -> Result<bool, StageError> {
    let cells = match table.array(column_name(table, name)?)?.data_type() {
        DataType::List(item) => item.data_type().clone(),
        cells => cells.clone(),
    };
    Ok(cells.is_floating() || cells == DataType::Boolean)
}

/// Whether two texts spell one number or truth value, as `1.5` and `1.50` do.
fn are_one_value(one: &str, other: &str) -> bool {
    let (Some(one), Some(other)) = (borrowed_key(one), borrowed_key(other)) else { return false };
    one == other || one.parse::<f64>().is_ok_and(|number| other.parse::<f64>() == Ok(number))
}

impl Text {
    /// Each row's accepted answers.
    fn answers(&self, table: &Table) -> Result<Vec<Vec<String>>, StageError> {
        let name = column_name(table, &self.target)?;
        if let Some(lists) = table.array(name)?.as_list_opt::<i32>() {
            let items = texts(&Table::new([(name, lists.values().clone())])?, name)?;
            let list = |(row, ends): (usize, &[i32])| match lists.is_valid(row) {
                true => items[ends[0] as usize..ends[1] as usize].to_vec(),
                false => Vec::new(),
            };
            return Ok(lists.value_offsets().windows(2).enumerate().map(list).collect());
        }
        let split = |cell: String| {
            if let Some(separator) = &self.separator {
                return cell.split(separator).map(str::to_owned).collect();
            }
            // `[1, 2]` and `[citation needed]` are answers.
            let items = Some(cell.trim()).filter(|it| it.starts_with('[')).and_then(bracketed);
            match items.filter(|items| items.iter().all(|item| item.1)) {
                Some(items) => items.into_iter().map(|item| item.0.into_owned()).collect(),
                None => vec![cell.clone()],
            }
        };
        Ok(texts(table, name)?.into_iter().map(split).collect())
    }

    /// One row's exact match and token F1.
    fn score(&self, answers: &[String], given: &str) -> [f64; 2] {
        // Normalising leaves nothing of the answer `A`, but silence is still not that answer.
        if given.trim().is_empty() {
            return [f64::from(answers.iter().all(|answer| answer.trim().is_empty())); 2];
        }
        let normalize = self.normalize.unwrap_or(Normalize::Squad);
        let given = normalize.apply(given);
        let answers = answers.iter().map(|answer| normalize.apply(answer));
        let words = sorted_words(&given);
        let scores = answers
            .filter(|answer| !answer.is_empty())
            .map(|answer| [f64::from(answer == given), token_f1(&sorted_words(&answer), &words)]);
        let best = scores.reduce(|best, next| [best[0].max(next[0]), best[1].max(next[1])]);
        best.unwrap_or([f64::from(given.is_empty()); 2])
    }

    /// Each row's scores, in the order of [`OF_TEXT`].
    fn read(
        &self,
        context: &Context,
        port: &'static str,
    ) -> Result<([Vec<f64>; 2], Design), StageError> {
        let wanted = [&self.target, &self.prediction].map(|name| name.to_lowercase());
        let choose = |name: &str| {
            if wanted.contains(&name.to_lowercase()) { Keep::Text } else { Keep::Label }
        };
        let groups = group_columns(self.group.as_ref());
        let columns = Columns::new(&self.id, &self.target, groups, &choose);
        let (truth, given) = joined::join(context, [joined::PORTS[0], port], columns)?;
        let answers = self.answers(&truth.table).map_err(|error| truth.at_port(error))?;
        let texts = texts(&given.table, &self.prediction).map_err(|error| given.at_port(error))?;
        let by_value =
            is_unspelt(&truth.table, &self.target)? || is_unspelt(&given.table, &self.prediction)?;
        let mut scores = [Vec::new(), Vec::new()];
        for (row, accepted) in answers.iter().enumerate() {
            let text = &texts[given.row(row)];
            let is_same = by_value && accepted.iter().any(|answer| are_one_value(answer, text));
            let [exact, f1] = if is_same { [1.0; 2] } else { self.score(accepted, text) };
            if self.normalize.is_none() && exact == 1.0 && !is_same && !accepted.contains(text) {
                demand_true_match(accepted, text)?;
            }
            scores[0].push(exact);
            scores[1].push(f1);
        }
        Ok((scores, Design::new(&self.bootstrap, &truth, groups)?))
    }

    /// One metric of the predictions on `port`, for a comparison.
    pub fn measure(
        &self,
        context: &Context,
        port: &'static str,
        metric: &str,
    ) -> Result<(Measurement, Design), StageError> {
        let ([exact, f1], design) = self.read(context, port)?;
        let values = if metric == OF_TEXT[0] { exact } else { f1 };
        Ok((Measurement::of_mean(&design, values, Some(1.0)), design))
    }
}

impl Stage for Text {
    const DECLARATION: Declaration =
        Declaration::new("score.text", Phase::Report, Level::Results, env!("ARBITER_CODE"))
            .inherits_groups("group");

    fn ports(&self) -> Ports {
        joined::ports()
    }

    fn flow(&self) -> Flow {
        joined::flow(&self.id, &self.target, &[&self.prediction])
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = self.bootstrap.problems();
        if self.separator.as_deref() == Some("") {
            problems.push(ParamProblem::new("separator", "`separator` may not be empty"));
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let (scores, design) = self.read(context, joined::PORTS[1])?;
        let means = OF_TEXT.iter().zip(&scores).map(|(name, it)| design.mean_share(name, it));
        let metrics = Vec::from_iter(means.chain(design.group_count()));
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
