//! A co-author's way from a bundle to a run of their own.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::lab::{Lab, NOTHING, Said, flip_a_byte, repository};
use crate::server::changing;

const PLAN: &str = r#"
params: { factor: 2, label: plain, rate: 0.5 }
inputs: { data: data/numbers.txt, code: code }
stages:
  first:
    in: { data: inputs.data, code: inputs.code }
    with: { rate: "${rate}" }
    run: in/code/latest in/data > out/copy; echo "$rate" >> out/copy
    out: [copy]
  middle:
    in: { copy: first.copy }
    with: { factor: "${factor}" }
    run: cat in/copy > out/scaled; echo $((factor / 2)) >> out/scaled
    out: [scaled]
  last:
    in: { scaled: middle.scaled }
    with: { label: "${label}" }
    run: echo "$label" | cat - in/scaled > out/text; echo '{"lines":1}' > out/metrics.json
    out: [text, metrics.json]
"#;

fn author() -> Lab {
    let lab = Lab::with_plan(PLAN);
    lab.write("data/numbers.txt", "1 2 3\n");
    lab.write_program("code/copy.sh", "cat \"$1\"");
    symlink("copy.sh", lab.path("code/latest")).unwrap();
    fs::create_dir(lab.path("code/empty")).unwrap();
    lab
}

/// A lab in which the author's bundle has been checked out into `work`.
fn co_author(author: &Lab) -> Lab {
    let lab = Lab::empty();
    lab.copy(&author.path("study.zip"), "study.zip");
    lab.call("checkout study.zip work").expect(0);
    lab
}

/// The same for the run with these arguments, and its id.
fn published(author: &Lab, arguments: &[&str]) -> (Lab, String) {
    let id = author.run_with(&[arguments, &["--out", "study.zip"]].concat()).id();
    (co_author(author), id)
}

fn call(lab: &Lab, line: &str) -> Said {
    lab.call_in("work", line, &[])
}

#[track_caller]
fn run(lab: &Lab, arguments: &str) -> Said {
    call(lab, &format!("run plan.yaml --json {arguments}")).expect(0)
}

#[track_caller]
fn assert_repeats(lab: &Lab, id: &str) {
    let said = run(lab, "");
    assert_eq!((said.executed(), said.id()), (Vec::new(), id.to_owned()), "{}", said.stderr);
}

#[test]
fn a_checkout_runs_nothing_and_gives_the_authors_run_with_the_authors_overrides() {
    let set = ["--set", "factor=4", "--set", "label=3.10", "--set", "rate=1e-3"];
    let (lab, id) = published(&author(), &set);
    assert_eq!(lab.read("work/plan.yaml"), PLAN);
    assert_eq!(fs::read_link(lab.path("work/code/latest")).unwrap().to_str(), Some("copy.sh"));
    assert!(lab.path("work/code/empty").is_dir() && !lab.path(".arbiter").exists());
    call(&lab, "status plan.yaml").saying("all cached").saying("imported from run");
    assert_repeats(&lab, &id);
    run(&lab, "").saying("--set factor=4").saying("3 of 3 nodes are imported");
    let elsewhere = lab.call_in("work", "run plan.yaml --json", &[("ARBITER_STORE", "../usual")]);
    assert_eq!((elsewhere.executed(), lab.path("usual").exists()), (Vec::new(), false));

    let afresh = run(&lab, "--store fresh");
    assert_eq!((afresh.executed().len(), afresh.id()), (3, id));
}

#[test]
fn a_checkout_runs_nothing_when_its_plan_is_named_from_another_folder() {
    let (lab, id) = published(&author(), &[]);
    for (folder, plan) in [(".", "work"), (".", "work/plan.yaml"), ("work/code", "../plan.yaml")] {
        let line = format!("run {plan} --json");
        let said = lab.call_in(folder, &line, &[("ARBITER_STORE", "usual")]).expect(0);
        assert_eq!((said.executed(), said.id()), (Vec::new(), id.clone()));
        said.saying("has its own store");
    }
    assert!(!lab.path("usual").exists() && !lab.path(".arbiter").exists());
    assert!(!call(&lab, "run .").expect(0).stderr.contains("has its own store"));
}

