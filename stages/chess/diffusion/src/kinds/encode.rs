//! `diffusion.tokens`: puzzles as token tables, split so that no state is on both sides.

use std::collections::BTreeSet;

use arbiter_artifacts::table::{Table, TableReader, TableWriter, column};
use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MOST_POSITIONS, each_part, open};
use crate::Tokens;
use crate::rules::State;

const MOST_HELD_OUT: usize = 1_000_000;

/// Encodes puzzles as 72 tokens each, and holds some out for validation.
///
/// Port `puzzles` takes a table from `chess.puzzles`. A row's position is its FEN as it stands,
/// before the opponent's move. The outputs `train` and `validation` have the columns `id` and
/// `tokens`, and keep the file's order. `validation` has one row for each state that is held out,
/// and no row of `train` has such a state, whatever its counters.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Encode {
    /// The most rows in `train`, drawn at random. By default, all that are not held out.
    train_rows: Option<usize>,
    /// How many states `validation` holds: fewer if they would cost `train` more than a fifth of
    /// the rows. It may be 0.
    held_out: usize,
    /// The seed of the draws for `train` and `validation`.
    seed: u64,
}

impl Default for Encode {
    fn default() -> Self {
        Self { train_rows: None, held_out: 2000, seed: 0 }
    }
}

/// The output that a row goes to, or none.
type Side = Option<Output>;

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Train,
    Validation,
}

fn encode(puzzles: &Table) -> Result<(Vec<&str>, Vec<Tokens>), StageError> {
    let texts = |name| {
        let texts = puzzles.get::<&str>(name);
        texts
            .map_err(|error| StageError::from(error).with_hint("wire a table from `chess.puzzles`"))
    };
    let (ids, fens) = (texts("id")?, texts("fen")?);
    let encode = |(fen, id): (&str, &&str)| {
        crate::tokenize(fen).map_err(|error| error.at(format_args!("puzzle {}", quoted(id))))
    };
    let tokens = fens.into_iter().zip(&ids).map(encode).collect::<Result<_, _>>()?;
    Ok((ids, tokens))
}

fn table(ids: Vec<&str>, tokens: &[Tokens]) -> Result<Table, StageError> {
    Ok(Table::new([("id", column(ids)), ("tokens", Tokens::column(tokens))])?)
}

impl Encode {
    /// Each row's side. Drawing the smallest hashes is a fair draw, and two states with one hash
    /// can only cost a row, never leak one.
    fn sides(&self, context: &Context, puzzles: &TableReader) -> Result<Vec<Side>, StageError> {
        let mut hashes: Vec<(u64, usize)> = Vec::new();
        each_part(context, puzzles, |before, part| {
            let tokens = encode(part)?.1;
            hashes.extend(tokens.iter().map(|row| State::of(row).hash(self.seed)).zip(before..));
            Ok(())
        })?;
        hashes.sort_unstable();
        let mut sides = vec![None; hashes.len()];
        let (mut to_hold, mut spare) = (self.held_out, hashes.len() / 5);
        let mut to_train = self.train_rows.unwrap_or(usize::MAX);
        for copies in hashes.chunk_by(|one, next| one.0 == next.0) {
            if to_hold > 0 && copies.len() <= spare {
                (to_hold, spare) = (to_hold - 1, spare - copies.len());
                sides[copies[0].1] = Some(Output::Validation);
            } else {
                for (_, row) in copies.iter().take(to_train) {
                    sides[*row] = Some(Output::Train);
                }
                to_train = to_train.saturating_sub(copies.len());
            }
        }
        if self.held_out > 0 && to_hold == self.held_out {
            return Err(StageError::new("it has too few distinct positions to hold any out")
                .with_hint("give a file with more puzzles, or set `held_out: 0`"));
        }
        Ok(sides)
    }
}

impl Stage for Encode {
    const DECLARATION: Declaration =
        Declaration::new("diffusion.tokens", Phase::Data, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        let input = Ports::new().input("puzzles", PortType::Table);
        input.output("train", PortType::Table).output("validation", PortType::Table)
    }

    fn flow(&self) -> Flow {
        Flow::mixing().part("train", "puzzles", 0).part("validation", "puzzles", 1)
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let problems = [
            self.train_rows
                .and_then(|rows| ParamProblem::outside("train_rows", rows, 1..=MOST_POSITIONS)),
            ParamProblem::outside("held_out", self.held_out, 0..=MOST_HELD_OUT),
        ];
        problems.into_iter().flatten().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let at_port = |error: StageError| error.at("port `puzzles`");
        let puzzles = open(context.input("puzzles")?, MOST_POSITIONS).map_err(at_port)?;
        let sides = self.sides(context, &puzzles).map_err(at_port)?;
        let empty = table(Vec::new(), &[])?;
        let mut writers = [
            (Output::Train, TableWriter::create(context.output("train")?, &empty)?),
            (Output::Validation, TableWriter::create(context.output("validation")?, &empty)?),
        ];
        each_part(context, &puzzles, |before, part| {
            let (ids, tokens) = encode(part)?;
            for (output, writer) in &mut writers {
                let rows = (0..part.rows()).filter(|row| sides[before + row] == Some(*output));
                let (ids, tokens): (_, Vec<_>) = rows.map(|row| (ids[row], tokens[row])).unzip();
                writer.append(&table(ids, &tokens)?)?;
            }
            Ok(())
        })?;
        Ok(writers.into_iter().try_for_each(|(_, writer)| writer.finish())?)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let validation = TableReader::open(context.output("validation")?)?;
        if validation.rows() > self.held_out {
            return Ok(vec![format!("`validation` has more than {} rows", self.held_out)]);
        }
        let held = Tokens::from_table(&validation.read_all()?)?;
        let held: BTreeSet<State> = held.iter().map(State::of).collect();
        let mut shared = 0;
        each_part(context, &open(context.output("train")?, MOST_POSITIONS)?, |_, part| {
            let rows = Tokens::from_table(part)?;
            shared += rows.iter().filter(|row| held.contains(&State::of(row))).count();
            Ok(())
        })?;
        let leak = format!("`train` shares a state with `validation` in {shared} of its rows");
        Ok((shared > 0).then_some(leak).into_iter().collect())
    }
}
