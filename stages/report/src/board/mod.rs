//! The one board renderer, for figures, pictures and replays.
//!
//! It knows no rule of the game, so it draws any arrangement of pieces. The pieces are paths and
//! need no font.

mod pieces;

pub use pieces::{SQUARE, definitions};
use std::str::FromStr;

use arbiter_stage::StageError;
use arbiter_tables::quoted;

use crate::text::FAMILY;

/// The colour laid over a highlighted square.
const HIGHLIGHT: &str = "#F5CE3E";
/// The colour laid over a square that needs attention.
const ALERT: &str = "#E5482B";
/// The colour of an arrow.
const ARROW: &str = "#00805C";
const COORDINATE: &str = "#3D5266";
pub const MASKED: char = '?';

/// One of the 64 squares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Square(u8);

impl Square {
    /// The square with this index: a1 is 0, b1 is 1 and h8 is 63.
    pub fn new(index: u8) -> Option<Self> {
        (index < 64).then_some(Self(index))
    }

    fn named(name: &[u8]) -> Option<Self> {
        match *name {
            [file @ b'a'..=b'h', rank @ b'1'..=b'8'] => Some(Self((rank - b'1') * 8 + file - b'a')),
            _ => None,
        }
    }
}

impl FromStr for Square {
    type Err = StageError;

    fn from_str(name: &str) -> Result<Self, StageError> {
        Self::named(name.as_bytes()).ok_or_else(|| {
            StageError::new(format!("{} is not a square", quoted(name)))
                .with_hint("squares run from `a1` to `h8`")
        })
    }
}

/// The squares in a list of squares and UCI moves, separated by spaces or commas: `e7e8q` gives e7
/// and e8.
pub fn squares(text: &str) -> Result<Vec<Square>, StageError> {
    let mut found = Vec::new();
    for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
        let names = match word.as_bytes() {
            [names @ .., b'q' | b'r' | b'b' | b'n'] if names.len() == 4 => names,
            names => names,
        };
        let named: Option<Vec<Square>> = names.chunks(2).take(3).map(Square::named).collect();
        found.extend(named.filter(|named| named.len() <= 2).ok_or_else(|| {
            StageError::new(format!("{} is neither a square nor a move", quoted(word)))
                .with_hint("write a square as `e4` and a move as `e2e4`")
        })?);
    }
    Ok(found)
}

/// A picture of a position.
#[derive(Clone, Debug)]
pub struct Board {
    /// The letter of the FEN on each square, from a1.
    contents: [Option<char>; 64],
    flipped: bool,
    coordinates: bool,
    tints: Vec<(Square, &'static str)>,
    arrows: Vec<(Square, Square, f64)>,
}

impl Board {
    /// Reads the first field of a FEN, in which `?` also stands for one masked square.
    pub fn parse(fen: &str) -> Result<Self, StageError> {
        let placement = fen.split_whitespace().next().unwrap_or_default();
        let refuse = |cause: String| {
            StageError::new(format!("{} is not a board: {cause}", quoted(placement)))
                .with_hint("write it as in a FEN, such as `4k3/8/8/8/8/8/4P3/4K3`")
        };
        if placement.split('/').count() != 8 {
            return Err(refuse("it does not have 8 ranks".to_owned()));
        }
        let mut contents = [None; 64];
        for (rank, letters) in placement.rsplit('/').enumerate() {
            let mut row = Vec::new();
            for letter in letters.chars().take(9) {
                match letter {
                    '1'..='9' => row.extend(('1'..=letter).map(|_| None)),
                    _ if letter == MASKED || "KQRBNPkqrbnp".contains(letter) => {
                        row.push(Some(letter))
                    }
                    _ => {
                        return Err(refuse(format!("{} is no piece", quoted(&letter.to_string()))));
                    }
                }
            }
            if row.len() != 8 {
                return Err(refuse(format!("rank {} does not have 8 squares", rank + 1)));
            }
            contents[rank * 8..][..8].copy_from_slice(&row);
        }
        let (tints, arrows) = (Vec::new(), Vec::new());
        Ok(Self { contents, flipped: false, coordinates: true, tints, arrows })
    }

    /// Whether Black is at the bottom.
    pub fn flipped(mut self, flipped: bool) -> Self {
        self.flipped = flipped;
        self
    }

    /// Whether the edge squares name their files and ranks, as they do by default.
    pub fn coordinates(mut self, shown: bool) -> Self {
        self.coordinates = shown;
        self
    }

    /// Tints a square yellow, as for the last move.
    pub fn highlight(self, square: Square) -> Self {
        self.tint(square, HIGHLIGHT)
    }

    /// Tints a square red, as for a king in check.
    pub fn alert(self, square: Square) -> Self {
        self.tint(square, ALERT)
    }

