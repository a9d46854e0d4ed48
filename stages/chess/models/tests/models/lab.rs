//! Runs kinds in a temporary folder, without the engine.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_artifacts::{Cell, Digest};
use arbiter_chess::{LabelledPosition, Position};
use arbiter_stage::{Configured, Context, ParamProblem, Stream};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Lab {
    folder: TempDir,
    count: AtomicUsize,
}

pub struct Node {
    pub stage: Arc<dyn Configured>,
    pub context: Context,
}

pub fn configure(kind: &str, params: Value) -> Result<Arc<dyn Configured>, Vec<ParamProblem>> {
    let kinds = arbiter_models::kinds();
    let kind = kinds.iter().find(|known| known.declaration().name == kind).unwrap();
    kind.configure(&serde_json::from_value(params).unwrap())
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

impl Lab {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), count: AtomicUsize::new(0) }
    }

    /// A path that nothing uses yet.
    pub fn fresh(&self) -> PathBuf {
        self.folder.path().join(self.count.fetch_add(1, Ordering::Relaxed).to_string())
    }

    pub fn table(&self, rows: &[LabelledPosition]) -> PathBuf {
        let path = self.fresh();
        LabelledPosition::write(rows, &path).unwrap();
        path
    }

    /// A node that has not run. All nodes of a kind have one lineage, so their files compare.
    pub fn node(&self, kind: &str, params: Value, inputs: &[(&str, &Path)]) -> Node {
        let stage = configure(kind, params).unwrap();
        let folder = self.fresh();
        std::fs::create_dir(&folder).unwrap();
        let mut context =
            Context::new(Digest::of(kind.as_bytes())).writing(&stage.ports(), &folder);
        for (port, path) in inputs {
            context = context.reading(port, *path, Cell::default());
        }
        Node { stage, context }
    }

    pub fn student(&self, core: &str, seed: u64) -> Node {
        self.node("model.student", json!({ "core": core, "seed": seed }), &[]).run()
    }

    pub fn training(&self, model: &Node, data: &Path, params: Value) -> Node {
        self.node("train", params, &[("model", model.file("checkpoint")), ("data", data)])
    }

    pub fn prediction(&self, model: &Node, data: &Path) -> Node {
        self.node("predict", json!({}), &[("model", model.file("checkpoint")), ("data", data)])
    }
}

impl Node {
    /// Runs the node, which must then satisfy its invariants.
    pub fn run(self) -> Self {
        self.stage.run(&self.context).unwrap();
        assert_eq!(self.broken(), [""; 0]);
        self
    }

    pub fn failure(&self) -> String {
        self.stage.run(&self.context).unwrap_err().to_string()
    }

    pub fn broken(&self) -> Vec<String> {
        self.stage.check(&self.context).unwrap()
    }

    pub fn with(mut self, change: impl FnOnce(&mut Context)) -> Self {
        change(&mut self.context);
        self
    }

    pub fn file(&self, port: &str) -> &Path {
        self.context.output(port).unwrap()
    }

    pub fn checkpoint(&self, port: &str) -> Checkpoint {
        Checkpoint::read(self.file(port)).unwrap()
    }

    pub fn edit_checkpoint(&self, port: &str, edit: impl FnOnce(&mut Checkpoint)) {
        let mut checkpoint = self.checkpoint(port);
        edit(&mut checkpoint);
        checkpoint.write(self.file(port)).unwrap();
    }
}

#[cfg(feature = "models")]
impl Node {
    /// The digest of every output.
    pub fn digests(&self) -> Vec<Digest> {
        self.context.outputs.values().map(|path| Digest::of_file(path).unwrap().0).collect()
    }

    pub fn log(&self) -> arbiter_artifacts::table::Table {
        arbiter_artifacts::table::Table::read(self.file("log")).unwrap()
    }

    pub fn compare(&self, port: &str, rerun: &Self) -> arbiter_stage::Comparison {
        self.stage.compare(port, self.file(port), rerun.file(port)).unwrap().unwrap()
    }
}

#[cfg(feature = "models")]
#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f64], tolerance: f64) {
    let close = |(found, expected): (&f32, &f64)| (f64::from(*found) - expected).abs() <= tolerance;
    let all_close = found.len() == expected.len() && found.iter().zip(expected).all(close);
    assert!(all_close, "{found:?} is not {expected:?}");
}
