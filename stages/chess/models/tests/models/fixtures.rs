//! The kinds under test, and positions to learn from.

use std::path::{Path, PathBuf};

use arbiter_chess::{LabelledPosition, Position};
use arbiter_stage::Stream;
use arbiter_testkit::{Lab, Node};
use serde_json::{Value, json};

pub fn lab() -> Lab {
    Lab::new(arbiter_models::kinds())
}

/// Positions from random games. The label is always the last legal move, which can be learned.
pub fn positions(count: usize, seed: u64) -> Vec<LabelledPosition> {
    let mut stream = Stream::new(seed, "test games", 0);
    let mut position = Position::default();
    let row = |row: usize| {
        let legal = position.legal_moves();
        position.play(legal[stream.below(legal.len())]).unwrap();
        if position.is_over() || row % 40 == 39 {
            position = Position::default();
        }
        LabelledPosition {
            id: format!("{seed}-{row}"),
            game: format!("{seed}-{}", row / 40),
            label: *position.legal_moves().last().unwrap(),
            position: position.clone(),
            value: (row % 5 != 4).then(|| stream.uniform() as f32 - 0.25),
        }
    };
    (0..count).map(row).collect()
}

/// The nodes that most tests need. Only `student` has run.
pub trait Models {
    fn labelled(&self, rows: &[LabelledPosition]) -> PathBuf;
    fn student(&self, core: &str, seed: u64) -> Node;
    fn training(&self, model: &Node, data: &Path, params: Value) -> Node;
    fn prediction(&self, model: &Node, data: &Path) -> Node;
}

impl Models for Lab {
    fn labelled(&self, rows: &[LabelledPosition]) -> PathBuf {
        let path = self.fresh();
        LabelledPosition::write(rows, &path).unwrap();
        path
    }

    fn student(&self, core: &str, seed: u64) -> Node {
        self.node("model.student", json!({ "core": core, "seed": seed })).run()
    }

    fn training(&self, model: &Node, data: &Path, params: Value) -> Node {
        self.node("train", params).reading("model", model.path("checkpoint")).reading("data", data)
    }

    fn prediction(&self, model: &Node, data: &Path) -> Node {
        self.node("predict", json!({}))
            .reading("model", model.path("checkpoint"))
            .reading("data", data)
    }
}
