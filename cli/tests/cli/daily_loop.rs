//! Watching a command, reading its log, and working in its folder.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;

use crate::fake_slurm::Cluster;
use crate::lab::Lab;

const TALKER: &str = r#"params: { word: first }
stages:
  talk:
    with: { word: "${word}" }
    secrets: [LAB]
    run: echo "says $word"; echo $word > out/o; test $word = first || { touch "$LAB/ready"; sleep 600; }
    out: [o]"#;

#[test]
fn the_log_is_the_latest_attempts_and_an_older_result_says_whose_it_is() {
    for (signal, ended) in [(Signal::INT, "gave no result"), (Signal::KILL, "was cut off")] {
        let lab = Lab::with_plan(TALKER);
        let first = lab.run().id();
        assert_eq!(lab.call("show talk.o").expect(0).stderr, "");
        let run = lab.start(&["--set", "word=second"]);
        lab.wait_for("ready");
        crate::lab::wait_until("the log", || {
            lab.call("show talk --log").stdout.contains("says second")
        });
        lab.call("show talk --log").expect(0).saying("is still running");
        run.signal(signal);
        run.finish();
        lab.call("show talk --log").expect(0).saying("says second").saying(ended);
        lab.call("show talk.o")
            .expect(0)
            .saying("first")
            .saying("a later run of plan.yaml has not finished");
        assert_eq!(lab.call(&format!("show {first} talk --log")).expect(0).stdout, "says first\n");
        lab.run();
        assert_eq!(lab.call("show talk.o").expect(0).stderr, "");
    }
}

#[test]
fn an_attempt_that_printed_nothing_does_not_show_an_earlier_log() {
    let lab = Lab::with_plan("stages: { a: { run: echo earlier, timeout: 1s } }");
    lab.run();
    lab.edit("plan.yaml", "echo earlier", "sleep 600");
    lab.start(&[]).finish().expect(1).saying("timed out");
    assert_eq!(lab.call("show a --log").expect(0).saying("printed nothing").stdout, "");
}

#[test]
fn follow_shows_each_line_while_the_command_runs() {
    let lab = Lab::with_plan(
        r#"stages:
  a:
    secrets: [LAB]
    trace: false
    timeout: 2m
    run: printf '1%%\r\033[1mall\033[0m\n'; until [ -e "$LAB/seen" ]; do sleep 0.01; done; printf 'no end'"#,
    );
    let mut run = lab.command(&["run", "plan.yaml", "--follow"]).spawn().unwrap();
    let lines = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    let followed =
        lines.filter(|line| line.starts_with("a  | ")).inspect(|_| lab.write("seen", ""));
    assert_eq!(Vec::from_iter(followed), ["a  | all", "a  | no end"]);
    assert!(run.wait().unwrap().success());
}

#[test]
fn follow_shows_what_a_job_prints() {
    let cluster = Cluster::with_plan("stages: { a: { run: echo in a job } }");
    assert_eq!(cluster.submit(&["--follow"]).expect(0).stderr.matches("a  | in a job").count(), 1);
}

const FAILING: &str = r#"params: { rate: 1 }
inputs: { data: data.txt }
stages:
  double: { in: { d: inputs.data }, run: cat in/d in/d > out/o, out: [o] }
  fit:
    matrix: { seed: [1, 2] }
    in: { d: double.o }
    with: { rate: "${rate}" }
    run: echo half > out/model; test $rate = 1
    out: [model]"#;

#[test]
fn a_shell_opens_in_the_failed_attempt_with_its_inputs_and_params() {
    let lab = Lab::with_plan(FAILING);
    lab.write("data.txt", "row\n");
    lab.start(&["--set", "rate=5", "-j", "1"]).finish().expect(1);
    let look = "cat in/d out/model; echo $rate $seed $TZ; exit 7";
    let said = lab.arbiter(&["shell", "fit[seed=1]", "-c", look]).expect(7).saying("are kept in");
    assert_eq!(said.stdout, "row\nrow\nhalf\n5 1 UTC\n");
}

#[test]
fn a_shell_in_a_fresh_folder_caches_nothing_and_leaves_nothing() {
    let lab = Lab::with_plan(FAILING);
    lab.write("data.txt", "row\n");
    lab.call("shell fit -c true").expect(2).saying("name one, such as 'fit[seed=1]'");
    lab.call("shell fit[seed=1] -c true").expect(2).saying("reads `double`, which is not cached");
    let by_hand = r#"sh -ec "$ARBITER_COMMAND"; cat out/o; rm out/o"#;
    assert_eq!(lab.arbiter(&["shell", "double", "-c", by_hand]).expect(0).stdout, "row\nrow\n");
    assert!(lab.files(".arbiter/v1/attempts").is_empty());
    assert_eq!(lab.run().executed().len(), 3);
}
