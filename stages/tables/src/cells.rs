//! A column's cells by what they mean, whatever format and type they came in.

use arbiter_artifacts::table::Table;
use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_stage::{StageError, closest};

use crate::read::{is_missing, lone_number, parse_bool, quoted, same_name};

/// The table's own spelling of the column `name`. Letter case counts only where two columns differ
/// in nothing else.
pub fn column_name<'a>(table: &'a Table, name: &str) -> Result<&'a str, StageError> {
    let names = table.names();
    let alike: Vec<&str> = names.iter().copied().filter(|it| same_name(it, name)).collect();
    match (alike.iter().find(|it| **it == name), &alike[..]) {
        (Some(found), _) | (None, [found]) => Ok(found),
        _ => {
            let listed: Vec<String> = names.iter().take(20).map(|name| quoted(name)).collect();
            let hint = match closest(name, names.iter().copied()) {
                Some(near) => format!("did you mean {}?", quoted(near)),
                None if names.len() > 20 => format!("the columns begin {}", listed.join(", ")),
                None => format!("the columns are {}", listed.join(", ")),
            };
            Err(StageError::new(format!("there is no column {}", quoted(name))).with_hint(hint))
        }
    }
}

/// A cell as text by which to join, group and compare, so that CSV and Parquet agree: `7` and `7.0`
/// give one key, as do `True` and `true`, while `007` stays apart. An empty cell gives none.
pub fn key(cell: &str) -> Option<String> {
    borrowed_key(cell).map(str::to_owned)
}

/// A cell's [`key`], without copying it.
pub fn borrowed_key(cell: &str) -> Option<&str> {
    let text = cell.trim();
    let is_whole = |text: &&str| {
        let digits = text.strip_prefix('-').unwrap_or(text);
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    match (parse_bool(text), text.strip_suffix(".0").filter(is_whole)) {
        _ if text.is_empty() => None,
        (Some(truth), _) => Some(if truth { "true" } else { "false" }),
        (_, Some("-0")) => Some("0"),
        (_, whole) => Some(whole.unwrap_or(text)),
    }
}

/// The [`key`] of each cell in a column of any type. NaN counts as empty.
pub fn keys(table: &Table, name: &str) -> Result<Vec<Option<String>>, StageError> {
    let name = column_name(table, name)?;
    let cells = table.array(name)?.data_type();
    if cells.is_null() {
        return Ok(vec![None; table.rows()]);
    }
    let is_value = |cell: &String| !cells.is_floating() || cell != "NaN";
    Ok(table.display(name)?.into_iter().map(|cell| key(&cell.filter(is_value)?)).collect())
}

/// A cell that must hold a number: none if it marks a gap, or else why it is not one.
pub fn number(cell: &str) -> Result<Option<f64>, &'static str> {
    Some(cell.trim()).filter(|cell| !is_missing(cell)).map(lone_number).transpose()
}

/// A column that must hold numbers. Empty cells, `NA` and `NaN` give none; any other text is an
/// error that names the row and the value.
pub fn numbers(table: &Table, name: &str) -> Result<Vec<Option<f64>>, StageError> {
    let name = column_name(table, name)?;
    if *table.array(name)?.data_type() != DataType::Utf8 {
        let cells = table.get::<Option<f64>>(name)?.into_iter();
        return Ok(cells.map(|cell| cell.filter(|value| !value.is_nan())).collect());
    }
    let number = |(row, cell): (usize, Option<&str>)| {
        let cell = cell.unwrap_or_default().trim();
        number(cell).map_err(|cause| {
            let (row, name, cell) = (row + 1, quoted(name), quoted(cell));
            StageError::new(format!("row {row} of column {name} holds {cell}, {cause}"))
                .with_hint("write numbers as 1234.5, with no unit")
        })
    };
    table.get::<Option<&str>>(name)?.into_iter().enumerate().map(number).collect()
}
