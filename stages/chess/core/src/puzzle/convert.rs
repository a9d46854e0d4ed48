//! `chess.puzzles`: a puzzle file as a checked table.

use std::collections::BTreeSet;

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::{Table, TableWriter, column};
use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use arbiter_tables::Record;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::{Columns, Field, NUMBERS};
use super::file::Body;
use super::{MOST_PUZZLES, Puzzle, thread_pool};
use crate::position::quoted;

/// A round of rows is read while the one before it is checked and the one before that is written.
const ROUND_ROWS: usize = 1 << 14;
const ROUND_BYTES: usize = 8 << 20;
/// The rows that one thread checks at a time.
const BATCH_ROWS: usize = 1 << 10;

/// Reads a file of Lichess puzzles, and checks every position and every move.
///
/// Port `file` takes CSV with any usual separator, plain or in zstd or gzip, or Parquet, with up
/// to 20 million rows. Columns are found by their Lichess names, in any order and letter case.
/// In place of `FEN` there may be `PGN`, with the game's moves up to that position.
/// Without a header they are in Lichess's order, or are FEN, moves and rating.
///
/// The output `puzzles` has the columns `id`, `game`, `fen` (as it stands in the file, which is one
/// move early), the lists `moves` (the opponent's move, then the solution, with castling as `e1g1`)
/// and `openings` and, where the file has them, `themes`, `rating`, `rating_deviation`,
/// `popularity` and `plays`. A single move in a column named `move` is not a solution line: `moves`
/// is then empty. The output `rejects` has the `line` and the `cause` of each bad row.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ReadPuzzles {
    /// How many bad rows may be set aside in `rejects`. One more stops the run. A repeated id
    /// makes a row bad; a cut-off archive always stops the run.
    rejects: usize,
}

/// Rows of the file, and how many came before them.
#[derive(Default)]
struct Round {
    records: Vec<Record>,
    before: usize,
}

/// Rows that have been checked, each on its own.
struct Batch {
    good: Table,
    /// For every row, its line and the cause why it is not in `good`.
    rows: Vec<(u64, Option<String>)>,
}

fn table(columns: &Columns, puzzles: &[Puzzle]) -> Result<Table, StageError> {
    let lists = |of: fn(&Puzzle) -> Vec<&str>| column(puzzles.iter().map(of));
    let mut all = vec![
        ("id", column(puzzles.iter().map(|puzzle| puzzle.id.as_str()))),
        ("game", column(puzzles.iter().map(|puzzle| puzzle.game.as_str()))),
        ("fen", column(puzzles.iter().map(|puzzle| puzzle.fen.as_str()))),
        ("moves", lists(|puzzle| puzzle.moves.iter().map(|played| played.as_str()).collect())),
    ];
    for (index, (field, name)) in NUMBERS.into_iter().enumerate() {
        if columns.has(field) {
            all.push((name, column(puzzles.iter().map(|puzzle| puzzle.numbers[index]))));
        }
    }
    if columns.has(Field::Themes) {
        all.push(("themes", lists(|puzzle| puzzle.themes.iter().map(String::as_str).collect())));
    }
    all.push(("openings", lists(|puzzle| puzzle.openings.iter().map(String::as_str).collect())));
    Ok(Table::new(all)?)
}

impl Round {
    /// The next rows. There are none at the end.
    fn read(body: &mut Body, columns: &Columns, before: usize) -> Result<Self, StageError> {
        let (mut records, mut record, mut bytes) = (Vec::new(), Record::default(), 0);
        while records.len() < ROUND_ROWS
            && bytes < ROUND_BYTES
            && body.read(columns, &mut record)?
        {
            bytes += record.iter().map(|cell| cell.len() + 8).sum::<usize>();
            records.push(record.clone());
        }
        if before + records.len() > MOST_PUZZLES {
            return Err(StageError::new(format!(
                "the file has more than the limit of {MOST_PUZZLES} rows"
            )));
        }
        Ok(Self { records, before })
    }

    fn check(&self, columns: &Columns) -> Result<Vec<Batch>, StageError> {
        let check = |(index, records): (usize, &[Record])| {
            let (mut good, mut rows) = (Vec::with_capacity(records.len()), Vec::new());
            for (record, number) in records.iter().zip(self.before + index * BATCH_ROWS + 1..) {
                let cause = columns.puzzle(record, number).map(|puzzle| good.push(puzzle)).err();
                rows.push((record.line(), cause));
            }
            Ok(Batch { good: table(columns, &good)?, rows })
        };
        self.records.par_chunks(BATCH_ROWS).enumerate().map(check).collect()
    }
}

