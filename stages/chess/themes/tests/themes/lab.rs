//! Puzzles made for a test, and nodes that run without the engine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::{Table, column};
use arbiter_chess::Position;
use arbiter_stage::{Configured, Context, Stream};
use serde_json::Value;
use tempfile::TempDir;

/// A FEN, its moves, its themes and its openings; each list is separated by spaces.
pub type Row = [String; 4];

pub fn row(cells: [&str; 4]) -> Row {
    cells.map(str::to_owned)
}

/// A position some way into a random game, and up to `length` moves from it.
pub fn random_puzzle(seed: u64, length: usize) -> Row {
    let mut stream = Stream::new(seed, "test puzzles", 0);
    let (mut position, mut line) = (Position::default(), Vec::new());
    let (start, mut fen) = (10 + stream.below(150), position.fen());
    for ply in 0..start + length {
        let legal = position.legal_moves();
        if legal.is_empty() {
            break;
        }
        if ply <= start {
            (fen, line) = (position.fen(), Vec::new());
        }
        let chosen = legal[stream.below(legal.len())];
        position.play(chosen).unwrap();
        line.push(chosen.as_str());
    }
    row([&fen, &line.join(" "), "short", ""])
}

/// As `chess.puzzles` writes them, with the ids `0`, `1` and so on.
pub fn puzzles(rows: &[Row]) -> Table {
    let lists = |at: usize| column(rows.iter().map(|it| Vec::from_iter(it[at].split_whitespace())));
    Table::new([
        ("id", column((0..rows.len()).map(|row| row.to_string()))),
        ("fen", column(rows.iter().map(|row| row[0].as_str()))),
        ("moves", lists(1)),
        ("themes", lists(2)),
        ("openings", lists(3)),
    ])
    .unwrap()
}

pub struct Node {
    pub stage: Arc<dyn Configured>,
    pub context: Context,
    _folder: TempDir,
}

impl Node {
    pub fn new(kind: &str, params: Value, inputs: &[(&str, &Table)]) -> Self {
        let kinds = arbiter_themes::kinds();
        let kind = kinds.iter().find(|known| known.declaration().name == kind).unwrap();
        let stage = kind.configure(&serde_json::from_value(params).unwrap()).unwrap();
        let folder = TempDir::new().unwrap();
        let mut context = Context::new(Digest::of(b"")).writing(&stage.ports(), folder.path());
        for (port, table) in inputs {
            let path: PathBuf = folder.path().join(format!("in-{port}"));
            table.write(&path).unwrap();
            context = context.reading(port, path, Vec::new());
        }
        Self { stage, context, _folder: folder }
    }

    /// Runs the node, which must then satisfy its invariants.
    pub fn run(self) -> Self {
        self.stage.run(&self.context).unwrap();
        assert_eq!(self.stage.check(&self.context).unwrap(), [""; 0]);
        self
    }

    pub fn failure(&self) -> String {
        self.stage.run(&self.context).unwrap_err().to_string()
    }

    pub fn path(&self, output: &str) -> &Path {
        self.context.output(output).unwrap()
    }

    pub fn table(&self, output: &str) -> Table {
        Table::read(self.path(output)).unwrap()
    }

    pub fn texts(&self, output: &str, name: &str) -> Vec<String> {
        self.table(output).get(name).unwrap()
    }

    /// A column of lists, each joined with spaces.
    pub fn lists(&self, output: &str, name: &str) -> Vec<String> {
        self.table(output).get::<Vec<&str>>(name).unwrap().iter().map(|it| it.join(" ")).collect()
    }
}
