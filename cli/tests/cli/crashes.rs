//! Ctrl-C and `kill -9`, at any moment, lose nothing and leave nothing running.

use std::fs;
use std::time::Instant;

use arbiter_stage::Stream;
use rustix::process::Signal;

use crate::lab::{Lab, wait_until};

/// Whether the process runs. One that has ended, and that nobody has waited for, does not.
fn is_alive(pid: &str) -> bool {
    match fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(status) => !status.contains(") Z "),
        Err(_) => rustix::process::test_kill_process(
            rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap(),
        )
        .is_ok(),
    }
}

#[test]
fn no_process_of_a_stage_outlives_the_run() {
    const PLAN: &str = r#"stages:
  done: { run: echo done > out/o, out: [o] }
  long:
    in: { i: done.o }
    secrets: [LAB]
    run: |
      test -e "$LAB/go" && exit
      trap '' TERM
      sleep 600 & child=$!
      $(command -v setsid) sleep 600 & runaway=$!
      echo $$ $child $runaway > "$LAB/partial"; mv "$LAB/partial" "$LAB/pids"
      wait"#;
    let unbroken = Lab::with_plan(PLAN);
    unbroken.write("go", "");
    let id = unbroken.run().id();
    for (signal, code) in
        [(Signal::INT, Some(130)), (Signal::TERM, Some(130)), (Signal::KILL, None)]
    {
        let lab = Lab::with_plan(PLAN);
        let run = lab.start(&[]);
        lab.wait_for("pids");
        let pids = lab.read("pids");
        assert!(pids.split_whitespace().all(is_alive));
        run.signal(signal);
        assert_eq!(run.finish().code, code);
        wait_until("the stage's processes to end", || !pids.split_whitespace().any(is_alive));
        lab.write("go", "");
        let resumed = lab.run();
        assert_eq!((resumed.executed(), resumed.id()), (vec!["long".into()], id.clone()));
    }
}

#[test]
fn what_a_finished_command_left_in_the_background_is_ended() {
    let lab = Lab::with_plan("stages: { a: { run: 'sleep 600 & echo $! > out/pid', out: [pid] } }");
    lab.run();
    let pid = lab.output("a.pid");
    wait_until("the background process to end", || !is_alive(pid.trim()));
}

#[test]
fn two_hundred_kills_at_random_moments_lose_nothing() {
    const PLAN: &str = "inputs: { data: data }
stages:
  part: { matrix: { n: [1, 2, 3] }, in: { d: inputs.data }, run: 'mkdir out/d; cp in/d/* out/d; echo $n > out/d/n', out: [d] }
  all: { gather: { parts: part.d }, run: 'cat in/parts/*/d/* > out/o', out: [o] }";
    let prepare = || {
        let lab = Lab::with_plan(PLAN);
        lab.write("data/rows", &"row\n".repeat(20_000));
        lab
    };
    // The clock only spreads the kills over the length of a run; nothing is asserted of it.
    let (unbroken, start) = (prepare(), Instant::now());
    let id = unbroken.run_with(&["--out", "bundle"]).id();
    let (mut length, mut moments, mut kills) = (start.elapsed(), Stream::new(14, "kills", 0), 0);
    while kills < 200 {
        let lab = prepare();
        // A second kill strikes a run that is recovering from the first.
        let mut finished = Vec::new();
        for _ in 0..2 {
            let run = lab.start(&["--out", "bundle"]);
            std::thread::sleep(length.mul_f64(moments.uniform()));
            run.signal(Signal::KILL);
            let said = run.finish();
            kills += usize::from(said.code.is_none());
            length = length.mul_f64(if said.code.is_none() { 1.02 } else { 0.95 });
            let reported = said.stderr.lines().filter(|line| line.contains("  ran "));
            finished.extend(reported.map(|line| line.split(' ').next().unwrap().to_owned()));
            if lab.path(".arbiter").exists() {
                lab.arbiter(&["store", "check"]).expect(0);
            }
            if lab.path("bundle").exists() {
                lab.arbiter(&["audit", "bundle", "--level", "bytes"]).expect(0);
            }
        }
        let resumed = lab.run_with(&["--out", "bundle"]);
        assert_eq!(resumed.id(), id);
        assert!(
            !resumed.executed().iter().any(|node| finished.contains(node)),
            "finished work was lost"
        );
        assert_eq!(lab.read("bundle/outputs/all/o"), unbroken.read("bundle/outputs/all/o"));
    }
}
