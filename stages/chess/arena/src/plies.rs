//! `arena.game`: one stored game, spelled out so that it can be drawn without knowing the rules.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use arbiter_artifacts::table::{Table, column};
use arbiter_chess::Position;
use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use encoding_rs::{Encoding, UTF_8};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakmaty::{ByColor, Outcome, Position as _};

use crate::clock::{Clocks, seconds};
use crate::game::{Game, Ply, move_number, no_such_game, san};
use crate::pgn::{self, Imported};
use crate::record;
use crate::rules::{Ending, Referee, title};

const PGN: &str = "game.pgn";
/// Every row repeats the names, so those from a file are cut to this many characters.
const LONGEST_TEXT: usize = 200;

/// Takes one game out of a match or a PGN file, and lists its positions for `report.replay`.
///
/// Reads `games`: an arena's table, or PGN of at most 64 MiB, whose main line is taken. Writes the
/// game as `game.pgn`, and `plies`, a table with a row for the first position and for each ply.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OneGame {
    /// The game's place in the table or the file, from 1.
    game: usize,
    /// The PGN's encoding, such as `windows-1252`, if it is not UTF-8 and has no byte order mark.
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<String>,
}

impl Default for OneGame {
    fn default() -> Self {
        Self { game: 1, encoding: None }
    }
}

impl Stage for OneGame {
    const DECLARATION: Declaration =
        Declaration::new("arena.game", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new()
            .input("games", PortType::File)
            .output("plies", PortType::Table)
            .output(PGN, PortType::File)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let game = ParamProblem::outside("game", self.game, 1..=100_000_000);
        let unknown = || ParamProblem::new("encoding", "`encoding` is not a known encoding");
        game.into_iter().chain(self.encoding().is_none().then(unknown)).collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let story = self.read(context.input("games")?).map_err(|error| error.at("`games`"))?;
        story.table()?.write(context.output("plies")?)?;
        Ok(fs::write(context.output(PGN)?, story.pgn)?)
    }
}

/// Copies game `number` of a table of games or a PGN file to `to`, in the same form, without the
/// other games. PGN in the stated `encoding` becomes UTF-8.
pub fn copy_game(
    from: &Path,
    number: usize,
    encoding: Option<&str>,
    to: &Path,
) -> Result<(), StageError> {
    if !is_table(from)? {
        let stated = OneGame { game: number, encoding: encoding.map(str::to_owned) }.encoding();
        return Ok(fs::write(to, pgn::read(from, number, stated.unwrap_or(UTF_8))?.text)?);
    }
    let games = record::read(from)?;
    record::write(
        games.get(number - 1..number).ok_or_else(|| no_such_game(number, games.len()))?,
        to,
    )
}

fn is_table(path: &Path) -> Result<bool, StageError> {
    let mut magic = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut magic)?;
    Ok(magic == b"PAR1")
}

impl OneGame {
    fn encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label_no_replacement(self.encoding.as_deref().unwrap_or("utf-8").as_bytes())
    }

    fn read(&self, path: &Path) -> Result<GameDetails, StageError> {
        if !is_table(path)? {
            return GameDetails::of_import(pgn::read(
                path,
                self.game,
                self.encoding().unwrap_or(UTF_8),
            )?);
        }
        let games = record::read(path)?;
        GameDetails::of_game(
            games.get(self.game - 1).ok_or_else(|| no_such_game(self.game, games.len()))?,
        )
    }
}

/// A position, and the move that led to it unless it is the first.
#[derive(Default)]
struct Row {
    fen: String,
    /// The square of a king in check.
    check: Option<String>,
    number: Option<String>,
    uci: Option<&'static str>,
    san: Option<String>,
    is_opening: bool,
    candidates: Vec<String>,
    probabilities: Vec<f32>,
    clocks: Option<Clocks>,
}

impl Row {
    fn at(position: &Position) -> Self {
        let board = position.rules();
        let king = board.board().king_of(board.turn()).filter(|_| board.is_check());
        Self { fen: position.fen(), check: king.map(|it| it.to_string()), ..Self::default() }
    }

    fn after(before: &Position, ply: &Ply) -> Result<Self, StageError> {
        let mut position = before.clone();
        position.play(ply.played)?;
        Ok(Self {
            number: Some(move_number(before)),
            uci: Some(ply.played.as_str()),
            san: Some(san(before, ply.played)),
            candidates: ply.candidates.iter().map(|it| san(before, it.0)).collect(),
            probabilities: ply.candidates.iter().map(|it| it.1).collect(),
            ..Self::at(&position)
        })
    }
}

