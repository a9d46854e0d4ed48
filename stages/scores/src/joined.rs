//! Predictions beside the truth that they are about.

use std::hash::Hash;
use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_stage::{Answers, Context, Flow, PortType, Ports, Scoring, StageError};
use arbiter_tables::{Keep, ReadOptions, Rows, column_name, keys, numbers, quoted};
// Only ever looked up, so its order reaches no result.
use hashbrown::HashMap;

use crate::stacked::{Choose, Stack, within_limit};

/// The ports of a scorer with one pair of tables.
pub(crate) const PORTS: [&str; 2] = ["truth", "predictions"];

pub(crate) fn ports() -> Ports {
    let ports =
        Ports::new().gathered(PORTS[0], PortType::Table).gathered(PORTS[1], PortType::Table);
    ports.output("metrics", PortType::Metrics)
}

/// The flow of a scorer that holds the columns `predicted` to the column `target`.
pub(crate) fn flow(id: &str, target: &str, predicted: &[&str]) -> Flow {
    let scoring = Scoring::new(PORTS[0], Answers::Column(target.to_owned()), id);
    Flow::mixing().scores(scoring.of(PORTS[1], arbiter_stage::Columns::only(predicted)))
}

/// The columns that a scorer reads by name.
pub(crate) struct Columns<'a> {
    /// In both tables.
    pub id: &'a str,
    /// In the truth. With none, all of its columns are read.
    pub target: Option<&'a str>,
    /// In the truth, unless they were dropped on the way.
    pub groups: &'a [String],
    /// How to read the target and each column of the predictions.
    pub choose: Choose<'a>,
    /// Whether a column that only some gathered predictions have is 0 in the others.
    pub is_zero: &'a dyn Fn(&str) -> bool,
}

impl<'a> Columns<'a> {
    pub fn new(id: &'a str, target: &'a str, groups: &'a [String], choose: Choose<'a>) -> Self {
        Self { id, target: Some(target), groups, choose, is_zero: &|_| false }
    }
}

/// A column of classes or groups.
#[derive(Default)]
pub(crate) struct Labels {
    /// The distinct ones.
    pub names: Vec<String>,
    /// Each row's place in `names`.
    pub of_rows: Vec<u32>,
    /// Whether they were read as fractions, which do not say how they were spelt.
    pub are_floats: bool,
}

/// A number for each cell, equal for equal cells, and the first row of each number.
fn numbered<K: Hash + Eq>(cells: impl IntoIterator<Item = K>) -> (Vec<u32>, Vec<usize>) {
    let (mut known, mut firsts) = (HashMap::new(), Vec::new());
    let number = |(row, cell)| {
        *known.entry(cell).or_insert_with(|| {
            firsts.push(row);
            firsts.len() as u32 - 1
        })
    };
    (cells.into_iter().enumerate().map(number).collect(), firsts)
}

/// One of the two tables, whose errors name its port and the row's id. Its methods count rows in
/// the truth's order.
pub(crate) struct Side {
    pub port: &'static str,
    /// As it was read.
    pub table: Table,
    id: String,
    /// The table's row for each of the truth's; none where they are the same.
    order: Option<Vec<u32>>,
}

impl Side {
    /// A table whose column `id` names its rows.
    pub fn new(port: &'static str, table: Table, id: &str) -> Result<Self, StageError> {
        Ok(Self { port, id: column_name(&table, id)?.to_owned(), table, order: None })
    }

