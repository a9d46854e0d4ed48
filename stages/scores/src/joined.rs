//! Predictions beside the truth that they are about.

use std::collections::BTreeMap;

use arbiter_artifacts::table::Table;
use arbiter_stage::{Context, PortType, Ports, StageError};
use arbiter_tables::{Keep, column_name, keys, load_columns, numbers, quoted};

const ROW_LIMIT: usize = 20_000_000;
/// The ports of a scorer with one pair of tables.
pub(crate) const PORTS: [&str; 2] = ["truth", "predictions"];

pub(crate) fn ports() -> Ports {
    let ports = Ports::new().input(PORTS[0], PortType::Table).input(PORTS[1], PortType::Table);
    ports.output("metrics", PortType::Metrics)
}

/// One of the two tables, whose errors name its port and the row's id.
pub(crate) struct Side {
    port: &'static str,
    pub table: Table,
    ids: Vec<String>,
}

impl Side {
    fn read(
        context: &Context,
        port: &'static str,
        id: &str,
        choose: &dyn Fn(&str) -> Keep,
    ) -> Result<Self, StageError> {
        let read = || {
            let choose = |name: &str| {
                if name.to_lowercase() == id.to_lowercase() { Keep::Label } else { choose(name) }
            };
            let mut table = load_columns(context.input(port)?, choose)?;
            if table.names().len() < 2 {
                // A column is missing, and the message about it should list all that there are.
                table = load_columns(context.input(port)?, |_| Keep::Label)?;
            }
            if table.rows() > ROW_LIMIT {
                return Err(StageError::new("it has more than the limit of 20,000,000 rows"));
            }
            column_name(&table, id).map_err(|error| {
                let columns = error.hint().unwrap_or_default().to_owned();
                error.with_hint(format!(
                    "`id` names the column that joins the two tables; {columns}"
                ))
            })?;
            let ids = keys(&table, id)?.into_iter().enumerate().map(|(row, key)| {
                key.ok_or_else(|| StageError::new(format!("row {} has no id", row + 1)))
            });
            Ok(Self { port, ids: ids.collect::<Result<_, _>>()?, table })
        };
        read().map_err(|error| error.at(format!("`{port}`")))
    }

    fn rows_by_id(&self) -> Result<BTreeMap<&str, usize>, StageError> {
        let mut rows = BTreeMap::new();
        for (row, id) in self.ids.iter().enumerate() {
            if let Some(earlier) = rows.insert(id.as_str(), row) {
                let fault = format!("is in rows {} and {}", earlier + 1, row + 1);
                return Err(self.fault(row, &fault).with_hint("each id must occur exactly once"));
            }
        }
        Ok(rows)
    }

    pub fn into_ids(self) -> Vec<String> {
        self.ids
    }

    /// An error about one row.
    pub fn fault(&self, row: usize, fault: &str) -> StageError {
        StageError::new(format!("`{}`: the id {} {fault}", self.port, quoted(&self.ids[row])))
    }

    fn filled<T>(
        &self,
        column: &str,
        cells: Result<Vec<Option<T>>, StageError>,
        wanted: &str,
    ) -> Result<Vec<T>, StageError> {
        let cells = cells.map_err(|error| error.at(format!("`{}`", self.port)))?;
        let lack = |row| self.fault(row, &format!("has no {wanted} in column {}", quoted(column)));
        cells.into_iter().enumerate().map(|(row, cell)| cell.ok_or_else(|| lack(row))).collect()
    }

    /// A column in which every row has a class.
    pub fn labels(&self, column: &str) -> Result<Vec<String>, StageError> {
        self.filled(column, keys(&self.table, column), "class")
    }

    /// A column in which every row has a finite number.
    pub fn numbers(&self, column: &str) -> Result<Vec<f64>, StageError> {
        let finite = |cell: Option<f64>| cell.filter(|value| value.is_finite());
        let cells = numbers(&self.table, column).map(|it| it.into_iter().map(finite).collect());
        self.filled(column, cells, "finite number")
    }
}

/// The truth, and the predictions in the truth's order. `typed` says which columns hold numbers.
pub(crate) fn join(
    context: &Context,
    [truth_port, predictions_port]: [&'static str; 2],
    id: &str,
    target: &str,
    typed: &dyn Fn(&str) -> bool,
) -> Result<(Side, Side), StageError> {
    let choose = |name: &str| if typed(name) { Keep::Typed } else { Keep::Label };
    let is_target = |name: &str| name.to_lowercase() == target.to_lowercase();
    let of_truth = |name: &str| if is_target(name) { choose(name) } else { Keep::No };
    let truth = Side::read(context, truth_port, id, &of_truth)?;
    let predictions = Side::read(context, predictions_port, id, &choose)?;
    if truth.ids.is_empty() {
        return Err(StageError::new(format!("`{truth_port}` has no rows to score")));
    }
    let (wanted, given) = (truth.rows_by_id()?, predictions.rows_by_id()?);
    let unmatched = |side: &Side, other: &BTreeMap<&str, usize>, fault: &str| {
        let mut rows =
            (0..side.ids.len()).filter(|row| !other.contains_key(side.ids[*row].as_str()));
        let Some(first) = rows.next() else { return Ok(()) };
        let fault = format!("{fault} ({} of {} rows)", rows.count() + 1, side.ids.len());
        Err(side
            .fault(first, &fault)
            .with_hint(format!("predict every row of `{truth_port}` once, and no other")))
    };
    unmatched(&truth, &given, "has no prediction")?;
    unmatched(&predictions, &wanted, &format!("is not in `{truth_port}`"))?;
    let order: Vec<usize> = truth.ids.iter().map(|id| given[id.as_str()]).collect();
    let table = predictions.table.take(&order)?;
    let predictions = Side { port: predictions.port, table, ids: truth.ids.clone() };
    Ok((truth, predictions))
}
