//! Finds where the puzzles start in a file, and streams them.

use std::collections::VecDeque;
use std::path::Path;

use arbiter_stage::StageError;
use arbiter_tables::{Record, Records};

use super::Puzzle;
use super::columns::{Columns, find_fen};

/// The most lines that may stand above the header or the first puzzle.
const MOST_TITLES: usize = 20;

/// The records of a puzzle file that should each hold a puzzle.
pub(super) struct Body {
    records: Records,
    /// What was read while looking for the start.
    waiting: VecDeque<Record>,
}

impl Body {
    pub fn open(path: &Path) -> Result<(Self, Columns), StageError> {
        let mut records = Records::open(path)?;
        let (mut record, mut waiting) = (Record::default(), VecDeque::new());
        for index in 0..=MOST_TITLES {
            if !records.read(&mut record)? {
                break;
            }
            if let Some(fen) = find_fen(&record) {
                let columns = Columns::from_first_row(&record, fen)?;
                waiting.push_back(record);
                return Ok((Self { records, waiting }, columns));
            }
            if let Some(columns) = Columns::from_header(&record)? {
                return Ok((Self { records, waiting: VecDeque::new() }, columns));
            }
            // With no header below it, a full row is a damaged puzzle and must not pass for a title.
            if index >= records.titles()
                && record.iter().filter(|cell| !cell.trim().is_empty()).count() > 1
            {
                waiting.push_back(record.clone());
            }
        }
        Err(StageError::new("the file starts with neither a header that names `FEN` nor a puzzle")
            .with_hint(
                "Lichess's puzzles are at https://database.lichess.org/lichess_db_puzzle.csv.zst",
            ))
    }

    /// Reads the next record, or returns false at the end.
    pub fn read(&mut self, columns: &Columns, record: &mut Record) -> Result<bool, StageError> {
        if let Some(first) = self.waiting.pop_front() {
            *record = first;
            return Ok(true);
        }
        while self.records.read(record)? {
            if !columns.is_header(record) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The puzzles of a file, in order and in constant memory, each read as `chess.puzzles` reads it.
///
/// A bad row gives an error that names its line, and the rows after it can still be read. An error
/// in the file itself ends the stream. Ids are not checked for repeats.
pub struct Puzzles {
    body: Option<Body>,
    columns: Columns,
    record: Record,
    count: usize,
}

impl Puzzles {
    /// Opens a puzzle file in any form that `chess.puzzles` takes.
    pub fn open(path: &Path) -> Result<Self, StageError> {
        let (body, columns) = Body::open(path)?;
        Ok(Self { body: Some(body), columns, record: Record::default(), count: 0 })
    }
}

impl Iterator for Puzzles {
    type Item = Result<Puzzle, StageError>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.body.as_mut()?.read(&self.columns, &mut self.record) {
            Ok(true) => {
                self.count += 1;
                let bad = |cause| StageError::new(format!("line {}: {cause}", self.record.line()));
                Some(self.columns.puzzle(&self.record, self.count).map_err(bad))
            }
            end => {
                self.body = None;
                end.err().map(Err)
            }
        }
    }
}
