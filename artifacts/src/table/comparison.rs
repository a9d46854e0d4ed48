//! Whether two Parquet files hold the same values.

use std::path::Path;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};

use super::{Table, TableError, TableReader};
use crate::{printable, shortened};

/// How the values of two tables relate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// Every value is equal.
    None,
    /// Only floats differ, within the tolerance. The text says where first, and by how much at most.
    Within(String),
    /// Something differs beyond the tolerance. The text says where first, and by how much at most.
    Beyond(String),
}

/// The largest differences between floats, plain and relative to their size (or to 1, if less).
#[derive(Clone, Copy, Default)]
struct Gap {
    plain: f64,
    relative: f64,
}

impl Gap {
    /// Between values that are not both finite floats.
    fn unless(equal: bool) -> Self {
        Self { plain: 0.0, relative: if equal { 0.0 } else { f64::INFINITY } }
    }

    fn max(self, other: Self) -> Self {
        Self { plain: self.plain.max(other.plain), relative: self.relative.max(other.relative) }
    }

    fn of_floats(one: f64, other: f64) -> Self {
        if !one.is_finite() || !other.is_finite() {
            return Self::unless(one == other || (one.is_nan() && other.is_nan()));
        }
        let plain = (one - other).abs();
        Self { plain, relative: plain / one.abs().max(other.abs()).max(1.0) }
    }

    /// Between one row of two arrays of the same type.
    fn at(one: &dyn Array, other: &dyn Array, row: usize) -> Self {
        if one.is_null(row) || other.is_null(row) {
            return Self::unless(one.is_null(row) == other.is_null(row));
        }
        match one.data_type() {
            DataType::Float32 => {
                let value = |side: &dyn Array| side.as_primitive::<Float32Type>().value(row).into();
                Self::of_floats(value(one), value(other))
            }
            DataType::Float64 => {
                let value = |side: &dyn Array| side.as_primitive::<Float64Type>().value(row);
                Self::of_floats(value(one), value(other))
            }
            DataType::List(_) => {
                let items = |side: &dyn Array| side.as_list::<i32>().value(row);
                let (one, other) = (items(one), items(other));
                if one.len() != other.len() {
                    return Self::unless(false);
                }
                let gaps = (0..one.len()).map(|item| Self::at(&one, &other, item));
                gaps.fold(Self::default(), Self::max)
            }
            DataType::Struct(_) => {
                let fields = one.as_struct().columns().iter().zip(other.as_struct().columns());
                fields
                    .map(|(one, other)| Self::at(one, other, row))
                    .fold(Self::default(), Self::max)
            }
            _ => Self::unless(one.slice(row, 1) == other.slice(row, 1)),
        }
    }
}

/// Writers differ in what they call a list's items, and in what they allow to be empty.
fn same_type(one: &DataType, other: &DataType) -> bool {
    match (one, other) {
        (DataType::List(one), DataType::List(other)) => {
            same_type(one.data_type(), other.data_type())
        }
        _ => one == other,
    }
}

fn brief(text: &str) -> String {
    printable(&shortened(text, 80))
}

fn shape_difference(recorded: &TableReader, rerun: &TableReader) -> Option<String> {
    let (old, new) = (recorded.empty(), rerun.empty());
    if old.names() != new.names() {
        let (old, new) = (brief(&old.names().join(", ")), brief(&new.names().join(", ")));
        return Some(format!("the columns are {old} as recorded, and {new} when rerun"));
    }
    for ((name, old), (_, new)) in old.columns().zip(new.columns()) {
        if !same_type(old.data_type(), new.data_type()) {
            let [old, new] = [old, new].map(|array| brief(&array.data_type().to_string()));
            let name = brief(name);
            return Some(format!("column `{name}` holds {old} as recorded, and {new} when rerun"));
        }
    }
    let (old, new) = (recorded.rows(), rerun.rows());
    (old != new).then(|| format!("there are {old} rows as recorded, and {new} when rerun"))
}

/// What has been found so far. A place is a row and a column, so the least is the first.
#[derive(Default)]
struct Findings {
    largest: f64,
    within: Option<((usize, usize), String)>,
    beyond: Option<((usize, usize), String)>,
}

impl Findings {
    fn scan(&mut self, old: &Table, new: &Table, start: usize, tolerance: f64) {
        for (index, ((name, one), (_, other))) in old.columns().zip(new.columns()).enumerate() {
            if *one == *other {
                continue;
            }
            for row in 0..one.len() {
                let gap = Gap::at(&one, &other, row);
                self.largest = self.largest.max(gap.plain);
                let first =
                    if gap.relative <= tolerance { &mut self.within } else { &mut self.beyond };
                let place = (start + row, index);
                if gap.relative > 0.0 && first.as_ref().is_none_or(|(known, _)| place < *known) {
                    let [old, new] = [old, new].map(|side| {
                        let cell =
                            side.slice(row, 1).display(name).ok().and_then(|mut it| it.pop());
                        cell.flatten().map_or("empty".to_owned(), |text| brief(&text))
                    });
                    let (row, name) = (place.0 + 1, brief(name));
                    let text = format!("row {row}, column `{name}`: recorded {old}, rerun {new}");
                    *first = Some((place, text));
                }
            }
        }
    }
}

/// Compares two Parquet files value by value, a part at a time.
///
/// Floats, in lists too, may differ by `tolerance` times the larger one's size, or times 1 if that
/// is less. NaN equals NaN. Everything else must be equal: names, types, empty cells, row order.
pub fn compare(recorded: &Path, rerun: &Path, tolerance: f64) -> Result<Difference, TableError> {
    let (recorded, rerun) = (TableReader::open(recorded)?, TableReader::open(rerun)?);
    if let Some(difference) = shape_difference(&recorded, &rerun) {
        return Ok(Difference::Beyond(difference));
    }
    let mut sides = [(recorded.parts()?, recorded.empty()), (rerun.parts()?, rerun.empty())];
    let (mut findings, mut start) = (Findings::default(), 0);
    loop {
        for (parts, part) in &mut sides {
            while part.rows() == 0 {
                let Some(next) = parts.next() else { break };
                *part = next?;
            }
        }
        let [(_, old), (_, new)] = &mut sides;
        let rows = old.rows().min(new.rows());
        if rows == 0 {
            break;
        }
        findings.scan(&old.slice(0, rows), &new.slice(0, rows), start, tolerance);
        (*old, *new) = (old.slice(rows, usize::MAX), new.slice(rows, usize::MAX));
        start += rows;
    }
    let largest = findings.largest;
    let told = |text: String| match largest > 0.0 {
        true => format!("{text}; the largest difference is {largest:.2e}"),
        false => text,
    };
    Ok(match (findings.beyond, findings.within) {
        (Some((_, text)), _) => Difference::Beyond(told(text)),
        (None, Some((_, text))) => Difference::Within(told(text)),
        (None, None) => Difference::None,
    })
}
