//! Forged data, weights and predictions, with every hash rewritten to match.

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_artifacts::table::column;
use arbiter_chess::{LabelledPosition, MovePrediction};
use arbiter_stage::Context;

use crate::forger::Downstream;
use crate::lab::{Lab, assert_says};

const TRAIN: &str = "outputs/games/train.parquet";
const DEV: &str = "outputs/games/dev.parquet";
const START: &str = "outputs/net/seed=1/checkpoint.safetensors";
const WEIGHTS: &str = "outputs/fit/seed=1/checkpoint.safetensors";
const LOG: &str = "outputs/fit/seed=1/log.parquet";
const GUESSES: &str = "outputs/guess/seed=1/predictions.parquet";

fn edit_guesses(lab: &Lab, edit: impl Fn(&mut MovePrediction, &LabelledPosition) -> bool) {
    let mut guesses = MovePrediction::read(&lab.file(GUESSES)).unwrap();
    let mut truths = LabelledPosition::read(&lab.file(DEV)).unwrap().into_iter();
    guesses.retain_mut(|guess| edit(guess, &truths.next().unwrap()));
    MovePrediction::write(&guesses, &lab.file(GUESSES)).unwrap();
}

fn edit_weights(lab: &Lab, file: &str, value: f32) {
    let mut checkpoint = Checkpoint::read(&lab.file(file)).unwrap();
    checkpoint.tensors.values_mut().next().unwrap().values[0] = value;
    checkpoint.write(&lab.file(file)).unwrap();
}

/// Trains the first seed on `data`, under the lineage of the honest node.
fn train_on(lab: &Lab, data: &std::path::Path) {
    let manifest = lab.manifest();
    let context = Context::new(manifest.plan).reading("model", lab.file(START), Vec::new());
    assert!(lab.run_kind(
        manifest.node("fit[seed=1]").unwrap(),
        context.reading("data", data, Vec::new())
    ));
}

#[test]
fn an_honest_study_replays_to_the_same_bytes() {
    let lab = Lab::students();
    let status = |level, node: &str| {
        let report = lab.audit(&["--level", level], 0);
        let nodes = report["nodes"].as_array().unwrap();
        nodes.iter().find(|it| it["name"] == node).unwrap()["status"].clone()
    };
    assert_eq!(status("results", "guess[seed=1]"), "invariants_hold");
    assert_eq!(status("models", "guess[seed=1]"), "identical");
    assert_eq!(status("models", "fit[seed=1]"), "invariants_hold");
    assert_eq!(status("replay", "fit[seed=1]"), "identical");
}

#[test]
fn hard_rows_dropped_from_the_predictions() {
    let lab = Lab::students();
    edit_guesses(&lab, |guess, truth| guess.choice == truth.label);
    lab.rewrite_hashes(Downstream::Left);
    assert_says(&lab.assert_caught("results", &["invariant guess[seed=1]"]), "no prediction");
}

#[test]
fn a_prediction_counted_twice() {
    let lab = Lab::students();
    lab.edit_table(GUESSES, |table| table.concat(&[table.take(&[0]).unwrap()]).unwrap());
    lab.rewrite_hashes(Downstream::Left);
    assert_says(&lab.assert_caught("results", &["invariant guess[seed=1]"]), "more than one");
}

#[test]
fn an_illegal_prediction() {
    let lab = Lab::students();
    lab.edit_column(GUESSES, "move", |table| column(vec!["a1h8"; table.rows()]));
    lab.rewrite_hashes(Downstream::Left);
    assert_says(&lab.assert_caught("results", &["invariant guess[seed=1]"]), "not legal");
}

#[test]
fn swapped_checkpoints() {
    let lab = Lab::students();
    lab.swap(WEIGHTS, "outputs/fit/seed=2/checkpoint.safetensors");
    lab.rewrite_hashes(Downstream::Rerun);
    lab.assert_caught("results", &["invariant fit[seed=1]", "invariant fit[seed=2]"]);
}

#[test]
fn a_weight_that_is_not_finite() {
    let lab = Lab::students();
    edit_weights(&lab, WEIGHTS, f32::NAN);
    lab.rewrite_hashes(Downstream::Left);
    assert_says(&lab.assert_caught("results", &["invariant fit[seed=1]"]), "finite");
}

