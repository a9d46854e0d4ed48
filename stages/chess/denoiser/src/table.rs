//! Tokens and samples as columns of a table.

use std::sync::Arc;

use arbiter_artifacts::table::arrow::array::{Array, ArrayRef, AsArray, ListArray, UInt8Array};
use arbiter_artifacts::table::arrow::buffer::OffsetBuffer;
use arbiter_artifacts::table::arrow::compute::cast;
use arbiter_artifacts::table::arrow::datatypes::{DataType, Field, UInt8Type};
use arbiter_artifacts::table::{Table, TableError, column};
use arbiter_stage::StageError;
use arbiter_tables::quoted;

use crate::{GamePhase, Tokens};

/// The most rows in a table of samples.
pub const MOST_SAMPLES: usize = 1_000_000;

/// What a generator gave, untouched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// Its tokens.
    pub tokens: Tokens,
    /// The phase that the generator was asked for, if any.
    pub asked: Option<GamePhase>,
}

/// A row in a message: by its id where it has one, since `table` may be a part of a file.
fn row_name(table: &Table, row: usize) -> String {
    match table.slice(row, 1).display("id").ok().and_then(|mut ids| ids.pop().flatten()) {
        Some(id) => format!("the row with id {}", quoted(&id)),
        None => format!("row {}", row + 1),
    }
}

impl Tokens {
    /// The column that holds `rows`, each as a list of 72 bytes.
    pub fn column(rows: &[Self]) -> ArrayRef {
        let values = UInt8Array::from_iter_values(rows.iter().flat_map(|row| row.0));
        let offsets = OffsetBuffer::from_lengths(rows.iter().map(|_| Self::LENGTH));
        let field = Field::new_list_field(DataType::UInt8, true);
        Arc::new(ListArray::new(Arc::new(field), offsets, Arc::new(values), None))
    }

    /// Reads the column `tokens`: in each row, a list of 72 whole numbers from 0 to 150.
    pub fn from_table(table: &Table) -> Result<Vec<Self>, StageError> {
        let array = table.array("tokens").map_err(|error| {
            StageError::from(error).with_hint("wire samples, or a table from `diffusion.tokens`")
        })?;
        let lists = array.as_list_opt::<i32>().filter(|lists| lists.value_type().is_integer());
        let lists = lists.ok_or_else(|| {
            let held = array.data_type();
            StageError::new(format!("column `tokens` holds {held}, not lists of whole numbers"))
        })?;
        let length = |row| if lists.is_null(row) { 0 } else { lists.value_length(row) as usize };
        if let Some(row) = (0..lists.len()).find(|row| length(*row) != Self::LENGTH) {
            let (name, length) = (row_name(table, row), length(row));
            return Err(StageError::new(format!("{name} has {length} tokens, not 72")));
        }
        // A slice of a table shares the values of the whole, so only its own are converted.
        let first = lists.value_offsets()[0] as usize;
        let values = lists.values().slice(first, lists.len() * Self::LENGTH);
        let values = cast(&values, &DataType::UInt8).map_err(TableError::from)?;
        let values = values.as_primitive::<UInt8Type>();
        let foreign = |token: Option<u8>| token.is_none_or(|it| it >= Self::VOCABULARY as u8);
        if let Some(index) = values.iter().position(foreign) {
            let (name, place) = (row_name(table, index / Self::LENGTH), index % Self::LENGTH);
            return Err(StageError::new(format!("token {place} of {name} is not from 0 to 150")));
        }
        Ok(values.values().as_chunks().0.iter().copied().map(Self).collect())
    }
}

impl Sample {
    /// The table with the columns `id` (from 0), `fen` (raw), `tokens` and `asked`.
    pub fn to_table(samples: &[Self]) -> Result<Table, StageError> {
        let tokens: Vec<Tokens> = samples.iter().map(|sample| sample.tokens).collect();
        Ok(Table::new([
            ("id", column(0..samples.len() as i64)),
            ("fen", column(tokens.iter().map(Tokens::fen))),
            ("tokens", Tokens::column(&tokens)),
            ("asked", column(samples.iter().map(|sample| sample.asked.map(GamePhase::name)))),
        ])?)
    }

    /// Reads a table of samples. Only `tokens` is required. People read `fen` and scores read
    /// `tokens`, so a table in which the two disagree is refused.
    pub fn from_table(table: &Table) -> Result<Vec<Self>, StageError> {
        let texts = |name: &str| match table.array(name) {
            Ok(array) if *array.data_type() != DataType::Null => table.get::<Option<&str>>(name),
            _ => Ok(vec![None; table.rows()]),
        };
        let (fens, asked) = (texts("fen")?, texts("asked")?);
        let sample = |(row, tokens): (usize, Tokens)| {
            let refuse = |cause: String| StageError::new(cause).at(row_name(table, row));
            if let Some(fen) = fens[row].filter(|fen| *fen != tokens.fen()) {
                let (fen, meant) = (quoted(fen), tokens.fen());
                return Err(refuse(format!("its `fen` is {fen}, but its tokens say `{meant}`")));
            }
            Ok(Self { tokens, asked: asked[row].map(str::parse).transpose().map_err(refuse)? })
        };
        Tokens::from_table(table)?.into_iter().enumerate().map(sample).collect()
    }
}
