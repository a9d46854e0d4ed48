//! The values in a puzzle file's cells, as Lichess, pandas and spreadsheets write them.

use shakmaty::fen::Fen;
use shakmaty::san::SanPlus;
use shakmaty::{Chess, EnPassantMode, Position as _};

use crate::position::quoted;

/// The FEN that a game's bare moves lead to: `1. e4 e5 2.Nf3 *`.
pub(super) fn last_position(cell: &str) -> Result<String, String> {
    let is_number = |word: &str| word.bytes().all(|letter| letter.is_ascii_digit());
    let is_result = |word: &str| ["*", "1-0", "0-1", "1/2-1/2"].contains(&word);
    let words = cell.split(|letter: char| letter.is_whitespace() || letter == '.');
    let mut chess = Chess::default();
    for word in words.filter(|word| !is_number(word) && !is_result(word)) {
        let legal = word.parse::<SanPlus>().ok().and_then(|it| it.san.to_move(&chess).ok());
        let cause =
            || format!("in `PGN`, {} is not legal at move {}", quoted(word), chess.fullmoves());
        let legal = legal.ok_or_else(cause)?;
        chess.play_unchecked(legal);
    }
    Ok(Fen::from_position(&chess, EnPassantMode::Legal).to_string())
}

/// Whether a cell is empty, or holds a tool's word for that.
pub(super) fn is_blank(cell: &str) -> bool {
    ["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>"]
        .iter()
        .any(|w| cell.eq_ignore_ascii_case(w))
}

/// The items of `a b`, or of a list as Python prints it: `['a', 'b']`.
pub(super) fn items(cell: &str) -> impl Iterator<Item = &str> {
    let words = cell.split(|c: char| c.is_whitespace() || matches!(c, ',' | '[' | ']'));
    let blank = is_blank(cell);
    words.map(|word| word.trim_matches(['\'', '"'])).filter(move |word| !blank && !word.is_empty())
}

/// Lichess joins the words of a tag with `_`. A cell without one is a single name, such as
/// `King's Pawn Game`.
pub(super) fn openings(cell: &str) -> Vec<&str> {
    if cell.contains('_') {
        return items(cell).collect();
    }
    let name = cell.trim_matches(['[', ']', '\'', '"']);
    if is_blank(name) { Vec::new() } else { vec![name] }
}

/// `1500`, `1.5E+03`, `1500.0` or `1,500`. `1.000` could be either of the last two, and is refused.
pub(super) fn whole_number(cell: &str) -> Option<i64> {
    let grouped = || {
        let mut groups = cell.split([',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']);
        let first = groups.next().filter(|first| (1..=3).contains(&first.len()))?;
        let digits = groups.try_fold(first.to_owned(), |all, g| (g.len() == 3).then(|| all + g))?;
        digits.parse::<i64>().ok().filter(|_| !first.starts_with('0'))
    };
    let decimal = || {
        let value: f64 = cell.replace(',', ".").parse().ok()?;
        (value.fract() == 0.0 && value.abs() < 1e15).then_some(value as i64)
    };
    cell.parse().ok().or_else(|| match (grouped(), decimal()) {
        (Some(_), Some(_)) if cell.contains('.') => None,
        (grouped, decimal) => grouped.or(decimal),
    })
}

/// `787zsVup`, from `https://lichess.org/787zsVup/black#48` or from its last parts alone.
pub(super) fn game(cell: &str) -> &str {
    let path = cell.split_once("lichess.org/").map_or(cell, |(_, path)| path);
    let path = path.split_once('#').map_or(path, |(path, _)| path);
    ["/black", "/white"].iter().find_map(|side| path.strip_suffix(side)).unwrap_or(path)
}
