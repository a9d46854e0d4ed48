//! Ways in which pipeline tools lose or damage data.

use std::fs;

use crate::lab::{Lab, NOTHING, flip_a_byte};

const CHAIN: &str = r#"params: { n: 1 }
inputs: { data: data.txt }
stages:
  first: { in: { d: inputs.data }, run: "tr a-z A-Z < in/d > out/o", out: [o] }
  second: { in: { i: first.o }, with: { n: "${n}" }, run: 'cat in/i > out/o; echo $n >> out/o', out: [o] }
"#;

fn chain() -> Lab {
    let lab = Lab::with_plan(CHAIN);
    lab.write("data.txt", "hello\n");
    lab
}

#[test]
fn a_damaged_object_is_named_set_aside_and_made_again_when_a_node_reads_it() {
    let lab = chain();
    lab.run();
    let object = lab.object("HELLO\n");
    let digest = object.file_name().unwrap().to_str().unwrap();
    flip_a_byte(&object);
    lab.arbiter(&["show", "first.o", "--raw"]).expect(1).saying("is damaged");
    lab.arbiter(&["store", "check"]).expect(1).saying("outputs/first/o");
    let ran =
        lab.run_with(&["--set", "n=2"]).saying(&format!("object {digest} in the store is damaged"));
    assert_eq!(
        (ran.executed(), lab.output("second.o")),
        (vec!["first".into(), "second".into()], "HELLO\n2\n".into())
    );
    assert!(lab.path(".arbiter/v1/damaged").join(digest).exists());
    lab.arbiter(&["store", "check"]).expect(0);
}

#[test]
fn damage_anywhere_in_the_store_never_reaches_a_bundle() {
    let original = chain();
    let id = original.run().id();
    let listing = std::process::Command::new("find")
        .args([".arbiter", "-type", "f", "-size", "+0"])
        .current_dir(original.path("."))
        .output();
    let files = String::from_utf8(listing.unwrap().stdout).unwrap();
    assert!(files.lines().count() > 10);
    for file in files.lines() {
        let lab = Lab::empty();
        lab.copy(&original.path("."), ".");
        flip_a_byte(&lab.path(file));
        assert_eq!(lab.run_with(&["--out", "bundle"]).id(), id, "{file}");
        assert_eq!(lab.read("bundle/outputs/second/o"), "HELLO\n1\n", "{file}");
        lab.arbiter(&["audit", "bundle", "--expect", &id]).expect(0);
    }
}

#[test]
fn a_cut_short_or_deleted_object_is_made_again_by_any_run() {
    let lab = chain();
    lab.run();
    fs::remove_file(lab.object("HELLO\n")).unwrap();
    assert_eq!(lab.run().executed(), ["first"]);
    fs::remove_file(lab.object("HELLO\n")).unwrap();
    fs::write(lab.object("HELLO\n"), "HEL").unwrap();
    assert_eq!(lab.run().saying("is damaged").executed(), ["first"]);
}

#[test]
fn repairing_the_store_lets_the_next_run_remake_what_was_damaged() {
    let lab = chain();
    lab.run();
    flip_a_byte(&lab.object("HELLO\n1\n"));
    let checked = lab.arbiter(&["store", "check", "--repair", "--json"]).expect(1).json();
    assert_eq!(checked["problems"].as_array().unwrap().len(), 1);
    assert_eq!(lab.run().executed(), ["second"]);
    lab.arbiter(&["store", "check"]).expect(0);
}

#[test]
fn writing_to_an_input_or_to_a_bundle_leaves_the_store_unharmed() {
    let lab = chain();
    lab.edit("plan.yaml", "> out/o\"", "> out/o; echo vandal > in/d\"");
    lab.edit("plan.yaml", "echo $n >> out/o", "echo vandal >> in/i");
    lab.run_with(&["--out", "bundle"]);
    for file in ["bundle/inputs/data", "bundle/outputs/first/o", "bundle/report.html"] {
        lab.write(file, "edited in place");
    }
    lab.arbiter(&["store", "check"]).expect(0);
    assert_eq!((lab.read("data.txt"), lab.output("first.o")), ("hello\n".into(), "HELLO\n".into()));
}

#[test]
fn a_failure_caches_nothing_keeps_its_log_and_spares_finished_nodes() {
    for (ending, message) in
        [("echo half > out/o; exit 7", "exited with status 7"), ("exit 0", "did not write `out/o`")]
    {
        let lab = chain();
        lab.edit(
            "plan.yaml",
            "cat in/i > out/o; echo $n >> out/o",
            &format!("seq 100; echo last words >&2; {ending}"),
        );
        let failed =
            lab.start(&[]).finish().expect(1).saying(message).saying("| 100\n  | last words");
        assert!(failed.json()["run"].is_null() && !failed.stderr.contains("| 50\n"));
        assert_eq!(lab.arbiter(&["show", "second", "--log"]).expect(0).stdout.lines().count(), 101);
        assert!(!lab.object("half\n").exists());
        let again = lab.start(&[]).finish().expect(1);
        assert_eq!(
            (again.with_status("cached"), again.with_status("failed")),
            (vec!["first".into()], vec!["second".into()])
        );
    }
}