#[test]
fn a_change_reruns_only_what_follows_from_it_and_gives_the_run_that_the_author_would_get() {
    let author = author();
    let (lab, id) = published(&author, &["--set", "factor=4"]);
    let changed = run(&lab, "--set label=bold --out ../mine");
    assert_eq!(changed.executed(), ["last"]);
    assert_eq!(changed.id(), author.run_with(&["--set", "factor=4", "--set", "label=bold"]).id());
    assert!(lab.read("mine/environment.json").contains("middle"));
    lab.call("audit mine").expect(0).saying("came from another bundle");

    // Five halves are two, as four halves were.
    assert_eq!(run(&lab, "--set factor=5").executed(), ["middle"]);
    assert_repeats(&lab, &id);
    lab.edit("work/plan.yaml", "factor: 2", "factor: 8");
    assert_eq!(run(&lab, "").executed(), ["middle", "last"]);
    assert_eq!(call(&lab, "show middle.scaled --raw").stdout, "1 2 3\n0.5\n4\n");
    lab.write("work/data/numbers.txt", "4\n");
    assert_eq!(run(&lab, "").executed(), ["first", "middle", "last"]);
}

#[test]
fn the_authors_programs_fingerprints_and_variables_are_not_needed_until_a_node_must_run() {
    let author = Lab::with_plan(
        "params: { n: 1 }\nstages:\n  \
         a: { run: rare > out/o, out: [o], tools: [rare], env: [MODE], fingerprint: touch touched }\n  \
         b: { run: cat in/o > out/o, in: { o: a.o }, out: [o], with: { n: '${n}' } }",
    );
    author.write_program("bin/rare", "echo \"$MODE\"");
    let id = author.call_with("run plan.yaml --json --out study.zip", &[("MODE", "x")]).id();
    let lab = co_author(&author);
    assert_repeats(&lab, &id);
    assert_eq!(run(&lab, "--set n=2").executed(), ["b"]);
    assert!(!lab.path("work/touched").exists());
    call(&lab, "run plan.yaml --force").expect(2).saying("needs the program `rare`");

    lab.write_program("bin/rare", "echo \"$MODE\" here");
    let with_mode = |mode| lab.call_in("work", "run plan.yaml --json", &[("MODE", mode)]);
    assert_eq!(with_mode("x").executed(), NOTHING);
    assert_eq!(with_mode("y").executed(), ["a", "b"]);
}

#[test]
fn imported_results_are_marked_wherever_they_go_until_they_are_computed_here() {
    let (lab, id) = published(&author(), &[]);
    let imported = || call(&lab, "runs --json").json()["runs"][0]["imported"].clone();
    assert_eq!(imported(), 3);
    call(&lab, "show").saying("imported from someone else's bundle");
    call(&lab, "export --out ../again").expect(0).saying("came from someone else's bundle");
    let receipt: Value = serde_json::from_str(&lab.read("again/receipt.json")).unwrap();
    assert_eq!(receipt["nodes"][0]["notes"]["imported"], format!("from run {}", &id[..12]));
    call(&lab, "push --remote ../cache").expect(2).saying("someone else's bundle");
    assert!(lab.files("cache").is_empty());
    call(&lab, "push --imported --remote ../cache").expect(0);

    lab.copy(&lab.path("work/plan.yaml"), "work/other.yaml");
    assert_eq!(call(&lab, "status other.yaml --json").with_status("cached"), NOTHING);

    assert_eq!(run(&lab, "middle --force").executed(), ["middle"]);
    assert_eq!(run(&lab, "").json()["nodes"][1]["notes"], Value::Null);
    let forced = run(&lab, "--force");
    assert_eq!((forced.executed().len(), forced.id(), imported()), (3, id.clone(), json!(0)));
    assert_repeats(&lab, &id);
    call(&lab, "push --remote ../cache").expect(0);
}

#[test]
fn the_bundles_run_outlives_gc_and_a_damaged_result_is_made_again() {
    let (lab, id) = published(&author(), &[]);
    run(&lab, "--set label=a");
    call(&lab, "gc --keep-last 1").expect(0);
    assert_repeats(&lab, &id);
    let copy = arbiter_artifacts::Digest::of(b"1 2 3\n0.5\n");
    flip_a_byte(&lab.path(&format!("work/.arbiter/v1/objects/{copy}")));
    assert_eq!(run(&lab, "--set factor=6").executed(), ["first", "middle", "last"]);
}

