//! The `table.leakage` kind.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use hashbrown::HashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fingerprints::{self, BLANK, Fingerprint};
use super::{open, open_columns, scan};
use crate::identifiers::{is_named_like_an_id, is_named_like_an_index};
use crate::read::quoted;
use crate::{Rows, column_name, keys, load_metrics};

/// Other names of ids, beside those that [`is_named_like_an_id`] knows.
const ID_NAMES: [&str; 5] = ["uid", "uuid", "guid", "key", "identifier"];
/// Other names of row numbers, which two tables may share without a leak.
const NUMBER_NAMES: [&str; 5] = ["row", "rowid", "row_number", "rownames", "idx"];
/// The last words of names such as `case_no`, which may number rows too.
const NUMBER_ENDS: [&str; 5] = ["no", "nr", "num", "number", "#"];
/// Words that run into `id` with no mark between, as in `userid`. Not every word does: `paid`.
const ID_STEMS: [&str; 12] = [
    "case",
    "customer",
    "doc",
    "image",
    "item",
    "object",
    "passenger",
    "patient",
    "record",
    "sample",
    "subject",
    "user",
];
/// Names of columns that say which part a row is in, and so differ even between copies.
const PART_NAMES: [&str; 7] =
    ["split", "subset", "partition", "fold", "kfold", "is_train", "is_test"];
/// Names of the column that holds a row's class.
const LABEL_NAMES: [&str; 4] = ["target", "label", "class", "category"];
/// The most columns that are tried as ids. Each takes memory for every row.
const MOST_IDS: usize = 16;

/// Looks for rows of `test` that also occur in `train`, and fails if there are any. Writes
/// `metrics`: `leaked_rows`, and `leaked_share` of the test rows.
///
/// By default a test row has leaked if a training row has its id, or equals it in all columns but
/// the ids. An id is the column `id`, or one named like `sample_id`, `PassengerId` or `uuid` in which
/// neither table repeats a value. Row numbers, such as pandas' `index`, are left out.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Leakage {
    /// The columns that together make two rows the same, in place of that default.
    columns: Vec<String>,
    /// Columns to leave out of that default, such as an id of another name, or one that each table
    /// counts from 1.
    ignore: Vec<String>,
    /// Whether to report leakage in the metrics, instead of failing.
    allow: bool,
}

const TRAIN: usize = 0;
const TEST: usize = 1;
const PORTS: [&str; 2] = ["train", "test"];

/// A column that both tables have.
#[derive(Clone)]
struct Column {
    name: String,
    /// Its position in each table.
    at: [usize; 2],
    has_one_type: bool,
}

/// Finds what [`column_name`] does, without a pass over all columns for each.
struct Positions<'a> {
    table: &'a Table,
    names: Vec<&'a str>,
    by_lower_case: BTreeMap<String, Vec<usize>>,
}

impl<'a> Positions<'a> {
    fn of(table: &'a Table) -> Self {
        let (names, mut by_lower_case) = (table.names(), BTreeMap::<_, Vec<_>>::new());
        for (at, name) in names.iter().enumerate() {
            by_lower_case.entry(name.to_lowercase()).or_default().push(at);
        }
        Self { table, names, by_lower_case }
    }

    fn find(&self, name: &str) -> Result<usize, StageError> {
        if let Some([only]) = self.by_lower_case.get(&name.to_lowercase()).map(Vec::as_slice) {
            return Ok(*only);
        }
        let spelt = column_name(self.table, name)?;
        Ok(self.names.iter().position(|it| *it == spelt).expect("it is one of them"))
    }
}

/// One way in which two rows can be the same, and the test rows that are yet to be found in it.
struct Search {
    columns: Vec<Column>,
    is_id: bool,
    of_rows: Vec<Fingerprint>,
    unmatched: HashSet<Fingerprint>,
}

impl Search {
    fn new(columns: Vec<Column>, is_id: bool) -> Self {
        Self { columns, is_id, of_rows: Vec::new(), unmatched: HashSet::new() }
    }

    fn fingerprints(&self, part: &Table, side: usize) -> Result<Vec<Fingerprint>, StageError> {
        let mut rows = vec![BLANK; part.rows()];
        for (position, Column { at, has_one_type, .. }) in self.columns.iter().enumerate() {
            let cells = part.batch().column(at[side]);
            fingerprints::mix_column(&mut rows, position, cells, *has_one_type)?;
        }
        Ok(rows)
    }

    /// Whether `train` holds the test row `row`. Two rows without an id do not share one.
    fn has_found(&self, row: usize) -> bool {
        let fingerprint = &self.of_rows[row];
        !self.unmatched.contains(fingerprint) && (!self.is_id || *fingerprint != BLANK)
    }
}

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|it| it.eq_ignore_ascii_case(name))
}