    fn tint(mut self, square: Square, colour: &'static str) -> Self {
        self.tints.retain(|(tinted, _)| *tinted != square);
        self.tints.push((square, colour));
        self
    }

    /// Adds an arrow, unless it would end where it starts. `strength`, from 0 to 1, sets its width
    /// and its opacity.
    pub fn arrow(mut self, from: Square, to: Square, strength: f64) -> Self {
        let strength = if strength > 0.0 { strength.min(1.0) } else { 0.0 };
        self.arrows.extend((from != to).then_some((from, to, strength)));
        self
    }

    /// The top left corner of a square.
    fn corner(&self, Square(index): Square) -> (u32, u32) {
        let seen = u32::from(if self.flipped { 63 - index } else { index });
        (seen % 8 * SQUARE, (7 - seen / 8) * SQUARE)
    }

    /// The board as a `<g>` element, `size` wide with its top left corner at `x`, `y`, for a
    /// document that holds [`definitions`].
    pub fn element(&self, x: f64, y: f64, size: f64) -> String {
        let side = 8 * SQUARE;
        let scale = size / f64::from(side);
        let mut text =
            format!(r##"<g transform="translate({x} {y}) scale({scale})"><use href="#squares"/>"##);
        for (square, colour) in &self.tints {
            let (x, y) = self.corner(*square);
            text += &format!(
                r#"<rect x="{x}" y="{y}" width="{SQUARE}" height="{SQUARE}" fill="{colour}" opacity="0.6"/>"#
            );
        }
        for (square, letter) in (0..).map(Square).zip(self.contents).take(64) {
            let id = match letter {
                None => continue,
                Some(MASKED) => "masked".to_owned(),
                Some(white @ 'A'..='Z') => format!("w{white}"),
                Some(black) => format!("b{}", black.to_ascii_uppercase()),
            };
            let (x, y) = self.corner(square);
            text += &format!(r##"<use href="#{id}" x="{x}" y="{y}"/>"##);
        }
        if self.coordinates {
            text += &self.edge_names();
        }
        text.extend(
            self.arrows.iter().map(|(from, to, strength)| self.shaft(*from, *to, *strength)),
        );
        let inner = side - 4;
        text + &format!(
            r#"<rect x="2" y="2" width="{inner}" height="{inner}" fill="none" stroke="{COORDINATE}" stroke-width="4"/></g>"#
        ) + "\n"
    }

    /// The board as an SVG document, `size` pixels wide and tall.
    pub fn to_svg(&self, size: u32) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{size}\" height=\"{size}\" viewBox=\"0 0 {size} {size}\">\n{}{}</svg>\n",
            definitions(),
            self.element(0.0, 0.0, f64::from(size))
        )
    }

    /// The names of the ranks and files, in the corners of squares that no piece reaches.
    fn edge_names(&self) -> String {
        let mut text = format!(
            r#"<g font-family="{FAMILY}" font-size="23" font-weight="bold" fill="{COORDINATE}" text-anchor="middle">"#
        );
        for at in 0..8 {
            let (x, y) = self.corner(Square(at * 9));
            let (file, rank, bottom) = (char::from(b'a' + at), at + 1, 8 * SQUARE - 9);
            text += &format!(r#"<text x="{}" y="{bottom}">{file}</text>"#, x + 89);
            text += &format!(r#"<text x="12" y="{}">{rank}</text>"#, y + 23);
        }
        text + "</g>"
    }

    /// An arrow from near the middle of one square to the middle of another.
    fn shaft(&self, from: Square, to: Square, strength: f64) -> String {
        let middle = |square| {
            let (x, y) = self.corner(square);
            (f64::from(x + SQUARE / 2), f64::from(y + SQUARE / 2))
        };
        let ((x, y), end) = (middle(from), middle(to));
        let (dx, dy) = (end.0 - x, end.1 - y);
        let length = (dx * dx + dy * dy).sqrt();
        let half = 4.0 + 7.0 * strength;
        let (barb, neck) = (10.0 + 1.7 * half, length - 18.0 - 2.4 * half);
        let side = [(24.0, half), (neck, half), (neck, barb)];
        let other = side.iter().rev().map(|(along, across)| (*along, -across));
        let corners =
            side.into_iter().chain([(length, 0.0)]).chain(other).map(|(along, across)| {
                let (along, across) = (along / length, across / length);
                format!("{:.1},{:.1}", x + dx * along - dy * across, y + dy * along + dx * across)
            });
        let (points, opacity) = (corners.collect::<Vec<_>>().join(" "), 0.35 + 0.45 * strength);
        format!(r#"<polygon points="{points}" fill="{ARROW}" opacity="{opacity:.2}"/>"#)
    }
}
