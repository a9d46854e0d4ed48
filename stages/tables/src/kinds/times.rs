//! A column of times, as whole numbers in the same order.

use arbiter_artifacts::table::arrow::compute::cast;
use arbiter_artifacts::table::arrow::datatypes::{DataType, TimeUnit};
use arbiter_artifacts::table::{Table, TableError, column};
use arbiter_stage::StageError;

use crate::column_name;
use crate::read::quoted;

/// A whole number that sorts as `value` does.
fn in_order(value: f64) -> Option<i64> {
    let bits = (value + 0.0).to_bits() as i64;
    (!value.is_nan()).then_some(if bits < 0 { bits ^ i64::MAX } else { bits })
}

/// A time that starts with its year, such as `2024-01` or `2024/1/31 9:30:00 UTC`, in ISO 8601.
fn in_full(cell: &str) -> String {
    let cell = cell.trim().trim_end_matches(" UTC");
    let (date, clock) = cell.split_once([' ', 'T', 't']).unwrap_or((cell, "00:00:00"));
    let zero = if clock.find(':') == Some(1) { "0" } else { "" };
    match Vec::from_iter(date.split(['-', '/']))[..] {
        [year, month] => format!("{year}-{month:0>2}-01T{zero}{clock}"),
        [year, month, day] => format!("{year}-{month:0>2}-{day:0>2}T{zero}{clock}"),
        _ => cell.to_owned(),
    }
}

/// The times in one part of a table, which has `before` rows above it. They are numbers, dates or
/// timestamps, or text that starts with the year, where a time without a zone is taken for UTC.
pub(super) fn times(part: &Table, name: &str, before: usize) -> Result<Vec<i64>, StageError> {
    let name = column_name(part, name)?;
    let cells = part.array(name)?;
    let whole = |cells| -> Result<Vec<Option<i64>>, TableError> {
        Table::new([(name, cast(cells, &DataType::Int64)?)])?.get(name)
    };
    let times = match cells.data_type() {
        DataType::Utf8 => {
            let texts =
                column(part.get::<Option<&str>>(name)?.into_iter().map(|it| it.map(in_full)));
            let moments = cast(&texts, &DataType::Timestamp(TimeUnit::Microsecond, None));
            whole(&moments.map_err(TableError::from)?)?
        }
        kind if kind.is_integer() || kind.is_temporal() => whole(cells)?,
        _ => part.get::<Option<f64>>(name)?.into_iter().map(|it| in_order(it?)).collect(),
    };
    let Some(row) = times.iter().position(Option::is_none) else {
        return Ok(times.into_iter().flatten().collect());
    };
    let cell = part.slice(row, 1).display(name)?.pop().flatten();
    let (row, name) = (before + row + 1, quoted(name));
    Err(StageError::new(match cell {
        Some(cell) => format!("row {row} of column {name} holds {}, not a time", quoted(&cell)),
        None => format!("row {row} has no value in column {name}"),
    })
    .with_hint(
        "write times as 2024-01-31 or 2024-01-31T09:30:00, or as numbers; if those are spelt as \
         007 is, list the column under `numbers` of `table.read`",
    ))
}
