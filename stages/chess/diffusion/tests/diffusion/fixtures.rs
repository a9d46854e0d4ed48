//! Tables made in memory, and the kinds that read them.

use arbiter_artifacts::table::{Table, column};
use arbiter_diffusion::{Sample, Tokens};
use arbiter_stage::StageError;
use arbiter_testkit::{Lab, Node};
use serde_json::Value;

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

pub fn try_run(kind: &str, params: Value, inputs: &[(&str, &Table)]) -> Result<Node, StageError> {
    let node = Lab::new(arbiter_diffusion::kinds()).node(kind, params);
    inputs.iter().fold(node, |node, (port, table)| node.given_table(port, table)).try_run()
}

pub fn run(kind: &str, params: Value, inputs: &[(&str, &Table)]) -> Node {
    try_run(kind, params, inputs).unwrap()
}
