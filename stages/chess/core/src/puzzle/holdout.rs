//! Holding rows out for tuning and scoring, so that no position is on two sides.

use std::collections::BTreeMap;

use arbiter_artifacts::table::{Table, TableReader, TableWriter};
use arbiter_stage::{Context, Flow, ParamProblem, StageError};

use super::{MOST_PUZZLES, thread_pool};

/// How the rows on the ports `train` and `eval` become the outputs `train`, `tune` and `test`.
///
/// A row is known by a hash of its position. Drawing the smallest is a fair draw, and two
/// positions with one hash can only cost a row, never leak one.
#[derive(Clone, Copy, Debug)]
pub struct HoldOut {
    /// The most rows for training; by default, all.
    pub train_rows: Option<usize>,
    /// The most rows for tuning and scoring together.
    pub eval_rows: usize,
    /// The largest share of the training rows that may be lost because their position is held out.
    pub most_held_out: f64,
}

impl HoldOut {
    /// What is wrong with it, for a kind whose parameters have the names of its fields.
    pub fn problems(&self) -> Vec<ParamProblem> {
        let problems = [
            self.train_rows
                .and_then(|rows| ParamProblem::outside("train_rows", rows, 1..=MOST_PUZZLES)),
            ParamProblem::outside("eval_rows", self.eval_rows, 2..=2_000_000),
            ParamProblem::outside("most_held_out", self.most_held_out, 0.0..=1.0),
        ];
        problems.into_iter().flatten().collect()
    }

    /// No two of the outputs share a row, even if both ports read one table.
    pub fn flow() -> Flow {
        Flow::mixing().part("train", "train", 0).part("tune", "eval", 1).part("test", "eval", 2)
    }

    /// What `hash` gives for the parts of the table on `port`, end to end. It may use rayon.
    pub fn hashes<H: Send>(
        context: &Context,
        port: &str,
        hash: impl Fn(&Table) -> Result<Vec<H>, StageError> + Sync,
    ) -> Result<Vec<H>, StageError> {
        let hash_all = || {
            let reader = TableReader::open(context.input(port)?)?;
            if reader.rows() > MOST_PUZZLES {
                return Err(StageError::new(format!("it has more than {MOST_PUZZLES} rows")));
            }
            let mut hashes = Vec::new();
            for part in reader.parts()? {
                context.advance(hashes.len() as u64, reader.rows() as u64)?;
                hashes.extend(hash(&part?)?);
            }
            Ok(hashes)
        };
        thread_pool(context)?.install(hash_all).map_err(|e| e.at(format_args!("port `{port}`")))
    }

    /// The rows of `train` to train on, and the rows of `eval` to tune on and to score.
    pub fn divide(&self, train: &[u64], eval: &[u64]) -> [Vec<usize>; 3] {
        let held = self.held(eval, train);
        let half =
            |parity| held.iter().filter(move |(hash, _)| *hash % 2 == parity).map(|(_, row)| *row);
        let mut kept: Vec<(u64, usize)> = train.iter().copied().zip(0..).collect();
        kept.retain(|(hash, _)| !held.contains_key(hash));
        kept.sort_unstable();
        kept.truncate(self.train_rows.unwrap_or(usize::MAX));
        [kept.into_iter().map(|(_, row)| row).collect(), half(0).collect(), half(1).collect()]
    }

    /// Writes the three outputs: the chosen rows in their port's order, as `convert` makes them.
    /// It may use rayon.
    pub fn write(
        context: &Context,
        [train, tune, test]: [Vec<usize>; 3],
        convert: impl Fn(&Table) -> Result<Table, StageError> + Sync,
    ) -> Result<(), StageError> {
        thread_pool(context)?.install(|| {
            write(context, "train", "train", train, &convert)?;
            write(context, "eval", "tune", tune, &convert)?;
            write(context, "eval", "test", test, &convert)
        })
    }

    /// The rows of `eval` that are held out, by their hashes.
    fn held(&self, eval: &[u64], train: &[u64]) -> BTreeMap<u64, usize> {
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
}

fn write(
    context: &Context,
    port: &str,
    output: &str,
    mut rows: Vec<usize>,
    convert: &impl Fn(&Table) -> Result<Table, StageError>,
) -> Result<(), StageError> {
    if rows.is_empty() {
        return Err(StageError::new(format!("no puzzle is left for `{output}`"))
            .with_hint("give files with more puzzles, or change `most_held_out`"));
    }
    rows.sort_unstable();
    let reader = TableReader::open(context.input(port)?)?;
    let mut writer = TableWriter::create(context.output(output)?, &convert(&reader.empty())?)?;
    let (mut first, mut rest) = (0, &rows[..]);
    for part in reader.parts()? {
        context.advance(first as u64, reader.rows() as u64)?;
        let part = part?;
        let (here, later) = rest.split_at(rest.partition_point(|row| *row < first + part.rows()));
        let here: Vec<usize> = here.iter().map(|row| row - first).collect();
        writer.append(&convert(&part.take(&here)?)?)?;
        (first, rest) = (first + part.rows(), later);
    }
    Ok(writer.finish()?)
}
