//! Judgements and results, from TREC files or from tables.

use std::path::Path;

use arbiter_artifacts::table::arrow::compute::cast;
use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_artifacts::table::{Table, TableError, column};
use arbiter_stage::{Context, StageError};
use arbiter_tables::{Keep, ReadOptions, Rows, Trec, borrowed_key, column_name, numbers, quoted};

use super::options::Ranking;
use crate::intervals::group_columns;
use crate::stacked::{Choose, Stack, within_limit};

/// The names that `ir_measures`, BEIR, PyTerrier and MS MARCO give these columns.
pub(super) const QUERIES: &[&str] = &["query_id", "query-id", "qid", "topic", "query"];
pub(super) const DOCUMENTS: &[&str] =
    &["document_id", "doc_id", "corpus-id", "docno", "docid", "pid", "document", "doc"];
pub(super) const GRADES: &[&str] = &["relevance", "rel", "grade", "label", "score"];
/// The columns as they are held, under names that no column of groups has.
pub(super) const NAMES: [&str; 3] = ["the query", "the document", "the number"];

/// Rows of a query, a document and a number: a grade, or a score of which more is better.
pub(super) struct Pairs {
    pub port: &'static str,
    /// The columns [`NAMES`], and any of groups.
    pub table: Table,
    pub values: Vec<f64>,
}

impl Pairs {
    /// The queries at `place` 0, and the documents at 1.
    pub fn ids(&self, place: usize) -> Result<Vec<&str>, StageError> {
        let name = NAMES[place];
        if self.table.rows() == 0 {
            return Ok(Vec::new());
        }
        let lack =
            |row: usize| StageError::new(format!("`{}`: row {} lacks {name}", self.port, row + 1));
        let cells = self.table.get::<Option<&str>>(name)?.into_iter().enumerate();
        cells.map(|(row, cell)| cell.and_then(borrowed_key).ok_or_else(|| lack(row))).collect()
    }
}

/// The column that the parameter `param` has `stated`, or else the first of the `usual` ones.
fn find<'a>(
    table: &'a Table,
    param: &str,
    stated: Option<&str>,
    usual: &[&str],
) -> Result<&'a str, StageError> {
    if let Some(name) = stated {
        return column_name(table, name);
    }
    let found = usual.iter().find_map(|name| column_name(table, name).ok());
    found.map_or_else(|| column_name(table, param), Ok).map_err(|error| {
        let columns = error.hint().unwrap_or_default().to_owned();
        error.with_hint(format!("set `{param}` to its name; {columns}"))
    })
}

/// A column in which every row has a number.
fn filled(table: &Table, name: &str, is_sound: fn(f64) -> bool) -> Result<Vec<f64>, StageError> {
    let lack = |row: usize| {
        StageError::new(format!("row {} has no number in column {}", row + 1, quoted(name)))
    };
    let cells = match table.get::<Option<bool>>(name) {
        Ok(cells) => cells.into_iter().map(|cell| cell.map(f64::from)).collect(),
        Err(_) => numbers(table, name)?,
    };
    let cells = cells.into_iter().enumerate();
    cells.map(|(row, cell)| cell.filter(|it| is_sound(*it)).ok_or_else(|| lack(row))).collect()
}

/// Whether `score` only ever rises with `rank` within a query, as a distance does.
fn is_distance(table: &Table, query: &str) -> bool {
    let Ok(ranks) = numbers(table, "rank") else { return false };
    let (Ok(scores), Ok(queries)) = (numbers(table, "score"), table.array(query)) else {
        return false;
    };
    let rises = |row: usize| {
        let slope = (ranks[row]? - ranks[row - 1]?) * (scores[row]? - scores[row - 1]?);
        let counts = slope != 0.0 && *queries.slice(row - 1, 1) == *queries.slice(row, 1);
        counts.then_some(slope > 0.0)
    };
    let mut steps = (1..table.rows()).filter_map(rises);
    steps.next() == Some(true) && steps.all(|rises| rises)
}

impl Ranking {
    fn grades(&self, table: &Table, ids: [&str; 2]) -> Result<Vec<f64>, StageError> {
        let groups = group_columns(self.group.as_ref());
        let is_known = |name: &&str| {
            ids.contains(name) || groups.iter().any(|group| group.eq_ignore_ascii_case(name))
        };
        if self.all_relevant || (self.relevance.is_none() && table.names().iter().all(is_known)) {
            return Ok(vec![1.0; table.rows()]);
        }
        let name =
            find(table, "relevance", self.relevance.as_deref(), GRADES).map_err(|error| {
                let hint =
                    format!("{}; or set `all_relevant: true`", error.hint().unwrap_or_default());
                error.with_hint(hint)
            })?;
        filled(table, name, f64::is_finite)
    }

