//! Hashes of rows that agree wherever the [keys](crate::key) of their cells do.

use std::hash::{BuildHasher, Hash};

use arbiter_artifacts::table::Table;
use arbiter_artifacts::table::arrow::array::{Array, ArrayRef, AsArray};
use arbiter_artifacts::table::arrow::datatypes::{
    DataType, Float32Type, Float64Type, Int32Type, Int64Type,
};
use arbiter_stage::StageError;
use foldhash::quality::FixedState;

use crate::cells::borrowed_key;
use crate::keys;

/// Two hashes of 64 bits, so that no two of 50 million rows agree by chance. No result depends on
/// their values.
pub(super) type Fingerprint = [u64; 2];

/// The fingerprint of a row whose cells are all empty, whatever their number.
pub(super) const BLANK: Fingerprint = [0; 2];

/// Mixes each of `cells` into the fingerprint of its row. `position` tells the columns apart.
/// Numbers are taken by their bits if all that they are compared with `has_one_type`, and otherwise
/// as text.
pub(super) fn mix_column(
    rows: &mut [Fingerprint],
    position: usize,
    cells: &ArrayRef,
    has_one_type: bool,
) -> Result<(), StageError> {
    // Adding zero makes -0 into 0.
    let bits = |cell: f64| (!cell.is_nan()).then(|| (cell + 0.0).to_bits());
    match cells.data_type() {
        DataType::Utf8 => {
            mix(rows, position, cells.as_string::<i32>().iter().map(|it| borrowed_key(it?)));
        }
        DataType::Int64 if has_one_type => mix(rows, position, cells.as_primitive::<Int64Type>()),
        DataType::Int32 if has_one_type => mix(rows, position, cells.as_primitive::<Int32Type>()),
        DataType::Float64 if has_one_type => {
            mix(rows, position, cells.as_primitive::<Float64Type>().iter().map(|it| bits(it?)));
        }
        DataType::Float32 if has_one_type => {
            let cells = cells.as_primitive::<Float32Type>().iter();
            mix(rows, position, cells.map(|it| bits(it?.into())));
        }
        _ => mix(rows, position, keys(&Table::new([("cells", cells.clone())])?, "cells")?),
    }
    Ok(())
}

fn mix<T: Hash>(
    rows: &mut [Fingerprint],
    position: usize,
    cells: impl IntoIterator<Item = Option<T>>,
) {
    let [one, other] = [0x243f_6a88_85a3_08d3_u64, 0xa409_3822_299f_31d0]
        .map(|seed| FixedState::with_seed(seed.wrapping_add(position as u64)));
    for (row, cell) in rows.iter_mut().zip(cells) {
        if let Some(cell) = cell {
            *row = [one.hash_one((row[0], &cell)), other.hash_one((row[1], &cell))];
        }
    }
}

/// The fingerprint of each cell of one column.
pub(super) fn of_column(
    cells: &ArrayRef,
    has_one_type: bool,
) -> Result<Vec<Fingerprint>, StageError> {
    let mut rows = vec![BLANK; cells.len()];
    mix_column(&mut rows, 0, cells, has_one_type)?;
    Ok(rows)
}
