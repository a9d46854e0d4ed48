//! How rows and columns pass through a kind. From this, `arbiter-basis` tells whether the answers
//! to scored rows reached what made or chose the predictions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// How a node's outputs depend on its inputs.
///
/// The default says nothing, and is treated as a command is: every input reaches every output, and
/// if the node writes metrics, any input may be the truth that the others are scored against.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Flow {
    /// Whether the kind has said how things flow.
    pub is_declared: bool,
    /// By output. One that is not listed may depend on all of every input.
    pub routes: BTreeMap<String, Route>,
    /// What it scores, if it is a scorer.
    pub scoring: Option<Scoring>,
    /// For a model, the columns that its predictions depend on.
    pub features: Option<Columns>,
    /// The parameter that picks parts of a division, and does not change the division.
    pub part_number: Option<&'static str>,
    /// Tells apart ways of naming one file's columns. Empty for the names that the file gives.
    pub naming: String,
}

/// What one output depends on.
#[derive(Clone, Debug)]
pub enum Route {
    /// All of these inputs, and nothing of the others.
    Only(Vec<String>),
    /// Each row comes from one row of `input`, and from no other.
    Copy {
        /// The input.
        input: String,
        /// The columns that are kept.
        columns: Columns,
        /// The numbers of the parts that it holds, if the node divides the rows.
        parts: Option<Vec<Range<u64>>>,
    },
    /// A model's predictions, which depend on the model and on its features in the data.
    Predictions {
        /// The input that is the model.
        model: String,
        /// The input that is the data.
        data: String,
    },
    /// One of the artifacts on this input, chosen by the other inputs.
    OneOf(String),
}

impl Flow {
    /// A kind in which any input may reach any output, until the other methods say less.
    pub fn mixing() -> Self {
        Self { is_declared: true, ..Self::default() }
    }

    fn route(mut self, output: &str, route: Route) -> Self {
        self.routes.insert(output.to_owned(), route);
        self
    }

    /// `output` tells nothing of the cells of any input but `inputs`.
    pub fn only(self, output: &str, inputs: &[&str]) -> Self {
        self.route(output, Route::Only(inputs.iter().map(|it| (*it).to_owned()).collect()))
    }

    /// `output` holds some or all of the rows of `input`, each made from that row's `columns` alone.
    pub fn copy(self, output: &str, input: &str, columns: Columns) -> Self {
        self.route(output, Route::Copy { input: input.to_owned(), columns, parts: None })
    }

    /// The node divides rows into numbered parts, and `output` holds those of `input` that fall in
    /// `parts`. Outputs that share no number share no row.
    pub fn parts(
        self,
        output: &str,
        input: &str,
        parts: impl IntoIterator<Item = Range<u64>>,
    ) -> Self {
        let parts = Some(parts.into_iter().filter(|range| !range.is_empty()).collect());
        self.route(output, Route::Copy { input: input.to_owned(), columns: Columns::all(), parts })
    }

    /// The same for an output that holds one part.
    pub fn part(self, output: &str, input: &str, part: u64) -> Self {
        self.parts(output, input, std::iter::once(part..part + 1))
    }

    /// Nodes that differ only in the parameter `param` divide the rows alike, as folds do.
    pub fn numbered_by(self, param: &'static str) -> Self {
        Self { part_number: Some(param), ..self }
    }

    /// The node gives columns names of its own, in a way that `naming` stands for.
    pub fn renaming(self, naming: String) -> Self {
        Self { naming, ..self }
    }

    /// `output` is what `model` predicts for `data`, of whose columns it reads the model's
    /// [features](Self::with_features), and never the target.
    pub fn predicts(self, output: &str, model: &str, data: &str) -> Self {
        self.route(output, Route::Predictions { model: model.to_owned(), data: data.to_owned() })
    }

    /// The node makes a model that predicts from `columns`.
    pub fn with_features(self, columns: Columns) -> Self {
        Self { features: Some(columns), ..self }
    }

    /// `output` is one of the artifacts on `candidates`.
    pub fn one_of(self, output: &str, candidates: &str) -> Self {
        self.route(output, Route::OneOf(candidates.to_owned()))
    }

    /// The node's outputs are scores.
    pub fn scores(self, scoring: Scoring) -> Self {
        Self { scoring: Some(scoring), ..self }
    }
}

