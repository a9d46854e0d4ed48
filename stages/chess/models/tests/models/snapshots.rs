//! A training that is stopped and resumed ends with the bits of one that never stopped.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arbiter_stage::{Progress, Snapshots, StageError};
use arbiter_testkit::Node;
use serde_json::json;

use crate::fixtures::{Models, lab, positions};
use crate::line::{Line, counting};

const NEVER: Duration = Duration::from_secs(3600);

#[derive(Default)]
struct Recorder {
    interrupt_at: Option<u64>,
    /// Ends the node without warning, as a kill would.
    crash_at: Option<u64>,
    steps: Mutex<Vec<u64>>,
    notes: Mutex<Vec<String>>,
}

impl Progress for Recorder {
    fn progress(&self, done: u64, _total: u64) {
        assert_ne!(Some(done), self.crash_at, "a staged crash");
        self.steps.lock().unwrap().push(done);
    }

    fn note(&self, name: &str, value: &str) {
        self.notes.lock().unwrap().push(format!("{name} {value}"));
    }

    fn interrupted(&self) -> bool {
        self.steps.lock().unwrap().last().copied() == self.interrupt_at
    }
}

fn watched(node: Node, path: &Path, every: Duration, watcher: Recorder) -> (Node, Arc<Recorder>) {
    let watcher = Arc::new(watcher);
    let node = node.with(|context| {
        context.snapshots = Some(Snapshots::new(path.to_owned(), every));
        context.monitor = watcher.clone();
    });
    (node, watcher)
}

#[test]
fn an_interrupt_at_any_step_loses_nothing() {
    let lab = lab();
    let data = counting(&lab, 50);
    let params = json!({
        "epochs": 2, "batch": 5, "accumulate": 2, "shuffle_rows": 32, "optimizer": "lamb",
        "warmup": 2, "decay": "cosine", "keep": [3, 8], "validate_every": 4, "segments": 3,
    });
    let node =
        || lab.node("train", params.clone()).reading("data", &data).reading("validation", &data);
    let line = Line { noise: 1.0, ..Line::default() };
    let unbroken = node();
    line.fit(&unbroken).unwrap();
    for step in 1..10 {
        let path = lab.fresh();
        let watcher = Recorder { interrupt_at: Some(step), ..Recorder::default() };
        let (stopped, _) = watched(node(), &path, NEVER, watcher);
        assert!(matches!(line.fit(&stopped), Err(StageError::Interrupted)));
        let (resumed, watcher) = watched(node(), &path, NEVER, Recorder::default());
        line.fit(&resumed).unwrap();
        assert_eq!(*watcher.notes.lock().unwrap(), [format!("resumed_from_step {step}")]);
        assert_eq!(*watcher.steps.lock().unwrap(), Vec::from_iter(step + 1..=10));
        assert_eq!(resumed.digests(), unbroken.digests());
    }
}

#[test]
fn a_killed_student_resumes_from_its_last_snapshot_on_other_cores() {
    let lab = lab();
    let (model, data) = (lab.student("gru", 1), lab.labelled(&positions(100, 1)));
    let node = || lab.training(&model, &data, json!({ "epochs": 2, "batch": 32, "keep": [2] }));
    let path = lab.fresh();
    let watcher = Recorder { crash_at: Some(6), ..Recorder::default() };
    assert!(watched(node(), &path, Duration::ZERO, watcher).0.failure().contains("a staged crash"));
    let (resumed, watcher) = watched(node(), &path, NEVER, Recorder::default());
    assert_eq!(resumed.with(|context| context.cores = 2).run().digests(), node().run().digests());
    assert_eq!(*watcher.notes.lock().unwrap(), ["resumed_from_step 5"]);
}

#[test]
fn a_snapshot_that_is_damaged_or_of_another_model_is_ignored() {
    let lab = lab();
    let data = lab.labelled(&positions(40, 1));
    let node = |core| lab.training(&lab.student(core, 1), &data, json!({ "steps": 3 }));
    for (core, cut) in [("gru", 1), ("circuit", 0)] {
        let path = lab.fresh();
        let watcher = Recorder { interrupt_at: Some(2), ..Recorder::default() };
        assert_eq!(watched(node(core), &path, NEVER, watcher).0.failure(), "interrupted");
        let bytes = std::fs::read(&path).unwrap();
        std::fs::write(&path, &bytes[..bytes.len() - cut]).unwrap();
        let (again, watcher) = watched(node("gru"), &path, NEVER, Recorder::default());
        assert_eq!(again.run().digests(), node("gru").run().digests());
        assert_eq!(*watcher.steps.lock().unwrap(), [1, 2, 3]);
    }
}

#[test]
fn a_snapshot_that_has_lost_an_earlier_state_is_ignored() {
    let lab = lab();
    let (model, data) = (lab.student("circuit", 1), lab.labelled(&positions(40, 1)));
    let node = || lab.training(&model, &data, json!({ "steps": 4, "segments": 4 }));
    let path = lab.fresh();
    let watcher = Recorder { interrupt_at: Some(3), ..Recorder::default() };
    assert_eq!(watched(node(), &path, NEVER, watcher).0.failure(), "interrupted");
    std::fs::write(path.with_extension("1"), "damaged").unwrap();
    let (again, watcher) = watched(node(), &path, NEVER, Recorder::default());
    assert_eq!(again.run().digests(), node().run().digests());
    assert_eq!(*watcher.steps.lock().unwrap(), [1, 2, 3, 4]);
}