    fn read(
        context: &Context,
        port: &'static str,
        [id, needed]: [&str; 2],
        choose: Choose,
        is_zero: &dyn Fn(&str) -> bool,
    ) -> Result<Self, StageError> {
        let load = |path: &Path, choose: Choose| {
            let options = ReadOptions::default();
            let mut rows = Rows::choosing(path, &options, choose)?;
            if [id, needed].iter().any(|name| column_name(rows.empty(), name).is_err()) {
                // The message about a missing column should list all that there are.
                rows = Rows::choosing(path, &options, &|_| Keep::Label)?;
            }
            within_limit(rows.total())?;
            column_name(rows.empty(), id).map_err(|error| {
                let columns = error.hint().unwrap_or_default().to_owned();
                error.with_hint(format!(
                    "`id` names the column that joins the two tables; {columns}"
                ))
            })?;
            rows.read_all()
        };
        let choose = &|name: &str| {
            if name.to_lowercase() == id.to_lowercase() { Keep::Label } else { choose(name) }
        };
        Self::new(port, Stack { load: &load, choose, is_zero }.read(context, port)?, id)
    }

    /// The table's row for one of the truth's.
    pub fn row(&self, row: usize) -> usize {
        self.order.as_ref().map_or(row, |order| order[row] as usize)
    }

    pub fn at_port(&self, error: impl Into<StageError>) -> StageError {
        error.into().at(format!("`{}`", self.port))
    }

    /// The ids in the table's own order.
    pub fn ids(&self) -> Result<Vec<String>, StageError> {
        let ids = keys(&self.table, &self.id).map_err(|error| self.at_port(error))?;
        let lack = |row: usize| self.at_port(StageError::new(format!("row {} has no id", row + 1)));
        ids.into_iter().enumerate().map(|(row, id)| id.ok_or_else(|| lack(row))).collect()
    }

    /// The cells of one of the table's columns, in the truth's order.
    pub fn in_order<T: Default>(&self, mut cells: Vec<T>) -> Vec<T> {
        let Some(order) = &self.order else { return cells };
        order.iter().map(|row| std::mem::take(&mut cells[*row as usize])).collect()
    }

    /// An error about one row.
    pub fn fault(&self, row: usize, fault: &str) -> StageError {
        StageError::new(format!("`{}`: the id {} {fault}", self.port, self.quoted_id(row)))
    }

    pub fn quoted_id(&self, row: usize) -> String {
        let ids = keys(&self.table.slice(self.row(row), 1), &self.id).ok();
        quoted(&ids.and_then(|mut ids| ids.pop()?).unwrap_or_default())
    }

    fn lack(&self, row: usize, wanted: &str, column: &str) -> StageError {
        self.fault(row, &format!("has no {wanted} in column {}", quoted(column)))
    }

    /// A column in which every row has a `wanted` thing: a class or a group.
    pub fn labels(&self, column: &str, wanted: &str) -> Result<Labels, StageError> {
        let read = || -> Result<_, StageError> {
            let (table, name) = (&self.table, column_name(&self.table, column)?);
            // Most columns have few distinct cells, and only those are turned into keys.
            let (cells, firsts) = if let Ok(cells) = table.get::<Option<i64>>(name) {
                numbered(cells)
            } else if let Ok(cells) = table.get::<Option<&str>>(name) {
                numbered(cells)
            } else {
                numbered(keys(table, name)?)
            };
            let distinct = Table::new([(name, table.array(name)?.clone())])?.take(&firsts)?;
            let are_floats = table.array(name)?.data_type().is_floating();
            Ok((self.in_order(cells), keys(&distinct, name)?, are_floats))
        };
        let (cells, keys, are_floats) = read().map_err(|error| self.at_port(error))?;
        if let Some(row) = cells.iter().position(|cell| keys[*cell as usize].is_none()) {
            return Err(self.lack(row, wanted, column));
        }
        let (places, firsts) = numbered(&keys);
        Ok(Labels {
            names: firsts.into_iter().filter_map(|first| keys[first].clone()).collect(),
            of_rows: cells.into_iter().map(|cell| places[cell as usize]).collect(),
            are_floats,
        })
    }

    /// A column in which every row has a finite number.
    pub fn numbers(&self, column: &str) -> Result<Vec<f64>, StageError> {
        let cells = numbers(&self.table, column).map_err(|error| self.at_port(error))?;
        let cells = self.in_order(cells.into_iter().map(|it| it.unwrap_or(f64::NAN)).collect());
        match cells.iter().position(|cell| !cell.is_finite()) {
            Some(row) => Err(self.lack(row, "finite number", column)),
            None => Ok(cells),
        }
    }