/// What a scorer compares.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scoring {
    /// The input that holds the scored rows.
    pub truth: String,
    /// Where in those rows the answers are.
    pub answers: Answers,
    /// Where that is unknown: lists of names, of each of which the first that the truth has holds
    /// a part of the answers.
    pub likely: Vec<Vec<String>>,
    /// The column that joins predictions to rows.
    pub id: String,
    /// Its other names, the likeliest first. With any, the predictions may also be a TREC run.
    pub id_aliases: &'static [&'static str],
    /// The inputs that hold predictions, each with the columns that are read. What any other input
    /// holds or has seen counts as known to the predictions, as the rows that fit a threshold are.
    pub predictions: BTreeMap<String, Columns>,
    /// The input whose script defines the metrics.
    pub script: Option<String>,
}

/// The columns of the truth that hold the answers.
#[derive(Clone, Debug)]
pub enum Answers {
    /// This one.
    Column(String),
    /// The columns that this function finds in the text of the [script](Scoring::script). Some may be
    /// weights or groups, so the answers count as seen only if all of them are.
    InScript(fn(&str) -> Vec<String>),
    /// Any of them. The answers count as seen if no column but an id is hidden.
    Unknown,
}

impl Scoring {
    /// Scores against the `answers` on the input `truth`, whose rows the column `id` tells apart.
    pub fn new(truth: &str, answers: Answers, id: &str) -> Self {
        let (truth, id) = (truth.to_owned(), id.to_lowercase());
        let (likely, predictions) = Default::default();
        Self { truth, answers, likely, id, id_aliases: &[], predictions, script: None }
    }

    /// If the answers are unknown, a part of them is in the first of `names` that the truth has.
    pub fn likely_in(mut self, names: &[&str]) -> Self {
        self.likely.push(names.iter().map(|name| name.to_lowercase()).collect());
        self
    }

    /// The `columns` of `input` are predictions.
    pub fn of(mut self, input: &str, columns: Columns) -> Self {
        self.predictions.insert(input.to_owned(), columns);
        self
    }

    /// The rows are queries, and a table that lacks the id's column may have one of `aliases`.
    pub fn of_queries(self, aliases: &'static [&'static str]) -> Self {
        Self { id_aliases: aliases, ..self }
    }

    /// The script on `input` defines the metrics.
    pub fn defined_by(self, input: &str) -> Self {
        Self { script: Some(input.to_owned()), ..self }
    }
}

/// Some of a table's columns. Names are held in lower case, since kinds find columns in any case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Columns {
    /// These.
    Only(BTreeSet<String>),
    /// All but these.
    Without(BTreeSet<String>),
}

fn lower<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> BTreeSet<String> {
    names.into_iter().map(|name| name.as_ref().to_lowercase()).collect()
}

impl Columns {
    /// Every column.
    pub fn all() -> Self {
        Self::Without(BTreeSet::new())
    }

    /// No column.
    pub fn none() -> Self {
        Self::Only(BTreeSet::new())
    }

    /// The columns `names`.
    pub fn only<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> Self {
        Self::Only(lower(names))
    }

    /// All columns but `names`.
    pub fn without<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> Self {
        Self::Without(lower(names))
    }

    /// Whether it includes the column `name`, given in lower case.
    pub fn has(&self, name: &str) -> bool {
        match self {
            Self::Only(names) => names.contains(name),
            Self::Without(names) => !names.contains(name),
        }
    }

    /// The columns that are in both.
    pub fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Without(one), Self::Without(other)) => Self::Without(one | other),
            (Self::Only(names), other) | (other, Self::Only(names)) => {
                Self::Only(names.iter().filter(|name| other.has(name)).cloned().collect())
            }
        }
    }

    /// The columns that are in either.
    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Only(one), Self::Only(other)) => Self::Only(one | other),
            (Self::Without(names), other) | (other, Self::Without(names)) => {
                Self::Without(names.iter().filter(|name| !other.has(name)).cloned().collect())
            }
        }
    }
}

/// What one cell of a sheet, or one criterion, was computed from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The metric, if it is one.
    pub metric: Option<String>,
    /// The artifacts, numbered from 0 through all of the node's ports in the order of their names.
    /// A label has none.
    pub inputs: Vec<usize>,
}

/// The [`Origin`] of each cell, row by row. A lone row stands for all rows, and a lone cell for all
/// cells of its row.
#[derive(Clone, Debug)]
pub struct Origins(pub Vec<Vec<Origin>>);

impl Origins {
    /// The origin of one cell; that of a label if there is no such cell.
    pub fn at(&self, row: usize, column: usize) -> &Origin {
        static LABEL: Origin = Origin { metric: None, inputs: Vec::new() };
        fn pick<T>(all: &[T], at: usize) -> Option<&T> {
            all.get(if all.len() == 1 { 0 } else { at })
        }
        pick(&self.0, row).and_then(|cells| pick(cells, column)).unwrap_or(&LABEL)
    }
}