#[test]
fn inputs_from_anywhere_land_inside_the_folder() {
    let (author, (server, _)) = (Lab::empty(), changing(b"served"));
    let files = ["outside.txt", "fixed.txt", "p/.hidden", "p/d/x", "p/d/e/y", "p/inputs", "big"];
    files.iter().for_each(|name| author.write(name, name));
    let sources = [
        ("up", "../outside.txt".to_owned()),
        ("absolute", author.path("fixed.txt").display().to_string()),
        ("hidden", ".hidden".to_owned()),
        ("all", ".".to_owned()),
        ("itself", "plan.yaml".to_owned()),
        ("folder", "./d/".to_owned()),
        ("inner", "d/e".to_owned()),
        ("swapped", "d/x".to_owned()),
        ("in_the_way", "inputs".to_owned()),
        ("given", "null".to_owned()),
        ("served", server.address("/a")),
    ];
    let inputs = sources.iter().map(|(name, source)| format!("  {name}: {source}\n"));
    let reads = sources.iter().map(|(name, _)| format!("{name}: inputs.{name}, "));
    let (inputs, reads) = (String::from_iter(inputs), String::from_iter(reads));
    author.write(
        "p/plan.yaml",
        &format!(
            "inputs:\n{inputs}stages:\n  a: {{ in: {{ {reads} }}, run: ls in > out/o, out: o }}"
        ),
    );
    let line = "run p/plan.yaml --input swapped=big --input given=big --json --out study.zip";
    let id = author.call(line).expect(0).id();
    let (lab, requests) = (co_author(&author), server.requests().len());
    assert!(lab.files("").keys().all(|name| name.starts_with("work/") || name == "study.zip"));
    assert!(!lab.path("work/.hidden").exists());
    assert_eq!(lab.read("work/d/e/y"), "p/d/e/y");
    drop(author);
    assert_repeats(&lab, &id);
    assert_eq!(run(&lab, "--force").id(), id);
    let file: Value = serde_json::from_str(&lab.read("work/plan.checkout")).unwrap();
    lab.write(&format!("work/{}", file["inputs"]["up"]["path"].as_str().unwrap()), "edited");
    run(&lab, "--out ../mine");
    let manifest: Value = serde_json::from_str(&lab.read("mine/manifest.json")).unwrap();
    assert_eq!(manifest["swapped"], json!(["swapped", "up"]));
    assert_eq!(server.requests().len(), requests);
}

#[test]
fn an_input_by_reference_is_downloaded_only_for_a_node_that_must_read_it() {
    let (server, _) = changing(b"1 2 3\n");
    let (url, pin) = (server.address("/data"), arbiter_artifacts::Digest::of(b"1 2 3\n"));
    let author = author();
    let source = format!("{{ url: '{url}', blake3: '{pin}', bundle: reference }}");
    author.edit("plan.yaml", "data/numbers.txt", &source);
    let ((lab, id), requests) = (published(&author, &[]), server.requests().len());
    assert_repeats(&lab, &id);
    assert_eq!(run(&lab, "--set label=b --out ../mine").executed(), ["last"]);
    for line in ["audit ../mine", "audit", "store check", "export --out ../again"] {
        call(&lab, line).expect(0);
    }
    assert_eq!(server.requests().len(), requests);
    assert_eq!(run(&lab, "--set rate=1").executed(), ["first", "middle", "last"]);
    assert!(server.requests().len() > requests);
}

#[test]
fn withheld_files_are_missed_only_by_a_node_that_must_read_them() {
    let author = author();
    let id = author.run().id();
    let withhold = "--withhold data --withhold first --keep code --keep middle --keep last";
    author.call(&format!("export --out study.zip {withhold} --derived keep")).expect(0);
    let lab = co_author(&author);
    assert_repeats(&lab, &id);
    call(&lab, "store check").expect(0);
    assert_eq!(run(&lab, "--set label=b --out ../mine").executed(), ["last"]);
    lab.call("audit mine --level bytes").expect(3).saying("withheld");
    call(&lab, "run plan.yaml --set factor=8").expect(2).saying("which the bundle withholds");

    lab.write("work/data/numbers.txt", "1 2 3\n");
    assert_repeats(&lab, &id);
    assert_eq!(run(&lab, "--set factor=8").executed(), ["first", "middle", "last"]);
}

#[test]
fn a_bundle_without_its_summary_or_some_files_of_a_folder_gives_its_run_too() {
    let author = author();
    author.write("code/private.txt", "mine");
    let id = author.run().id();
    let withhold = "--withhold inputs/code/private.txt --withhold summary.json --derived keep";
    author.call(&format!("export --out study.zip {withhold}")).expect(0);
    let lab = co_author(&author);
    assert!(lab.path("work/code/copy.sh").exists() && !lab.path("work/code/private.txt").exists());
    assert_repeats(&lab, &id);
    call(&lab, "runs").saying("withheld");
    call(&lab, "export --out ../again").expect(0);
    assert!(!lab.path("again/summary.json").exists());

    lab.write("work/code/new.txt", "added");
    call(&lab, "run plan.yaml").expect(2).saying("lacks `private.txt`");
    assert_eq!(run(&lab, "--input code=code").executed(), ["first"]);
    lab.write("work/code/private.txt", "another");
    assert_eq!(run(&lab, "").executed(), ["first"]);
}

