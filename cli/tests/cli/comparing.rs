//! Naming runs, and comparing them.

use serde_json::{Value, json};

use crate::lab::Lab;

/// The loss is the rate times the seed.
const PLAN: &str = r#"
params: { rate: 1, arm: plain, constant: 7 }
inputs: { data: data.txt }
stages:
  fit:
    matrix: { seed: [1, 3] }
    in: { data: inputs.data }
    with: { rate: "${rate}", arm: "${arm}", constant: "${constant}" }
    run: echo "{\"loss\":$((rate * seed)),\"size\":1}" > out/metrics.json
    out: [metrics.json]
  other: { run: "echo '{\"size\":5}' > out/metrics.json", out: [metrics.json] }
"#;

fn three_runs() -> Lab {
    let lab = Lab::with_plan(PLAN);
    lab.write("data.txt", "a");
    lab.run_with(&["--name", "ten", "--set", "rate=10"]);
    lab.run_with(&["--name", "v1.0", "--set", "rate=2", "--set", "arm=wide"]);
    lab.run_with(&["--name", "nine", "--set", "rate=9"]);
    lab
}

#[track_caller]
fn listed(lab: &Lab, options: &str) -> Value {
    let runs = lab.call(&format!("runs --json {options}")).expect(0).json();
    runs["runs"].as_array().unwrap().iter().map(|run| run["names"][0].clone()).collect()
}

#[test]
fn the_list_shows_what_differs_and_the_chosen_metrics() {
    let lab = three_runs();
    let heading = |options: &str| {
        let text = lab.call(&format!("runs {options}")).expect(0).stdout;
        Vec::from_iter(text.lines().next().unwrap().split_whitespace().skip(5)).join(" ")
    };
    assert_eq!(heading(""), "arm rate");
    assert_eq!(heading("--where arm=plain -m loss -m size"), "rate loss fit.size other.size");
    lab.call("runs -m loss").saying("18 (mean of 2, asserted)");
    let latest = lab.call("runs --json -m fit[seed=3].loss").json()["runs"][0].take();
    assert_eq!(
        latest["metrics"]["fit[seed=3].loss"],
        json!({ "name": "loss", "value": 27.0, "nodes": 1, "basis": "asserted" })
    );

    lab.write("data.txt", "b");
    lab.edit("plan.yaml", "size\\\":5", "size\\\":6");
    lab.run_with(&["--set", "rate=9"]);
    assert_eq!(heading("--where rate=9"), "plan digest inputs.data");
}

#[test]
fn runs_are_sorted_and_filtered_by_params_metrics_and_names() {
    let lab = three_runs();
    assert_eq!(listed(&lab, "--sort rate"), json!(["v1.0", "nine", "ten"]));
    assert_eq!(listed(&lab, "--sort loss --reverse --limit 2"), json!(["ten", "nine"]));
    assert_eq!(listed(&lab, "--sort arm --sort name"), json!(["nine", "ten", "v1.0"]));
    assert_eq!(listed(&lab, "--reverse"), json!(["ten", "v1.0", "nine"]));
    assert_eq!(listed(&lab, "--where rate>=9 --where fit[seed=1].loss<10"), json!(["nine"]));
    assert_eq!(listed(&lab, "--where name~n --where rate!=9.0"), json!(["ten"]));
    assert_eq!(listed(&lab, "--where verdict=passed"), json!([]));
    assert_eq!(listed(&lab, "--where finished>2020 --where rate=9"), json!(["nine"]));
    assert_eq!(listed(&lab, "--where finished<=2020-02"), json!([]));
    for (options, cause) in [
        ("-m los", "did you mean `loss`?"),
        ("--sort rat", "did you mean `rate`?"),
        ("--sort size", "write fit.size or other.size"),
        ("--where rate", "is no condition"),
        ("--where finished>1/3/2026", "`finished` is a time"),
        ("--where rate>0,5", "`0,5` is not"),
    ] {
        lab.call(&format!("runs {options}")).expect(2).saying(cause);
    }
}

#[test]
fn a_name_works_wherever_an_id_does_even_beside_a_folder_of_that_name() {
    let lab = three_runs();
    lab.write("ten/notes.txt", "no bundle");
    for name in ["ten", "v1.0"] {
        let id = lab.call(&format!("show {name} --json")).expect(0).id();
        lab.call(&format!("audit {name} --expect {id}")).expect(0);
        assert_eq!(lab.call(&format!("export {name} --out {name}.zip --json")).id(), id);
        assert_eq!(lab.call(&format!("push {name} --remote cache --json")).json()["runs"][0], id);
        assert_eq!(lab.call(&format!("trace {name} loss --json")).id(), id);
    }
    lab.call("diff ten nine").expect(0).saying("10 -> 9");
}

#[test]
fn a_name_moves_with_a_word_and_keeps_its_run_from_gc() {
    let lab = three_runs();
    lab.run_with(&["--name", "ten", "--set", "rate=11"]).saying("`ten` was the name of run");
    lab.call("name v1.0 --remove").expect(0);
    lab.call("name best nine").expect(0);
    lab.run();
    lab.call("gc --keep-last 1").expect(0);
    assert_eq!(listed(&lab, ""), json!([null, "ten", "best"]));
    for name in ["latest", "a/b", "0123456789ab", "", "two\nlines"] {
        let said = lab.start(&["--name", name, "--set", "rate=12"]).finish();
        said.expect(2).saying("cannot be called");
    }
    assert_eq!(listed(&lab, "--where rate=12"), json!([]));
}

#[test]
fn a_word_that_names_both_a_run_and_a_stage_is_not_guessed_at() {
    let lab = three_runs();
    lab.call("name fit ten").expect(0);
    lab.call("show fit --format csv").expect(2).saying("`latest fit` for the stage");
    lab.call("show latest fit --format csv").expect(0).saying("loss,27,");
    lab.call("show fit fit --format csv").expect(0).saying("loss,30,");
}
