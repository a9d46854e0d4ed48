//! Runs the crate's kinds on tables made in memory.

use std::sync::Arc;

use arbiter_artifacts::table::{Table, column};
use arbiter_artifacts::{Cell, Digest};
use arbiter_diffusion::{Sample, Tokens};
use arbiter_stage::{Configured, Context, MetricRow};
use serde_json::Value;
use tempfile::TempDir;

pub const START: &str = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";

pub fn tokens(fen: &str) -> Tokens {
    arbiter_diffusion::tokenize(fen).unwrap()
}

/// The position with another token in one place.
pub fn with(fen: &str, place: usize, token: u8) -> Tokens {
    let mut tokens = tokens(fen);
    tokens.0[place] = token;
    tokens
}

/// A table that serves as samples and as training rows.
pub fn positions(rows: impl IntoIterator<Item = Tokens>) -> Table {
    let samples: Vec<_> = rows.into_iter().map(|tokens| Sample { tokens, asked: None }).collect();
    Sample::to_table(&samples).unwrap()
}

pub fn puzzles(fens: &[String]) -> Table {
    let ids = column((0..fens.len()).map(|row| format!("p{row}")));
    Table::new([("id", ids), ("fen", column(fens.iter().map(String::as_str)))]).unwrap()
}

/// A node that has run.
pub struct Node {
    stage: Arc<dyn Configured>,
    context: Context,
    _folder: TempDir,
}

/// Runs a kind, or gives its problems or its error with the hint.
pub fn try_run(kind: &str, params: Value, inputs: &[(&str, &Table)]) -> Result<Node, String> {
    let kind =
        arbiter_diffusion::kinds().into_iter().find(|it| it.declaration().name == kind).unwrap();
    let stage = kind.configure(&serde_json::from_value(params).unwrap());
    let stage = stage.map_err(|problems| format!("{problems:?}"))?;
    let folder = tempfile::tempdir().unwrap();
    let mut context = Context::new(Digest::of(b"")).writing(&stage.ports(), folder.path());
    for (port, table) in inputs {
        let path = folder.path().join(format!("in-{port}"));
        table.write(&path).unwrap();
        context = context.reading(port, path, Cell::default());
    }
    let ran = stage.run(&context);
    ran.map_err(|error| format!("{error} / {}", error.hint().unwrap_or_default()))?;
    Ok(Node { stage, context, _folder: folder })
}

pub fn run(kind: &str, params: Value, inputs: &[(&str, &Table)]) -> Node {
    try_run(kind, params, inputs).unwrap()
}

#[track_caller]
pub fn says<T>(outcome: Result<T, impl ToString>, words: &str) {
    let message = outcome.err().expect("it succeeded").to_string();
    assert!(message.contains(words), "{message}");
}

impl Node {
    pub fn table(&self, port: &str) -> Table {
        Table::read(self.context.output(port).unwrap()).unwrap()
    }

    pub fn replace(&self, port: &str, table: &Table) {
        table.write(self.context.output(port).unwrap()).unwrap();
    }

    pub fn broken_invariants(&self) -> Vec<String> {
        self.stage.check(&self.context).unwrap()
    }

    pub fn metric(&self, name: &str) -> Option<MetricRow> {
        let rows = MetricRow::from_table(&self.table("metrics")).unwrap();
        rows.into_iter().find(|row| row.name == name)
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        self.metric(name).unwrap_or_else(|| panic!("there is no metric {name}")).value
    }
}
