//! The commands that a researcher uses all day.

use serde_json::{Value, json};

use crate::lab::{Lab, NOTHING, Said};

const PLAN: &str = r#"name: everyday
params: { score: 0.5 }
inputs: { notes: notes.txt }
stages:
  head:
    in: { notes.txt: inputs.notes }
    with: { lines: 2 }
    run: head -n "$lines" in/notes.txt > out/top.csv; echo cut
    out: [top.csv]
  fit:
    in: { top: head.top.csv }
    matrix: { seed: [1, 2] }
    with: { score: "${score}" }
    run: 'echo "{\"accuracy\": $score}" > out/metrics.json'
    out: [metrics.json]
  verdict:
    uses: gate
    gather: { scores: fit.metrics.json }
    with: { criteria: [{ name: good, metric: accuracy, at_least: 0.75 }] }
"#;

fn lab() -> Lab {
    let lab = Lab::with_plan(PLAN);
    lab.write("notes.txt", "id,word\n1,one\n2,two\n");
    lab
}

#[test]
fn check_status_and_graph_change_nothing() {
    let lab = lab();
    assert_eq!(
        lab.arbiter(&["check", "plan.yaml"]).expect(0).stdout,
        "everyday: no problems; 3 stages, 4 nodes\n"
    );
    assert_eq!(
        lab.arbiter(&["graph", "plan.yaml"]).expect(0).stdout,
        "stage    kind     nodes  axes  reads
head     command      1        inputs.notes
fit      command      2  seed  head
verdict  gate         1        fit
"
    );
    lab.arbiter(&["graph", "plan.yaml", "--dot", "--nodes"])
        .expect(0)
        .saying("fit[seed=2] (command)");
    assert_eq!(
        lab.arbiter(&["status", "plan.yaml", "--json"]).expect(0).with_status("would_run"),
        ["head"]
    );
    assert_eq!(lab.arbiter(&["runs", "--json"]).expect(0).json(), json!({ "runs": [] }));
    lab.arbiter(&["gc"]).expect(0);
    assert!(!lab.path(".arbiter").exists());
}

#[test]
fn the_reason_for_a_rerun_is_in_the_status_the_output_and_the_receipt() {
    let lab = lab();
    lab.run();
    assert_eq!(
        lab.arbiter(&["status", "plan.yaml", "--set", "score=0.9"]).expect(0).stdout,
        "head         cached
fit[seed=1]  would run  score changed: 0.5 -> 0.9
fit[seed=2]  would run  score changed: 0.5 -> 0.9
verdict      may run    waits for fit[seed=1]

4 nodes: 2 would run, 1 may run, 1 cached
"
    );
    let id = lab.run_with(&["--set", "score=0.9"]).saying("score changed: 0.5 -> 0.9").id();
    let receipt = lab.read(&format!(".arbiter/v1/runs/{id}/receipt.json"));
    let receipt: Value = serde_json::from_str(&receipt).unwrap();
    assert_eq!(
        receipt["nodes"][1]["changes"],
        json!([{ "part": "param", "name": "score", "old": 0.5, "new": 0.9 }])
    );
}

#[test]
fn a_failed_gate_is_a_result_unless_gates_are_required() {
    let lab = lab();
    let gates = lab.run().json()["gates"].clone();
    assert_eq!(
        (&gates[0]["name"], &gates[0]["passed"], &gates[0]["asserted"]),
        (&json!("good"), &json!(false), &json!(true))
    );
    lab.start(&["--require-gates"]).finish().expect(4);
    lab.run_with(&["--require-gates", "--set", "score=0.75"]).saying("1 asserted; `audit");
    lab.start(&["--require-gates", "head"]).finish().expect(4).saying("the run has no gate");
}

