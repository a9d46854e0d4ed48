//! What a command sees, and what becomes of it when it fails.

use arbiter_engine::NodeStatus;
use serde_json::{Value, json};

use crate::lab::Lab;

#[test]
fn a_command_starts_in_a_fresh_folder_with_its_values_as_variables() {
    let lab = Lab::with_plan(
        r#"inputs: { notes: notes.txt }
stages:
  a:
    matrix: { seed: [7] }
    in: { docs/notes.txt: inputs.notes }
    with: { text: "$(touch pwned); `x` 'q\"", list: [1, b], flag: true }
    run: |
      found=$(find . | sort)
      printf '%s\n' "$found" "$text" "$list" "$flag" "$seed" "${CARGO_PKG_NAME:-cleared}" > out/seen
      cp params.json out/
    out: [seen, params.json]"#,
    );
    lab.write("notes.txt", "hello");
    let ran = lab.run();
    let folder = ".\n./in\n./in/docs\n./in/docs/notes.txt\n./out\n./params.json\n";
    assert_eq!(
        ran.text("a[seed=7]", "seen"),
        format!("{folder}$(touch pwned); `x` 'q\"\n[1,\"b\"]\ntrue\n7\ncleared\n")
    );
    let params: Value = serde_json::from_str(&ran.text("a[seed=7]", "params.json")).unwrap();
    assert_eq!(
        params,
        json!({ "seed": 7, "text": "$(touch pwned); `x` 'q\"", "list": [1, "b"], "flag": true })
    );
}

#[test]
fn gathered_files_lie_under_their_axes() {
    let ran = Lab::with_plan(
        "stages:
  a: { matrix: { seed: [1, 2], arm: [x/y] }, run: echo $seed > out/s.txt, out: [s.txt] }
  b: { gather: { all: a.s.txt }, run: grep -r . in | sort > out/o, out: [o] }",
    )
    .run();
    assert_eq!(
        ran.text("b", "o"),
        "in/all/seed=1/arm=x%2Fy/s.txt:1\nin/all/seed=2/arm=x%2Fy/s.txt:2\n"
    );
}

#[test]
fn a_command_is_tried_again_in_a_fresh_folder() {
    let plan = "stages: { a: { retries: RETRIES, out: o, run: 'echo try >> out/o; echo >> LAB/tries; test $(wc -l < LAB/tries) -eq 3' } }";
    let ran = Lab::with_plan(&plan.replace("RETRIES", "2")).run();
    assert_eq!(
        (ran.text("a", "o").as_str(), ran.node("a").notes["attempts"].as_str()),
        ("try\n", "3")
    );
    assert_eq!(
        Lab::with_plan(&plan.replace("RETRIES", "1")).run().error("a"),
        "`test` exited with status 1"
    );
}

#[test]
fn a_command_past_its_time_limit_fails_even_if_it_ignores_the_request_to_end() {
    let ran = Lab::with_plan(
        "stages: { a: { timeout: 300ms, run: \"trap '' TERM; echo started; sleep 600\" } }",
    )
    .run();
    assert_eq!(ran.error("a"), "it timed out after 300ms");
}

#[test]
fn an_output_that_is_not_the_commands_own_file_is_refused_or_copied() {
    let mut lab = Lab::with_plan(
        "stages:
  link: { run: ln -s LAB/source out/o, out: o }
  behind: { run: ln -s LAB out/d, out: d/source }
  pipe: { run: mkfifo out/o, out: o }
  file: { run: touch out/d, out: d/ }
  hard: { run: ln LAB/source out/o, out: o, trace: false }",
    );
    lab.write("source", "mine");
    lab.options.keep_going = true;
    let ran = lab.run();
    assert_eq!(ran.with_status(NodeStatus::Failed), ["link", "behind", "pipe", "file"]);
    assert!(ran.error("pipe").contains("neither a regular file nor a folder"));
    lab.write("source", "edited");
    lab.options.targets = vec!["hard".to_owned()];
    assert_eq!(lab.run().text("hard", "o"), "mine");
}

#[test]
fn a_tool_that_changes_while_its_stage_runs_fails_the_node() {
    let lab = Lab::with_plan("stages: { a: { tools: [./tool], run: echo newer > LAB/tool } }");
    lab.write("tool", "old");
    assert!(lab.run().error("a").contains("changed during the run"));
}

#[test]
fn a_missing_program_or_input_stops_the_run_before_it_starts() {
    for (plan, message) in [
        (
            "stages: { a: { run: x, tools: [no-such-program] } }",
            "needs the program `no-such-program`",
        ),
        ("stages: { a: { run: x, fingerprint: echo why >&2; exit 3 } }", "exit status: 3; why"),
        (
            "inputs: { d: absent }\nstages: { a: { run: x, in: { d: inputs.d } } }",
            "cannot read input `d`",
        ),
    ] {
        let error = Lab::with_plan(plan).try_run().err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_fingerprint_that_changes_while_its_stage_runs_fails_the_node() {
    let lab = Lab::with_plan(
        "stages: { a: { fingerprint: cat packages, run: echo newer > LAB/packages } }",
    );
    lab.write("packages", "old");
    assert!(lab.run().error("a").starts_with("fingerprint cat packages changed during the run"));
    assert_eq!(lab.run().executed(), ["a"]);
}

#[test]
fn a_fingerprint_that_is_never_the_same_reruns_its_stage_every_time() {
    let lab =
        Lab::with_plan("stages: { a: { fingerprint: head -c 16 /dev/urandom, run: 'true' } }");
    lab.run();
    assert_eq!(lab.run().executed(), ["a"]);
}

#[test]
fn a_name_that_a_shell_cannot_read_is_also_given_with_underscores() {
    let plan = "stages: { a: { with: { learning-rate: 1, a.b: 2, a_b: 3 }, run: echo $learning_rate $a_b > out/o, out: o } }";
    assert_eq!(Lab::with_plan(plan).run().text("a", "o"), "1 3\n");
}
