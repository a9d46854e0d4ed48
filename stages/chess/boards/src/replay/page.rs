//! `replay.html`: one page that loads nothing.
//!
//! Every position is drawn here, by the board renderer, and every text is escaped by the template.
//! The script only shows one position at a time, and holds nothing of the game.

use arbiter_report::board::{SQUARE, definitions};
use arbiter_report::text::shorten;
use arbiter_stage::StageError;
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::game::{Game, NOT_REPRODUCIBLE, Ply, percent};

#[derive(Serialize)]
struct Moment<'a> {
    fen: &'a str,
    /// SVG that holds no text of a user's.
    board: String,
    label: String,
    /// The move's number, without its dots.
    number: &'a str,
    san: &'a str,
    black: bool,
    opening: bool,
    candidates: Vec<(&'a str, String)>,
    clocks: &'a [String; 2],
}

impl<'a> Moment<'a> {
    fn of(ply: &'a Ply) -> Self {
        let candidates = ply.candidates.iter().map(|(san, share)| (san.as_str(), percent(*share)));
        Self {
            fen: &ply.fen,
            board: ply.board.element(0.0, 0.0, f64::from(8 * SQUARE)),
            label: ply.label(),
            number: ply.number.trim_end_matches('.'),
            san: &ply.san,
            black: ply.number.ends_with("..."),
            opening: ply.is_opening,
            candidates: candidates.collect(),
            clocks: &ply.clocks,
        }
    }
}

pub fn render(game: &Game, title: &str, caption: &str) -> Result<String, StageError> {
    let title = match shorten(title, 200) {
        title if title.is_empty() => game.names.join(" – "),
        title => title,
    };
    let page = context! {
        title => title,
        caption => shorten(caption, 1000),
        names => Serde(&game.names),
        seats => Serde(game.seats),
        result => game.result.as_str(),
        ending => game.ending.as_str(),
        caution => if game.is_on_the_clock { NOT_REPRODUCIBLE } else { "" },
        has_model => game.plies.iter().any(|ply| !ply.candidates.is_empty()),
        side => 8 * SQUARE,
        definitions => definitions(),
        moments => Serde(game.plies.iter().map(Moment::of).collect::<Vec<_>>()),
    };
    let template = include_str!("replay.html")
        .replace("/* replay.css */", include_str!("replay.css"))
        .replace("/* replay.js */", include_str!("replay.js"));
    arbiter_report::fill(&template, page)
        .map_err(|error| StageError::new(format!("cannot write the replay: {error:#}")))
}
