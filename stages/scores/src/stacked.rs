//! The tables gathered on one port, as one table: the predictions of each fold, for instance.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use arbiter_artifacts::table::arrow::array::{Array, ArrayRef, new_null_array};
use arbiter_artifacts::table::arrow::compute::{CastOptions, cast_with_options};
use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_artifacts::table::{MEMORY_LIMIT, Table, column};
use arbiter_stage::{Context, StageError};
use arbiter_tables::{Keep, quoted};

use crate::axes::node_name;

const ROW_LIMIT: usize = 20_000_000;
const VALUE_LIMIT: usize = 200_000_000;

/// What to do with each column, given its name.
pub(crate) type Choose<'a> = &'a dyn Fn(&str) -> Keep;

pub(crate) fn within_limit(rows: usize) -> Result<(), StageError> {
    match rows {
        ..=ROW_LIMIT => Ok(()),
        _ => Err(StageError::new("it has more than the limit of 20,000,000 rows")),
    }
}

/// Empty columns for the value of some metrics in each row.
pub(crate) fn room_for(metrics: usize, rows: usize) -> Result<Vec<Vec<f64>>, StageError> {
    if metrics * rows > VALUE_LIMIT {
        return Err(StageError::new(format!(
            "{metrics} metrics of {rows} rows are more than the limit of 200,000,000 values"
        )));
    }
    Ok((0..metrics).map(|_| Vec::with_capacity(rows)).collect())
}

/// Each column, in the order met, with the types that it has in the parts where it has a value.
fn types(parts: &[Table]) -> Vec<(&str, Vec<DataType>)> {
    let (mut columns, mut places) = (Vec::new(), BTreeMap::new());
    for (name, cells) in parts.iter().flat_map(Table::columns) {
        let place = *places.entry(name).or_insert(columns.len());
        if place == columns.len() {
            columns.push((name, Vec::new()));
        }
        let types = &mut columns[place].1;
        if cells.logical_null_count() < cells.len() && !types.contains(cells.data_type()) {
            types.push(cells.data_type().clone());
        }
    }
    columns
}

/// The type that holds the values of all `types`; none if only some of them are lists.
fn common(types: &[DataType]) -> Option<DataType> {
    let item = |cells: &DataType| match cells {
        DataType::List(item) => Some(item.data_type().clone()),
        _ => None,
    };
    match types {
        [] => Some(DataType::Null),
        [one] => Some(one.clone()),
        _ if types.iter().all(DataType::is_integer) => Some(DataType::Int64),
        _ if types.iter().all(DataType::is_numeric) => Some(DataType::Float64),
        _ if !types.iter().any(DataType::is_nested) => Some(DataType::Utf8),
        _ => {
            let items = types.iter().map(item).collect::<Option<Vec<_>>>()?;
            Some(DataType::new_list(common(&items)?, true))
        }
    }
}

/// How to read the tables of a port.
pub(crate) struct Stack<'a> {
    /// Reads one file.
    pub load: &'a dyn Fn(&Path, Choose) -> Result<Table, StageError>,
    pub choose: Choose<'a>,
    /// Whether a column that some part lacks is 0 there. Any other is empty.
    pub is_zero: &'a dyn Fn(&str) -> bool,
}

impl Stack<'_> {
    fn parts(
        &self,
        context: &Context,
        port: &str,
        choose: Choose,
    ) -> Result<Vec<Table>, StageError> {
        let (mut parts, mut rows, mut bytes) = (Vec::new(), 0, 0);
        for input in context.gathered(port) {
            let part = (self.load)(&input.path, choose);
            let part = part.map_err(|error| error.at(node_name(port, &input.axes)))?;
            (rows, bytes) = (rows + part.rows(), bytes + part.bytes() as u64);
            within_limit(rows).map_err(|error| error.at(format!("`{port}`")))?;
            if bytes > MEMORY_LIMIT {
                return Err(too_large(port));
            }
            parts.push(part);
        }
        Ok(parts)
    }

    /// The rows of all parts, in the matrix's order. Errors name the port.
    pub fn read(&self, context: &Context, port: &str) -> Result<Table, StageError> {
        context.input(port)?;
        let mut parts = self.parts(context, port, self.choose)?;
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        // A CSV file that happens to hold only `2.50` reads as numbers, and one that also has `x`
        // as text. Both are read again as they are spelt.
        let is_mixed = |types: &[DataType]| types.len() > 1 && types.contains(&DataType::Utf8);
        let mixed = types(&parts).into_iter().filter(|column| is_mixed(&column.1));
        let mixed = BTreeSet::from_iter(mixed.map(|column| column.0.to_owned()));
        if !mixed.is_empty() {
            let choose = |it: &str| if mixed.contains(it) { Keep::Text } else { (self.choose)(it) };
            parts.clear();
            parts = self.parts(context, port, &choose)?;
        }
        let (columns, rows) = (types(&parts), parts.iter().map(Table::rows).sum::<usize>());
        if (8 * rows * columns.len()) as u64 > MEMORY_LIMIT {
            return Err(too_large(port));
        }
        let mut whole = Vec::new();
        for (name, types) in columns {
            let cells = self.column(&parts, name, &types).ok_or_else(|| {
                let message = format!("the parts of `{port}` differ in column {}", quoted(name));
                StageError::new(message).with_hint("give it one type in all of them")
            })?;
            whole.push((name, cells));
        }
        Ok(Table::new(whole)?)
    }

    fn column(&self, parts: &[Table], name: &str, types: &[DataType]) -> Option<ArrayRef> {
        let (wanted, strictly) =
            (common(types)?, CastOptions { safe: false, ..Default::default() });
        let cells = |part: &Table| {
            let cells = match part.array(name) {
                Ok(cells) if cells.logical_null_count() < cells.len() => cells.clone(),
                Err(_) if (self.is_zero)(name) => column(vec![0.0; part.rows()]),
                _ => new_null_array(&wanted, part.rows()),
            };
            Table::new([(name, cast_with_options(&cells, &wanted, &strictly).ok()?)]).ok()
        };
        let parts = parts.iter().map(cells).collect::<Option<Vec<_>>>()?;
        parts[0].concat(&parts[1..]).ok()?.array(name).ok().cloned()
    }
}

fn too_large(port: &str) -> StageError {
    StageError::new(format!("`{port}` needs more than the limit of 2 GiB in memory"))
}
