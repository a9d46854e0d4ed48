//! Games as a table, a row each. `docs/games.md` lists the columns.

use std::path::Path;
use std::time::Duration;

use arbiter_artifacts::table::{Table, TableReader, column};
use arbiter_chess::{Move, Position};
use arbiter_stage::StageError;
use arbiter_tables::quoted;
use shakmaty::ByColor;

use crate::clock::{TimeControl, seconds};
use crate::game::{Game, Ply};
use crate::limits::MOST_GAMES;
use crate::rules::Ending;

pub(crate) fn write(games: &[Game], path: &Path) -> Result<(), StageError> {
    fn each_ply<T>(games: &[Game], cell: impl Fn(&Ply) -> T) -> Vec<Vec<T>> {
        games.iter().map(|game| game.plies.iter().map(&cell).collect()).collect()
    }
    let all = || games.iter();
    let moves = |ply: &Ply| Vec::from_iter(ply.candidates.iter().map(|it| it.0.as_str()));
    let shares = |ply: &Ply| Vec::from_iter(ply.candidates.iter().map(|it| it.1));
    let table = Table::new([
        ("game", column(all().map(|game| game.number as i64))),
        ("opening", column(all().map(|game| game.opening as i64))),
        ("player", column(all().map(|game| game.player.fold_wb("white", "black")))),
        ("white", column(all().map(|game| game.names.white.as_str()))),
        ("black", column(all().map(|game| game.names.black.as_str()))),
        ("result", column(all().map(|game| game.result.as_str()))),
        ("ending", column(all().map(|game| game.ending.name()))),
        ("reproducible", column(all().map(|game| game.control.is_none()))),
        ("start", column(all().map(|game| game.start.fen()))),
        ("claims", column(all().map(|game| game.claims))),
        ("clock", column(all().map(|game| game.control.map(|it| seconds(it.initial))))),
        ("increment", column(all().map(|game| game.control.map(|it| seconds(it.increment))))),
        ("opening_plies", column(all().map(|game| game.opening_plies as i64))),
        ("moves", column(each_ply(games, |ply| ply.played.as_str()))),
        ("candidates", column(each_ply(games, moves))),
        ("probabilities", column(each_ply(games, shares))),
        ("microseconds", column(each_ply(games, |ply| ply.spent.as_micros() as i64))),
    ])?;
    Ok(table.write(path)?)
}

/// Reads a table of games. This checks its shape only; see [`Game::replay`].
pub(crate) fn read(path: &Path) -> Result<Vec<Game>, StageError> {
    let reader = TableReader::open(path)?;
    if reader.rows() > MOST_GAMES {
        return Err(StageError::new(format!("it holds more than the limit of {MOST_GAMES} games")));
    }
    let table = reader.read_all()?;
    let columns = Columns::of(&table).map_err(|error| {
        error.with_hint("give the output `games` of `arena.play` or `arena.engines`")
    })?;
    let game = |row| columns.game(row).map_err(|error| error.at(format!("row {}", row + 1)));
    (0..table.rows()).map(game).collect()
}

struct Columns<'a> {
    numbers: Vec<i64>,
    openings: Vec<i64>,
    players: Vec<&'a str>,
    whites: Vec<&'a str>,
    blacks: Vec<&'a str>,
    results: Vec<&'a str>,
    endings: Vec<&'a str>,
    reproducible: Vec<bool>,
    starts: Vec<&'a str>,
    claims: Vec<bool>,
    clocks: Vec<Option<f64>>,
    increments: Vec<Option<f64>>,
    opening_plies: Vec<i64>,
    moves: Vec<Vec<&'a str>>,
    candidates: Vec<Vec<Vec<&'a str>>>,
    probabilities: Vec<Vec<Vec<f32>>>,
    microseconds: Vec<Vec<i64>>,
}

impl<'a> Columns<'a> {
    fn of(table: &'a Table) -> Result<Self, StageError> {
        Ok(Self {
            numbers: table.get("game")?,
            openings: table.get("opening")?,
            players: table.get("player")?,
            whites: table.get("white")?,
            blacks: table.get("black")?,
            results: table.get("result")?,
            endings: table.get("ending")?,
            reproducible: table.get("reproducible")?,
            starts: table.get("start")?,
            claims: table.get("claims")?,
            clocks: table.get("clock")?,
            increments: table.get("increment")?,
            opening_plies: table.get("opening_plies")?,
            moves: table.get("moves")?,
            candidates: table.get("candidates")?,
            probabilities: table.get("probabilities")?,
            microseconds: table.get("microseconds")?,
        })
    }

    fn game(&self, row: usize) -> Result<Game, StageError> {
        let control = match (self.clocks[row], self.increments[row]) {
            (None, None) => None,
            (initial, increment) => {
                let control = initial.zip(increment).and_then(|(a, b)| TimeControl::new(a, b));
                Some(control.ok_or_else(|| StageError::new("its clock is out of range"))?)
            }
        };
        if self.reproducible[row] != control.is_none() {
            return Err(StageError::new("a game is `reproducible` exactly if it has no clock"));
        }
        let (player, result, ending) = (self.players[row], self.results[row], self.endings[row]);
        let known_ending = Ending::ALL.into_iter().find(|known| known.name() == ending);
        Ok(Game {
            number: whole(self.numbers[row])?,
            opening: whole(self.openings[row])?,
            player: player.parse().map_err(|_| is_no(player, "colour"))?,
            names: ByColor { white: self.whites[row], black: self.blacks[row] }.map(str::to_owned),
            start: Position::from_fen(self.starts[row])?,
            claims: self.claims[row],
            control,
            opening_plies: whole(self.opening_plies[row])?,
            plies: self.plies(row)?,
            ending: known_ending.ok_or_else(|| is_no(ending, "ending"))?,
            result: result.parse().map_err(|_| is_no(result, "result"))?,
        })
    }

    fn plies(&self, row: usize) -> Result<Vec<Ply>, StageError> {
        let (moves, times) = (&self.moves[row], &self.microseconds[row]);
        let (candidates, shares) = (&self.candidates[row], &self.probabilities[row]);
        if times.len() != moves.len()
            || candidates.len() != moves.len()
            || !candidates.iter().map(Vec::len).eq(shares.iter().map(Vec::len))
        {
            return Err(StageError::new("its lists differ in length"));
        }
        let parse = |text: &str| Move::from_text(text).ok_or_else(|| is_no(text, "chess move"));
        let ply = |at: usize| {
            let pairs = candidates[at].iter().zip(&shares[at]);
            let pairs = pairs.map(|(text, share)| parse(text).map(|listed| (listed, *share)));
            Ok(Ply {
                played: parse(moves[at])?,
                candidates: pairs.collect::<Result<_, _>>()?,
                spent: Duration::from_micros(whole(times[at])?),
            })
        };
        (0..moves.len()).map(ply).collect()
    }
}

fn whole<T: TryFrom<i64>>(number: i64) -> Result<T, StageError> {
    number.try_into().map_err(|_| is_no(&number.to_string(), "count"))
}

fn is_no(text: &str, what: &str) -> StageError {
    StageError::new(format!("{} is no {what}", quoted(text)))
}