#[test]
fn a_wrong_call_plan_or_input_exits_with_2_and_says_what_to_do() {
    let lab = lab();
    for (arguments, said) in [
        (&["--set", "scroe=1"][..], "did you mean `score`?"),
        (&["--input", "note=x"], "did you mean `notes`?"),
        (&["--input", "notes=absent.txt"], "cannot read input `notes`"),
        (&["verdcit"], "did you mean `verdict`?"),
        (&["--device", "wgpu:99"], "wgpu:99"),
        (&["--frozen"], "arbiter freeze"),
    ] {
        let failed = lab.start(arguments).finish().expect(2).saying(said);
        assert!(failed.json()["error"]["message"].is_string());
    }
    lab.edit("plan.yaml", "head.top.csv", "haed.top.csv");
    assert_eq!(
        lab.arbiter(&["check", "plan.yaml", "--json"]).expect(2).json()["error"]["problems"][0]["line"],
        11
    );
}

#[test]
fn the_store_is_the_flag_or_else_the_variable_or_else_in_the_working_folder() {
    let lab = lab();
    let run = |arguments: &[&str]| {
        let mut command = lab.command(&[&["run", "plan.yaml", "--json"], arguments].concat());
        Said::of(command.env("ARBITER_STORE", "by variable").output().unwrap()).expect(0)
    };
    run(&["--store", "by flag"]);
    assert!(lab.path("by flag").exists() && !lab.path("by variable").exists());
    run(&[]);
    assert!(lab.path("by variable").exists() && !lab.path(".arbiter").exists());
}

#[test]
fn inputs_are_relative_to_the_plan_and_overrides_to_the_caller() {
    let lab = Lab::empty();
    lab.write("study/plan.yaml", PLAN);
    lab.write("study/notes.txt", "beside the plan\n");
    lab.write("notes.txt", "beside the caller\n");
    lab.arbiter(&["run", "study"]).expect(0);
    assert_eq!(lab.output("head.top.csv"), "beside the plan\n");
    lab.arbiter(&["run", "study/plan.yaml", "--input", "notes=notes.txt"]).expect(0);
    assert_eq!(lab.output("head.top.csv"), "beside the caller\n");
}

