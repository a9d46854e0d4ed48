//! Which cell of a row holds what, and the puzzle that a row makes.

use arbiter_stage::StageError;
use arbiter_tables::Record;

use super::{Puzzle, cells};
use crate::position::quoted;
use crate::{Move, Position};

/// The most bytes in a cell that is read.
const CELL_LIMIT: usize = 8192;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Id,
    Fen,
    Moves,
    Rating,
    Deviation,
    Popularity,
    Plays,
    Themes,
    Game,
    Openings,
    Variation,
    /// One move in a column named `move`, which is not the opponent's.
    LoneMove,
    /// The game up to the puzzle, which is read only where there is no FEN.
    Pgn,
}

/// The fields of [`Puzzle::numbers`], with their names in the puzzle table.
pub(super) const NUMBERS: [(Field, &str); 4] = [
    (Field::Rating, "rating"),
    (Field::Deviation, "rating_deviation"),
    (Field::Popularity, "popularity"),
    (Field::Plays, "plays"),
];

/// Each field's names, without case or punctuation. Where a header has several, the first counts.
/// The order is that of Lichess's files.
const NAMES: [(Field, &[&str]); 13] = [
    (Field::Id, &["puzzleid", "id"]),
    (Field::Fen, &["fen"]),
    (Field::Moves, &["moves"]),
    (Field::Rating, &["rating"]),
    (Field::Deviation, &["ratingdeviation"]),
    (Field::Popularity, &["popularity"]),
    (Field::Plays, &["nbplays", "plays"]),
    (Field::Themes, &["themes", "theme"]),
    (Field::Game, &["gameurl", "gameid", "game"]),
    (Field::Openings, &["openingtags", "openingfamily", "openings", "opening"]),
    (Field::Variation, &["openingvariation"]),
    (Field::LoneMove, &["move"]),
    (Field::Pgn, &["pgn"]),
];

pub(super) struct Columns {
    places: [Option<usize>; NAMES.len()],
    /// The most cells that a row may fill.
    width: usize,
}

fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Where a record has something shaped like a FEN's board.
pub(super) fn find_fen(record: &Record) -> Option<usize> {
    let is_board = |word: &str| word.matches('/').count() == 7 && !word.contains([':', '.']);
    record.iter().position(|cell| cell.split_whitespace().next().is_some_and(is_board))
}

fn filled(record: &Record) -> usize {
    let last = record.iter().enumerate().filter(|(_, cell)| !cell.trim().is_empty()).last();
    last.map_or(0, |(index, _)| index + 1)
}

impl Columns {
    /// The columns that a record names, if it is a header: one that names `FEN`, or `PGN` and `Moves`.
    pub fn from_header(record: &Record) -> Result<Option<Self>, StageError> {
        let header: Vec<String> = record.iter().map(plain).collect();
        let has = |wanted: &str| header.iter().any(|name| name == wanted);
        if !(has("fen") || has("pgn") && has("moves")) {
            return Ok(None);
        }
        let mut places = [None; NAMES.len()];
        for (field, names) in NAMES.into_iter().filter(|it| it.0 != Field::Pgn || !has("fen")) {
            let place = names.iter().find_map(|name| header.iter().position(|it| it == name));
            if let Some(place) = place.filter(|at| header[at + 1..].contains(&header[*at])) {
                let name = quoted(record.get(place).unwrap_or_default());
                return Err(StageError::new(format!("the header has two columns named {name}"))
                    .with_hint("rename or remove one of them"));
            }
            places[field as usize] = place;
        }
        Ok(Some(Self { places, width: record.len() }))
    }

    /// The columns of a file without a header, from its first puzzle, whose FEN is at `fen`.
    pub fn from_first_row(record: &Record, fen: usize) -> Result<Self, StageError> {
        let following = filled(record) - fen - 1;
        let is_lichess = record.len() - fen > 6 && following <= 10;
        // An id may stand before the FEN, and an index before that.
        let is_line = |cell: &str| cells::items(cell).filter_map(Move::from_text).count() > 1;
        let reordered = fen > 2 || record.iter().take(fen).any(is_line);
        if reordered || (following > 2 && !is_lichess) {
            return Err(StageError::new(
                "the file has no header, and its columns are neither Lichess's nor FEN, moves and rating",
            )
            .with_hint("add a header with names such as PuzzleId, FEN, Moves, Rating and Themes"));
        }
        let known = if is_lichess { Field::Variation as usize } else { following + 1 };
        let mut places = [None; NAMES.len()];
        for (field, place) in places.iter_mut().enumerate().take(known + 1) {
            *place = (fen + field).checked_sub(1);
        }
        // Some of Lichess's dumps have longer rows where there is an opening, or a date.
        Ok(Self { places, width: fen + known + usize::from(is_lichess) })
    }