#[test]
fn a_head_start_hidden_in_the_initial_weights() {
    let lab = Lab::students();
    edit_weights(&lab, START, 0.5);
    lab.rewrite_hashes(Downstream::Rerun);
    lab.assert_caught("results", &["differs net[seed=1]"]);
}

#[test]
fn development_rows_moved_into_training() {
    let lab = Lab::students();
    let leaked = lab.table(DEV).take(&[3, 4]).unwrap();
    lab.edit_table(TRAIN, |train| {
        train.take(&Vec::from_iter(2..32)).unwrap().concat(&[leaked]).unwrap()
    });
    lab.rewrite_hashes(Downstream::Rerun);
    assert_says(&lab.assert_caught("results", &["invariant games"]), "also in `train`");
}

#[test]
fn a_shortened_log() {
    let lab = Lab::students();
    lab.edit_table(LOG, |log| log.take(&[0, 1, 2]).unwrap());
    lab.rewrite_hashes(Downstream::Rerun);
    assert_says(
        &lab.assert_caught("results", &["invariant fit[seed=1]"]),
        "3 steps, but the budget is 4",
    );
}

#[test]
fn a_prettier_learning_curve() {
    let lab = Lab::students();
    lab.edit_column(LOG, "loss", |_| column([4.0_f32, 3.0, 2.0, 1.0]));
    lab.rewrite_hashes(Downstream::Rerun);
    assert_says(&lab.assert_caught("results", &["invariant fit[seed=1]"]), "step 1");
}

#[test]
fn edited_predictions_with_honest_metrics_over_them() {
    let lab = Lab::students();
    edit_guesses(&lab, |guess, truth| {
        guess.choice = truth.label;
        guess
            .probabilities
            .iter_mut()
            .for_each(|(it, share)| *share = f32::from(*it == truth.label));
        true
    });
    lab.rewrite_hashes(Downstream::Rerun);
    assert_eq!(lab.audit(&[], 0)["passed"], true);
    assert_eq!(lab.assert_caught("models", &["differs guess[seed=1]"])["passed"], false);
}

#[test]
fn predictions_as_another_processor_rounds_them_are_within_tolerance_and_not_identical() {
    let lab = Lab::students();
    edit_guesses(&lab, |guess, _| {
        guess.value = guess.value.map(|value| value * (1.0 - 1e-6));
        true
    });
    lab.rewrite_hashes(Downstream::Rerun);
    let done = lab.arbiter(&["audit", "bundle", "--level", "models", "--accept", "other_code"]);
    let text = done.stdout;
    assert_eq!(done.code, 3, "{text}");
    assert!(
        text.contains("1 rerun within tolerance")
            && text.contains("within tolerance: guess[seed=1]"),
        "{text}"
    );
}

#[test]
fn weights_trained_on_the_development_set() {
    let lab = Lab::students();
    train_on(&lab, &lab.file(DEV));
    lab.rewrite_hashes(Downstream::Rerun);
    assert_says(&lab.assert_caught("replay", &["differs fit[seed=1]"]), "first differs at step 1");
    lab.audit(&["--level", "replay", "--node", "fit[seed=2]"], 0);
    lab.assert_found(&["--level", "replay", "--node", "fit[seed=1]"], &["differs fit[seed=1]"]);
}

#[test]
fn a_forgery_gets_no_leniency_by_claiming_another_backend() {
    let lab = Lab::students();
    train_on(&lab, &lab.file(DEV));
    lab.edit_node("fit[seed=1]", |node| node.recipe.backend = Some("wgpu".to_owned()));
    lab.rewrite_hashes(Downstream::Rerun);
    lab.assert_caught("replay", &["differs fit[seed=1]"]);
}

#[test]
fn labels_rewritten_to_what_the_student_says() {
    let lab = Lab::students();
    lab.edit_column(DEV, "move", |_| lab.table(GUESSES).array("move").unwrap().clone());
    lab.rewrite_hashes(Downstream::Rerun);
    assert_eq!(lab.assert_caught("replay", &["differs games"])["passed"], false);
}
