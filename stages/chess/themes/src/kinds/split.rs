//! `themes.split`: rows for training, tuning and scoring that share no board.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::{Table, TableReader};
use arbiter_chess::HoldOut;
use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use arbiter_tables::quoted;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakmaty::{Bitboard, Board, Position as _};

use super::Tagged;
use crate::Question;

/// Divides puzzles into rows for training, for fitting thresholds and for scoring.
///
/// Ports `train` and `eval` take tables from `chess.puzzles`, and may be the same table. The outputs
/// `tune` and `test` are the halves of the rows held out from `eval`, and the output `train` is the
/// rest of port `train`. No two outputs share an arrangement of pieces, before or after the
/// opponent's move, nor its mirror image. All have the columns `id`, `fen` and `moves` as they came,
/// the lists `themes`, `openings` and `labels` (both together), and `reflected`, which is false.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Split {
    /// The most rows in the output `train`, drawn at random. By default, all.
    train_rows: Option<usize>,
    /// The most rows in `tune` and `test` together, drawn at random.
    eval_rows: usize,
    /// The largest share of port `train`'s rows that may be lost because their position is held
    /// out. With one table on both ports and a large `eval_rows`, it is the share held out.
    most_held_out: f64,
    /// The seed of the draws and of the halves.
    seed: u64,
}

impl Default for Split {
    fn default() -> Self {
        Self { train_rows: None, eval_rows: 12_000, most_held_out: 0.2, seed: 0 }
    }
}

/// The hashes of a puzzle's board after the opponent's move, and before it.
type Boards = [u64; 2];

impl Split {
    fn hold_out(&self) -> HoldOut {
        let Self { train_rows, eval_rows, most_held_out, .. } = *self;
        HoldOut { train_rows, eval_rows, most_held_out }
    }

    /// The same for a board and for its mirror image.
    fn hash(&self, board: &Board) -> u64 {
        let (minors, majors) = (board.knights() | board.bishops(), board.rooks_and_queens());
        let odd = board.pawns() | board.bishops_and_queens();
        let planes = [board.white(), odd, minors | board.kings(), majors | board.kings()];
        let [a, b, c, d] =
            planes.map(u64::from).min(planes.map(Bitboard::flip_horizontal).map(u64::from));
        Digest::of([self.seed, a, b, c, d].map(u64::to_le_bytes).as_flattened()).to_u64()
    }

    fn boards(&self, row: &Tagged) -> Result<Boards, StageError> {
        let question = Question::new(row.fen, &row.moves[..row.moves.len().min(1)]);
        let question = question.map_err(|error| {
            StageError::from(error).at(format_args!("puzzle {}", quoted(row.id)))
        })?;
        Ok([question.position.rules().board(), question.board()].map(|board| self.hash(board)))
    }

    fn all_boards(&self, part: &Table) -> Result<Vec<Boards>, StageError> {
        let boards: Vec<_> = Tagged::read(part)?.par_iter().map(|row| self.boards(row)).collect();
        boards.into_iter().collect()
    }
}

impl Stage for Split {
    const DECLARATION: Declaration =
        Declaration::new("themes.split", Phase::Data, Level::Results, env!("ARBITER_CODE"))
            .parallel();

    fn ports(&self) -> Ports {
        let inputs = Ports::new().input("train", PortType::Table).input("eval", PortType::Table);
        let outputs = ["train", "tune", "test"].into_iter();
        outputs.fold(inputs, |ports, name| ports.output(name, PortType::Table))
    }

    fn flow(&self) -> Flow {
        HoldOut::flow()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.hold_out().problems()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let read = |port| HoldOut::hashes(context, port, |part| self.all_boards(part));
        let (offered, eval) = (read("train")?, read("eval")?);
        let posed = |boards: &[Boards]| Vec::from_iter(boards.iter().map(|boards| boards[0]));
        let uncut = HoldOut { train_rows: None, ..self.hold_out() };
        let [mut train, mut tune, test] = uncut.divide(&posed(&offered), &posed(&eval));
        // That separates the positions; the boards before them must not meet either.
        let mut taken: BTreeSet<u64> = test.iter().flat_map(|row| eval[*row]).collect();
        tune.retain(|row| !eval[*row].iter().any(|board| taken.contains(board)));
        taken.extend(tune.iter().flat_map(|row| eval[*row]));
        train.retain(|row| !offered[*row].iter().any(|board| taken.contains(board)));
        train.truncate(self.train_rows.unwrap_or(usize::MAX));
        HoldOut::write(context, [train, tune, test], |part| Tagged::to_table(&Tagged::read(part)?))
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let (mut owners, mut broken) = (BTreeMap::new(), BTreeMap::new());
        for output in ["test", "tune", "train"] {
            for part in TableReader::open(context.output(output)?)?.parts()? {
                for row in Tagged::read(&part?)? {
                    for board in self.boards(&row)? {
                        match owners.get(&board).copied() {
                            Some(owner) if owner != output => {
                                broken.entry((output, owner)).or_insert_with(|| quoted(row.id));
                            }
                            None if output != "train" => drop(owners.insert(board, output)),
                            _ => {}
                        }
                    }
                }
            }
        }
        let sentence = |((output, owner), id)| {
            format!("`{output}` puzzle {id} has a board that is also in `{owner}`")
        };
        Ok(broken.into_iter().map(sentence).collect())
    }
}
