//! A training in segments: what it publishes, and that each segment can be taken again alone.

use arbiter_stage::{Comparison, Segment};
use arbiter_testkit::{Lab, Node, assert_says};
use serde_json::{Value, json};

use crate::fixtures::{Models, lab, positions};
use crate::line::{Line, counting};

fn state(number: usize) -> String {
    format!("state_{number}.safetensors")
}

fn student(lab: &Lab, params: Value) -> Node {
    lab.training(&lab.student("circuit", 1), &lab.labelled(&positions(40, 1)), params).run()
}

#[test]
fn a_segment_takes_only_its_own_steps_and_writes_the_same_bytes() {
    let lab = lab();
    let data = counting(&lab, 50);
    let params = json!({
        "epochs": 2, "batch": 5, "accumulate": 2, "shuffle_rows": 32, "optimizer": "lamb",
        "warmup": 2, "decay": "cosine", "keep": [3, 8], "validate_every": 4, "segments": 4,
    });
    let node =
        || lab.node("train", params.clone()).reading("data", &data).reading("validation", &data);
    let (whole, line) = (node(), Line { noise: 1.0, ..Line::default() });
    line.fit(&whole).unwrap();
    let expected: [(usize, &[&str]); 4] =
        [(2, &[]), (3, &["step_3"]), (2, &[]), (3, &["checkpoint", "step_8"])];
    for (number, (steps, checkpoints)) in (1..).zip(expected) {
        let recorded = whole.context.outputs.clone();
        let part = node().with(|context| context.segment = Some(Segment { number, recorded }));
        line.seen.lock().unwrap().clear();
        line.fit(&part).unwrap();
        assert_eq!(line.seen.lock().unwrap().len(), 10 * steps);
        for (port, path) in &part.context.outputs {
            let is_own = port == "log" || *port == state(number) || checkpoints.contains(&&**port);
            assert_eq!(path.exists(), is_own, "{port} in segment {number}");
            assert!(!is_own || part.bytes(port) == whole.bytes(port), "{port} in segment {number}");
        }
    }
}

#[test]
fn segments_do_not_change_what_is_learned() {
    let lab = lab();
    let plain = student(&lab, json!({ "steps": 5 }));
    let cut = student(&lab, json!({ "steps": 5, "segments": 2 }));
    assert_eq!(cut.checkpoint("checkpoint").tensors, plain.checkpoint("checkpoint").tensors);
    assert_eq!(cut.cells::<f32>("log", "loss"), plain.cells::<f32>("log", "loss"));
    assert!(!plain.stage.params().contains_key("segments"));
}

#[test]
fn a_state_holds_the_weights_and_adams_moments() {
    let lab = lab();
    let node = lab.node("train", json!({ "steps": 2, "segments": 2 }));
    let node = node.reading("data", &counting(&lab, 1));
    Line::default().fit(&node).unwrap();
    let first = node.checkpoint(&state(1));
    assert_eq!(first.header.step, 1);
    let paths = ["mean", "optimizer.mean:weight", "optimizer.square:weight", "weight"];
    assert_eq!(Vec::from_iter(first.tensors.keys()), paths);
    // The one row has x = 0 and an error of 4 - 1, so the gradient is [0, 6].
    for (path, expected) in paths[1..].iter().zip([[0.0, 0.6], [0.0, 0.036], [3.0, 3.999]]) {
        arbiter_testkit::assert_close(&first.tensors[*path].values, &expected, 1e-6);
    }
}

#[test]
fn no_segment_is_empty() {
    let lab = lab();
    let node = student(&lab, json!({ "steps": 3, "segments": 5 }));
    assert_eq!(node.stage.segments(&node.context).unwrap(), 3);
    let steps = (1..=5).map(|number| node.checkpoint(&state(number)).header.step);
    assert_eq!(Vec::from_iter(steps), [1, 2, 3, 3, 3]);
    for segments in [0, 257] {
        let refused = lab.try_node("train", json!({ "steps": 3, "segments": segments }));
        assert_says(&refused.err().unwrap().to_string(), "`segments` must be from 1 to 256");
    }
}

#[test]
fn a_state_is_tied_to_its_step_and_the_last_to_the_checkpoint() {
    let lab = lab();
    let trained = || student(&lab, json!({ "steps": 6, "segments": 3 }));
    let node = trained();
    std::fs::copy(node.path(&state(1)), node.path(&state(2))).unwrap();
    assert_eq!(node.violations()[0], "`state_2.safetensors` is from step 2, not 4");
    for (port, path, value, fault) in [
        (state(3), "value.bias", 0.5, "does not hold the weights that the log names at step 6"),
        (state(1), "optimizer.mean:value.bias", f32::NAN, "that is not finite"),
        (state(1), "optimizer.square:value.bias", -1.0, "has a running square below zero"),
    ] {
        let node = trained();
        node.edit_checkpoint(&port, |it| it.tensors.get_mut(path).unwrap().values[0] = value);
        assert_says(&node.violations().concat(), fault);
    }
    let node = trained();
    node.edit_checkpoint(&state(2), |it| drop(it.tensors.remove("optimizer.mean:value.bias")));
    assert_says(&node.violations().concat(), "lacks the tensor `optimizer.mean:value.bias`");
}

#[test]
fn other_moments_beside_the_same_weights_differ() {
    let lab = lab();
    let [recorded, rerun] = [(); 2].map(|()| student(&lab, json!({ "steps": 2, "segments": 2 })));
    recorded.edit_checkpoint(&state(1), |it| {
        it.tensors.get_mut("optimizer.mean:value.bias").unwrap().values[0] += 1.0;
    });
    let found = recorded.compare(&state(1), &rerun);
    assert!(matches!(&found, Comparison::Differs(how) if how.contains("means")), "{found:?}");
}
