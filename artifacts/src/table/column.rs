//! Rust values to and from Arrow columns.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, PrimitiveArray, StringArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type, Int64Type};

/// A type that the cells of a column can have: `bool`, `i64`, `f32`, `f64`, `&str`, `String`, an
/// `Option` of one of those, or a `Vec` of any of them.
pub trait Cells<'a>: Sized {
    /// The values of `array`, or what is wrong with it, to follow the column's name.
    fn read(array: &'a dyn Array) -> Result<Vec<Self>, String>;

    /// The column that holds `values`.
    fn write(values: Vec<Self>) -> ArrayRef;
}

/// The column that holds `values`.
pub fn column<'a, T: Cells<'a>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    T::write(values.into_iter().collect())
}

fn not(wanted: &str, array: &dyn Array) -> String {
    format!("holds {}, not {wanted}", array.data_type())
}

fn empty_cell(row: usize) -> String {
    format!("is empty in row {}", row + 1)
}

macro_rules! numbers {
    ($native:ty, $arrow:ty, $wanted:literal, $accepts:path) => {
        impl Cells<'_> for Option<$native> {
            fn read(array: &dyn Array) -> Result<Vec<Self>, String> {
                use arrow::datatypes::ArrowPrimitiveType;
                if !$accepts(array.data_type()) && *array.data_type() != DataType::Null {
                    return Err(not($wanted, array));
                }
                let options = arrow::compute::CastOptions { safe: false, ..Default::default() };
                let cast = arrow::compute::cast_with_options(array, &<$arrow>::DATA_TYPE, &options);
                let cast = cast.map_err(|error| format!("does not fit: {error}"))?;
                Ok(cast.as_primitive::<$arrow>().iter().collect())
            }

            fn write(values: Vec<Self>) -> ArrayRef {
                Arc::new(PrimitiveArray::<$arrow>::from(values))
            }
        }
    };
}

numbers!(i64, Int64Type, "whole numbers", DataType::is_integer);
numbers!(f32, Float32Type, "numbers", DataType::is_numeric);
numbers!(f64, Float64Type, "numbers", DataType::is_numeric);

impl Cells<'_> for Option<bool> {
    fn read(array: &dyn Array) -> Result<Vec<Self>, String> {
        Ok(array.as_boolean_opt().ok_or_else(|| not("true or false", array))?.iter().collect())
    }

    fn write(values: Vec<Self>) -> ArrayRef {
        Arc::new(BooleanArray::from(values))
    }
}

impl<'a> Cells<'a> for Option<&'a str> {
    fn read(array: &'a dyn Array) -> Result<Vec<Self>, String> {
        Ok(array.as_string_opt::<i32>().ok_or_else(|| not("text", array))?.iter().collect())
    }

    fn write(values: Vec<Self>) -> ArrayRef {
        Arc::new(StringArray::from(values))
    }
}

impl Cells<'_> for Option<String> {
    fn read(array: &dyn Array) -> Result<Vec<Self>, String> {
        let texts = Option::<&str>::read(array)?;
        Ok(texts.into_iter().map(|text| text.map(str::to_owned)).collect())
    }

    fn write(values: Vec<Self>) -> ArrayRef {
        Arc::new(StringArray::from(values))
    }
}

macro_rules! required {
    ($($cell:ty),*) => {$(
        impl<'a> Cells<'a> for $cell {
            fn read(array: &'a dyn Array) -> Result<Vec<Self>, String> {
                let cells = Option::<Self>::read(array)?.into_iter().enumerate();
                cells.map(|(row, cell)| cell.ok_or_else(|| empty_cell(row))).collect()
            }

            fn write(values: Vec<Self>) -> ArrayRef {
                column(values.into_iter().map(Some))
            }
        }
    )*};
}

required!(bool, i64, f32, f64, &'a str, String);

impl<'a, T: Cells<'a> + Clone> Cells<'a> for Vec<T> {
    fn read(array: &'a dyn Array) -> Result<Vec<Self>, String> {
        let lists = array.as_list_opt::<i32>().ok_or_else(|| not("lists", array))?;
        if let Some(row) = (0..lists.len()).find(|row| lists.is_null(*row)) {
            return Err(empty_cell(row));
        }
        let items = T::read(lists.values().as_ref())?;
        let ends = lists.value_offsets().windows(2);
        Ok(ends.map(|ends| items[ends[0] as usize..ends[1] as usize].to_vec()).collect())
    }

    fn write(values: Vec<Self>) -> ArrayRef {
        let offsets = OffsetBuffer::from_lengths(values.iter().map(Vec::len));
        let items = column(values.into_iter().flatten());
        let field = Field::new_list_field(items.data_type().clone(), true);
        Arc::new(ListArray::new(Arc::new(field), offsets, items, None))
    }
}
