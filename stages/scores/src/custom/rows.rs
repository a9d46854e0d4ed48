//! A table's rows as a script's maps.

use arbiter_artifacts::table::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, ListArray, StringArray,
};
use arbiter_artifacts::table::arrow::compute::{CastOptions, cast_with_options};
use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_artifacts::table::{Table, TableError};
use rhai::{Dynamic, Map};

enum Column {
    Empty,
    Truths(BooleanArray),
    Wholes(Int64Array),
    Numbers(Float64Array),
    Texts(StringArray),
    Lists(ListArray, Box<Column>),
    Records(ArrayRef, Rows),
}

impl Column {
    /// Dates, and whatever else has no type in Rhai, become text.
    fn new(cells: &ArrayRef) -> Result<Self, TableError> {
        let strictly = CastOptions { safe: false, ..Default::default() };
        let cast = |wanted| cast_with_options(cells, &wanted, &strictly);
        Ok(match cells.data_type() {
            DataType::Null => Self::Empty,
            DataType::Boolean => Self::Truths(cells.as_boolean().clone()),
            DataType::List(_) => {
                let lists = cells.as_list::<i32>();
                Self::Lists(lists.clone(), Box::new(Self::new(lists.values())?))
            }
            DataType::Struct(_) => {
                let records = cells.as_struct();
                let fields = records.column_names().into_iter().zip(records.columns().to_vec());
                Self::Records(cells.clone(), Rows::of_columns(fields)?)
            }
            kind if kind.is_integer()
                && let Ok(wholes) = cast(DataType::Int64) =>
            {
                Self::Wholes(wholes.as_primitive().clone())
            }
            kind if kind.is_numeric() && !kind.is_integer() => {
                Self::Numbers(cast(DataType::Float64)?.as_primitive().clone())
            }
            // A column that cannot even be text, such as a picture's bytes, is empty.
            _ => cast(DataType::Utf8).map_or(Self::Empty, |it| Self::Texts(it.as_string().clone())),
        })
    }

    fn cell(&self, row: usize) -> Dynamic {
        match self {
            Self::Truths(cells) if cells.is_valid(row) => cells.value(row).into(),
            Self::Wholes(cells) if cells.is_valid(row) => cells.value(row).into(),
            Self::Numbers(cells) if cells.is_valid(row) && !cells.value(row).is_nan() => {
                cells.value(row).into()
            }
            Self::Texts(cells) if cells.is_valid(row) => cells.value(row).into(),
            Self::Lists(lists, items) if lists.is_valid(row) => {
                let places = lists.value_offsets()[row]..lists.value_offsets()[row + 1];
                Dynamic::from_array(places.map(|place| items.cell(place as usize)).collect())
            }
            Self::Records(cells, fields) if cells.is_valid(row) => fields.row(row).into(),
            _ => Dynamic::UNIT,
        }
    }
}

pub(super) struct Rows {
    /// A row of empty cells.
    blank: Map,
    /// In the order of its keys.
    columns: Vec<Column>,
}

impl Rows {
    pub fn new(table: &Table) -> Result<Self, TableError> {
        Self::of_columns(table.columns())
    }

    fn of_columns<'a>(
        columns: impl Iterator<Item = (&'a str, ArrayRef)>,
    ) -> Result<Self, TableError> {
        let columns = std::collections::BTreeMap::from_iter(columns);
        Ok(Self {
            blank: columns.keys().map(|name| ((*name).into(), Dynamic::UNIT)).collect(),
            columns: columns.values().map(Column::new).collect::<Result<_, _>>()?,
        })
    }

    pub fn row(&self, row: usize) -> Map {
        let mut cells = self.blank.clone();
        cells.values_mut().zip(&self.columns).for_each(|(cell, column)| *cell = column.cell(row));
        cells
    }
}
