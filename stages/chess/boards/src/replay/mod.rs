//! `report.replay`: one game as a page, an animation and a picture.
//!
//! Nothing here knows the rules: it draws what a table of plies says.

mod animation;
mod card;
mod game;
mod page;

use std::fs;

use arbiter_stage::{Context, Declaration, Flow, Level, Phase, PortType, Ports, Stage, StageError};
use card::Card;
use game::Game;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const PAGE: &str = "replay.html";
const ANIMATION: &str = "replay.gif";
const PICTURE: &str = "final.png";

/// Draws a game: a page that steps through it, an animation, and its final position.
///
/// Reads `plies`, as `arena.game` writes it. Writes `replay.html`, which needs no network,
/// `replay.gif`, `final.png`, and the final position as the figure `board`, which the report shows.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Replay {
    /// The title. By default the page is titled with the players' names.
    title: String,
    /// The caption. The page shows 1,000 characters of it, and the pictures six lines.
    note: String,
    /// Whether Black is at the bottom.
    flip: bool,
}

impl Stage for Replay {
    const DECLARATION: Declaration =
        Declaration::new("report.replay", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new()
            .input("plies", PortType::Table)
            .output(PAGE, PortType::File)
            .output(ANIMATION, PortType::File)
            .output(PICTURE, PortType::File)
            .output("board", PortType::Figure)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let game = Game::read(context.input("plies")?, self.flip).map_err(|error| {
            error.at("`plies`").with_hint("wire it to the output `plies` of `arena.game`")
        })?;
        let (card, last) = (Card::new(&game, &self.title, &self.note), game.plies.len() - 1);
        fs::write(context.output(PAGE)?, page::render(&game, &self.title, &self.note)?)?;
        fs::write(context.output(PICTURE)?, arbiter_report::png(&card.svg(last))?)?;
        // The report sets the note under a figure itself.
        fs::write(context.output("board")?, Card::new(&game, &self.title, "").svg(last))?;
        animation::write(&card, game.plies.len(), context.output(ANIMATION)?, context)
    }
}
