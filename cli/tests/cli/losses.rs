//! Arbiter removes or replaces only what it made and can make again.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::lab::{Lab, Said};

const PLAN: &str = "params: { n: 1 }
inputs: { data: data }
stages:
  clean: { in: { d: inputs.data }, run: 'sort in/d > out/rows', out: [rows] }
  fit: { in: { r: clean.rows }, with: { n: '${n}' }, run: 'echo model $n > out/model', out: [model] }";

fn lab() -> Lab {
    let lab = Lab::with_plan(PLAN);
    lab.write("data", "b\na\n");
    lab.write("other.yaml", "stages: { a: { run: 'echo other > out/o', out: [o] } }");
    lab
}

fn runs(lab: &Lab) -> Vec<Value> {
    let listed = lab.call("runs --json").expect(0).json();
    listed["runs"].as_array().unwrap().iter().map(|it| it["run"].clone()).collect()
}

#[test]
fn a_folder_that_is_no_store_is_refused_by_every_command() {
    let lab = lab();
    lab.write("work/v1/runs/exp1/model.pt", "weights");
    lab.write(&format!("blobs/v1/objects/{}", "a".repeat(64)), "weights");
    lab.write("notes/todo.txt", "write");
    let before = lab.files("");
    for command in ["gc", "gc --dry-run", "store check --repair", "run plan.yaml"] {
        lab.call(&format!("{command} --store work")).expect(2).saying("work/v1/runs/exp1");
        lab.call(&format!("{command} --store blobs")).expect(2).saying("this is no store");
    }
    lab.call("gc --store notes").expect(2).saying("notes is no store");
    assert!(lab.files("") == before && !lab.path("notes/v1").exists());
}

#[test]
fn a_users_files_in_a_store_stay_and_are_named() {
    let lab = lab();
    let id = lab.run().id();
    let mine = ["runs/exp1/model.pt", "tmp/x", "logs/train.log", "records/mine", "damaged/a"];
    let mine = mine.map(str::to_owned).into_iter().chain([format!("runs/{id}/notes.txt")]);
    let mine = Vec::from_iter(mine.map(|name| format!(".arbiter/v1/{name}")));
    mine.iter().for_each(|name| lab.write(name, "mine"));
    lab.call("store check --repair").expect(0);
    lab.call("gc --keep-last 0 --unfinished").expect(0).saying("runs/exp1, so it stays");
    assert!(mine.iter().all(|name| lab.read(name) == "mine"));
    assert!(runs(&lab).is_empty() && !lab.object("model 1\n").exists());
}

#[test]
fn a_store_that_a_copy_left_without_its_empty_and_hidden_files_is_still_one() {
    let lab = lab();
    lab.run();
    ["lock", ".gitignore"]
        .iter()
        .for_each(|it| fs::remove_file(lab.path(".arbiter/v1").join(it)).unwrap());
    fs::remove_dir(lab.path(".arbiter/v1/tmp")).unwrap();
    assert!(lab.run().executed().is_empty());
}

#[test]
fn a_folder_that_is_no_cache_is_not_pushed_to() {
    let lab = lab();
    lab.run();
    for file in ["a/v1/latest", "b/v1/cache", "c/v1/runs/exp1/plan.yaml"] {
        lab.write(file, "mine");
        lab.call(&format!("push --force --remote {}", &file[..1])).expect(2).saying(&file[2..]);
        assert_eq!(lab.files(&file[..1]), [(file.to_owned(), b"mine".to_vec())].into());
    }
}

