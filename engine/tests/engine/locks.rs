//! A frozen run is the experiment in its lock, or does not start.

use arbiter_artifacts::{Digest, to_json};
use arbiter_engine::{EngineError, Lock};
use arbiter_store::Access;

use crate::lab::Lab;

fn frozen() -> Lab {
    let mut lab = Lab::with_plan(
        r#"params: { n: 1 }
inputs: { data: data.txt }
stages:
  a: { run: cp in/d out/o, in: { d: inputs.data }, out: o, tools: [./tool], with: { n: "${n}" }, matrix: { seed: [1, 2] } }
  s: { uses: sum, gather: { terms: a.o } }"#,
    );
    lab.write("data.txt", "4");
    lab.write("tool", "version 1");
    lab.options.lock =
        Some(to_json(&arbiter_engine::freeze(&lab.project(), &lab.store(Access::Read)).unwrap()));
    assert!(!lab.path("store").exists());
    lab
}

fn drift(lab: &Lab) -> Vec<String> {
    match lab.try_run() {
        Err(EngineError::Drift(drift)) => drift,
        _ => panic!("the run was not refused for drift"),
    }
}

#[test]
fn a_frozen_run_records_its_lock_and_obeys_it() {
    let lab = frozen();
    let (manifest, bytes) = (lab.run().manifest(), lab.options.lock.unwrap());
    assert_eq!(manifest.lock, Some(Digest::of(&bytes)));
    assert_eq!(Lock::of_manifest(&manifest), Lock::parse(&bytes).unwrap());
}

#[test]
fn each_kind_of_drift_is_named() {
    let mut lab = frozen();
    lab.set("n", 2);
    assert_eq!(drift(&lab), ["param n changed: 1 -> 2", "node `a[seed=1]`: n changed: 1 -> 2"]);

    let lab = frozen();
    lab.write("data.txt", "5");
    let [four, five] = [b"4", b"5"].map(|bytes| Digest::of(bytes).short());
    assert_eq!(drift(&lab), [format!("input data changed: {four} -> {five}")]);

    let lab = frozen();
    lab.write("tool", "version 2");
    assert!(drift(&lab)[0].starts_with("node `a[seed=1]`: program tool changed"));

    let lab = frozen();
    lab.write(
        "plan.yaml",
        &std::fs::read_to_string(lab.path("plan.yaml")).unwrap().replace("[1, 2]", "[1]"),
    );
    let said = drift(&lab);
    assert!(said[0].starts_with("the plan file changed"));
    assert_eq!(
        said[1..],
        ["node `s`: it reads other outputs", "node `a[seed=2]` is in the lock, and is missing"]
    );

    let mut lab = frozen();
    let mut lock = Lock::parse(lab.options.lock.as_ref().unwrap()).unwrap();
    lock.nodes[2].recipe.code = Digest::of(b"another release");
    lab.options.lock = Some(to_json(&lock));
    assert!(drift(&lab)[0].starts_with("node `s`: code changed"));
}

#[test]
fn converted_line_ends_are_named_as_the_cause_of_drift() {
    let lab = frozen();
    let plan = std::fs::read_to_string(lab.path("plan.yaml")).unwrap();
    lab.write("plan.yaml", &plan.replace('\n', "\r\n"));
    assert!(drift(&lab)[0].starts_with("the plan's line ends were converted"));
}

#[test]
fn a_frozen_run_cannot_leave_stages_out() {
    let mut lab = frozen();
    lab.options.targets = vec!["a".to_owned()];
    assert_eq!(lab.try_run().err().unwrap().to_string(), "a frozen run covers the whole plan");
}
