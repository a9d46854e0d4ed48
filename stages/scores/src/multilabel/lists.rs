//! Cells that hold lists, as tables of text write them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use arbiter_artifacts::table::Table;
use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_stage::StageError;
use arbiter_tables::{column_name, quoted};

use crate::brackets::bracketed;

/// What the vocabulary says of text that has spaces, all in lower case.
#[derive(Default)]
pub(super) struct Phrases {
    labels: BTreeSet<String>,
    /// The words that follow each other within some label.
    neighbours: BTreeSet<[String; 2]>,
}

fn neighbours(text: &str) -> impl Iterator<Item = [String; 2]> {
    let words =
        || text.split(|c: char| c.is_whitespace() || ",;|".contains(c)).filter(|it| !it.is_empty());
    words().zip(words().skip(1)).map(|pair| [pair.0, pair.1].map(str::to_lowercase))
}

impl Phrases {
    pub fn of(labels: &[String]) -> Self {
        let spaced = labels.iter().filter(|label| label.contains(char::is_whitespace));
        Self {
            labels: labels.iter().map(|label| label.to_lowercase()).collect(),
            neighbours: spaced.flat_map(|label| neighbours(label)).collect(),
        }
    }

    /// Labels with spaces between them, or just one label. None if a space may be within a label.
    fn split<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        if self.neighbours.is_empty() || !neighbours(text).any(|it| self.neighbours.contains(&it)) {
            return Some(text.split_whitespace().collect());
        }
        let is_label = |text: &str| self.labels.contains(&text.to_lowercase());
        (is_label(text) && !text.split_whitespace().all(is_label)).then(|| vec![text])
    }
}

/// The items of a cell of text. None if `phrases` leave that open.
fn items<'a>(cell: &'a str, phrases: &Phrases) -> Option<Vec<Cow<'a, str>>> {
    let cell = cell.trim();
    let mut all = Vec::new();
    for item in bracketed(cell).unwrap_or_else(|| vec![(Cow::Borrowed(cell), false)]) {
        match item {
            (Cow::Borrowed(text), false) => {
                all.extend(phrases.split(text)?.into_iter().map(Cow::Borrowed))
            }
            (text, _) if text.is_empty() => {}
            (text, _) => all.push(text),
        }
    }
    Some(all)
}

/// A column of lists of labels, or of text such as `a b` or `['a', 'b c']`.
pub(super) fn words<'a>(
    table: &'a Table,
    name: &str,
    phrases: &Phrases,
) -> Result<Vec<Vec<Cow<'a, str>>>, StageError> {
    let name = column_name(table, name)?;
    let of_text = |(row, cell): (usize, Option<&'a str>)| {
        let cell = cell.unwrap_or_default();
        items(cell, phrases).ok_or_else(|| {
            let (row, cell) = (row + 1, quoted(cell));
            StageError::new(format!(
                "row {row} has {cell}, in which a space may part labels or words of one"
            ))
            .with_hint("`vocabulary` has labels with spaces, so write lists as ['a b', 'c']")
        })
    };
    match table.array(name)?.data_type() {
        DataType::Utf8 => {
            table.get::<Option<&str>>(name)?.into_iter().enumerate().map(of_text).collect()
        }
        DataType::Null => Ok(vec![Vec::new(); table.rows()]),
        _ => {
            let lists = table.get::<Vec<&str>>(name)?.into_iter();
            Ok(lists.map(|list| list.into_iter().map(Cow::Borrowed).collect()).collect())
        }
    }
}

/// Text that is no number gives NaN, which is then refused with its row.
pub(super) fn probabilities(table: &Table) -> Result<Vec<Vec<f64>>, StageError> {
    let name = column_name(table, "probabilities")?;
    if table.array(name)?.data_type().is_nested() {
        return Ok(table.get(name)?);
    }
    let number = |word: Cow<str>| word.replace(',', ".").parse().unwrap_or(f64::NAN);
    let numbers = |cell: Option<String>| {
        let words = items(cell.as_deref().unwrap_or_default(), &Phrases::default());
        words.into_iter().flatten().map(number).collect()
    };
    Ok(table.display(name)?.into_iter().map(numbers).collect())
}
