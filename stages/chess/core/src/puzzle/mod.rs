//! Lichess puzzles: the reader of their files, and the kinds built on it.

mod answers;
mod cells;
mod columns;
mod convert;
mod file;
mod holdout;
mod lines;

pub(crate) use answers::Answers;
use arbiter_stage::{Context, StageError};
pub(crate) use convert::ReadPuzzles;
pub use file::Puzzles;
pub use holdout::HoldOut;
pub(crate) use lines::Lines;

use crate::{Move, Position};

/// The most rows in a puzzle file or table. Lichess has about 5 million.
const MOST_PUZZLES: usize = 20_000_000;

/// One checked row of a puzzle file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Puzzle {
    /// The file's id for it or, if the file has none, `row-1`, `row-2` and so on.
    pub id: String,
    /// The id of its game, or its own id if the file names no game.
    pub game: String,
    /// The FEN as it stands in the file, which is one move early wherever there are `moves`.
    pub fen: String,
    /// The opponent's move, then the solution. Empty if the file gives no such line.
    pub moves: Vec<Move>,
    /// The position that the solver faces, and that models are trained on: the one after the
    /// opponent's move.
    pub position: Position,
    /// Its themes.
    pub themes: Vec<String>,
    /// Its opening tags.
    pub openings: Vec<String>,
    /// The rating, its deviation, the popularity and the number of plays.
    numbers: [Option<i64>; 4],
}

fn thread_pool(context: &Context) -> Result<rayon::ThreadPool, StageError> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(context.cores.max(1)).build();
    pool.map_err(|error| StageError::new(format!("threads could not be started: {error}")))
}