#[test]
fn a_download_that_is_not_what_the_author_had_is_named() {
    let (server, replace) = changing(b"1 2 3\n");
    let author = author();
    author.edit("plan.yaml", "data/numbers.txt", &format!("'{}'", server.address("/data")));
    author.run();
    author.call("export --out study.zip --withhold data --derived keep").expect(0);
    let lab = co_author(&author);
    replace(b"4 5 6\n");
    run(&lab, "--set rate=1").saying("input `data` is not the author's");
}

#[test]
fn a_partial_run_and_a_frozen_one_keep_their_ids() {
    let author = author();
    let (lab, id) = published(&author, &["middle"]);
    assert_repeats(&lab, &id);
    assert_eq!(run(&lab, "last").executed(), ["last"]);

    author.call("freeze plan.yaml").expect(0);
    let (lab, id) = published(&author, &["--frozen"]);
    assert_repeats(&lab, &id);
    assert_eq!(run(&lab, "--frozen").id(), id);
    call(&lab, "run plan.yaml --frozen --set factor=4").expect(2).saying("factor");
    assert_eq!(run(&lab, "--frozen --force").id(), id);
}

#[test]
fn a_released_bundle_gives_its_run_until_something_changes_and_then_todays_results() {
    let (lab, fixtures) = (Lab::empty(), repository().join("cli/tests/fixtures"));
    lab.copy(&fixtures.join("format-1/bundle.zip"), "study.zip");
    lab.call("checkout study.zip work").expect(0);
    let id = fs::read_to_string(fixtures.join("format-1/run-id")).unwrap();
    assert_repeats(&lab, id.trim());
    call(&lab, "run plan.yaml").saying("has since been corrected");
    let status = call(&lab, "status plan.yaml --set floor=1 --json").expect(0);
    assert!(status.with_status("would_run").contains(&"keep".to_owned()));
}

#[test]
fn a_checkout_of_format_1_keeps_its_overrides_its_results_and_its_names() {
    let lab = Lab::empty();
    let mut unpack = std::process::Command::new("tar");
    unpack.arg("-xzf").arg(repository().join("cli/tests/fixtures/checkout-1.tar.gz"));
    assert!(unpack.current_dir(lab.path(".")).status().unwrap().success());
    assert_repeats(&lab, &call(&lab, "show theirs --json").expect(0).id());
    assert_eq!(call(&lab, "show a.o --raw").stdout, "2\n");
    lab.edit("work/plan.checkout", "\"format\": 1", "\"format\": 99");
    call(&lab, "run plan.yaml").expect(2).saying("upgrade Arbiter");
}

#[test]
fn nothing_is_written_from_a_damaged_or_unexpected_bundle_or_over_anything() {
    let lab = author();
    lab.run_with(&["--out", "study"]);
    lab.call("checkout study code").expect(2).saying("not empty");
    lab.call("checkout study study/inside").expect(2).saying("lies in the bundle");
    lab.call(&format!("checkout study work --expect {}", "0".repeat(64))).expect(1);
    flip_a_byte(&lab.path("study/outputs/last/text"));
    lab.call("checkout study work").expect(1).saying("outputs/last/text");
    assert!(!lab.path("work").exists());

    lab.call("checkout latest work").expect(0);
    assert_ne!(lab.path("work/code/copy.sh").metadata().unwrap().permissions().mode() & 0o100, 0);
}

#[test]
fn a_co_authors_bundle_does_not_replace_the_authors() {
    let (lab, _) = published(&author(), &[]);
    run(&lab, "--set factor=4");
    call(&lab, "export --out ../study.zip").expect(2).saying("--overwrite");
    call(&lab, "export --out ../study.zip --overwrite").expect(0);
}

#[test]
fn a_bundle_is_shown_from_its_outputs_whatever_its_summary_says() {
    let lab = author();
    lab.run_with(&["--out", "bundle"]);
    lab.edit("bundle/summary.json", r#""lines""#, r#""forged""#);
    for line in ["show bundle", "show bundle last --format csv", "trace bundle last"] {
        let said = lab.call(line).expect(0).saying("`arbiter audit` checks it");
        assert!(said.stdout.contains("lines") && !said.stdout.contains("forged"), "{line}");
    }
}
