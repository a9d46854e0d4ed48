//! Forgers who cheat in one segment of a training, and do all the rest honestly.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::Path;

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_audit::{Options, Outcome, audit_path};
use arbiter_cli::Pages;
use arbiter_stage::{Context, Level, Segment};

use crate::forger::Downstream;
use crate::lab::{Lab, assert_says};

const TRAIN: &str = "outputs/games/train.parquet";
const DEV: &str = "outputs/games/dev.parquet";
const START: &str = "outputs/net/checkpoint.safetensors";
const WEIGHTS: &str = "outputs/fit/checkpoint.safetensors";

fn state(number: usize) -> String {
    format!("outputs/fit/state_{number}.safetensors")
}

fn nudge(path: &Path, tensor: &str, by: f32) {
    let mut checkpoint = Checkpoint::read(path).unwrap();
    checkpoint.tensors.get_mut(tensor).unwrap().values[0] += by;
    checkpoint.write(path).unwrap();
}

/// Takes one segment again, and overwrites its outputs. The log then names them, with a whole chain.
fn retrain(lab: &Lab, number: usize, data: &str) {
    let manifest = lab.manifest();
    let node = manifest.node("fit").unwrap();
    let outputs = node.outputs.iter().map(|(port, it)| (port.clone(), lab.file(&it.file)));
    let mut context = Context::new(manifest.plan)
        .reading("model", lab.file(START), Vec::new())
        .reading("data", lab.file(data), Vec::new());
    context.segment = Some(Segment { number, recorded: BTreeMap::from_iter(outputs) });
    assert!(lab.run_kind(node, context));
}

/// Does the segments after `number` honestly, and all that follows the training.
fn carry_on(lab: &Lab, number: usize) {
    (number + 1..=4).for_each(|later| retrain(lab, later, TRAIN));
    lab.rewrite_hashes(Downstream::Rerun);
}

/// The segments whose draw gives a finding. Any other draw must pass.
fn caught_in(lab: &Lab) -> Vec<usize> {
    let (registry, mut options) = (arbiter_cli::registry(), Options::default());
    (options.level, options.nodes) = (Level::Replay, vec!["fit".to_owned()]);
    options.spot = NonZeroUsize::new(1);
    let (mut drawn, mut caught) = (BTreeSet::new(), BTreeSet::new());
    while drawn.len() < 4 {
        options.spot_seed = Some(options.spot_seed.map_or(0, |seed| seed + 1));
        let report = audit_path(&lab.path("bundle"), &registry, &Pages::of(&registry), &options);
        let report = report.unwrap();
        let node = report.nodes.iter().find(|node| node.name == "fit").unwrap();
        let number = node.segments.as_ref().unwrap().replayed[0];
        drawn.insert(number);
        match report.outcome {
            Outcome::Failed => drop(caught.insert(number)),
            other => assert_eq!(other, Outcome::Verified, "{:?}", report.unchecked),
        }
    }
    caught.into_iter().collect()
}

#[test]
fn an_honest_training_passes_and_the_audit_says_how_much_it_replayed() {
    let lab = Lab::running("segments.yaml", &[]);
    assert!(caught_in(&lab).is_empty());
    let text = lab.succeed(&["audit", "bundle", "--level", "replay", "--spot", "1"]);
    assert!(text.contains("1 of 4 segments") && text.contains("probability 25%"), "{text}");
    let last = "Audit verified at level models, unanchored; \
                level `replay` was only sampled: 1 node passed a spot check\n";
    assert!(text.ends_with(last), "{text}");
    let whole = lab.audit(&["--level", "replay"], 0);
    let fit = &whole["nodes"][2];
    assert_eq!((&fit["status"], &fit["segments"]["chance"]), (&"identical".into(), &1.0.into()));
    for wrong in [&["--spot", "1"][..], &["--level", "replay", "--spot", "0"]] {
        assert_eq!(lab.arbiter(&[&["audit", "bundle"], wrong].concat()).code, 2);
    }
}

#[test]
fn one_segment_trained_on_the_development_set() {
    for number in 1..=4 {
        let lab = Lab::running("segments.yaml", &[]);
        retrain(&lab, number, DEV);
        carry_on(&lab, number);
        let report = lab.assert_caught("replay", &["differs fit"]);
        assert_says(&report, &format!("in segment {number} of 4, "));
        assert_eq!(caught_in(&lab), [number]);
    }
}

#[test]
fn a_first_segment_that_started_from_weights_off_in_their_last_digits() {
    let lab = Lab::running("segments.yaml", &[]);
    let honest = lab.read(START);
    nudge(&lab.file(START), "value.bias", 1e-7);
    retrain(&lab, 1, TRAIN);
    lab.write(START, honest);
    carry_on(&lab, 1);
    assert_eq!(caught_in(&lab), [1]);
}

#[test]
fn the_next_segment_steered_through_the_optimisers_state() {
    let lab = Lab::running("segments.yaml", &[]);
    nudge(&lab.file(&state(2)), "optimizer.mean:value.bias", 1e-6);
    carry_on(&lab, 2);
    assert_eq!(caught_in(&lab), [2]);
}

#[test]
fn honest_states_beside_another_checkpoint() {
    let lab = Lab::running("segments.yaml", &[]);
    let honest = lab.read(&state(4));
    retrain(&lab, 4, DEV);
    lab.write(&state(4), honest);
    lab.rewrite_hashes(Downstream::Rerun);
    assert_says(
        &lab.assert_caught("results", &["invariant fit"]),
        "`state_4.safetensors` does not",
    );
}

#[test]
fn an_edited_first_or_last_state_or_checkpoint_needs_no_replay() {
    for file in [&state(1), &state(4), WEIGHTS] {
        let lab = Lab::running("segments.yaml", &[]);
        nudge(&lab.file(file), "value.bias", 1e-6);
        lab.rewrite_hashes(Downstream::Rerun);
        lab.assert_caught("results", &["invariant fit"]);
    }
}