    fn scores(&self, table: &Table, query: &str) -> Result<Vec<f64>, StageError> {
        let by_rank = match (&self.score, &self.rank) {
            (None, None) if is_distance(table, query) => {
                return Err(StageError::new("the columns `score` and `rank` give opposite orders")
                    .with_hint("set `rank: rank` if the score is a distance, or `score: score`"));
            }
            (None, None) => {
                ["score", "rank"].map(|it| column_name(table, it).is_ok()) == [false, true]
            }
            (_, rank) => rank.is_some(),
        };
        let (param, stated) = if by_rank { ("rank", &self.rank) } else { ("score", &self.score) };
        let values = filled(table, find(table, param, stated.as_deref(), &[])?, |_| true)?;
        Ok(if by_rank { values.into_iter().map(|rank| -rank).collect() } else { values })
    }

    /// One file as the columns [`NAMES`], and then those of groups.
    fn load(&self, path: &Path, format: Trec, choose: Choose) -> Result<Table, StageError> {
        let (table, ids, values);
        if let Some(loaded) = format.load(path)? {
            (table, ids) = (loaded, ["query", "document"]);
            values = match format {
                Trec::Qrels if self.all_relevant => vec![1.0; table.rows()],
                Trec::Qrels => filled(&table, "relevance", f64::is_finite)?,
                Trec::Run => match self.rank.as_deref() {
                    None if self.score.is_none() && is_distance(&table, ids[0]) => {
                        return Err(StageError::new("its scores and ranks give opposite orders")
                            .with_hint("set `rank: score` if lower is better, or `score: score`"));
                    }
                    None => table.get("score")?,
                    Some("score") => self.scores(&table, ids[0])?,
                    Some(_) => {
                        let hint = "set `rank: score` if lower is better, or else leave `rank` out";
                        let error = StageError::new("a TREC run is ordered by its scores alone");
                        return Err(error.with_hint(hint));
                    }
                },
            };
        } else {
            let rows = Rows::choosing(path, &ReadOptions::default(), choose)?;
            within_limit(rows.total())?;
            table = rows.read_all()?;
            ids = [
                find(&table, "query", self.query.as_deref(), QUERIES)?,
                find(&table, "document", self.document.as_deref(), DOCUMENTS)?,
            ];
            values = match format {
                Trec::Qrels => self.grades(&table, ids)?,
                Trec::Run => self.scores(&table, ids[0])?,
            };
        }
        let mut columns = vec![(NAMES[2], column(values))];
        for (name, own) in NAMES.into_iter().zip(ids) {
            let cells = table.array(own)?;
            if cells.data_type().is_nested() {
                return Err(StageError::new(format!("column {} holds lists", quoted(own)))
                    .with_hint("write one row for each query and document"));
            }
            columns.push((name, cast(cells, &DataType::Utf8).map_err(TableError::from)?));
        }
        for group in group_columns(self.group.as_ref()).iter().filter(|_| format == Trec::Qrels) {
            if let Ok(name) = column_name(&table, group)
                && columns.iter().all(|column| column.0 != name)
            {
                columns.push((name, table.array(name)?.clone()));
            }
        }
        Ok(Table::new(columns)?)
    }

    pub(super) fn pairs(
        &self,
        context: &Context,
        port: &'static str,
        format: Trec,
    ) -> Result<Pairs, StageError> {
        let stated = self.query.iter().chain(&self.document).map(String::as_str);
        let ids = Vec::from_iter(stated.chain(QUERIES.iter().chain(DOCUMENTS).copied()));
        let choose = &|name: &str| match ids.iter().any(|id| id.eq_ignore_ascii_case(name)) {
            true => Keep::Text,
            false => Keep::Label,
        };
        let load = &|path: &Path, choose: Choose| self.load(path, format, choose);
        let table = Stack { load, choose, is_zero: &|_| false }.read(context, port)?;
        let values = if table.rows() == 0 { Vec::new() } else { table.get(NAMES[2])? };
        Ok(Pairs { port, table, values })
    }
}