#[test]
fn a_bundle_is_replaced_only_if_the_store_can_make_it_again() {
    for out in ["study", "study.zip"] {
        let lab = lab();
        let call = |line: &str| lab.call(&format!("{line} --out {out}"));
        call("run plan.yaml").expect(0);
        call("run plan.yaml --set n=2").expect(0);
        let before = lab.files(out);
        call("run other.yaml --force").expect(2).saying(out).saying("--overwrite");
        lab.call("run plan.yaml --set n=3").expect(0);
        lab.call("gc --keep-last 1").expect(0);
        call("export").expect(2).saying("only copy");
        call("run plan.yaml --store new").expect(2).saying("only copy");
        assert!(lab.files(out) == before);
        // The same run, made elsewhere, loses nothing.
        call("run plan.yaml --set n=2 --store third").expect(0);
        let id = call("run other.yaml --overwrite --json").expect(0).id();
        lab.call(&format!("audit {out} --expect {id}")).expect(0);
    }
}

#[test]
fn an_edit_inside_a_bundle_is_not_lost_and_other_files_never_are() {
    let lab = lab();
    lab.call("run plan.yaml --out study").expect(0);
    lab.write("study/outputs/fit/model", "tuned by hand");
    lab.call("export --out study").expect(2).saying("`outputs/fit/model` was edited");
    lab.call("export --out study --overwrite").expect(0);
    lab.write("study/paper.tex", "mine");
    lab.call("export --out study --overwrite").expect(2).saying("paper.tex");
    lab.call("run plan.yaml --out . --overwrite").expect(2);
    assert_eq!([lab.read("study/paper.tex"), lab.read("plan.yaml")], ["mine", PLAN]);
}

#[test]
fn junit_and_locks_replace_only_their_own_kind() {
    let lab = lab();
    lab.call("run plan.yaml --out a.zip").expect(0);
    let before = lab.files("a.zip");
    lab.call("audit --junit a.zip a.zip").expect(2).saying("a.zip is not replaced");
    lab.call("freeze plan.yaml --lock a.zip --force").expect(2).saying("--overwrite");
    assert!(lab.files("a.zip") == before);
    lab.call("audit --junit audit.xml").expect(0);
    lab.call("audit a.zip --junit audit.xml").expect(0);
    assert!(lab.read("audit.xml").contains("a.zip"));
    lab.call("audit --junit data --overwrite").expect(0);
    assert!(lab.read("data").contains("<testsuites"));
}

#[test]
fn gc_keeps_the_latest_whole_run_behind_a_partial_one() {
    let lab = lab();
    lab.run_with(&["--set", "n=0"]);
    let (whole, partial) = (lab.run().id(), lab.run_with(&["clean"]).id());
    lab.call("gc --keep-last 1").expect(0);
    assert_eq!(runs(&lab), [partial, whole]);
    assert!(lab.object("model 1\n").exists() && !lab.object("model 0\n").exists());
}

#[test]
fn no_clock_decides_which_run_is_the_latest_and_none_goes_unlisted() {
    let lab = lab();
    let first = lab.run().id();
    let (name, bytes) = lab.files(".arbiter/v1/history").pop_first().unwrap();
    let mut visit: Value = arbiter_store::open_sealed(&bytes).unwrap();
    visit["finished"]["secs_since_epoch"] = json!(4_000_000_000_u64);
    fs::write(lab.path(&name), arbiter_store::seal(&visit)).unwrap();
    let second = lab.run_with(&["--set", "n=2"]).id();
    assert_eq!(runs(&lab), [&*second, &*first]);
    fs::remove_file(lab.path(&name)).unwrap();
    assert_eq!(runs(&lab), [second, first]);
    lab.call("gc --keep-last 0").expect(0).saying("2 runs");
}

/// The folder that a failed run names.
fn kept(said: &Said) -> String {
    said.json()["nodes"][0]["error"]["kept"].as_str().unwrap().to_owned()
}

