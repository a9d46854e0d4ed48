//! `chess.lines`: every position that a puzzle's solver faces, with none on two sides.

use std::collections::BTreeMap;

use arbiter_artifacts::table::{Table, TableReader, TableWriter, column};
use arbiter_stage::{
    Columns, Context, Declaration, Flow, Level, Phase, PortType, Ports, Stage, StageError,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answers::{CARRIED, labelled_table};
use super::thread_pool;
use crate::position::quoted;
use crate::{LabelledPosition, Move, Position, State};

/// The ports, in the order in which they get to keep a position.
const PARTS: [&str; 3] = ["test", "tune", "train"];
/// The most plies in a solution. Lichess's longest have about 30.
const MOST_PLIES: usize = 200;

/// Lists every position in which a puzzle's solver must find a move.
///
/// Ports `train`, `tune` and `test` take the outputs of `chess.answers`, or whole tables from
/// `chess.puzzles`. Each has an output of the same name, with a row for each of the solver's moves:
/// `id` (the puzzle's, a slash and the turn), `game`, `fen`, `move`, an empty `value`, `puzzle`,
/// `turn` (from 1), `line` (the rest of the solution, from `move` on) and, where the puzzles have
/// them, `rating`, `themes` and `openings`.
///
/// Every puzzle of `test` is kept. One of `tune` is left out if at any ply it meets a position of
/// `test`, and one of `train` if it meets a position of either. A position counts as the same when
/// it is mirrored left to right, or its colours are swapped.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lines {}

/// The positions of one solution, each with the move that is played in it.
struct Line(Vec<(Position, Move)>);

impl Line {
    /// Plays the first `most` plies of the `line` of each row.
    fn all(table: &Table, most: usize) -> Result<Vec<Self>, StageError> {
        let (ids, fens) = (table.get::<&str>("id")?, table.get::<&str>("fen")?);
        let lines = table.get::<Vec<&str>>("line")?;
        let play = |row: usize| {
            if !(1..=MOST_PLIES).contains(&lines[row].len()) {
                return Err(StageError::new(format!("its line must have 1 to {MOST_PLIES} plies")));
            }
            let mut position = Position::from_fen(fens[row])?;
            let plies = lines[row].iter().take(most);
            let plies = plies.map(|text| Ok((position.clone(), position.play_text(text)?)));
            plies.collect::<Result<_, StageError>>().map(Self)
        };
        let lines: Vec<_> = (0..table.rows()).into_par_iter().map(play).collect();
        let placed = lines.into_iter().zip(&ids);
        placed.map(|(it, id)| it.map_err(|e| e.at(format_args!("puzzle {}", quoted(id))))).collect()
    }

    fn states(&self) -> Vec<State> {
        self.0.iter().map(|(position, _)| position.upright_state()).collect()
    }
}

/// Which port each held-out position belongs to.
#[derive(Default)]
struct Owners(BTreeMap<State, &'static str>);

impl Owners {
    /// For each line, an earlier port that has one of its positions. The other lines' positions
    /// now belong to `port`.
    fn claim(&mut self, port: &'static str, lines: &[Line]) -> Vec<Option<&'static str>> {
        let states: Vec<_> = lines.par_iter().map(Line::states).collect();
        let claim = |states: Vec<State>| {
            let owner =
                states.iter().filter_map(|it| self.0.get(it).copied()).find(|it| *it != port);
            if owner.is_none() && port != "train" {
                self.0.extend(states.into_iter().map(|state| (state, port)));
            }
            owner
        };
        states.into_iter().map(claim).collect()
    }
}

/// The solver's turns in those of `puzzles` that `port` may keep.
fn turns(puzzles: &Table, port: &'static str, owners: &mut Owners) -> Result<Table, StageError> {
    let puzzles = &if puzzles.has("line") { puzzles.clone() } else { labelled_table(puzzles)? };
    let lines = Line::all(puzzles, MOST_PLIES)?;
    let kept = owners.claim(port, &lines).into_iter().enumerate().filter(|it| it.1.is_none());
    let plies =
        |(row, _): (usize, _)| (0..lines[row].0.len()).step_by(2).map(move |ply| (row, ply));
    let turns: Vec<(usize, usize)> = kept.flat_map(plies).collect();
    let (ids, games) = (puzzles.get::<&str>("id")?, puzzles.get::<&str>("game")?);
    let labelled = |&(row, ply): &(usize, usize)| {
        let ((position, label), game) = (lines[row].0[ply].clone(), games[row].to_owned());
        let id = format!("{}/{}", ids[row], ply / 2 + 1);
        LabelledPosition { id, game, position, label, value: None }
    };
    let labelled = LabelledPosition::to_table(&Vec::from_iter(turns.iter().map(labelled)))?;
    let rest = |&(row, ply): &(usize, usize)| -> Vec<&str> {
        lines[row].0[ply..].iter().map(|(_, played)| played.as_str()).collect()
    };
    let sources = puzzles.take(&Vec::from_iter(turns.iter().map(|(row, _)| *row)))?;
    let mut columns: Vec<_> = labelled.columns().collect();
    columns.push(("puzzle", sources.array("id")?.clone()));
    columns.push(("turn", column(turns.iter().map(|(_, ply)| (ply / 2 + 1) as i64))));
    columns.push(("line", column(turns.iter().map(rest))));
    columns.extend(sources.columns().filter(|(name, _)| CARRIED.contains(name)));
    Ok(Table::new(columns)?)
}

fn write(context: &Context, port: &'static str, owners: &mut Owners) -> Result<(), StageError> {
    let reader = TableReader::open(context.input(port)?)?;
    let like = turns(&reader.empty(), port, owners)?;
    let mut writer = TableWriter::create(context.output(port)?, &like)?;
    let (mut done, mut written) = (0, 0);
    for part in reader.parts()? {
        context.advance(done, reader.rows() as u64)?;
        let part = part?;
        let turns = turns(&part, port, owners)?;
        writer.append(&turns)?;
        (done, written) = (done + part.rows() as u64, written + turns.rows());
    }
    if written == 0 {
        return Err(StageError::new("no puzzle is left once the held-out positions are taken out")
            .with_hint(
                "wire the three ports to different puzzles, such as those of `chess.answers`",
            ));
    }
    Ok(writer.finish()?)
}

/// How the output `port` breaks the invariant, if it does.
fn fault(context: &Context, port: &'static str, owners: &mut Owners) -> Result<(), StageError> {
    for part in TableReader::open(context.output(port)?)?.parts()? {
        let part = part?;
        // A row stands for the solver's position and for the one that the opponent answers in.
        let found = owners.claim(port, &Line::all(&part, 2)?).into_iter();
        if let Some((owner, id)) =
            found.zip(part.get::<&str>("id")?).find_map(|(it, id)| Some((it?, id)))
        {
            let message = format!("position {} has a state that is also in `{owner}`", quoted(id));
            return Err(StageError::new(message));
        }
    }
    Ok(())
}

impl Stage for Lines {
    const DECLARATION: Declaration =
        Declaration::new("chess.lines", Phase::Data, Level::Results, env!("ARBITER_CODE"))
            .parallel();

    fn ports(&self) -> Ports {
        let both =
            |ports: Ports, name| ports.input(name, PortType::Table).output(name, PortType::Table);
        PARTS.into_iter().rev().fold(Ports::new(), both)
    }

    fn flow(&self) -> Flow {
        PARTS.into_iter().fold(Flow::mixing(), |flow, port| flow.copy(port, port, Columns::all()))
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let mut owners = Owners::default();
        let write = |port| {
            write(context, port, &mut owners).map_err(|e| e.at(format_args!("port `{port}`")))
        };
        thread_pool(context)?.install(|| PARTS.into_iter().try_for_each(write))
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let mut owners = Owners::default();
        let fault = |port| Some(format!("`{port}`: {}", fault(context, port, &mut owners).err()?));
        Ok(thread_pool(context)?.install(|| PARTS.into_iter().filter_map(fault).collect()))
    }
}