const HELD: &str = r#"inputs: { data: data.txt }
stages:
  quick: { in: { d: inputs.data }, run: "tr a-z A-Z < in/d > out/o", out: [o] }
  held:
    in: { i: quick.o }
    secrets: [LAB]
    trace: false # or the file that it waits for would be a dependency that changes under it
    run: echo >> "$LAB/started"; until test -e "$LAB/go"; do sleep 0.01; done; echo held > out/o
    out: [o]
  last: { in: { i: quick.o, j: held.o, d: inputs.data }, run: cat in/i in/j in/d > out/o, out: [o] }
"#;

/// Starts the binary, and waits until it has said `text` on standard error.
fn start_until(lab: &Lab, arguments: &[&str], text: &str) -> std::process::Child {
    let child =
        lab.command(arguments).stderr(fs::File::create(lab.path("said")).unwrap()).spawn().unwrap();
    crate::lab::wait_until(text, || lab.read("said").contains(text));
    child
}

#[test]
fn two_runs_share_a_store_and_a_node_that_both_need_runs_once() {
    let lab = Lab::with_plan(HELD);
    lab.write("data.txt", "hello\n");
    let first = lab.start(&[]);
    lab.wait_for("started");
    let second = start_until(&lab, &["run", "plan.yaml", "--json"], "another run is making held");
    lab.write("go", "");
    let second = crate::lab::Said::of(second.wait_with_output().unwrap()).expect(0);
    assert_eq!(first.finish().expect(0).id(), second.id());
    assert_eq!(lab.read("started"), "\n");
}

#[test]
fn gc_waits_for_a_run_in_progress_and_removes_nothing_that_it_needs() {
    let lab = Lab::with_plan(HELD);
    lab.write("data.txt", "hello\n");
    let run = lab.start(&[]);
    lab.wait_for("started");
    let gc = start_until(&lab, &["gc", "--keep-last", "1", "--unfinished"], "waiting for another");
    lab.write("go", "");
    assert_eq!(run.finish().expect(0).executed(), ["quick", "held", "last"]);
    assert!(gc.wait_with_output().unwrap().status.success());
    lab.arbiter(&["audit"]).expect(0);
    assert_eq!(lab.run().executed(), NOTHING);
}

#[test]
fn gc_in_one_project_keeps_what_another_project_needs() {
    let (mine, theirs) = (chain(), chain());
    theirs.write("data.txt", "theirs\n");
    let store = mine.path(".arbiter");
    let shared = ["--store", store.to_str().unwrap()];
    theirs.run_with(&shared);
    let old = mine.run().id();
    mine.run_with(&["--set", "n=2"]);
    let dry = mine.arbiter(&["gc", "--keep-last", "1", "--dry-run", "--json"]).expect(0).json();
    assert_eq!(
        (&dry["runs"][0], &dry["nodes"], &dry["objects"]),
        (&old.into(), &1.into(), &1.into())
    );
    assert!(mine.object("HELLO\n1\n").exists());
    assert_eq!(
        mine.arbiter(&["gc", "--keep-last", "1", "--json"]).expect(0).json()["bytes"],
        dry["bytes"]
    );
    assert!(!mine.object("HELLO\n1\n").exists());
    mine.arbiter(&["store", "check"]).expect(0);
    assert_eq!(theirs.run_with(&shared).executed(), NOTHING);
    assert_eq!(mine.run().executed(), ["second"]);
}

#[test]
fn gc_keeps_the_finished_nodes_of_a_failed_run_unless_told_otherwise() {
    let lab = chain();
    lab.edit("plan.yaml", "echo $n >> out/o", "false");
    lab.start(&[]).finish().expect(1);
    lab.arbiter(&["gc"]).expect(0);
    assert_eq!(lab.start(&[]).finish().executed(), NOTHING);
    lab.arbiter(&["gc", "--unfinished"]).expect(0);
    assert_eq!(lab.start(&[]).finish().executed(), ["first"]);
}

#[test]
fn a_folder_comes_back_as_it_was() {
    let lab = Lab::with_plan(
        r#"stages:
  make:
    run: |
      mkdir -p out/d/empty out/d/deep; cd out/d
      echo 'echo ran' > tool; chmod +x tool; echo text > 'deep/a b'
      ln -s nowhere dangling; ln -s ../tool deep/up
    out: [d/]
  use:
    in: { d: make.d }
    run: |
      cd in/d
      { test -d empty && test ! -x 'deep/a b' && readlink dangling && ./deep/up; } > ../../out/o
    out: [o]"#,
    );
    lab.run_with(&["--out", "bundle"]);
    assert_eq!(
        (lab.output("use.o"), lab.read("bundle/outputs/make/d/deep/a b")),
        ("nowhere\nran\n".into(), "text\n".into())
    );
    lab.arbiter(&["audit", "bundle"]).expect(0);
}

#[test]
fn a_link_out_of_a_folder_is_refused_by_name() {
    for link in ["ln -s /etc/hostname way", "ln -s ../../in way", "ln -s . here; ln -s here/.. way"]
    {
        let lab = Lab::with_plan(&format!(
            "stages: {{ a: {{ run: 'mkdir out/d; cd out/d; {link}', out: [d] }} }}"
        ));
        lab.start(&[])
            .finish()
            .expect(1)
            .saying("output `d` is refused: `way` is a link out of the folder");
    }
}