#[test]
fn what_a_command_wrote_is_kept_however_it_fails_until_it_succeeds() {
    for (ending, more) in [
        ("exit 3", ""),
        ("touch out/summery", ""),
        ("sleep 600", "timeout: 1s,"),
        ("mkdir out/summary; ln -s /etc out/summary/link", ""),
    ] {
        let lab = Lab::with_plan(&format!(
            "inputs: {{ data: data }}
stages: {{ fit: {{ in: {{ d: inputs.data }}, {more} out: [model, summary], run: 'echo weights > out/model; {ending}' }} }}"
        ));
        lab.write("data", "rows");
        let first =
            kept(&lab.start(&[]).finish().expect(1).saying("its files: .arbiter/v1/attempts/"));
        let second = kept(&lab.start(&[]).finish().expect(1).saying(&first));
        lab.call("gc").expect(0).saying("--unfinished removes 2 folders");
        for folder in [&first, &second] {
            assert_eq!(lab.read(&format!("{folder}/out/model")), "weights\n");
            assert!(!lab.path(&format!("{folder}/in/d")).exists());
        }
        lab.edit("plan.yaml", ending, "touch out/summary");
        lab.run();
        assert!(lab.files(".arbiter/v1/attempts").is_empty());
    }
}

#[test]
fn what_an_interrupted_command_wrote_is_kept_even_after_kill_9() {
    let lab = Lab::with_plan(
        r#"stages: { fit: { secrets: [LAB], run: 'echo weights > step-9.pt; touch "$LAB/ready"; sleep 600' } }"#,
    );
    for (signal, times) in [(Signal::KILL, 0), (Signal::INT, 2)] {
        let run = lab.start(&[]);
        lab.wait_for("ready");
        run.signal(signal);
        assert_eq!(run.finish().stderr.matches("is kept in").count(), times);
        fs::remove_file(lab.path("ready")).unwrap();
    }
    let files = lab.files(".arbiter/v1/attempts");
    assert_eq!(files.values().filter(|bytes| *bytes == b"weights\n").count(), 2);
    lab.call("gc --unfinished").expect(0);
    assert!(lab.files(".arbiter/v1/attempts").is_empty());
}

#[test]
fn an_undeclared_output_is_kept_and_named() {
    let lab = Lab::with_plan(
        "stages: { fit: { run: 'mkdir out/a; echo 1 > out/a/o; echo weights > out/a/model.pt', out: [a/o] } }",
    );
    lab.run().saying("undeclared `out/a/model.pt`: kept in");
    lab.run_with(&["--force"]);
    let files = lab.files(".arbiter/v1/attempts");
    assert_eq!(Vec::from_iter(files.values()), [b"weights\n"; 2]);
}

#[test]
fn what_enters_a_shared_store_gets_its_permissions() {
    let lab = lab();
    lab.edit("plan.yaml", "echo model", "umask 077; echo model");
    lab.call("run other.yaml").expect(0);
    fs::set_permissions(lab.path(".arbiter/v1"), fs::Permissions::from_mode(0o770)).unwrap();
    fs::set_permissions(lab.path("data"), fs::Permissions::from_mode(0o600)).unwrap();
    let id = lab.run().id();
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([lab.object("model 1\n"), lab.object("b\na\n")].map(mode), [0o440; 2]);
    let run = lab.path(".arbiter/v1/runs").join(id);
    assert_eq!([run.join("index"), run].map(mode), [0o660, 0o770]);
}

#[test]
fn only_wrong_bytes_are_damage() {
    let lab = lab();
    let id = lab.run().id();
    let record = lab.files(".arbiter/v1/records").pop_first().unwrap().0;
    let manifest = format!(".arbiter/v1/runs/{id}/manifest.json");
    for file in [lab.object("model 1\n"), lab.path(&record), lab.path(&manifest)] {
        // A link to itself cannot be read even by root.
        fs::rename(&file, lab.path("aside")).unwrap();
        symlink(&file, &file).unwrap();
        lab.call("store check --repair").expect(3).saying("not checked").saying("0 problems");
        lab.call("gc");
        assert!(file.is_symlink());
        fs::rename(lab.path("aside"), &file).unwrap();
    }
    lab.call(&format!("audit --expect {id}")).expect(0);
}