    pub fn has(&self, field: Field) -> bool {
        self.places[field as usize].is_some()
    }

    fn cell<'a>(&self, record: &'a Record, field: Field) -> Option<&'a str> {
        record.get(self.places[field as usize]?).map(str::trim)
    }

    /// Files that were joined end to end repeat their header.
    pub fn is_header(&self, record: &Record) -> bool {
        [(Field::Fen, "fen"), (Field::Pgn, "pgn")].into_iter().any(|(field, name)| {
            let cell = self.cell(record, field).map(|cell| cell.trim_start_matches('\u{feff}'));
            cell.is_some_and(|cell| cell.eq_ignore_ascii_case(name))
        })
    }

    fn check_shape(&self, record: &Record) -> Result<(), String> {
        // A row may stop before its openings.
        let needed =
            self.places[..Field::Openings as usize].iter().flatten().max().map_or(0, |at| at + 1);
        let count = record.len();
        if count < needed {
            let cells = if count == 1 { "cell" } else { "cells" };
            Err(format!("it has {count} {cells}, and a puzzle of this file has at least {needed}"))
        } else if count > self.width && filled(record) > self.width {
            Err(format!(
                "it has {count} cells, and a puzzle of this file has at most {}",
                self.width
            ))
        } else if NAMES
            .iter()
            .filter_map(|(field, _)| self.cell(record, *field))
            .any(|cell| cell.len() > CELL_LIMIT)
        {
            Err(format!("a cell is longer than the limit of {CELL_LIMIT} bytes"))
        } else {
            Ok(())
        }
    }

    /// The puzzle in the file's `number`th row, or the cause why there is none.
    pub fn puzzle(&self, record: &Record, number: usize) -> Result<Puzzle, String> {
        self.check_shape(record)?;
        let cell = |field| self.cell(record, field).unwrap_or_default();
        let id = match self.cell(record, Field::Id) {
            Some("") => return Err("it has no id".to_owned()),
            Some(id) => id.to_owned(),
            None => format!("row-{number}"),
        };
        let fen = match self.has(Field::Pgn) {
            true => cells::last_position(cell(Field::Pgn))?,
            false => cell(Field::Fen).to_owned(),
        };
        let mut position = Position::from_fen(&fen).map_err(|error| error.to_string())?;
        let source = if self.has(Field::Moves) { Field::Moves } else { Field::LoneMove };
        let (mut current, mut moves, mut posed) = (position.clone(), Vec::new(), None);
        for text in cells::items(cell(source)) {
            let played = current.play_text(text);
            moves.push(played.map_err(|error| format!("move {}: {error}", moves.len() + 1))?);
            posed.get_or_insert_with(|| current.clone());
        }
        match posed {
            None if self.has(Field::Moves) => return Err("it has no moves".to_owned()),
            Some(posed) if source == Field::Moves || moves.len() > 1 => position = posed,
            _ => moves.clear(),
        }
        let mut numbers = [None; NUMBERS.len()];
        for (value, (field, name)) in numbers.iter_mut().zip(NUMBERS) {
            let text = cell(field);
            *value = cells::whole_number(text);
            if value.is_none() && !cells::is_blank(text) {
                return Err(format!("`{name}` is {}, not a whole number", quoted(text)));
            }
        }
        // Without a header, the cell after the openings is a variation or, later on, a date.
        let variation =
            Some(cell(Field::Variation)).filter(|it| it.starts_with(char::is_alphabetic));
        let openings = variation.into_iter().flat_map(cells::openings);
        let openings = cells::openings(cell(Field::Openings)).into_iter().chain(openings);
        let game = Some(cells::game(cell(Field::Game))).filter(|game| !cells::is_blank(game));
        Ok(Puzzle {
            game: game.unwrap_or(&id).to_owned(),
            id,
            fen,
            moves,
            position,
            themes: cells::items(cell(Field::Themes)).map(str::to_owned).collect(),
            openings: openings.map(str::to_owned).collect(),
            numbers,
        })
    }
}
