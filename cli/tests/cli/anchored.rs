//! Asking a model that must come from a known run, through the command and through the library.

#[path = "../../examples/ask.rs"]
#[expect(dead_code, reason = "the example's `main`")]
mod example;

use std::fs;

use arbiter_artifacts::Digest;
use arbiter_chess::{LabelledPosition, MovePrediction, read_temperature};

use crate::lab::{Lab, flip_a_byte, repository};

const PLAN: &str = "version: 1
name: calibrated
params: { lr: 0.03 }
stages:
  games: { uses: chess.selfplay, with: { nodes: 20, train: 64, dev: 16 } }
  more: { uses: chess.selfplay, in: { exclude: games.dev }, with: { nodes: 20, train: 1, dev: 48, seed: 1 } }
  net: { uses: model.ranker }
  fit: { uses: train, in: { model: net.checkpoint, data: games.train }, with: { steps: 8, lr: '${lr}', keep: [4] } }
  guess: { uses: predict, in: { model: fit.checkpoint, data: games.dev } }
  early: { uses: predict, in: { model: fit.step_4, data: games.dev } }
  tuned: { uses: predict, in: { model: fit.checkpoint, data: more.dev } }
  calibration:
    uses: chess.calibrate
    in: { tune: more.dev, tune_predictions: tuned.predictions, data: games.dev, predictions: guess.predictions }
";
const START: &str = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";
const CHECKPOINT: &str = "outputs/fit/checkpoint.safetensors";

#[test]
fn answers_have_the_temperature_that_was_fitted_for_those_very_weights() {
    let lab = Lab::with_plan(PLAN);
    let id = lab.run_with(&["--out", "bundle"]).id();
    let file = |name: &str| lab.path(&format!("bundle/outputs/{name}.parquet"));
    let temperature = read_temperature(&file("calibration/metrics")).unwrap();
    assert!((temperature - 1.0).abs() > 0.1, "{temperature} would show nothing");
    let fen = LabelledPosition::read(&file("games/dev")).unwrap()[5].position.fen();

    // The share of the chosen move, once every stored probability is raised to 1 / temperature.
    let expected = |stage: &str, temperature: f64| {
        let stored =
            MovePrediction::read(&file(&format!("{stage}/predictions"))).unwrap().remove(5);
        let raised = |share: f32| f64::from(share).powf(temperature.recip());
        let total: f64 = stored.probabilities.iter().map(|entry| raised(entry.1)).sum();
        (stored.choice, raised(stored.probability(stored.choice)) / total)
    };
    for (node, (choice, share)) in
        [("fit", expected("guess", temperature)), ("fit.step_4", expected("early", 1.0))]
    {
        let line =
            lab.arbiter(&["predict", "bundle", "--node", node, "--fen", &fen]).expect(0).json();
        assert_eq!(line["move"], choice.as_str());
        assert!((line["probabilities"][choice.as_str()].as_f64().unwrap() - share).abs() < 1e-6);
    }
    let (choice, share) = expected("guess", temperature);
    let answer = example::ask(&lab.path("bundle"), &id, &fen).unwrap();
    assert_eq!(answer.choice, choice);
    assert!((f64::from(answer.probability(choice)) - share).abs() < 1e-6);
}

#[test]
fn a_run_id_admits_only_that_run_and_its_weights() {
    let lab = Lab::with_plan(PLAN);
    let id = lab.run_with(&["--out", "bundle"]).id();
    let other = lab.run_with(&["--out", "other", "--set", "lr=0.01"]).id();
    let ask = |run| lab.arbiter(&["predict", run, "--fen", START, "--expect", &id]);
    let refusal = |run| example::ask(&lab.path(run), &id, START).unwrap_err().to_string();
    ask("bundle").expect(0);
    let mismatch = format!("this is run {other}, not the expected {id}");
    assert_eq!(ask("other").expect(1).saying(&mismatch).stdout, "");
    assert_eq!(refusal("other"), mismatch);
    let short = ["predict", "bundle", "--fen", START, "--expect", &id[..12]];
    lab.arbiter(&short).expect(2).saying("all 64 hexadecimal digits");

    for file in ["outputs/calibration/metrics.parquet", CHECKPOINT] {
        flip_a_byte(&lab.path("bundle").join(file));
        ask("bundle").expect(1).saying(&format!("{file} is damaged"));
        assert_eq!(refusal("bundle"), format!("{file} is damaged"));
    }
}

#[test]
fn a_frozen_plans_digest_admits_only_runs_that_follow_it() {
    let lab = Lab::with_plan(PLAN);
    lab.run_with(&["--out", "loose", "--set", "lr=0.01"]);
    lab.arbiter(&["freeze", "plan.yaml"]).expect(0);
    lab.run_with(&["--frozen", "--out", "bundle"]);
    let digest = |name: &str| Digest::of_file(&lab.path(name)).unwrap().0.to_string();
    let lock = digest("plan.lock");
    let ask = |run, lock| lab.arbiter(&["predict", run, "--fen", START, "--expect-lock", lock]);
    ask("bundle", &lock).expect(0);
    ask("loose", &lock).expect(1).saying("the run was not frozen");
    let wrong = digest("plan.yaml");
    ask("bundle", &wrong).expect(1).saying(&format!("not the expected {wrong}"));

    // Weights from another training, in a manifest that was rewritten to name them.
    let [own, foreign] = ["bundle", "loose"].map(|run| format!("{run}/{CHECKPOINT}"));
    let manifest = lab.read("bundle/manifest.json").replace(&digest(&own), &digest(&foreign));
    for file in ["bundle/manifest.json", &own] {
        fs::remove_file(lab.path(file)).unwrap();
    }
    lab.write("bundle/manifest.json", &manifest);
    lab.copy(&lab.path(&foreign), &own);
    ask("bundle", &lock).expect(1).saying("the checkpoint of `fit` comes from another node");
}

#[test]
fn the_manual_shows_the_example_as_it_is() {
    let read = |name| fs::read_to_string(repository().join(name)).unwrap();
    let manual = read("docs/students.md");
    let (_, shown) = manual.split_once("```rust\n").unwrap();
    assert!(read("cli/examples/ask.rs").contains(shown.split_once("```").unwrap().0));
}