/// Whether a column is an id, provided that no value in it repeats.
fn may_be_an_id(name: &str) -> bool {
    let words = Vec::from_iter(name.split(['_', ' ', '.', '-']));
    is_named_like_an_id(name)
        || is_among(&["id"], words[0])
        || is_among(&ID_NAMES, words[words.len() - 1])
        || name.to_lowercase().strip_suffix("id").is_some_and(|stem| is_among(&ID_STEMS, stem))
}

/// Whether a column numbers the rows, provided that no value in it repeats.
fn may_number_rows(name: &str) -> bool {
    let last = name.rsplit(['_', ' ', '.', '-']).find(|word| !word.is_empty());
    is_named_like_an_index(name)
        || is_among(&NUMBER_NAMES, name)
        || (!may_be_an_id(name) && last.is_some_and(|it| is_among(&NUMBER_ENDS, it)))
}

fn in_port(side: usize) -> impl Fn(StageError) -> StageError {
    move |error| error.at(format!("`{}`", PORTS[side]))
}

/// Takes out of `names` the columns in which the table at `path` repeats a value.
fn drop_repeating(names: &mut Vec<&str>, path: &Path, context: &Context) -> Result<(), StageError> {
    if names.is_empty() {
        return Ok(());
    }
    let mut seen = Vec::from_iter(names.iter().map(|name| (*name, HashSet::new())));
    let is_open = Cell::new(true);
    scan(open_columns(path, names)?.take_while(|_| is_open.get()), context, |part, _| {
        for (name, mut values) in std::mem::take(&mut seen) {
            let cells = fingerprints::of_column(part.array(column_name(part, name)?)?, true)?;
            if cells.into_iter().all(|cell| values.insert(cell)) {
                seen.push((name, values));
            }
        }
        is_open.set(!seen.is_empty());
        Ok(())
    })?;
    *names = seen.into_iter().map(|(name, _)| name).collect();
    Ok(())
}

impl Leakage {
    fn compared(&self, tables: [&Table; 2]) -> Result<Vec<Column>, StageError> {
        let [train, test] = tables.map(Positions::of);
        let mut names: Vec<&str> = self.columns.iter().map(String::as_str).collect();
        if names.is_empty() {
            let known = |side: &Positions, name: &str| {
                side.by_lower_case.contains_key(&name.to_lowercase())
            };
            if let Some(name) =
                self.ignore.iter().find(|it| !known(&test, it) && !known(&train, it))
            {
                train.find(name)?;
            }
            let ignored = BTreeSet::from_iter(self.ignore.iter().map(|name| name.to_lowercase()));
            names
                .extend(test.names.iter().chain(train.names.iter().filter(|it| !known(&test, it))));
            names.retain(|name| !ignored.contains(&name.to_lowercase()));
        }
        if names.is_empty() {
            return Err(StageError::new("`ignore` leaves no column to compare"));
        }
        let column = |name: &str| {
            let at = [
                train.find(name).map_err(in_port(TRAIN))?,
                test.find(name).map_err(in_port(TEST))?,
            ];
            let [one, other] = [TRAIN, TEST].map(|side| tables[side].batch().column(at[side]));
            Ok(Column {
                name: name.to_owned(),
                at,
                has_one_type: one.data_type() == other.data_type(),
            })
        };
        names.into_iter().map(column).collect()
    }

    /// One search for the rows' content, and one for each id.
    fn searches(&self, columns: Vec<Column>, context: &Context) -> Result<Vec<Search>, StageError> {
        if !self.columns.is_empty() {
            return Ok(vec![Search::new(columns, false)]);
        }
        let names = columns.iter().map(|column| column.name.as_str());
        let names = names.filter(|it| may_be_an_id(it) || may_number_rows(it));
        let (certain, mut likely): (Vec<_>, Vec<_>) = names.partition(|it| is_among(&["id"], it));
        likely.truncate(MOST_IDS);
        for side in [TEST, TRAIN] {
            drop_repeating(&mut likely, context.input(PORTS[side])?, context)
                .map_err(in_port(side))?;
        }
        let is_id = |column: &Column| certain.iter().chain(&likely).any(|it| *it == column.name);
        let (ids, mut content): (Vec<_>, Vec<_>) = columns.iter().cloned().partition(is_id);
        let names_a_part = |column: &Column| is_among(&PART_NAMES, &column.name);
        if !columns.iter().all(names_a_part) {
            content.retain(|column| !names_a_part(column));
        }
        if !ids.is_empty() {
            let names = Vec::from_iter(ids.iter().map(|id| id.name.as_str()));
            context.monitor.note("ids", &names.join(", "));
        }
        // In a list of ids and labels, the rows' content lies elsewhere. If such a list has only row
        // numbers, they are its ids.
        let is_list = content.iter().all(|column| is_among(&LABEL_NAMES, &column.name));
        let (numbers, ids): (Vec<_>, Vec<_>) =
            ids.into_iter().partition(|id| may_number_rows(&id.name));
        let ids = if is_list && ids.is_empty() { numbers } else { ids };
        let mut searches = Vec::from_iter(ids.into_iter().map(|id| Search::new(vec![id], true)));
        if !content.is_empty() && (searches.is_empty() || !is_list) {
            searches.insert(0, Search::new(content, false));
        }
        Ok(searches)
    }

