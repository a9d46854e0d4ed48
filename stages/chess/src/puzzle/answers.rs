//! `chess.answers`: puzzles as labelled positions, split so that no state is on two sides.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::table::{Table, TableReader, TableWriter, column};
use arbiter_stage::{
    Context, Declaration, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MOST_PUZZLES, thread_pool};
use crate::{LabelledPosition, Position, quoted};

/// The puzzle table's columns that are passed on as they are, where it has them.
const CARRIED: [&str; 3] = ["rating", "themes", "openings"];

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
    /// The hash of each puzzle's state. Drawing the smallest is a fair draw, and two states with
    /// one hash can only cost a row, never leak one.
    fn hashes(&self, context: &Context, port: &str) -> Result<Vec<u64>, StageError> {
        let reader = TableReader::open(context.input(port)?)?;
        if reader.rows() > MOST_PUZZLES {
            return Err(StageError::new(format!("it has more than {MOST_PUZZLES} rows")));
        }
        let mut hashes = Vec::new();
        for part in reader.parts()? {
            context.advance(hashes.len() as u64, reader.rows() as u64)?;
            let rows = label(&part?)?;
            hashes.par_extend(rows.par_iter().map(|row| row.position.state().hash(self.seed)));
        }
        Ok(hashes)
    }

    /// The rows of `eval` that are held out, by their hashes.
    fn hold_out(&self, eval: &[u64], train: &[u64]) -> BTreeMap<u64, usize> {
        let mut candidates: Vec<(u64, usize)> = eval.iter().copied().zip(0..).collect();
        candidates.sort_unstable();
        candidates.dedup_by_key(|(hash, _)| *hash);
        let mut train = train.to_vec();
        train.sort_unstable();
        let mut spare = (train.len() as f64 * self.most_held_out) as usize;
        let affordable = |(hash, _): &(u64, usize)| {
            let lost = train.partition_point(|h| h <= hash) - train.partition_point(|h| h < hash);
            spare.checked_sub(lost).map(|left| spare = left).is_some()
        };
        candidates.into_iter().filter(affordable).take(self.eval_rows).collect()
    }

    fn split(&self, context: &Context) -> Result<(), StageError> {
        let hashes =
            |port| self.hashes(context, port).map_err(|e| e.at(format_args!("port `{port}`")));
        let (train, eval) = (hashes("train")?, hashes("eval")?);
        let held = self.hold_out(&eval, &train);
        let half =
            |parity| held.iter().filter(move |(hash, _)| *hash % 2 == parity).map(|(_, row)| *row);
        let mut kept: Vec<(u64, usize)> = train.into_iter().zip(0..).collect();
        kept.retain(|(hash, _)| !held.contains_key(hash));
        kept.sort_unstable();
        kept.truncate(self.train_rows.unwrap_or(usize::MAX));
        write(context, "train", "train", kept.into_iter().map(|(_, row)| row).collect())?;
        write(context, "eval", "tune", half(0).collect())?;
        write(context, "eval", "test", half(1).collect())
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

    fn validate(&self) -> Vec<ParamProblem> {
        let problems = [
            self.train_rows
                .and_then(|rows| ParamProblem::outside("train_rows", rows, 1..=MOST_PUZZLES)),
            ParamProblem::outside("eval_rows", self.eval_rows, 2..=2_000_000),
            ParamProblem::outside("most_held_out", self.most_held_out, 0.0..=1.0),
        ];
        problems.into_iter().flatten().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        thread_pool(context)?.install(|| self.split(context))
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

fn labelled_table(puzzles: &Table) -> Result<Table, StageError> {
    let labelled = LabelledPosition::to_table(&label(puzzles)?)?;
    let lines = puzzles.get::<Vec<&str>>("moves")?;
    let mut columns: Vec<_> = labelled.columns().collect();
    columns.push(("previous_fen", puzzles.array("fen")?.clone()));
    columns.push(("previous_move", column(lines.iter().map(|line| line[0]))));
    columns.push(("line", column(lines.iter().map(|line| line[1..].to_vec()))));
    columns.extend(puzzles.columns().filter(|(name, _)| CARRIED.contains(name)));
    Ok(Table::new(columns)?)
}

/// Writes the chosen rows of a port, in the port's order.
fn write(
    context: &Context,
    port: &str,
    output: &str,
    mut rows: Vec<usize>,
) -> Result<(), StageError> {
    if rows.is_empty() {
        return Err(StageError::new(format!("no puzzle is left for `{output}`"))
            .with_hint("give files with more puzzles, or change `most_held_out`"));
    }
    rows.sort_unstable();
    let reader = TableReader::open(context.input(port)?)?;
    let mut writer =
        TableWriter::create(context.output(output)?, &labelled_table(&reader.empty())?)?;
    let (mut first, mut rest) = (0, &rows[..]);
    for part in reader.parts()? {
        context.advance(first as u64, reader.rows() as u64)?;
        let part = part?;
        let (here, later) = rest.split_at(rest.partition_point(|row| *row < first + part.rows()));
        let here: Vec<usize> = here.iter().map(|row| row - first).collect();
        writer.append(&labelled_table(&part.take(&here)?)?)?;
        (first, rest) = (first + part.rows(), later);
    }
    Ok(writer.finish()?)
}
