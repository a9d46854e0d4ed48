//! The tables of many nodes as one, with a column for each axis.

use arbiter_artifacts::plain_text;
use arbiter_artifacts::table::arrow::array::{ArrayRef, new_null_array};
use arbiter_artifacts::table::arrow::compute::{cast, concat};
use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_artifacts::table::{Table, TableError, column};
use arbiter_stage::{Input, StageError};
use serde_json::Value;

use crate::read::{quoted, within_memory};
use crate::{column_name, keys, load};

/// Reads every input and joins them end to end. The axes come first, as columns; a table may have
/// a column of an axis's name only if it holds the axis's value. Columns are matched by name.
pub fn load_gathered(inputs: &[Input]) -> Result<Table, StageError> {
    let (mut tables, mut bytes) = (Vec::<Table>::new(), 0);
    for input in inputs {
        let table = load(&input.path).and_then(|table| {
            let axes: usize = input.axes.iter().map(|it| 8 + plain_text(&it.value).len()).sum();
            bytes += table.bytes() + axes * table.rows();
            within_memory(bytes)?;
            with_axes(&table, input)
        });
        let table = table.and_then(|table| match tables.first() {
            Some(first) => in_order_of(first, &table),
            None => Ok(table),
        });
        tables.push(table.map_err(|error| at_axes(error, input))?);
    }
    let first = tables.first().ok_or_else(|| StageError::new("no table was gathered"))?;
    let join = |(index, name): (usize, &str)| {
        let arrays: Vec<_> = tables.iter().map(|table| table.batch().column(index)).collect();
        let joined = join(&arrays).map_err(|error| StageError::from(error).at(quoted(name)))?;
        Ok::<_, StageError>((name.to_owned(), joined))
    };
    Ok(Table::new(first.names().into_iter().enumerate().map(join).collect::<Result<Vec<_>, _>>()?)?)
}

fn at_axes(error: StageError, input: &Input) -> StageError {
    let axes = input.axes.iter().map(|axis| format!("{}={}", axis.name, plain_text(&axis.value)));
    let axes = axes.collect::<Vec<_>>().join(",");
    if axes.is_empty() { error } else { error.at(quoted(&axes)) }
}

fn with_axes(table: &Table, input: &Input) -> Result<Table, StageError> {
    let (mut columns, mut repeated) = (Vec::new(), Vec::new());
    for axis in &input.axes {
        let rows = 0..table.rows();
        let array = match (&axis.value, axis.value.as_i64()) {
            (_, Some(whole)) => column(rows.map(|_| whole)),
            (Value::Bool(truth), _) => column(rows.map(|_| *truth)),
            (Value::Number(it), _) if it.is_f64() => column(rows.map(|_| it.as_f64())),
            (other, _) => column(rows.map(|_| plain_text(other))),
        };
        if let Ok(own) = column_name(table, &axis.name) {
            if keys(table, own)? != keys(&Table::new([(own, array.clone())])?, own)? {
                let message = format!("column {} differs from the axis of that name", quoted(own));
                return Err(StageError::new(message).with_hint("rename the column or the axis"));
            }
            repeated.push(own);
        }
        columns.push((axis.name.as_str(), array));
    }
    columns.extend(table.columns().filter(|(name, _)| !repeated.contains(name)));
    Ok(Table::new(columns)?)
}

fn in_order_of(first: &Table, table: &Table) -> Result<Table, StageError> {
    if table.names() == first.names() {
        return Ok(table.clone());
    }
    for name in table.names() {
        column_name(first, name).map_err(|error| error.at("in the first table"))?;
    }
    let mut columns = Vec::new();
    for name in first.names() {
        columns.push((name, table.array(column_name(table, name)?)?.clone()));
    }
    Ok(Table::new(columns)?)
}

/// Joins arrays in the narrowest type that holds them all: one file's `1` and another's `0.5` are
/// both numbers.
fn join(arrays: &[&ArrayRef]) -> Result<ArrayRef, TableError> {
    let has_values = |array: &ArrayRef| array.logical_null_count() < array.len();
    let types = arrays.iter().filter(|array| has_values(array)).map(|it| it.data_type().clone());
    let common = types.reduce(|one, other| match () {
        () if one == other => one,
        () if one.is_signed_integer() && other.is_signed_integer() => DataType::Int64,
        () if one.is_integer() && other.is_integer() => DataType::Utf8,
        () if one.is_numeric() && other.is_numeric() => DataType::Float64,
        () => DataType::Utf8,
    });
    let common = common.unwrap_or_else(|| arrays[0].data_type().clone());
    let convert = |array: &&ArrayRef| match has_values(array) {
        true => cast(array, &common),
        false => Ok(new_null_array(&common, array.len())),
    };
    let arrays = arrays.iter().map(convert).collect::<Result<Vec<_>, _>>()?;
    Ok(concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}
