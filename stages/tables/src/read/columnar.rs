//! What the columns of a Parquet or Feather file mean: pandas' index, and types that would be lost.

use arbiter_artifacts::table::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use arbiter_artifacts::table::{Table, column};
use arbiter_stage::StageError;
use serde::Deserialize;
use serde_json::Value;

use super::names::{distinct, index_name, quoted};
use super::parts::{Choose, Keep, assemble};

/// pandas stores an index of evenly spaced whole numbers in the file's metadata, with no column.
#[derive(Clone, Deserialize)]
struct Range {
    name: Value,
    start: i64,
    stop: i64,
    step: i64,
}

impl Range {
    /// The index of a file of `rows` rows, unless it has no name and only numbers them from 0.
    fn of(schema: &Schema, rows: usize) -> Option<Self> {
        let pandas: Value = serde_json::from_str(schema.metadata().get("pandas")?).ok()?;
        let range = Self::deserialize(&pandas["index_columns"][0]).ok()?;
        let span = i128::from(range.stop) - i128::from(range.start);
        let step = i128::from(range.step);
        // Programs that filter a table pass on the metadata of the whole.
        let fits = (span + step - step.signum()).checked_div(step)? == rows as i128;
        (fits && !(range.name.is_null() && (range.start, range.step) == (0, 1))).then_some(range)
    }
}

#[derive(Clone)]
enum Origin {
    Stored(usize),
    Range(Range),
}

/// The columns to give, in order, and where each comes from.
#[derive(Clone)]
pub(super) struct Selection(Vec<(String, Origin)>);

fn children(cells: &DataType) -> &[FieldRef] {
    match cells {
        DataType::List(it) | DataType::LargeList(it) => std::slice::from_ref(it),
        DataType::FixedSizeList(it, _) | DataType::Map(it, _) => std::slice::from_ref(it),
        DataType::Struct(fields) => fields,
        _ => &[],
    }
}

/// What a column holds, if Arbiter's tables have no type for it. Its bare numbers would mislead.
fn unsupported(stated: &Field, read: &Field) -> Option<&'static str> {
    let cells = match stated.data_type() {
        DataType::Dictionary(_, values) => values,
        cells => cells,
    };
    match (cells, read.data_type()) {
        _ if stated.extension_type_name() == Some("pandas.period") => Some("periods"),
        (DataType::Duration(_), _) => Some("durations"),
        (_, DataType::Interval(_)) => Some("intervals"),
        (_, DataType::Union(..) | DataType::RunEndEncoded(..)) => Some("an Arrow union or run"),
        (_, DataType::ListView(_) | DataType::LargeListView(_)) => Some("views of lists"),
        (_, read) if cells.is_temporal() && read.is_integer() => Some("times as bare numbers"),
        (_, read) => {
            let stated = children(cells).iter().chain(children(read));
            stated.zip(children(read)).find_map(|(stated, read)| unsupported(stated, read))
        }
    }
}

impl Selection {
    /// `stated` is the schema as the file's writer gave it, and `read` as its parts will have it.
    pub fn new(
        stated: &Schema,
        read: &Schema,
        rows: usize,
        choose: Choose,
    ) -> Result<Self, StageError> {
        let mut taken = Vec::from_iter(read.fields().iter().map(|field| field.name().clone()));
        distinct(taken.iter().map(String::as_str))?;
        let mut columns = Vec::new();
        if let Some(range) = Range::of(stated, rows) {
            let name = range.name.as_str().filter(|name| !taken.iter().any(|it| it == name));
            let name = name.map_or_else(|| index_name(&mut taken), str::to_owned);
            if choose(&name) != Keep::No {
                columns.push((name, Origin::Range(range)));
            }
        }
        for (index, (stated, read)) in stated.fields().iter().zip(read.fields()).enumerate() {
            let name = match read.name() {
                name if name.starts_with("__index_level_") => index_name(&mut taken),
                name => name.clone(),
            };
            match (choose(&name), unsupported(stated, read)) {
                (Keep::No, _) | (Keep::Label, Some(_)) => {}
                (_, None) => columns.push((name, Origin::Stored(index))),
                (_, Some(what)) => {
                    let message =
                        format!("column {} holds {what}, which cannot be read", quoted(&name));
                    return Err(StageError::new(message).with_hint(
                        "save it as text or as a number, or list the other columns under \
                         `columns` of `table.read`",
                    ));
                }
            }
        }
        Ok(Self(columns))
    }

    /// The places in the file of the columns that are kept.
    pub fn stored(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(|(_, origin)| match origin {
            Origin::Stored(index) => Some(*index),
            Origin::Range(_) => None,
        })
    }

    /// The same selection, from parts that hold only the [stored](Self::stored) columns.
    pub fn of_stored(&self) -> Self {
        let (mut columns, mut places) = (self.0.clone(), 0..);
        for (_, origin) in &mut columns {
            if let Origin::Stored(index) = origin {
                *index = places.next().expect("it never ends");
            }
        }
        Self(columns)
    }

    /// The kept columns of a part that has `before` rows above it.
    pub fn apply(&self, part: &Table, before: usize) -> Result<Table, StageError> {
        let array = |origin: &Origin| match origin {
            Origin::Stored(index) => part.batch().column(*index).clone(),
            Origin::Range(Range { start, step, .. }) => {
                let rows = before as i64..(before + part.rows()) as i64;
                column(rows.map(|row| start.wrapping_add(row.wrapping_mul(*step))))
            }
        };
        assemble(self.0.iter().map(|(name, origin)| (name.clone(), array(origin))).collect())
    }
}