    fn rows_by_id<'a, K: Hash + Eq>(
        &self,
        ids: &'a [K],
    ) -> Result<HashMap<&'a K, u32>, StageError> {
        let mut rows = HashMap::with_capacity(ids.len());
        for (row, id) in (0..).zip(ids) {
            if let Some(earlier) = rows.insert(id, row) {
                let fault = format!("is in rows {} and {}", earlier + 1, row + 1);
                let error = self.fault(row as usize, &fault);
                return Err(error.with_hint(
                    "each id must occur exactly once; gather only over folds, as in `over: [fold]`",
                ));
            }
        }
        Ok(rows)
    }
}

/// The row of `predictions` for each row of `truth`, given the ids of both.
fn matched<K: Hash + Eq + ToString>(
    [truth, predictions]: [&Side; 2],
    [wanted, given]: [&[K]; 2],
) -> Result<Vec<u32>, StageError> {
    const NONE: u32 = u32::MAX;
    let (rows, mut order) = (truth.rows_by_id(wanted)?, vec![NONE; wanted.len()]);
    let places = Vec::from_iter(given.iter().map(|id| rows.get(id).copied()));
    for (row, place) in (0..).zip(&places) {
        if let Some(place) = place {
            order[*place as usize] = row;
        }
    }
    if wanted.len() == given.len() && !order.contains(&NONE) {
        return Ok(order);
    }
    predictions.rows_by_id(given)?;
    let missed = Vec::from_iter((0..wanted.len()).filter(|row| order[*row] == NONE));
    let strays = Vec::from_iter((0..given.len()).filter(|row| places[*row].is_none()));
    let mut hint = format!("predict every row of `{}` once, and no other", truth.port);
    let (side, rows, fault) = if missed.is_empty() {
        (predictions, &strays, format!("is not in `{}`", truth.port))
    } else {
        if !strays.is_empty() {
            let ids =
                Vec::from_iter(strays.iter().take(3).map(|row| quoted(&given[*row].to_string())));
            hint += &format!("; `{}` has other ids, such as {}", predictions.port, ids.join(", "));
        }
        (truth, &missed, "has no prediction".to_owned())
    };
    let fault = format!("{fault} ({} of {} rows)", rows.len(), side.table.rows());
    Err(side.fault(rows[0], &fault).with_hint(hint))
}

/// The truth, and the predictions matched to it.
pub(crate) fn join(
    context: &Context,
    [truth_port, predictions_port]: [&'static str; 2],
    Columns { id, target, groups, choose, is_zero }: Columns,
) -> Result<(Side, Side), StageError> {
    let groups =
        std::collections::BTreeSet::from_iter(groups.iter().map(|name| name.to_lowercase()));
    let of_truth = |name: &str| match name.to_lowercase() {
        lower if target.is_none_or(|target| lower == target.to_lowercase()) => choose(name),
        lower if groups.contains(&lower) => Keep::Label,
        _ => Keep::No,
    };
    let truth = Side::read(context, truth_port, [id, target.unwrap_or(id)], &of_truth, &|_| false)?;
    let mut predictions = Side::read(context, predictions_port, [id, id], choose, is_zero)?;
    if truth.table.rows() == 0 {
        return Err(StageError::new(format!("`{truth_port}` has no rows to score")));
    }
    let sides = [&truth, &predictions];
    // Whole numbers match as their keys would, and much sooner.
    let order = match sides.map(|side| side.table.get::<i64>(&side.id)) {
        [Ok(wanted), Ok(given)] => matched(sides, [&wanted, &given])?,
        _ => matched(sides, [&truth.ids()?, &predictions.ids()?])?,
    };
    predictions.order = Some(order);
    Ok((truth, predictions))
}