/// Takes batches in the file's order, so it alone can tell a repeated id.
struct Sink {
    writer: TableWriter,
    ids: BTreeSet<[u8; 16]>,
    rejects: Vec<(u64, String)>,
    allowed: usize,
}

/// An id in 16 bytes: itself and its length if it fits, or else its digest.
fn packed(id: &str) -> [u8; 16] {
    let mut bytes = [0; 16];
    if id.len() < 16 {
        bytes[..id.len()].copy_from_slice(id.as_bytes());
        bytes[15] = id.len() as u8;
    } else {
        bytes.copy_from_slice(&Digest::of(id.as_bytes()).as_bytes()[..16]);
    }
    bytes
}

impl Sink {
    fn take(&mut self, batch: Batch) -> Result<(), StageError> {
        let mut ids = batch.good.get::<&str>("id")?.into_iter().enumerate();
        let mut kept = Vec::with_capacity(batch.good.rows());
        for (line, cause) in batch.rows {
            let cause = cause.or_else(|| {
                let (row, id) = ids.next()?;
                let new = self.ids.insert(packed(id));
                kept.extend(new.then_some(row));
                (!new).then(|| format!("id {} occurs twice", quoted(id)))
            });
            match cause {
                Some(cause) if self.rejects.len() < self.allowed => {
                    self.rejects.push((line, cause))
                }
                Some(cause) => {
                    let hint = match self.allowed {
                        0 => "mend the row, or allow some bad rows with `rejects: 100`".to_owned(),
                        allowed => format!(
                            "{allowed} rows before it were bad, which is all that `rejects` allows"
                        ),
                    };
                    return Err(StageError::new(format!("line {line}: {cause}")).with_hint(hint));
                }
                None => {}
            }
        }
        let whole = kept.len() == batch.good.rows();
        Ok(self.writer.append(&if whole { batch.good } else { batch.good.take(&kept)? })?)
    }
}

impl ReadPuzzles {
    fn convert(&self, context: &Context) -> Result<(), StageError> {
        let (mut body, columns) = Body::open(context.input("file")?)?;
        let writer = TableWriter::create(context.output("puzzles")?, &table(&columns, &[])?)?;
        let mut sink =
            Sink { writer, ids: BTreeSet::new(), rejects: Vec::new(), allowed: self.rejects };
        let (mut current, mut batches) = (Round::default(), Vec::new());
        loop {
            let before = current.before + current.records.len();
            // An archive does not tell how many rows it holds.
            context.advance(before as u64, 0)?;
            let (mut written, mut checked) = (Ok(()), Ok(Vec::new()));
            let read = rayon::in_place_scope(|scope| {
                scope.spawn(|_| written = batches.drain(..).try_for_each(|batch| sink.take(batch)));
                scope.spawn(|_| checked = current.check(&columns));
                Round::read(&mut body, &columns, before)
            });
            written?;
            (batches, current) = (checked?, read?);
            if batches.is_empty() && current.records.is_empty() {
                break;
            }
        }
        let Sink { writer, ids, rejects, .. } = sink;
        if ids.is_empty() {
            let first = rejects.first().map(|(line, cause)| format!("; line {line}: {cause}"));
            return Err(StageError::new(format!(
                "the file holds no puzzle{}",
                first.unwrap_or_default()
            )));
        }
        writer.finish()?;
        let rejects = Table::new([
            ("line", column(rejects.iter().map(|(line, _)| *line as i64))),
            ("cause", column(rejects.iter().map(|(_, cause)| cause.as_str()))),
        ]);
        Ok(rejects?.write(context.output("rejects")?)?)
    }
}

impl Stage for ReadPuzzles {
    const DECLARATION: Declaration =
        Declaration::new("chess.puzzles", Phase::Data, Level::Results, env!("ARBITER_CODE"))
            .parallel();

    fn ports(&self) -> Ports {
        let input = Ports::new().input("file", PortType::File);
        input.output("puzzles", PortType::Table).output("rejects", PortType::Table)
    }

    fn flow(&self) -> Flow {
        Flow::mixing().copy("puzzles", "file", arbiter_stage::Columns::all())
    }

    fn validate(&self) -> Vec<ParamProblem> {
        ParamProblem::outside("rejects", self.rejects, 0..=1_000_000).into_iter().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        thread_pool(context)?.install(|| self.convert(context))
    }
}
