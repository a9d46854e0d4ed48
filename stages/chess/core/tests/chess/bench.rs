//! Runs one node without the engine.

use std::path::Path;
use std::sync::Arc;

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::Table;
use arbiter_chess::LabelledPosition;
use arbiter_stage::{Configured, Context, ParamProblem};
use serde_json::Value;
use tempfile::TempDir;

pub const START: &str = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";

pub fn configure(kind: &str, params: Value) -> Result<Arc<dyn Configured>, Vec<ParamProblem>> {
    let kinds = arbiter_chess::kinds();
    let kind = kinds.iter().find(|found| found.declaration().name == kind).unwrap();
    kind.configure(&serde_json::from_value(params).unwrap())
}

pub struct Node {
    stage: Arc<dyn Configured>,
    pub context: Context,
    pub folder: TempDir,
}

impl Node {
    pub fn new(kind: &str, params: Value) -> Self {
        let (stage, folder) = (configure(kind, params).unwrap(), TempDir::new().unwrap());
        let context = Context::new(Digest::of(b"")).writing(&stage.ports(), folder.path());
        Self { stage, context, folder }
    }

    pub fn reading(self, port: &str, path: &Path) -> Self {
        Self { context: self.context.reading(port, path, Vec::new()), ..self }
    }

    pub fn on_cores(mut self, cores: usize) -> Self {
        self.context.cores = cores;
        self
    }

    /// Runs the node, which must succeed and keep its invariants.
    pub fn run(self) -> Self {
        self.stage.run(&self.context).unwrap();
        assert_eq!(self.violations(), [""; 0]);
        self
    }

    pub fn failure(&self) -> String {
        self.stage.run(&self.context).unwrap_err().to_string()
    }

    pub fn violations(&self) -> Vec<String> {
        self.stage.check(&self.context).unwrap()
    }

    pub fn path(&self, output: &str) -> &Path {
        self.context.output(output).unwrap()
    }

    pub fn bytes(&self, output: &str) -> Vec<u8> {
        std::fs::read(self.path(output)).unwrap()
    }

    pub fn table(&self, output: &str) -> Table {
        Table::read(self.path(output)).unwrap()
    }

    pub fn positions(&self, output: &str) -> Vec<LabelledPosition> {
        LabelledPosition::read(self.path(output)).unwrap()
    }

    /// Changes a finished table of labelled positions, as a forger would.
    pub fn edit(&self, output: &str, change: impl FnOnce(&mut Vec<LabelledPosition>)) {
        let mut rows = self.positions(output);
        change(&mut rows);
        LabelledPosition::write(&rows, self.path(output)).unwrap();
    }
}

#[track_caller]
pub fn assert_says(message: &str, words: &str) {
    assert!(message.contains(words), "expected {words:?} in {message:?}");
}
