//! One game out of a PGN file, in the lenient import format: its tags and its main line.
//!
//! The crate `pgn-reader` would not do: it passes over a word that is no move, such as `Sf3`, in
//! silence. It also ends a game at an empty line but not at its result, and names no line.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use arbiter_chess::{Move, Position};
use arbiter_stage::StageError;
use arbiter_tables::quoted;
use encoding_rs::Encoding;
use shakmaty::san::San;
use shakmaty::uci::UciMove;
use shakmaty::{Chess, Outcome, Role, Square};

use crate::limits::MOST_PLIES;

const SIZE_LIMIT: u64 = 64 << 20;
const MOST_TAGS: usize = 1000;

/// A game as a PGN file gives it.
pub(crate) struct Imported {
    pub tags: BTreeMap<String, String>,
    pub start: Position,
    pub moves: Vec<Move>,
    /// As the file states it.
    pub result: Outcome,
    /// The game's part of the file, with its comments and variations.
    pub text: String,
}

/// The game at place `number`, counted from 1. Only that game's moves are played.
pub(crate) fn read(
    path: &Path,
    number: usize,
    encoding: &'static Encoding,
) -> Result<Imported, StageError> {
    let text = decode(path, encoding)?;
    let mut lexer = Lexer { text: &text, at: 0 };
    let mut count = 0;
    while let Some(span) = lexer.next_game()? {
        count += 1;
        if count == number {
            return import(&text, span);
        }
    }
    Err(crate::game::no_such_game(number, count))
}

/// Decodes by the byte order mark, or else by `stated`.
fn decode(path: &Path, stated: &'static Encoding) -> Result<String, StageError> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)? as u64 > SIZE_LIMIT {
        return Err(StageError::new("the PGN is larger than the limit of 64 MiB")
            .with_hint("copy the game to a file of its own"));
    }
    let (text, encoding, is_malformed) = stated.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if text.contains('\0') {
        return Err(StageError::new("the file is neither a table of games nor PGN text")
            .with_hint("unpack it if it is compressed, or save it as UTF-8"));
    }
    if is_malformed {
        let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        return Err(StageError::new(format!("line {line} is not valid {}", encoding.name()))
            .with_hint("save the file as UTF-8, or give its `encoding`, such as windows-1252")
            .by_newer_rule());
    }
    Ok(text)
}

fn import(text: &str, span: Range<usize>) -> Result<Imported, StageError> {
    let mut lexer = Lexer { text: &text[..span.end], at: span.start };
    let mut game = Imported {
        tags: BTreeMap::new(),
        start: Position::default(),
        moves: Vec::new(),
        result: Outcome::Unknown,
        text: format!("{}\n", text[span].trim()),
    };
    let mut position = Position::default();
    while let Some(token) = lexer.next_token()? {
        game.take(token, &mut position).map_err(|error| error.at(lexer.place()))?;
    }
    Ok(game)
}

impl Imported {
    fn take(&mut self, token: Token, position: &mut Position) -> Result<(), StageError> {
        const STANDARD: [&str; 5] = ["", "standard", "chess", "normal", "from position"];
        match token {
            Token::Tag(name, value) => {
                let value = unescape(value);
                match name {
                    "FEN" => {
                        self.start = Position::from_fen(&value)?;
                        position.clone_from(&self.start);
                    }
                    "Variant" if !STANDARD.contains(&value.trim().to_lowercase().as_str()) => {
                        let variant = quoted(&value);
                        return Err(StageError::new(format!("{variant} is not standard chess")));
                    }
                    "Result" => self.result = result(value.trim()).unwrap_or(Outcome::Unknown),
                    _ => {}
                }
                if self.tags.len() < MOST_TAGS {
                    self.tags.insert(name.to_owned(), value);
                }
            }
            Token::Move(_) if self.moves.len() == MOST_PLIES => {
                let message = format!("the game is longer than the limit of {MOST_PLIES} plies");
                return Err(StageError::new(message));
            }
            Token::Move(word) => self.moves.push(play(position, word)?),
            Token::Result(Outcome::Unknown) => {}
            Token::Result(last) if ![Outcome::Unknown, last].contains(&self.result) => {
                let message =
                    format!("the game ends with {last}, but its tag says {}", self.result);
                return Err(StageError::new(message));
            }
            Token::Result(last) => self.result = last,
        }
        Ok(())
    }
}

fn play(position: &mut Position, word: &str) -> Result<Move, StageError> {
    let Ok(san) = standard_spelling(word).parse::<San>() else {
        return Err(StageError::new(format!("{} is not a move", quoted(word)))
            .with_hint("PGN has moves in English algebraic notation, such as Nf3"));
    };
    let rules = position.rules();
    let legal = san.to_move(rules).ok().or_else(|| by_squares(san, rules)).ok_or_else(|| {
        let (word, fen) = (quoted(word), position.fen());
        StageError::new(format!("{word} is not exactly one legal move in `{fen}`"))
    })?;
    Ok(position.play_text(&UciMove::from_standard(legal).to_string())?)
}

/// `0-0` as `O-O`, `e2-e4` as `e2e4`, and `e8Q` as `e8=Q`.
fn standard_spelling(word: &str) -> String {
    let word = word.trim_end_matches(['+', '#']).replace('–', "-");
    if word.starts_with(['0', 'O', '-']) {
        return word.replace('0', "O");
    }
    let mut word = word.replacen('-', "", 1);
    if let [.., b'1' | b'8', b'Q' | b'R' | b'B' | b'N' | b'q' | b'r' | b'b' | b'n'] =
        word.as_bytes()
    {
        word.insert(word.len() - 1, '=');
    }
    word
}

