//! The kinds under test, and their tables of labelled positions.

use arbiter_chess::LabelledPosition;
use arbiter_testkit::{Lab, Node};

pub const START: &str = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";

pub fn lab() -> Lab {
    Lab::new(arbiter_chess::kinds())
}

pub trait Labelled {
    fn positions(&self, port: &str) -> Vec<LabelledPosition>;

    /// Changes a finished table, as a forger would.
    fn edit_positions(&self, port: &str, change: impl FnOnce(&mut Vec<LabelledPosition>));
}

impl Labelled for Node {
    fn positions(&self, port: &str) -> Vec<LabelledPosition> {
        LabelledPosition::read(self.path(port)).unwrap()
    }

    fn edit_positions(&self, port: &str, change: impl FnOnce(&mut Vec<LabelledPosition>)) {
        let mut rows = self.positions(port);
        change(&mut rows);
        LabelledPosition::write(&rows, self.path(port)).unwrap();
    }
}
