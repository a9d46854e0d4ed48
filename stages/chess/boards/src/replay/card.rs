//! One moment of a game as a picture: the caption, the players, the board and the move.

use arbiter_report::board::definitions;
use arbiter_report::text::{FAMILY, Face, escape};

use super::game::{Game, NOT_REPRODUCIBLE, percent};

/// Whole pixels for each square keep the edges sharp.
const BOARD: f64 = 416.0;
const MARGIN: f64 = 16.0;
const WIDTH: f64 = BOARD + 2.0 * MARGIN;
/// The height of a player's line, and of a line of smaller text.
const SEAT: f64 = 30.0;
const LINE: f64 = 19.0;
/// The room for a clock beside a name.
const CLOCK: f64 = 84.0;

const INK: &str = "#1F2937";
const FAINT: &str = "#555E6B";
const TITLE: Face = Face { size: 16.0, bold: true };
const STRONG: Face = Face { size: 14.0, bold: true };
const PLAIN: Face = Face::regular(13.0);

/// What all the pictures of one game share. They have one size.
pub struct Card<'a> {
    game: &'a Game,
    /// Whatever is the same at every ply.
    fixed: String,
    /// The top of the board.
    top: f64,
    /// The closing sentence, in lines.
    ending: Vec<String>,
    height: f64,
}

impl<'a> Card<'a> {
    pub fn new(game: &'a Game, title: &str, caption: &str) -> Self {
        let (mut fixed, mut y) = (String::new(), 8.0);
        for (words, face, colour, most) in [(title, TITLE, INK, 2), (caption, PLAIN, FAINT, 6)] {
            for line in face.wrap(words, BOARD, most) {
                y += face.size + 6.0;
                fixed += &text(&line, MARGIN, y, face, colour);
            }
        }
        let top = y + SEAT + if fixed.is_empty() { 0.0 } else { 8.0 };
        let room = BOARD - 22.0 - if game.is_on_the_clock { CLOCK } else { 0.0 };
        for (side, y) in game.seats.into_iter().zip(baselines(top)) {
            let (x, middle, fill) = (MARGIN + 7.0, y - 5.0, ["#FFFFFF", INK][side]);
            fixed += &format!(
                r#"<circle cx="{x}" cy="{middle}" r="6" fill="{fill}" stroke="{INK}" stroke-width="1.5"/>"#
            );
            fixed += &text(&STRONG.fit(&game.names[side], room), MARGIN + 22.0, y, STRONG, INK);
        }
        let ending = PLAIN.wrap(&format!("{} · {}", game.result, game.ending), BOARD, 2);
        let mut y = top + BOARD + SEAT + LINE * (1 + ending.len()) as f64;
        if game.is_on_the_clock {
            y += LINE;
            fixed += &text(NOT_REPRODUCIBLE, MARGIN, y, PLAIN, "#A83F00");
        }
        Self { game, fixed, top, ending, height: y + MARGIN }
    }

    /// The whole picture at a ply.
    pub fn svg(&self, ply: usize) -> String {
        let (height, fixed, board) = (self.height, &self.fixed, &self.game.plies[ply].board);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\" font-family=\"{FAMILY}\">\n\
             {}<rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#FFFFFF\"/>\n{fixed}{}{}</svg>\n",
            definitions(),
            board.element(MARGIN, self.top, BOARD),
            self.remarks(ply),
        )
    }

    /// The clocks, the move and, at the end, the result.
    fn remarks(&self, at: usize) -> String {
        let (ply, mut remarks) = (&self.game.plies[at], String::new());
        for (side, y) in self.game.seats.into_iter().zip(baselines(self.top)) {
            let clock = PLAIN.fit(&ply.clocks[side], CLOCK);
            remarks += &text(&clock, WIDTH - MARGIN - PLAIN.width(&clock), y, PLAIN, INK);
        }
        let label = match ply.candidates.first() {
            Some((_, share)) => format!("{} · probability {}", ply.label(), percent(*share)),
            None if ply.is_opening => format!("{} · drawn at random", ply.label()),
            None => ply.label(),
        };
        let mut y = self.top + BOARD + SEAT + LINE;
        remarks += &text(&PLAIN.fit(&label, BOARD), MARGIN, y, PLAIN, FAINT);
        for line in self.ending.iter().filter(|_| at + 1 == self.game.plies.len()) {
            y += LINE;
            remarks += &text(line, MARGIN, y, PLAIN, INK);
        }
        remarks
    }
}

/// Where the two players' lines stand, above and below a board with this top.
fn baselines(top: f64) -> [f64; 2] {
    [top - 10.0, top + BOARD + 20.0]
}

fn text(line: &str, x: f64, y: f64, Face { size, bold }: Face, colour: &str) -> String {
    if line.is_empty() {
        return String::new();
    }
    let (weight, line) = (if bold { "bold" } else { "normal" }, escape(line));
    format!(
        "<text x=\"{x:.1}\" y=\"{y}\" font-size=\"{size}\" font-weight=\"{weight}\" fill=\"{colour}\">{line}</text>\n"
    )
}
