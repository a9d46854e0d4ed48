//! What a left-right reflection makes of a puzzle.

use arbiter_chess::Position;
use shakmaty::Position as _;

/// The themes that become each other.
pub(crate) const SIDES: [&str; 2] = ["kingsideAttack", "queensideAttack"];

/// Whether a puzzle's tags tell if its mirror image has `theme`. They do not say whether it attacks
/// c2 or c7, and they never tell the image's opening.
pub fn survives_reflection(theme: &str) -> bool {
    theme != "attackingF2F7"
}

/// The themes of the mirror image, in alphabetical order.
pub(crate) fn themes<'a>(themes: &[&'a str]) -> Vec<&'a str> {
    let other = |theme| SIDES.iter().position(|it| *it == theme).map_or(theme, |at| SIDES[1 - at]);
    let mut themes: Vec<_> =
        themes.iter().copied().filter(|theme| survives_reflection(theme)).map(other).collect();
    themes.sort_unstable();
    themes
}

/// The mirror image of a square, or of a move in UCI notation. A fifth letter is a piece.
pub(crate) fn squares(text: &str) -> String {
    let reflect = |(at, letter): (usize, char)| match (at, letter) {
        (0 | 2, 'a'..='h') => char::from(b'a' + (b'h' - letter as u8)),
        _ => letter,
    };
    text.chars().enumerate().map(reflect).collect()
}

/// The FEN of the mirror image. A position with a castling right has none: its king would stand on
/// the d-file, and without the right the solution might no longer hold.
pub(crate) fn fen(position: &Position) -> Option<String> {
    if position.rules().castles().any() {
        return None;
    }
    let reversed = |rank: &str| rank.chars().rev().collect::<String>();
    let field = |(at, field): (usize, &str)| match at {
        0 => field.split('/').map(reversed).collect::<Vec<_>>().join("/"),
        3 => squares(field),
        _ => field.to_owned(),
    };
    Some(position.fen().split(' ').enumerate().map(field).collect::<Vec<_>>().join(" "))
}
