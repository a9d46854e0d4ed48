//! JSON Lines to typed columns. Nested names are joined with dots.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};

use arbiter_artifacts::plain_text;
use arbiter_artifacts::table::arrow::array::{ArrayRef, AsArray, ListArray};
use arbiter_artifacts::table::{Cells, Table, column};
use arbiter_stage::StageError;
use serde_json::{Map, Value};

use super::Content;
use super::content::{not_utf8, too_long};
use super::names::quoted;
use super::parts::{
    COLUMN_LIMIT, Choose, Keep, LINE_LIMIT, PART_BYTES, PART_ROWS, Rows, assemble, until_done,
};

/// The most bytes in a name, with those of the objects around it.
const NAME_LIMIT: usize = 1000;

/// Rewrites what Python's `json` writes and JSON parsers refuse or round: `NaN` and `Infinity`
/// become `null`, and a whole number past 64 bits becomes text.
fn lenient(text: &str) -> String {
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    let in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '+' | '.');
    while let Some(first) = rest.chars().next() {
        let mut escaped = false;
        let closes = |c: char| {
            let closes = c == '"' && !escaped;
            escaped = c == '\\' && !escaped;
            closes
        };
        let length = match first {
            '"' => rest[1..].find(closes).map_or(rest.len(), |end| end + 2),
            _ if in_word(first) => rest.find(|c| !in_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        let unsigned = token.strip_prefix('-').unwrap_or(token);
        let is_long = unsigned.len() > 18 && unsigned.bytes().all(|byte| byte.is_ascii_digit());
        match unsigned {
            "NaN" | "Infinity" => out.push_str("null"),
            _ if is_long && token.parse::<i64>().is_err() => out.extend(["\"", token, "\""]),
            _ => out.push_str(token),
        }
    }
    out
}

fn flatten(
    prefix: &str,
    object: Map<String, Value>,
    flat: &mut Map<String, Value>,
) -> Result<(), String> {
    for (name, value) in object {
        let name = format!("{prefix}{name}");
        match value {
            _ if name.len() > NAME_LIMIT => return Err("a name is longer than 1,000 bytes".into()),
            _ if flat.len() >= 10 * COLUMN_LIMIT => return Err("it has over 100,000 names".into()),
            Value::Object(inner) => flatten(&format!("{name}."), inner, flat)?,
            _ if flat.contains_key(&name) => return Err(format!("{} occurs twice", quoted(&name))),
            value => drop(flat.insert(name, value)),
        }
    }
    Ok(())
}

/// The values of one JSON object by their dotted names, or what is wrong with the text.
pub(crate) fn flat_object(text: &str) -> Result<Map<String, Value>, String> {
    let object = serde_json::from_str(&lenient(text)).map_err(|error| error.to_string())?;
    let mut flat = Map::new();
    flatten("", object, &mut flat)?;
    Ok(flat)
}

struct Lines {
    text: Box<dyn BufRead + Send>,
    bytes: Vec<u8>,
    line: u64,
}

impl Lines {
    fn new(content: Content) -> Self {
        Self { text: content.text, bytes: Vec::new(), line: 0 }
    }

    fn read(&mut self) -> Result<Option<Map<String, Value>>, StageError> {
        loop {
            self.bytes.clear();
            self.line += 1;
            let line = self.line;
            match (&mut self.text).take(LINE_LIMIT as u64 + 1).read_until(b'\n', &mut self.bytes)? {
                0 => return Ok(None),
                length if length > LINE_LIMIT => return Err(too_long(line)),
                _ => {}
            }
            let text = std::str::from_utf8(&self.bytes);
            let text = text.map_err(|_| not_utf8(line, &self.bytes))?.trim();
            if !text.is_empty() {
                return flat_object(text).map(Some).map_err(|cause| {
                    let cause = cause.replace(" at line 1 column", " at column");
                    StageError::new(format!("line {line} is not a JSON object: {cause}"))
                        .with_hint("JSON Lines has one whole object on each line")
                });
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scalar {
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
            (Value::Number(_), _) => Self::Number,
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
#[derive(Clone, Copy)]
struct Shape {
    scalars: Scalar,
    /// What fits the items of its lists, if it has any.
    items: Option<Scalar>,
}

impl Shape {
    fn see(&mut self, value: &Value) {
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
            Scalar::Null | Scalar::Number => array(values, lists, Value::as_f64),
            Scalar::Text => array(values, lists, |it| (!it.is_null()).then(|| plain_text(it))),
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

fn convert(rows: &[Map<String, Value>], columns: &[(String, Shape)]) -> Result<Table, StageError> {
    let convert = |(name, shape): &(String, Shape)| {
        let values: Vec<_> = rows.iter().map(|row| row.get(name).unwrap_or(&Value::Null)).collect();
        (name.clone(), shape.array(&values))
    };
    assemble(columns.iter().map(convert).collect())
}

pub(super) fn rows(first: Content, second: Content, choose: Choose) -> Result<Rows, StageError> {
    let mut lines = Lines::new(first);
    let (mut columns, mut places) = (Vec::<(String, Shape)>::new(), BTreeMap::new());
    while let Some(row) = lines.read()? {
        for (name, value) in row {
            let place = *places.entry(name).or_insert_with_key(|name: &String| {
                columns.push((name.clone(), Shape { scalars: Scalar::Null, items: None }));
                columns.len() - 1
            });
            columns[place].1.see(&value);
        }
        if columns.len() > COLUMN_LIMIT {
            let message = format!("line {} passes the limit of 10,000 columns", lines.line);
            return Err(StageError::new(message));
        }
    }
    columns.retain(|(name, _)| choose(name) != Keep::No);
    let (empty, mut lines) = (convert(&[], &columns)?, Lines::new(second));
    let next = move || {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while rows.len() < PART_ROWS && bytes < PART_BYTES {
            let Some(row) = lines.read()? else { break };
            // A parsed value is many times the size of its text.
            bytes += 8 * (lines.bytes.len() + columns.len());
            rows.push(row);
        }
        (!rows.is_empty()).then(|| convert(&rows, &columns)).transpose()
    };
    Ok(Rows { empty, parts: until_done(next) })
}