#[test]
fn runs_show_and_diff_tell_what_was_done() {
    let lab = lab();
    let (old, new) =
        (lab.run().id(), lab.run_with(&["--set", "score=0.9", "--out", "bundle"]).id());
    let runs = lab.arbiter(&["runs", "--json"]).expect(0).json();
    let listed: Vec<_> = runs["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| (run["run"].clone(), run["passed"].clone()))
        .collect();
    assert_eq!(listed, [(json!(new), json!(true)), (json!(old), json!(false))]);

    assert_eq!(
        lab.arbiter(&["show", &old[..8], "--json"]).expect(0).json()["metrics"][0]["value"],
        0.5
    );
    assert_eq!(
        lab.arbiter(&["show", "bundle", "head.top.csv", "--json"]).expect(0).json()["rows"],
        json!([{ "id": 1, "word": "one" }])
    );
    lab.arbiter(&["show", "fit[seed=2]"]).expect(0).saying("accuracy");
    lab.arbiter(&["show", "fit.metrics.json"]).expect(2).saying("'fit[seed=1].metrics.json'");
    assert_eq!(lab.arbiter(&["show", "head", "--log"]).expect(0).stdout, "cut\n");

    let difference = lab.arbiter(&["diff", "--json"]).expect(0).json();
    assert_eq!(
        difference["params"],
        json!([{ "part": "param", "name": "score", "old": 0.5, "new": 0.9 }])
    );
    assert_eq!(difference["first"], "fit[seed=1]");
    assert_eq!(
        difference["metrics"][1],
        json!({ "node": "fit[seed=2]", "name": "accuracy", "old": 0.5, "new": 0.9 })
    );
    lab.arbiter(&["diff", "bundle", "latest"]).expect(0).saying("both are run");
}

#[test]
fn a_frozen_plan_runs_as_pinned_and_its_lock_anchors_the_audit() {
    let lab = lab();
    let digest = lab.arbiter(&["freeze", "plan.yaml"]).expect(0).stdout.trim().to_owned();
    assert_eq!(digest, arbiter_artifacts::Digest::of(lab.read("plan.lock").as_bytes()).to_string());
    lab.run_with(&["--frozen", "--out", "bundle"]);
    assert_eq!(lab.read("bundle/plan.lock"), lab.read("plan.lock"));
    lab.arbiter(&["audit", "bundle", "--expect-lock", &digest]).expect(0);
    assert_eq!(lab.run_with(&["--frozen"]).executed(), NOTHING);
    lab.edit("plan.yaml", "0.75", "0.25");
    lab.start(&["--frozen"]).finish().expect(2).saying("node `verdict`: criteria changed");
    lab.arbiter(&["freeze", "plan.yaml"]).expect(2).saying("already pins something else");
    assert_eq!(lab.read("bundle/plan.lock"), lab.read("plan.lock"));
}

#[test]
fn nothing_that_a_command_prints_can_steer_the_terminal() {
    let lab =
        Lab::with_plan(r#"stages: { a: { matrix: { v: ["\e[2J"] }, run: 'echo "$v"; false' } }"#);
    let said = lab.arbiter(&["run", "plan.yaml"]).expect(1).saying("[2J");
    assert!(!said.stderr.contains('\x1b') && !said.stdout.contains('\x1b'));
}

#[test]
fn the_whole_project_can_be_an_input_beside_its_lock_and_its_bundle() {
    let lab = Lab::with_plan(
        "inputs: { all: . }\nstages: { a: { in: { all: inputs.all }, run: ls -A in/all > out/o, out: [o] } }",
    );
    lab.arbiter(&["freeze", "plan.yaml"]).expect(0);
    lab.run_with(&["--frozen", "--out", "bundle"]);
    assert_eq!(lab.run_with(&["--frozen", "--out", "bundle"]).executed(), NOTHING);
    assert_eq!(lab.output("a.o"), "plan.yaml\n");
    lab.arbiter(&["export", "bundle", "--out", "bundle/inner"]).expect(2).saying("lies in it");
}

#[test]
fn the_gates_of_a_matrix_are_told_apart() {
    let lab = lab();
    lab.edit("plan.yaml", "gather:", "in:");
    lab.arbiter(&["run", "plan.yaml"]).expect(0).saying("verdict[seed=2]: good");
    lab.arbiter(&["audit"]).expect(0).saying("verdict[seed=2]: good");
}

#[test]
fn a_withheld_input_can_be_supplied_by_a_name_that_a_stage_has_too() {
    let lab = Lab::with_plan(
        "inputs: { data: d }\nstages: { data: { in: { d: inputs.data }, run: wc -c < in/d > out/o, out: [o] } }",
    );
    lab.write("d", "private");
    lab.run();
    lab.arbiter(&["export", "--out", "b.zip", "--withhold", "inputs.data", "--derived", "keep"])
        .expect(0);
    lab.arbiter(&["audit", "b.zip"]).expect(3);
    lab.arbiter(&["audit", "b.zip", "--supply", "data=d"]).expect(0);
    lab.call("get b.zip inputs.data --out copy").expect(2).saying("withholds inputs/data");
}

#[test]
fn a_download_that_is_not_the_archive_is_no_forgery() {
    let lab = Lab::empty();
    for (text, cause) in [
        ("\n<!DOCTYPE html><title>Sign in</title>", "is a web page"),
        ("version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
    ] {
        lab.write("study.zip", text);
        lab.call("audit study.zip").expect(2).saying(cause);
    }
}

#[test]
fn a_seed_that_only_reaches_the_intervals_makes_no_repeats() {
    let lab = Lab::with_plan(
        r#"inputs: { t: t.csv }
stages:
  score:
    uses: score.regression
    matrix: { seed: [1, 2] }
    in: { truth: inputs.t, predictions: inputs.t }
    with: { bootstrap: { seed: "${seed}" } }
  all: { uses: report.table, gather: { scores: score.metrics } }"#,
    );
    lab.call("check plan.yaml").expect(2).saying("one recipe");
}