    /// The error for `leaked` of the test rows, the first of which `search` found in `row`.
    fn refusal(
        search: &Search,
        row: usize,
        leaked: usize,
        context: &Context,
    ) -> Result<StageError, StageError> {
        let (name, mut cell) = (&search.columns[0].name, None);
        let rows = scan(open_columns(context.input("test")?, &[name])?, context, |part, start| {
            if (start..start + part.rows()).contains(&row) {
                cell = keys(&part.slice(row - start, 1), name)?.pop().flatten();
            }
            Ok(())
        })?;
        let (column, cell, row) = (quoted(name), quoted(&cell.unwrap_or_default()), row + 1);
        let cure = match search.is_id {
            true => format!("if each table numbers its own rows, list {column} under `ignore`"),
            false => "split with `group`, or name the `columns` that tell rows apart".to_owned(),
        };
        let how = if search.is_id { "whose id" } else { "where" };
        Ok(StageError::new(format!(
            "`train` holds {leaked} of the {rows} rows of `test`; \
             the first is row {row}, {how} {column} is {cell}"
        ))
        .with_hint(format!("{cure}; `allow: true` reports leakage as a metric")))
    }
}

impl Stage for Leakage {
    const DECLARATION: Declaration =
        Declaration::new("table.leakage", Phase::Data, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        let ports = Ports::new().input("train", PortType::Table).input("test", PortType::Table);
        ports.output("metrics", PortType::Metrics)
    }

    fn flow(&self) -> Flow {
        // A count of shared rows tells no answer, so a training may wait for it.
        Flow::mixing().only("metrics", &[])
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = Vec::new();
        if !self.columns.is_empty() && !self.ignore.is_empty() {
            problems.push(ParamProblem::new("ignore", "give `columns` or `ignore`, not both"));
        }
        if self.columns.len().max(self.ignore.len()) > 10_000 {
            problems.push(ParamProblem::new("", "a table has at most 10,000 columns"));
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let open =
            |side| -> Result<Rows, _> { open(context.input(PORTS[side])?).map_err(in_port(side)) };
        let (train, test) = (open(TRAIN)?, open(TEST)?);
        let mut searches = self.searches(self.compared([train.empty(), test.empty()])?, context)?;
        let rows = scan(test, context, |part, _| {
            for search in &mut searches {
                let rows = search.fingerprints(part, TEST)?;
                search.of_rows.extend(rows);
            }
            Ok(())
        })?;
        for search in &mut searches {
            search.unmatched = search.of_rows.iter().copied().collect();
        }
        scan(train, context, |part, _| {
            for search in &mut searches {
                for row in search.fingerprints(part, TRAIN)? {
                    search.unmatched.remove(&row);
                }
            }
            Ok(())
        })?;
        let finder = |row| searches.iter().find(|it| it.has_found(row)).map(|it| (it, row));
        let mut found = (0..rows).filter_map(finder).peekable();
        let (first, leaked) = (found.peek().copied(), found.count());
        if let Some((search, row)) = first.filter(|_| !self.allow) {
            return Err(Self::refusal(search, row, leaked, context)?);
        }
        let metrics = [
            MetricRow::new("leaked_rows", leaked as f64),
            MetricRow::new("leaked_share", leaked as f64 / rows as f64),
        ];
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let metrics = load_metrics(context.output("metrics")?)?;
        let leaked = metrics.iter().find(|row| row.name == "leaked_rows").and_then(|row| row.value);
        Ok(match leaked {
            None => vec!["the metrics do not count the leaked rows".to_owned()],
            Some(rows) if rows != 0.0 && !self.allow => {
                vec![format!("{rows} test rows leaked, which the plan does not allow")]
            }
            Some(_) => Vec::new(),
        })
    }
}