/// A move that names both squares needs neither its piece nor an `x`, and may castle: `e1-g1`.
fn by_squares(san: San, rules: &Chess) -> Option<shakmaty::Move> {
    let San::Normal { role, file, rank, to, promotion, capture } = san else { return None };
    let from = Square::from_coords(file?, rank?);
    let legal = UciMove::Normal { from, to, promotion }.to_move(rules).ok()?;
    let fits = [Role::Pawn, legal.role()].contains(&role) && (!capture || legal.is_capture());
    fits.then_some(legal)
}

fn result(word: &str) -> Option<Outcome> {
    word.replace('½', "1/2").replace('–', "-").parse().ok()
}

/// A backslash escapes a quote or a backslash, and is otherwise itself.
fn unescape(value: &str) -> String {
    let parts: Vec<String> = value.split(r"\\").map(|part| part.replace("\\\"", "\"")).collect();
    parts.join("\\")
}

/// What the main line consists of.
enum Token<'a> {
    /// The value still has its escapes.
    Tag(&'a str, &'a str),
    Move(&'a str),
    Result(Outcome),
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    /// Where the next game lies. It ends with its result, or where another's tags begin.
    fn next_game(&mut self) -> Result<Option<Range<usize>>, StageError> {
        let (start, mut is_empty, mut has_moves) = (self.at, true, false);
        loop {
            let before = self.at;
            match self.next_token()? {
                None if is_empty => return Ok(None),
                None | Some(Token::Result(_)) => return Ok(Some(start..self.at)),
                Some(Token::Tag(..)) if has_moves => {
                    self.at = before;
                    return Ok(Some(start..before));
                }
                Some(Token::Tag(..)) => {}
                Some(Token::Move(_)) => has_moves = true,
            }
            is_empty = false;
        }
    }

    /// Skips comments, variations, move numbers and annotations.
    fn next_token(&mut self) -> Result<Option<Token<'a>>, StageError> {
        // Files that were joined end to end may hold several byte order marks.
        let is_space = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}');
        let mut depth = 0_usize;
        loop {
            let rest = self.text[self.at..].trim_start_matches(is_space);
            self.at = self.text.len() - rest.len();
            let line = || rest.find('\n').unwrap_or(rest.len());
            match rest.chars().next() {
                None | Some('[') if depth > 0 => return Err(self.fault("a `(` is never closed")),
                None => return Ok(None),
                Some('[') => return self.tag(rest).map(Some),
                Some(';' | '%') => self.at += line(),
                Some('{') => {
                    self.at +=
                        1 + rest.find('}').ok_or_else(|| self.fault("a `{` is never closed"))?;
                }
                Some('(') => (depth, self.at) = (depth + 1, self.at + 1),
                Some(')') if depth > 0 => (depth, self.at) = (depth - 1, self.at + 1),
                Some(stray @ (')' | '}')) => {
                    return Err(self.fault(&format!("a `{stray}` closes nothing")));
                }
                Some(_) => {
                    let end = rest.find(|c| is_space(c) || "{}();[".contains(c));
                    let word = &rest[..end.unwrap_or(rest.len())];
                    self.at += word.len();
                    if let Some(token) = classify(word).filter(|_| depth == 0) {
                        return Ok(Some(token));
                    }
                }
            }
        }
    }

    /// A value ends at the first unescaped quote before a `]`, since writers often fail to escape.
    fn tag(&mut self, rest: &'a str) -> Result<Token<'a>, StageError> {
        let malformed = || self.fault("a tag is not of the form [Name \"value\"]");
        let (name, after) = rest[1..].split_once('"').ok_or_else(malformed)?;
        let name = name.trim();
        if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c == ']') {
            return Err(malformed());
        }
        let mut is_escaped = false;
        for (at, character) in after.char_indices().take_while(|(_, c)| *c != '\n') {
            if character == '"'
                && !is_escaped
                && let Some(next) =
                    after[at + 1..].trim_start_matches([' ', '\t']).strip_prefix(']')
            {
                self.at = self.text.len() - next.len();
                return Ok(Token::Tag(name, &after[..at]));
            }
            is_escaped = character == '\\' && !is_escaped;
        }
        Err(malformed())
    }

    fn place(&self) -> String {
        format!("line {}", self.text[..self.at].matches('\n').count() + 1)
    }

    fn fault(&self, message: &str) -> StageError {
        StageError::new(message).at(self.place())
    }
}

/// A word's token, unless it is only a move's number or an annotation. `1.e4!?$1` is the move `e4`.
fn classify(word: &str) -> Option<Token<'_>> {
    if let Some(result) = result(word) {
        return Some(Token::Result(result));
    }
    let unnumbered = word.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_castling = word.starts_with("0-0") || word.starts_with("0–0");
    let word = if is_castling { word } else { unnumbered.trim_start_matches(['.', '…']) };
    let word = word.split('$').next()?.trim_end_matches("e.p.").trim_end_matches(['!', '?']);
    let is_verdict = word != "--" && word.chars().all(|c| "+-=/±∓∞⩲⩱".contains(c));
    (!is_verdict).then_some(Token::Move(word))
}
