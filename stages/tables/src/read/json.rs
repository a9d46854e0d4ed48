//! JSON objects to typed columns, in two passes: one to find the types, one to convert.

use std::collections::BTreeMap;
use std::path::Path;

use arbiter_artifacts::table::arrow::array::{ArrayRef, AsArray, ListArray};
use arbiter_artifacts::table::{Cells, Table, column};
use arbiter_stage::StageError;
use serde_json::Value;

use super::content::Content;
use super::names::quoted;
use super::objects::{Object, Objects, json_number, json_text};
use super::options::ReadOptions;
use super::parts::{COLUMN_LIMIT, Choose, Keep, PART_BYTES, PART_ROWS, Rows, assemble, until_done};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Scalar {
    #[default]
    Null,
    Bool,
    Whole,
    /// A whole number that a float would round.
    Large,
    Number,
    Text,
}

impl Scalar {
    fn of(value: &Value) -> Self {
        match (value, value.as_i64()) {
            (_, Some(whole)) if whole.unsigned_abs() > 1 << 53 => Self::Large,
            (_, Some(_)) => Self::Whole,
            (Value::Null, _) => Self::Null,
            (Value::Bool(_), _) => Self::Bool,
            _ if json_number(value).is_some() => Self::Number,
            _ => Self::Text,
        }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Null, any) | (any, Self::Null) => any,
            (Self::Whole, wider @ (Self::Large | Self::Number))
            | (wider @ (Self::Large | Self::Number), Self::Whole) => wider,
            _ if self == other => self,
            _ => Self::Text,
        }
    }
}

/// What fits every value of a column.
#[derive(Clone, Copy, Default)]
struct Shape {
    scalars: Scalar,
    /// What fits the items of its lists, if it has any.
    items: Option<Scalar>,
    /// Whether it has a value such as `1`, and whether it has text such as `"1"`.
    bare: bool,
    in_quotes: bool,
}

fn spells_a_value(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || "-tf[{".contains(c))
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

impl Shape {
    fn see(&mut self, value: &Value) {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            match item {
                Value::Null => {}
                // A whole number past 64 bits is text already.
                Value::String(text) if text.len() > 18 && !text.contains(['.', '[', '{']) => {}
                Value::String(text) => self.in_quotes = self.in_quotes || spells_a_value(text),
                _ => self.bare = true,
            }
        }
        match value {
            Value::Array(items) => {
                let start = self.items.unwrap_or(Scalar::Null);
                self.items = Some(items.iter().map(Scalar::of).fold(start, Scalar::or));
            }
            other => self.scalars = self.scalars.or(Scalar::of(other)),
        }
    }

    fn array(self, values: &[&Value]) -> ArrayRef {
        let (scalar, lists) = match (self.scalars, self.items) {
            (scalar, None) => (scalar, false),
            (Scalar::Null, Some(items)) => (items, true),
            _ => (Scalar::Text, false),
        };
        match scalar {
            Scalar::Bool => array(values, lists, Value::as_bool),
            Scalar::Whole | Scalar::Large => array(values, lists, Value::as_i64),
            Scalar::Null | Scalar::Number => array(values, lists, json_number),
            Scalar::Text => array(values, lists, |it| (!it.is_null()).then(|| json_text(it))),
        }
    }
}

fn array<T>(values: &[&Value], lists: bool, cell: impl Fn(&Value) -> Option<T>) -> ArrayRef
where
    Option<T>: for<'a> Cells<'a> + Clone,
{
    if !lists {
        return column(values.iter().map(|value| cell(value)));
    }
    let list = |value: &&Value| value.as_array().into_iter().flatten().map(&cell).collect();
    let lists = column::<Vec<Option<T>>>(values.iter().map(list));
    let (field, offsets, items, _) = lists.as_list::<i32>().clone().into_parts();
    let present = values.iter().map(|value| value.is_array()).collect();
    std::sync::Arc::new(ListArray::new(field, offsets, items, Some(present)))
}

fn convert(rows: &[Object], columns: &[(String, Shape)]) -> Result<Table, StageError> {
    let convert = |(name, shape): &(String, Shape)| {
        let values: Vec<_> = rows.iter().map(|row| row.get(name).unwrap_or(&Value::Null)).collect();
        (name.clone(), shape.array(&values))
    };
    assemble(columns.iter().map(convert).collect())
}

/// Every name in the order met, with what fits its values, and the number of rows.
fn survey(mut objects: Objects) -> Result<(Vec<(String, Shape)>, usize), StageError> {
    let (mut columns, mut places, mut rows) = (Vec::<(String, Shape)>::new(), BTreeMap::new(), 0);
    while let Some(row) = objects.read()? {
        rows += 1;
        for (name, value) in row {
            let place = *places.entry(name).or_insert_with_key(|name: &String| {
                columns.push((name.clone(), Shape::default()));
                columns.len() - 1
            });
            columns[place].1.see(&value);
        }
        if columns.len() > COLUMN_LIMIT {
            let message = format!("line {} passes the limit of 10,000 columns", objects.line);
            return Err(StageError::new(message));
        }
    }
    if columns.is_empty() {
        return Err(StageError::new("the JSON holds no row with a value"));
    }
    Ok((columns, rows))
}

pub(super) fn rows(path: &Path, options: &ReadOptions, choose: Choose) -> Result<Rows, StageError> {
    let (path, options) = (path.to_owned(), options.clone());
    let open = move || Objects::new(Content::open(&path, &options)?.text);
    let (mut columns, total) = survey(open()?)?;
    columns.retain(|(name, _)| choose(name) != Keep::No);
    let is_mixed = |(name, shape): &&(String, Shape)| {
        shape.bare && shape.in_quotes && !matches!(choose(name), Keep::Text | Keep::Label)
    };
    if let Some((name, _)) = columns.iter().find(is_mixed) {
        let name = quoted(name);
        let message =
            format!("column {name} has values both with and without quotes, as `\"1\"` and `1`");
        return Err(StageError::new(message).with_hint(
            "write them one way or, if they mean the same, give `table.read` the column under `text`",
        ));
    }
    Ok(Rows::new(convert(&[], &columns)?, total, move || {
        let (mut objects, columns) = (open()?, columns.clone());
        Ok(until_done(move || {
            let (mut rows, mut bytes) = (Vec::new(), 0);
            while rows.len() < PART_ROWS && bytes < PART_BYTES {
                let Some(row) = objects.read()? else { break };
                // A parsed value is many times the size of its text.
                bytes += 8 * (objects.bytes.len() + 1 + columns.len());
                rows.push(row);
            }
            (!rows.is_empty()).then(|| convert(&rows, &columns)).transpose()
        }))
    }))
}
