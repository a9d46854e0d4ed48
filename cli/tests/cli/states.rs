//! `$ARBITER_STATE` lets a command resume, unless what it was made from has changed.

use rustix::process::Signal;

use crate::fake_slurm::Cluster;
use crate::lab::{Lab, wait_until};

/// Each attempt adds a line to its state, and succeeds once there are `steps` of them.
const PLAN: &str = r#"params: { word: a, steps: 2 }
stages:
  fit:
    with: { word: "${word}", steps: "${steps}" }
    secrets: [LAB]
    run: |
      if [ ! -s "$ARBITER_STATE/done" ]; then word=$word$(cat "$LAB/start.txt"); fi
      echo $word >> "$ARBITER_STATE/done"
      test "$(wc -l < "$ARBITER_STATE/done")" -ge $steps
      cp "$ARBITER_STATE/done" out/o
    out: [o]"#;

fn failed_once() -> Lab {
    let lab = Lab::with_plan(PLAN);
    lab.write("start.txt", "0");
    lab.start(&[]).finish().expect(1);
    lab
}

#[test]
fn a_state_outlives_a_failure_or_a_retry_and_goes_with_success() {
    let retried = Lab::with_plan(&format!("{PLAN}\n    retries: 1"));
    retried.write("start.txt", "0");
    for lab in [failed_once(), retried] {
        lab.run().saying("resumed from its state");
        assert_eq!(lab.output("fit.o"), "a0\na\n");
        assert!(lab.files(".arbiter/v1/states").is_empty());
    }
}

#[test]
fn what_only_an_earlier_attempt_read_is_an_input_of_the_result() {
    let lab = failed_once();
    lab.run();
    lab.write("start.txt", "1");
    lab.call("status plan.yaml").expect(0).saying("would run").saying("start.txt");
}

#[test]
fn any_change_or_force_sets_the_state_aside() {
    for (start, arguments, cause) in [
        ("0", &["--set", "word=b"][..], "it has changed"),
        ("0", &["--force"], "it is forced"),
        ("1", &[], "start.txt"),
    ] {
        let lab = failed_once();
        lab.write("start.txt", start);
        lab.start(arguments).finish().expect(1).saying("starts afresh").saying(cause);
        assert_eq!(
            lab.files(".arbiter/v1/states").keys().filter(|it| it.ends_with("/done")).count(),
            2
        );
        lab.call("gc").expect(0);
        assert!(!lab.files(".arbiter/v1/states").is_empty());
        lab.call("gc --unfinished").expect(0);
        assert!(lab.files(".arbiter/v1/states").is_empty());
    }
}

#[test]
fn resume_carries_a_state_over_a_change_and_every_later_receipt_and_audit_says_so() {
    let lab = failed_once();
    lab.run_with(&["--set", "word=b", "--resume", "fit"]).saying("carried its state over");
    assert_eq!(lab.output("fit.o"), "a0\nb\n");
    lab.run_with(&["--set", "word=b", "--out", "bundle"]);
    assert!(lab.read("bundle/receipt.json").contains("carried"));
    lab.call("audit bundle").expect(0).saying("state");
}

#[test]
fn a_state_outlives_ctrl_c_and_kill_9() {
    for signal in [Signal::INT, Signal::KILL] {
        let lab = Lab::with_plan(
            r#"stages:
  fit:
    run: test -e "$ARBITER_STATE/step" || { echo 9 > "$ARBITER_STATE/step"; sleep 600; }; cp "$ARBITER_STATE/step" out/o
    out: [o]
    timeout: 2m"#,
        );
        let run = lab.start(&[]);
        wait_until("the state to be noted", || {
            lab.files(".arbiter/v1/states").values().filter(|bytes| !bytes.is_empty()).count() == 2
        });
        run.signal(signal);
        run.finish();
        lab.run().saying("resumed");
        assert_eq!(lab.output("fit.o"), "9\n");
    }
}

#[test]
fn a_job_resumes_from_the_state_of_the_one_before() {
    let cluster = Cluster::with_plan(&format!("{PLAN}\n    retries: 1"));
    cluster.write("start.txt", "0");
    cluster.submit(&[]).expect(0);
    assert_eq!((cluster.output("fit.o").as_str(), cluster.calls("sbatch").len()), ("a0\na\n", 2));
}

#[test]
fn a_state_that_a_person_has_changed_in_a_shell_is_not_resumed_unasked() {
    let lab = failed_once();
    lab.arbiter(&["shell", "fit", "-c", r#"cat "$ARBITER_STATE/done""#]).expect(0).saying("a0");
    lab.run();
    let lab = failed_once();
    lab.arbiter(&["shell", "fit", "-c", r#"sleep 0.02; echo x > "$ARBITER_STATE/done""#]).expect(0);
    lab.start(&[]).finish().expect(1).saying("starts afresh");
}

#[test]
fn a_trial_in_a_shell_after_a_change_does_not_hide_the_state_to_resume() {
    let lab = failed_once();
    lab.edit("plan.yaml", "word: a", "word: b");
    lab.arbiter(&["shell", "fit", "-c", r#"sleep 0.02; echo x > "$ARBITER_STATE/done""#]).expect(0);
    lab.run_with(&["--resume", "fit"]);
    assert_eq!(lab.output("fit.o"), "a0\nb\n");
}
