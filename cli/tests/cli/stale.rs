//! Ways in which pipeline tools serve stale results or record false provenance.

use std::fs::File;
use std::time::{Duration, SystemTime};

use arbiter_artifacts::Digest;
use serde_json::Value;

use crate::lab::{Lab, NOTHING, Said, flip_a_byte};

const COUNT_AND_REPORT: &str = r#"params: { label: letters }
inputs: { data: data.txt }
stages:
  count:
    in: { data: inputs.data }
    run: wc -c < in/data | tr -d ' ' > out/n
    out: [n]
  report:
    in: { n: count.n }
    with: { label: "${label}", order: [a, b], unused: 1 }
    run: echo "$(cat in/n) $label" > out/line
    out: [line]
"#;

fn counting() -> Lab {
    let lab = Lab::with_plan(COUNT_AND_REPORT);
    lab.write("data.txt", "abcd");
    lab
}

#[test]
fn an_input_changed_behind_its_size_and_time_reruns() {
    // Once while the file is too fresh for its digest to be remembered, and once when it is not.
    for age in [0, 400] {
        let lab = counting();
        std::thread::sleep(Duration::from_millis(age));
        lab.run();
        flip_a_byte(&lab.path("data.txt"));
        assert_eq!(lab.run().executed(), ["count"]);
    }
}

#[test]
fn touching_an_input_or_copying_the_project_reruns_nothing() {
    let lab = counting();
    let id = lab.run().id();
    File::open(lab.path("data.txt"))
        .unwrap()
        .set_modified(SystemTime::now() + Duration::from_secs(9))
        .unwrap();
    assert_eq!(lab.run().executed(), NOTHING);
    let elsewhere = Lab::empty();
    elsewhere.copy(&lab.path("."), ".");
    let ran = elsewhere.run();
    assert_eq!((ran.executed(), ran.id()), (vec![], id));
}

#[test]
fn a_rerun_that_gives_the_same_bytes_stops_there() {
    let lab = counting();
    lab.run();
    lab.write("data.txt", "wxyz");
    assert_eq!(lab.run().with_status("cached"), ["report"]);
}

#[test]
fn a_script_edited_during_the_run_is_seen_by_the_next_run_only() {
    let lab = Lab::with_plan(
        r#"inputs: { script: script.sh }
stages:
  editor: { secrets: [LAB], in: { s: inputs.script }, run: 'echo "echo new" > "$LAB/script.sh"; touch out/done', out: [done] }
  user: { in: { s: inputs.script, after: editor.done }, run: sh in/s > out/said, out: [said] }"#,
    );
    lab.write("script.sh", "echo old\n");
    lab.run_with(&["--out", "bundle"]);
    let manifest: Value = serde_json::from_str(&lab.read("bundle/manifest.json")).unwrap();
    assert_eq!(manifest["inputs"]["script"]["digest"], Digest::of(b"echo old\n").to_string());
    assert_eq!(
        (lab.read("bundle/inputs/script"), lab.output("user.said")),
        ("echo old\n".into(), "old\n".into())
    );
    lab.run();
    assert_eq!(lab.output("user.said"), "new\n");
}

#[test]
fn an_undeclared_helper_is_not_there_and_a_whole_folder_can_be_declared() {
    let lab = Lab::with_plan(
        "inputs: { code: src/main.sh }\nstages:\n  a: { in: { src/main.sh: inputs.code }, run: sh in/src/main.sh > out/o, out: [o] }",
    );
    lab.write("src/main.sh", ". \"$(dirname \"$0\")/helper.sh\"\n");
    lab.write("src/helper.sh", "echo one\n");
    lab.start(&[]).finish().expect(1).saying("helper.sh");
    lab.edit("plan.yaml", "code: src/main.sh", "code: src");
    lab.edit("plan.yaml", "src/main.sh: inputs", "src: inputs");
    lab.run();
    lab.write("src/__pycache__/litter.pyc", "");
    assert_eq!(lab.run().executed(), NOTHING);
    lab.write("src/helper.sh", "echo two\n");
    assert_eq!((lab.run().executed(), lab.output("a.o")), (vec!["a".into()], "two\n".into()));
}

