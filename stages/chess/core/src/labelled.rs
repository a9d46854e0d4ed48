//! Tables of positions, each with the move that a student should find.

use std::collections::BTreeSet;
use std::path::Path;

use arbiter_artifacts::table::{Table, TableReader, column};
use arbiter_stage::StageError;

use crate::position::quoted;
use crate::{Move, Position};

/// One row of a table of labelled positions: `id`, `game`, `fen`, `move`, `value`. The table may
/// have more columns.
#[derive(Clone, Debug)]
pub struct LabelledPosition {
    /// Unique in its table.
    pub id: String,
    /// The game that the position comes from.
    pub game: String,
    /// The position, from the column `fen`.
    pub position: Position,
    /// The right move, from the column `move`. It is legal.
    pub label: Move,
    /// How good the position is for the side to move, from -1 to 1. Puzzles have none.
    pub value: Option<f32>,
}

impl LabelledPosition {
    /// Reads a whole table. A repeated id, a bad FEN, an illegal move or a value outside -1 to 1
    /// is an error that names the row.
    pub fn read(path: &Path) -> Result<Vec<Self>, StageError> {
        let reader = TableReader::open(path)?;
        let mut rows = Self::from_table(&reader.empty())?;
        let mut ids = BTreeSet::new();
        for part in reader.parts()? {
            for row in Self::from_table(&part?)? {
                if !ids.insert(row.id.clone()) {
                    return Err(StageError::new(format!("id {} occurs twice", quoted(&row.id))));
                }
                rows.push(row);
            }
        }
        Ok(rows)
    }

    /// Reads the rows of one part of a table, as [`LabelledPosition::read`] does, but does not
    /// look for repeated ids. The columns `game` and `value` may be absent.
    pub fn from_table(table: &Table) -> Result<Vec<Self>, StageError> {
        let ids = table.get::<&str>("id")?;
        let games = if table.has("game") { table.get::<&str>("game")? } else { ids.clone() };
        let (fens, moves) = (table.get::<&str>("fen")?, table.get::<&str>("move")?);
        let values = optional_values(table)?;
        let read = |row: usize| {
            let position = Position::from_fen(fens[row])?;
            let label = position.parse_move(moves[row])?;
            if let Some(value) = values[row].filter(|value| !(-1.0..=1.0).contains(value)) {
                return Err(StageError::new(format!("its value {value} is not from -1 to 1")));
            }
            let (id, game) = (ids[row].to_owned(), games[row].to_owned());
            Ok(Self { id, game, position, label, value: values[row] })
        };
        let place = |row: usize| format!("position {}", quoted(ids[row]));
        (0..table.rows()).map(|row| read(row).map_err(|error| error.at(place(row)))).collect()
    }

    /// The table that holds `rows`.
    pub fn to_table(rows: &[Self]) -> Result<Table, StageError> {
        Ok(Table::new([
            ("id", column(rows.iter().map(|row| row.id.as_str()))),
            ("game", column(rows.iter().map(|row| row.game.as_str()))),
            ("fen", column(rows.iter().map(|row| row.position.fen()))),
            ("move", column(rows.iter().map(|row| row.label.as_str()))),
            ("value", column(rows.iter().map(|row| row.value))),
        ])?)
    }

    /// Writes a whole table.
    pub fn write(rows: &[Self], path: &Path) -> Result<(), StageError> {
        Ok(Self::to_table(rows)?.write(path)?)
    }
}

/// The column `value`, or empty cells if the table has none.
pub(crate) fn optional_values(table: &Table) -> Result<Vec<Option<f32>>, StageError> {
    Ok(if table.has("value") { table.get("value")? } else { vec![None; table.rows()] })
}
