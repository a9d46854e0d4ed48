//! What a classifier is asked, and how much of it each input may see.

use std::fmt;

use arbiter_artifacts::table::{Table, TableError};
use arbiter_chess::{ChessError, Move, Position, Puzzle};
use arbiter_stage::StageError;
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakmaty::{Board, Position as _};

/// What a classifier sees of a puzzle. None sees its id, its rating or its tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// The pieces of the file's FEN, which is one move early, and nothing else.
    Board,
    /// All that is known when the puzzle starts, the opponent's move included, and what the board
    /// shows after each legal move.
    Position,
    /// The position and the solution.
    Line,
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Board => "board",
            Self::Position => "position",
            Self::Line => "line",
        })
    }
}

/// A position, perhaps with the move that led to it and the solution.
#[derive(Clone, Debug)]
pub struct Question {
    /// The position before the opponent's move, and that move.
    pub(crate) earlier: Option<(Position, Move)>,
    pub(crate) position: Position,
    pub(crate) solution: Vec<Move>,
}

impl Question {
    /// A puzzle as Lichess writes it: `moves` are the opponent's move and then the solution.
    /// Without any, the FEN is the position itself.
    pub fn new(fen: &str, moves: &[&str]) -> Result<Self, ChessError> {
        let start = Position::from_fen(fen)?;
        let Some((first, rest)) = moves.split_first() else {
            return Ok(Self { earlier: None, position: start, solution: Vec::new() });
        };
        let mut position = start.clone();
        let opponent = position.play_text(first)?;
        let mut current = position.clone();
        let solution = rest.iter().map(|text| current.play_text(text)).collect::<Result<_, _>>()?;
        Ok(Self { earlier: Some((start, opponent)), position, solution })
    }

    /// The question that a row of a puzzle file asks.
    pub fn of_puzzle(puzzle: &Puzzle) -> Result<Self, ChessError> {
        Self::new(&puzzle.fen, &Vec::from_iter(puzzle.moves.iter().map(|played| played.as_str())))
    }

    /// Each row of a table with the columns `id`, `fen` and `moves`, as `read` makes it.
    pub fn map_rows<T>(
        table: &Table,
        mut read: impl FnMut(Self) -> Result<T, StageError>,
    ) -> Result<Vec<T>, StageError> {
        let lines = table.get::<Vec<&str>>("moves").map_err(wrong_table)?;
        let (ids, fens) = (table.get::<&str>("id")?, table.get::<&str>("fen")?);
        let row = |row: usize| {
            let question = Self::new(fens[row], &lines[row]).map_err(StageError::from);
            let place = |error: StageError| error.at(format_args!("puzzle {}", quoted(ids[row])));
            question.and_then(&mut read).map_err(place)
        };
        (0..table.rows()).map(row).collect()
    }

    /// The position that the solver faces.
    pub fn position(&self) -> &Position {
        &self.position
    }

    /// The position of the FEN as it was given.
    pub(crate) fn given(&self) -> &Position {
        self.earlier.as_ref().map_or(&self.position, |(position, _)| position)
    }

    /// All that the input `board` sees.
    pub(crate) fn board(&self) -> &Board {
        self.given().rules().board()
    }

    /// That board from a1 to h8: 0 if a square is empty, then White's PNBRQK, then Black's.
    pub fn symbols(&self) -> [u8; 64] {
        let mut symbols = [0; 64];
        for (square, piece) in self.board() {
            symbols[square.to_usize()] = u8::from(piece.role) + piece.color.fold_wb(0, 6);
        }
        symbols
    }
}

/// Whether each row of a table of puzzles is a mirror image.
pub fn reflected_rows(table: &Table) -> Result<Vec<bool>, TableError> {
    if table.has("reflected") { table.get("reflected") } else { Ok(vec![false; table.rows()]) }
}

/// The column that `themes.reweigh` adds.
pub(crate) const THEME_WEIGHT: &str = "theme_weight";

/// What each row of a table of puzzles counts for in the loss on themes.
pub(crate) fn theme_weights(table: &Table) -> Result<Vec<f32>, StageError> {
    if !table.has(THEME_WEIGHT) {
        return Ok(vec![1.0; table.rows()]);
    }
    let weights = table.get::<f64>(THEME_WEIGHT)?;
    if !weights.iter().all(|weight| (0.0..=1e6).contains(weight)) {
        return Err(StageError::new(format!("each `{THEME_WEIGHT}` must be from 0 to 1e6")));
    }
    Ok(weights.into_iter().map(|weight| weight as f32).collect())
}

pub(crate) fn wrong_table(error: TableError) -> StageError {
    StageError::from(error).with_hint("wire puzzles from `chess.puzzles` through `themes.split`")
}
