//! The students study, from the plan to the audit.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::lab::{Lab, NOTHING, flip_a_byte, repository, wait_until};

/// The shipped plan, on an eighth of its data.
fn students() -> Lab {
    let lab =
        Lab::with_plan(&fs::read_to_string(repository().join("plans/students.yaml")).unwrap());
    lab.edit("plan.yaml", "train: 4096", "train: 512");
    lab.edit("plan.yaml", "dev: 1024", "dev: 128");
    lab
}

#[test]
fn the_study_gives_one_run_id_and_a_bundle_that_stands_alone() {
    let (lab, elsewhere) = (students(), students());
    let id = lab.run_with(&["-j", "1"]).id();
    let said = elsewhere.arbiter(&["run", "plan.yaml", "-j", "2", "--out", "bundle"]).expect(0);
    said.saying("frequent move")
        .saying("Verdict: ")
        .saying("bundle/report.html")
        .saying(&format!("audit bundle --expect {id}"));
    assert_eq!(lab.run().executed(), NOTHING);

    lab.edit("plan.yaml", "at_least: 0.03", "at_least: 0.02");
    assert_eq!(lab.run().executed(), ["verdict"]);

    let auditor = Lab::empty();
    auditor.copy(&elsewhere.path("bundle"), "copy");
    drop(elsewhere);
    auditor.arbiter(&["audit", "copy", "--expect", &id]).expect(0);
    let start = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";
    let predicted =
        auditor.arbiter(&["predict", "copy", "--fen", start, "--json"]).expect(0).json();
    assert!(matches!(
        predicted["move"].as_str().unwrap().as_bytes(),
        [_, b'1' | b'2', _, b'3' | b'4']
    ));
    let checkpoint = auditor
        .arbiter(&["show", "copy", "fit[arm=gru,seed=17].checkpoint", "--json"])
        .expect(0)
        .json();
    assert_eq!(
        (&checkpoint["values"], &checkpoint["header"]["step"]),
        (&206_833.into(), &24.into())
    );
    let file = "outputs/fit/arm=gru/seed=29/checkpoint.safetensors";
    flip_a_byte(&auditor.path("copy").join(file));
    auditor.arbiter(&["audit", "copy"]).expect(1).saying(file);
}

pub const ONE_FIT: &str = r#"params: { lr: 1e-3 }
stages:
  games: { uses: chess.selfplay, with: { nodes: 50, train: 256, dev: 32 } }
  net: { uses: model.student, with: { core: gru, seed: 1 } }
  fit:
    uses: train
    in: { model: net.checkpoint, data: games.train }
    with: { steps: 600, batch: 16, lr: "${lr}", seed: 1, keep: [5, 300] }
  guess:
    uses: predict
    matrix: { step: [5, 300] }
    in: { model: "fit.step_${step}", data: games.dev }"#;

fn resumed_from(run: &Value) -> Option<u64> {
    run["nodes"][2]["notes"]["resumed_from_step"].as_str().map(|step| step.parse().unwrap())
}

/// A node's folder holds a file as soon as it keeps the checkpoint of step 5.
pub fn keeps_step_5(lab: &Lab) -> bool {
    let mut find = std::process::Command::new("find");
    find.arg(lab.path(".arbiter/v1/tmp")).args(["-name", "step_5*"]);
    !find.output().unwrap().stdout.is_empty()
}

fn has_snapshot(lab: &Lab) -> bool {
    has_snapshot_file(lab, None)
}

/// The outputs that a snapshot keeps have their numbers as extensions.
fn has_snapshot_file(lab: &Lab, extension: Option<&str>) -> bool {
    let entries = fs::read_dir(lab.path(".arbiter/v1/snapshots")).into_iter().flatten();
    entries.flatten().any(|entry| entry.path().extension().and_then(|it| it.to_str()) == extension)
}

#[test]
fn killed_training_resumes_to_the_same_bits_and_starts_over_if_a_parameter_changed() {
    let unbroken = Lab::with_plan(ONE_FIT).run().id();
    let lab = Lab::with_plan(ONE_FIT);
    let run = lab.start(&["--snapshot-every", "10ms"]);
    wait_until("a snapshot", || has_snapshot_file(&lab, Some("0")) && has_snapshot(&lab));
    run.signal(Signal::KILL);
    assert_eq!(run.finish().code, None);
    assert_eq!(resumed_from(&lab.run_with(&["--set", "lr=2e-3"]).json()), None);
    let resumed = lab.run();
    assert!(resumed_from(&resumed.json()).is_some_and(|step| step > 0));
    assert_eq!(resumed.id(), unbroken);
    assert!(!has_snapshot(&lab) && !has_snapshot_file(&lab, Some("0")));
}

#[test]
fn ctrl_c_saves_a_snapshot_of_the_step_reached() {
    let lab = Lab::with_plan(&ONE_FIT.replace("steps: 600", "steps: 1000000"));
    let stopped_at = |every: &str, started: &dyn Fn() -> bool| {
        let run = lab.start(&["--snapshot-every", every]);
        wait_until("training to start", started);
        run.signal(Signal::INT);
        run.finish().expect(130).saying("run the same command again").json()
    };
    let has_started = || keeps_step_5(&lab);
    assert_eq!(resumed_from(&stopped_at("1h", &has_started)), None);
    assert!(has_snapshot(&lab));
    assert!(resumed_from(&stopped_at("1h", &has_started)).is_some_and(|step| step >= 5));
}