/// All that a replay tells of a game.
struct GameDetails {
    names: ByColor<String>,
    rows: Vec<Row>,
    result: Outcome,
    /// How it ended, as a sentence.
    ending: String,
    is_on_the_clock: bool,
    pgn: String,
}

impl GameDetails {
    fn of_game(game: &Game) -> Result<Self, StageError> {
        let mut rows = vec![Row { clocks: game.control.map(Clocks::new), ..Row::at(&game.start) }];
        let end = game.replay(|step| {
            let is_opening = step.index < game.opening_plies;
            rows.push(Row {
                is_opening,
                clocks: step.clocks,
                ..Row::after(step.before, step.ply)?
            });
            Ok(())
        })?;
        Ok(Self {
            names: game.names.as_ref().map(|name| cut(name)),
            rows,
            result: game.result,
            ending: end.describe(game.ending),
            is_on_the_clock: game.control.is_some(),
            pgn: pgn::write(std::slice::from_ref(game))?,
        })
    }

    /// People resign, agree to draws and play on where they could claim one, so the file's result
    /// stands unless the last position contradicts it.
    fn of_import(game: Imported) -> Result<Self, StageError> {
        let (mut referee, mut rows) = (Referee::new(&game.start, true), vec![Row::at(&game.start)]);
        for played in game.moves {
            rows.push(Row::after(referee.position(), &Ply::plain(played))?);
            referee.play(played)?;
        }
        let tag = |name: &str| game.tags.get(name).map(|value| cut(value));
        let (result, ending) = match (referee.ending(), game.result) {
            (Some(ending), stated) if referee.result(ending) == stated => {
                (stated, referee.describe(ending))
            }
            (Some(ending @ (Ending::Mate | Ending::Stalemate)), Outcome::Unknown) => {
                (referee.result(ending), referee.describe(ending))
            }
            (Some(ending @ (Ending::Mate | Ending::Stalemate)), stated) => {
                let (name, due) = (ending.name(), referee.result(ending));
                let message =
                    format!("the game ends in {name}, so its result is {due}, not {stated}");
                return Err(StageError::new(message));
            }
            (_, stated) => (stated, as_stated(stated, tag("Termination"))),
        };
        let (mark, value) = pgn::NOT_REPRODUCIBLE;
        Ok(Self {
            names: ByColor::new_with(|side| tag(title(side)).unwrap_or_else(|| "?".to_owned())),
            rows,
            result,
            ending,
            is_on_the_clock: tag(mark).as_deref() == Some(value),
            pgn: game.text,
        })
    }

    fn table(&self) -> Result<Table, StageError> {
        let rows = || self.rows.iter();
        let throughout = |text: &str| column(rows().map(|_| text));
        let clock =
            |side| column(rows().map(|row| row.clocks.map(|it| seconds(*it.left.get(side)))));
        Ok(Table::new([
            ("ply", column(0..self.rows.len() as i64)),
            ("number", column(rows().map(|row| row.number.as_deref()))),
            ("san", column(rows().map(|row| row.san.as_deref()))),
            ("move", column(rows().map(|row| row.uci))),
            ("fen", column(rows().map(|row| row.fen.as_str()))),
            ("check", column(rows().map(|row| row.check.as_deref()))),
            ("opening", column(rows().map(|row| row.is_opening))),
            ("candidates", column(rows().map(|row| row.candidates.clone()))),
            ("probabilities", column(rows().map(|row| row.probabilities.clone()))),
            ("white_clock", clock(shakmaty::Color::White)),
            ("black_clock", clock(shakmaty::Color::Black)),
            ("white", throughout(&self.names.white)),
            ("black", throughout(&self.names.black)),
            ("result", throughout(self.result.as_str())),
            ("ending", throughout(&self.ending)),
            ("on_the_clock", column(rows().map(|_| self.is_on_the_clock))),
        ])?)
    }
}

fn cut(text: &str) -> String {
    text.chars().take(LONGEST_TEXT).collect()
}

/// A result that the board does not explain, with the file's reason if it gives one.
fn as_stated(result: Outcome, termination: Option<String>) -> String {
    let verdict = match (result, result.winner()) {
        (Outcome::Unknown, _) => "Unfinished".to_owned(),
        (_, Some(winner)) => format!("{} wins", title(winner)),
        (_, None) => "Draw".to_owned(),
    };
    let says_nothing =
        |reason: &str| ["", "normal", "unterminated"].contains(&&*reason.to_lowercase());
    match termination.filter(|reason| !says_nothing(reason)) {
        Some(reason) => format!("{verdict} ({reason})."),
        None => format!("{verdict}."),
    }
}