#[test]
fn an_upgraded_program_or_library_reruns_what_declares_it() {
    let lab = Lab::with_plan(
        "stages:
  tool: { tools: [greet], run: greet > out/o, out: [o] }
  listed: { fingerprint: cat packages.txt, run: echo listed }
  on_stderr: { fingerprint: [cat packages.txt >&2], run: echo on stderr }",
    );
    lab.write_program("bin/greet", "echo v1");
    lab.write("packages.txt", "numpy 1");
    lab.run();
    lab.write_program("bin/greet", "echo v2");
    assert_eq!((lab.run().executed(), lab.output("tool.o")), (vec!["tool".into()], "v2\n".into()));
    lab.write("packages.txt", "numpy 2");
    assert_eq!(lab.run().executed(), ["listed", "on_stderr"]);
}

#[test]
fn a_variable_is_in_the_key_by_digest_and_a_secret_by_name_alone() {
    let lab = Lab::with_plan(
        r#"stages: { a: { env: [MODE], secrets: [TOKEN], run: 'echo "token $TOKEN"; echo "${#MODE} ${#TOKEN} ${OTHER-unset}" > out/o', out: [o] } }"#,
    );
    let run = |variables: &[(&str, &str)]| {
        let mut command = lab.command(&["run", "plan.yaml", "--json", "--out", "bundle"]);
        Said::of(command.envs(variables.iter().copied()).env("OTHER", "leaked").output().unwrap())
    };
    run(&[("MODE", "hasty")]).expect(1).saying("needs the secret `TOKEN`");
    run(&[("MODE", "hasty"), ("TOKEN", "swordfish")]).expect(0);
    assert_eq!(
        (lab.output("a.o"), lab.arbiter(&["show", "a", "--log"]).stdout),
        ("5 9 unset\n".into(), "token ***\n".into())
    );
    let search = std::process::Command::new("grep")
        .args(["-rlE", "swordfish|hasty"])
        .arg(lab.path("."))
        .output()
        .unwrap();
    assert_eq!(Said::of(search).expect(1).stdout, "");
    assert_eq!(run(&[("MODE", "hasty"), ("TOKEN", "rotated")]).executed(), NOTHING);
    assert_eq!(run(&[("MODE", ""), ("TOKEN", "rotated")]).executed(), ["a"]);
    assert_eq!(run(&[("TOKEN", "rotated")]).executed(), ["a"]);
}

#[test]
fn a_parameter_changed_back_reuses_the_first_result() {
    let lab = counting();
    let first = lab.run().id();
    assert_eq!(lab.run_with(&["--set", "label=bytes"]).executed(), ["report"]);
    let back = lab.run();
    assert_eq!(
        (back.executed(), back.id(), lab.output("report.line")),
        (vec![], first, "4 letters\n".into())
    );
}

#[test]
fn meaning_changes_a_key_and_layout_does_not() {
    for (from, to, reruns) in [
        ("unused: 1", "unused: 2", true),
        ("unused: 1", "unused: '1'", true),
        ("unused: 1", "unused: 1.0", true),
        (", unused: 1", "", true),
        ("[a, b]", "[b, a]", true),
        ("order: [a, b], unused: 1", "unused: 1, order: ['a', \"b\"]", false),
        ("unused: 1", "unused: 0x1", true),
        ("  report:\n", "  # A remark.\n  renamed:\n    cores: 2\n    timeout: 1h\n", false),
    ] {
        let lab = counting();
        lab.run();
        lab.edit("plan.yaml", from, to);
        assert_eq!(lab.run().executed().len(), usize::from(reruns), "{from} -> {to}");
    }
}

#[test]
fn a_new_matrix_value_runs_only_its_cells_and_what_gathers_them() {
    let lab = Lab::with_plan(
        "stages:
  draw: { matrix: { seed: [1, 2] }, run: echo $seed > out/o, out: [o] }
  copy: { in: { i: draw.o }, run: cp in/i out/o, out: [o] }
  all: { gather: { i: copy.o }, run: cat in/i/*/o > out/o, out: [o] }",
    );
    lab.run();
    lab.edit("plan.yaml", "[1, 2]", "[3, 1, 2]");
    assert_eq!(lab.run().executed(), ["draw[seed=3]", "copy[seed=3]", "all"]);
}

#[test]
fn forcing_a_random_node_makes_a_new_run_and_spares_the_old() {
    let lab =
        Lab::with_plan("stages: { dice: { run: head -c 16 /dev/urandom > out/o, out: [o] } }");
    let (old, new) = (lab.run().id(), lab.run_with(&["--force"]).id());
    assert_ne!(old, new);
    assert_eq!(lab.run().id(), new);
    lab.arbiter(&["gc"]).expect(0);
    lab.arbiter(&["audit", &old, "--expect", &old]).expect(0);
    lab.arbiter(&["diff", &old, &new]).expect(0).saying("not deterministic");
}
