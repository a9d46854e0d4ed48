//! `chess.answers`: puzzles as labelled positions, split so that no state is on two sides.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::table::{Table, TableReader, column};
use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HoldOut;
use crate::position::quoted;
use crate::{LabelledPosition, Position};

/// The puzzle table's columns that are passed on as they are, where it has them.
pub(super) const CARRIED: [&str; 3] = ["rating", "themes", "openings"];

/// Turns puzzles into labelled positions for training, tuning and scoring, with no state shared.
///
/// Ports `train` and `eval` take tables from `chess.puzzles`, and may be the same table. A row's
/// position is the one after the opponent's move, and its label is the first move of the solution.
/// The outputs `tune` and `test` are the halves of the distinct positions held out from `eval`: a
/// position's half depends on its state and the seed alone. The output `train` holds the rows of
/// port `train` whose state is in neither. All three have the columns `id`, `game`, `fen`, `move`,
/// an empty `value`, `previous_fen` and `previous_move` (the opponent's), `line` (the whole
/// solution) and, where the puzzles have them, `rating`, `themes` and `openings`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Answers {
    /// The most rows in the output `train`, drawn at random. By default, all.
    train_rows: Option<usize>,
    /// The most rows in `tune` and `test` together, drawn at random.
    eval_rows: usize,
    /// The largest share of port `train`'s rows that may be lost because their state is held out.
    /// Past it, such positions stay in training instead, so one small file can serve both ports.
    most_held_out: f64,
    /// The seed of the draws and of the halves.
    seed: u64,
}

impl Default for Answers {
    fn default() -> Self {
        Self { train_rows: None, eval_rows: 12_000, most_held_out: 0.2, seed: 0 }
    }
}

impl Answers {
    fn hold_out(&self) -> HoldOut {
        let Self { train_rows, eval_rows, most_held_out, .. } = *self;
        HoldOut { train_rows, eval_rows, most_held_out }
    }

    /// The hash of each puzzle's state.
    fn hashes(&self, puzzles: &Table) -> Result<Vec<u64>, StageError> {
        Ok(label(puzzles)?.par_iter().map(|row| row.position.state().hash(self.seed)).collect())
    }
}

impl Stage for Answers {
    const DECLARATION: Declaration =
        Declaration::new("chess.answers", Phase::Data, Level::Results, env!("ARBITER_CODE"))
            .parallel();

    fn ports(&self) -> Ports {
        let inputs = Ports::new().input("train", PortType::Table).input("eval", PortType::Table);
        ["train", "tune", "test"]
            .iter()
            .fold(inputs, |ports, name| ports.output(name, PortType::Table))
    }

    fn flow(&self) -> Flow {
        HoldOut::flow()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.hold_out().problems()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let hashes = |port| HoldOut::hashes(context, port, |part| self.hashes(part));
        let rows = self.hold_out().divide(&hashes("train")?, &hashes("eval")?);
        HoldOut::write(context, rows, labelled_table)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let mut broken = Vec::new();
        let mut owners = BTreeMap::new();
        for output in ["test", "tune", "train"] {
            let mut met = BTreeSet::new();
            for part in TableReader::open(context.output(output)?)?.parts()? {
                let rows = match LabelledPosition::from_table(&part?) {
                    Ok(rows) => rows,
                    Err(error) => {
                        broken.push(format!("`{output}`: {error}"));
                        break;
                    }
                };
                for row in rows {
                    let state = row.position.state();
                    match owners.get(&state).copied() {
                        Some(owner) if met.insert(owner) => broken.push(format!(
                            "`{output}` position {} has a state that is also in `{owner}`",
                            quoted(&row.id)
                        )),
                        None if output != "train" => drop(owners.insert(state, output)),
                        _ => {}
                    }
                }
            }
        }
        Ok(broken)
    }
}

/// The position that each puzzle of a table poses, and its answer.
fn label(puzzles: &Table) -> Result<Vec<LabelledPosition>, StageError> {
    let wrong_table =
        |error| StageError::from(error).with_hint("wire a table from `chess.puzzles`");
    let lines = puzzles.get::<Vec<&str>>("moves").map_err(wrong_table)?;
    let (ids, games) = (puzzles.get::<&str>("id")?, puzzles.get::<&str>("game")?);
    let fens = puzzles.get::<&str>("fen")?;
    let pose = |row: usize| {
        let [opponent, answer, ..] = lines[row][..] else {
            return Err(StageError::new("the file gives no solution line").with_hint(
                "a Lichess puzzle's `Moves` are the opponent's move and then the solution; use a file that has them",
            ));
        };
        let mut position = Position::from_fen(fens[row])?;
        position.play_text(opponent)?;
        let (id, game) = (ids[row].to_owned(), games[row].to_owned());
        Ok(LabelledPosition {
            id,
            game,
            label: position.parse_move(answer)?,
            position,
            value: None,
        })
    };
    let rows: Vec<_> = (0..puzzles.rows()).into_par_iter().map(pose).collect();
    let placed = rows.into_iter().zip(&ids);
    placed.map(|(row, id)| row.map_err(|e| e.at(format_args!("puzzle {}", quoted(id))))).collect()
}

pub(super) fn labelled_table(puzzles: &Table) -> Result<Table, StageError> {
    let labelled = LabelledPosition::to_table(&label(puzzles)?)?;
    let lines = puzzles.get::<Vec<&str>>("moves")?;
    let mut columns: Vec<_> = labelled.columns().collect();
    columns.push(("previous_fen", puzzles.array("fen")?.clone()));
    columns.push(("previous_move", column(lines.iter().map(|line| line[0]))));
    columns.push(("line", column(lines.iter().map(|line| line[1..].to_vec()))));
    columns.extend(puzzles.columns().filter(|(name, _)| CARRIED.contains(name)));
    Ok(Table::new(columns)?)
}
