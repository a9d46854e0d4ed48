//! Nodes run side by side within the budget of cores, and a failure stops what it should.

use std::fs;

use arbiter_engine::NodeStatus;

use crate::lab::Lab;

#[test]
fn independent_nodes_run_at_the_same_time() {
    // Each waits for the other, so one after the other they would time out.
    let lab = Lab::with_plan(
        "stages:
  a:
    matrix: { n: [1, 2] }
    timeout: 60
    run: touch LAB/$n; until test -e LAB/1 && test -e LAB/2; do sleep 0.01; done",
    );
    assert_eq!(lab.run().executed(), ["a[n=1]", "a[n=2]"]);
}

#[test]
fn running_nodes_never_hold_more_cores_than_the_budget() {
    let mut lab = Lab::with_plan(
        r#"stages:
  a:
    matrix: { n: [1, 2, 3], wants: [1, 2, 64] }
    cores: "${wants}"
    run: echo $ARBITER_CORES >> LAB/cores; sleep 0.03; echo -$ARBITER_CORES >> LAB/cores"#,
    );
    lab.options.jobs = 3;
    assert_eq!(lab.run().executed().len(), 9);
    let changes = fs::read_to_string(lab.path("cores")).unwrap();
    let held = changes.lines().scan(0, |held, change| {
        *held += change.parse::<i32>().unwrap();
        Some(*held)
    });
    assert_eq!(held.max(), Some(3));
}

#[test]
fn a_parallel_kind_alone_gets_every_core() {
    let mut lab = Lab::with_plan(
        "stages: { n: { uses: number, with: { value: 1 } }, s: { uses: sum, in: { terms: n.rows } } }",
    );
    lab.options.jobs = 4;
    assert_eq!(lab.run().node("s").notes["cores"], "4");
}

const ONE_FAILS: &str = "stages:
  bad: { run: exit 1, out: o }
  after: { run: 'true', in: { i: bad.o } }
  other: { run: 'true' }";

#[test]
fn a_failure_stops_the_run_unless_it_is_told_to_keep_going() {
    let mut lab = Lab::with_plan(ONE_FAILS);
    lab.options.jobs = 1;
    let ran = lab.run();
    assert_eq!(ran.with_status(NodeStatus::Skipped), ["after", "other"]);
    assert!(ran.outcome.run.is_none());
    lab.options.keep_going = true;
    let ran = lab.run();
    assert_eq!(
        (ran.executed(), ran.node("after").reason.text.as_str()),
        (vec!["other"], "needs bad")
    );
}

#[test]
fn a_kind_that_panics_or_breaks_its_invariant_fails_its_node_alone() {
    let mut lab = Lab::with_plan(
        r#"stages: { n: { uses: number, matrix: { v: [666, -1, 1] }, with: { value: "${v}" } } }"#,
    );
    lab.options.keep_going = true;
    let ran = lab.run();
    assert_eq!(ran.error("n[v=666]"), "internal error: a kind that panics");
    assert_eq!(ran.error("n[v=-1]"), "its outputs break an invariant: the number is negative");
    assert_eq!(ran.executed(), ["n[v=1]"]);
}

#[test]
fn targets_run_with_what_they_read_and_force_reruns_only_them() {
    let mut lab = Lab::with_plan(
        "stages:
  a: { run: echo a > out/o, out: o }
  b: { run: cp in/i out/o, in: { i: a.o }, out: o }
  c: { run: cp in/i out/c, in: { i: b.o }, out: c }",
    );
    lab.options.targets = vec!["b".to_owned()];
    let ran = lab.run();
    assert_eq!((ran.executed(), ran.manifest().targets), (vec!["a", "b"], vec!["b".to_owned()]));
    lab.options.force = true;
    assert_eq!(lab.run().executed(), ["b"]);
    lab.options.targets = vec!["bb".to_owned()];
    assert_eq!(lab.try_run().err().unwrap().hint(), Some("did you mean `b`?"));
}

#[test]
fn nodes_with_one_recipe_run_once_even_when_forced() {
    let mut lab = Lab::with_plan("stages: { a: &same { run: echo $$ > out/o, out: o }, b: *same }");
    for force in [false, true] {
        lab.options.force = force;
        let ran = lab.run();
        assert_eq!((ran.executed(), ran.text("a", "o")), (vec!["a"], ran.text("b", "o")));
    }
}

#[test]
fn a_target_may_spell_a_number_as_the_plan_does() {
    let mut lab = Lab::with_plan(
        "stages: { a: { run: 'true', matrix: { lr: [1e-3, 1e-7], v: ['1.10'] } }, b: { run: 'true', matrix: { lr: [1e-3], n: [1] } } }",
    );
    lab.options.targets = vec!["a[lr=0.001,v=1.10]".to_owned(), "b[lr=1e-3, n=1]".to_owned()];
    assert_eq!(lab.run().executed(), ["a[lr=0.001,v=1.10]", "b[lr=0.001,n=1]"]);
}
