//! A game, read from a table of plies. All of its text is short and printable.

use std::path::Path;

use arbiter_artifacts::table::TableReader;
use arbiter_report::board::{Board, squares};
use arbiter_report::text::shorten;
use arbiter_stage::StageError;

/// The first position and 2,000 plies.
const MOST_ROWS: usize = 2001;
const MOST_CANDIDATES: usize = 5;
/// The most characters of a move, its number or a result.
const WORD: usize = 12;

/// What a game on the clock is marked with.
pub const NOT_REPRODUCIBLE: &str = "Played on the clock: not reproducible.";

pub struct Game {
    /// White's and Black's.
    pub names: [String; 2],
    /// Which of the two is at the top of the board, and which at the bottom.
    pub seats: [usize; 2],
    /// The first position, and then the one after each move.
    pub plies: Vec<Ply>,
    pub result: String,
    /// How it ended, as a sentence.
    pub ending: String,
    pub is_on_the_clock: bool,
}

pub struct Ply {
    pub fen: String,
    /// With the move and a check marked.
    pub board: Board,
    /// `12.` or `12...`.
    pub number: String,
    pub san: String,
    /// Whether the move was drawn at random, as part of the opening.
    pub is_opening: bool,
    /// The moves that a model found most probable, with their probabilities.
    pub candidates: Vec<(String, f32)>,
    /// What White's and Black's clocks show, if there are any.
    pub clocks: [String; 2],
}

impl Ply {
    /// `12... Nf6`.
    pub fn label(&self) -> String {
        match self.san.is_empty() {
            true => "Start".to_owned(),
            false => format!("{} {}", self.number, self.san),
        }
    }
}

impl Game {
    pub fn read(path: &Path, flip: bool) -> Result<Self, StageError> {
        let reader = TableReader::open(path)?;
        if !(1..=MOST_ROWS).contains(&reader.rows()) {
            let rows = reader.rows();
            return Err(StageError::new(format!("a game has 1 to {MOST_ROWS} rows, not {rows}")));
        }
        let table = reader.read_all()?;
        let texts = |name| -> Result<Vec<&str>, StageError> {
            let cells = table.get::<Option<&str>>(name)?.into_iter();
            Ok(cells.map(Option::unwrap_or_default).collect())
        };
        let (fens, moves, checks) = (texts("fen")?, texts("move")?, texts("check")?);
        let (numbers, sans, openings) = (texts("number")?, texts("san")?, table.get("opening")?);
        let candidates = table.get::<Vec<&str>>("candidates")?;
        let shares = table.get::<Vec<f32>>("probabilities")?;
        let clocks: [Vec<Option<f64>>; 2] = [table.get("white_clock")?, table.get("black_clock")?];
        let ply = |row: usize| -> Result<Ply, StageError> {
            let board = Board::parse(fens[row])?.flipped(flip);
            let board = squares(moves[row])?.into_iter().fold(board, Board::highlight);
            let listed = candidates[row].iter().zip(&shares[row]).take(MOST_CANDIDATES);
            Ok(Ply {
                fen: shorten(fens[row], 120),
                board: squares(checks[row])?.into_iter().fold(board, Board::alert),
                number: shorten(numbers[row], WORD),
                san: shorten(sans[row], WORD),
                is_opening: openings[row],
                candidates: listed.map(|(san, share)| (shorten(san, WORD), *share)).collect(),
                clocks: [0, 1].map(|side| clocks[side][row].map(clock_face).unwrap_or_default()),
            })
        };
        let plies = (0..table.rows()).map(|row| ply(row).map_err(|e| e.at(format!("ply {row}"))));
        let first = |name, most| texts(name).map(|cells| shorten(cells[0], most));
        Ok(Self {
            names: [first("white", 200)?, first("black", 200)?],
            seats: if flip { [0, 1] } else { [1, 0] },
            plies: plies.collect::<Result<_, _>>()?,
            result: first("result", WORD)?,
            ending: first("ending", 300)?,
            is_on_the_clock: table.get::<bool>("on_the_clock")?[0],
        })
    }
}

/// `1:05.2`.
fn clock_face(seconds: f64) -> String {
    let tenths = (seconds * 10.0) as u64;
    format!("{}:{:02}.{}", tenths / 600, tenths / 10 % 60, tenths % 10)
}

/// `41.5%`.
pub fn percent(share: f32) -> String {
    format!("{:.1}%", 100.0 * share.clamp(0.0, 1.0))
}
