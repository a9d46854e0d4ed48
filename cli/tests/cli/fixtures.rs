//! What users stored with a released format opens, whole, in this release.
//!
//! `cli/tests/fixtures/make` wrote these files. Those of a released format never change again.

use arbiter_artifacts::manifest::Manifest;
use serde_json::{Value, json};

use crate::lab::{Lab, NOTHING, repository};

/// A lab with a fixture's project, its store and its bundles; and the run id.
fn unpacked(fixture: &str) -> (Lab, String) {
    let lab = Lab::empty();
    lab.copy(&repository().join("cli/tests/fixtures").join(fixture).join("."), ".");
    untar(&lab, "store.tar.gz");
    let id = lab.read("run-id").trim().to_owned();
    (lab, id)
}

fn untar(lab: &Lab, archive: &str) {
    let mut tar = std::process::Command::new("tar");
    assert!(tar.args(["-xzf", archive]).current_dir(lab.path(".")).status().unwrap().success());
}

/// The report of an audit that has no finding, and leaves nothing unchecked but corrected results
/// and the page.
#[track_caller]
fn audited(lab: &Lab, arguments: &[&str]) -> Value {
    let said = lab.arbiter(&[&["audit", "--json"], arguments].concat()).expect(3);
    let audit = said.json()["audits"][0].take();
    let unchecked = audit["unchecked"].as_array().unwrap();
    let is_page = |gap: &Value| gap["reason"] == "other_code" && gap["subject"] == "report.html";
    assert!(
        unchecked.iter().all(|gap| gap["reason"] == "superseded" || is_page(gap)),
        "{unchecked:?}"
    );
    audit
}

#[test]
fn a_bundle_of_format_1_is_audited_with_every_anchor() {
    let (lab, id) = unpacked("format-1");
    let lock = arbiter_artifacts::Digest::of(lab.read("plan.lock").as_bytes()).to_string();
    let anchors = ["--expect", &id, "--expect-lock", &lock, "--trust", "signer.pub"];
    let audit = audited(&lab, &[&["bundle.zip", "--level", "models"], &anchors[..]].concat());
    assert_eq!(
        (&audit["passed"], &audit["gates"][0]["basis"]),
        (&true.into(), &"recomputed".into())
    );
    let start = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";
    assert!(
        lab.arbiter(&["predict", "bundle.zip", "--fen", start, "--json"]).expect(0).json()["move"]
            .is_string()
    );
}

#[test]
fn a_store_of_format_1_is_listed_audited_and_exported() {
    let (lab, id) = unpacked("format-1");
    assert_eq!(lab.arbiter(&["runs", "--json"]).expect(0).json()["runs"][0]["run"], id);
    lab.arbiter(&["store", "check"]).expect(0);
    lab.arbiter(&["gc"]).expect(0);
    audited(&lab, &["--expect", &id]);
    lab.arbiter(&["export", "--out", "again"]).expect(0);
    audited(&lab, &["again", "--expect", &id]);
    assert_eq!(lab.arbiter(&["show", "keep", "--log"]).expect(0).stdout, "kept\n");
}

#[test]
fn a_store_and_a_lock_of_the_first_revisions_serve_this_build() {
    let (lab, id) = unpacked("format-1");
    let manifest = lab.read(&format!(".arbiter/v1/runs/{id}/manifest.json"));
    let manifest: Manifest = serde_json::from_str(&manifest).unwrap();
    let registry = arbiter_cli::registry();
    let amendments = registry.revisions().amendments;
    let status = lab.arbiter(&["status", "plan.yaml", "--json"]).expect(0);
    let (cached, frozen) = (status.with_status("cached"), lab.start(&["--frozen"]).finish());
    let mut amended = 0;
    for node in &manifest.nodes {
        let is_amended = amendments.iter().any(|(kind, ..)| *kind == node.recipe.kind);
        let mut sources = node.reads.values().flatten().filter_map(|read| read.node.as_ref());
        let is_hit = !is_amended && sources.all(|source| cached.contains(source));
        let cure = format!("is cli/core/src/revisions.json stale?\n{}", status.stdout);
        assert_eq!(cached.contains(&node.name), is_hit, "{}: {cure}", node.name);
        assert_eq!(frozen.stderr.contains(&format!("node `{}`:", node.name)), is_amended, "{cure}");
        amended += usize::from(is_amended);
    }
    // Nothing else stands between the lock and a run.
    assert_eq!(frozen.json()["error"]["details"].as_array().map_or(0, Vec::len), amended);
    assert!(cached.iter().any(|name| name == "match"), "{cached:?}");
}

/// The nodes of the fixture `format-2` that need nothing of the machine that made it.
const BUILT_IN: [&str; 9] =
    ["data", "fit", "net", "predict", "predict_train", "results", "score", "score_train", "split"];

fn cached(lab: &Lab, options: &str) -> Vec<String> {
    let status = lab.call(&format!("status plan.yaml --json {options}")).expect(0);
    let mut cached = status.with_status("cached");
    cached.sort();
    cached
}

#[test]
fn a_bundle_with_bases_segments_and_pinned_packages_is_audited_with_every_anchor() {
    let (lab, id) = unpacked("format-2");
    let lock = lab.read("plan.lock");
    assert!(lock.contains(r#""words": "1.0""#));
    let lock = arbiter_artifacts::Digest::of(lock.as_bytes());
    let anchors = format!("--expect {id} --expect-lock {lock} --trust signer.pub");
    let said = lab.call(&format!("audit bundle.zip --level models --json {anchors}")).expect(0);
    let gates = said.json()["audits"][0]["gates"].take();
    assert_eq!([0, 1, 2].map(|at| &gates[at]["basis"]), ["recomputed", "exposed", "asserted"]);
    let replay = "audit bundle.zip --level replay --node fit";
    lab.call(replay).expect(0).saying("2 of 2 segments replayed");
}

#[test]
fn a_stored_tabular_model_predicts() {
    let (lab, _) = unpacked("format-2");
    // In `rows.csv`, a seedling survives if its warmth is above 17.
    lab.write("new.csv", "id,warmth,soil\n1,6,clay\n2,29,sand\n");
    let said = lab.call("predict bundle.zip --table new.csv").expect(0);
    let answer = |line| serde_json::from_str::<Value>(line).unwrap()["prediction"].take();
    assert_eq!(Vec::from_iter(said.stdout.lines().map(answer)), ["no", "yes"]);
}

#[test]
fn stored_bundles_still_withhold_a_file_and_remember_that() {
    let (lab, id) = unpacked("format-2");
    let audit = format!("audit public.zip --expect {id}");
    lab.call(&audit).expect(3).saying("inputs/notes: it is withheld");
    lab.call(&format!("{audit} --supply notes=notes.txt")).expect(0);
    lab.call("audit partial.zip").expect(0).saying("input `rows` was swapped");
    for earlier in ["public.zip", "partial.zip"] {
        lab.call(&format!("export {id} --out {earlier}")).expect(2).saying("withheld from that");
    }
    lab.call(&format!("export {id} --out new.zip")).expect(2).saying("from an earlier bundle");
}

#[test]
fn a_store_with_a_named_run_keeps_it_and_serves_this_build() {
    let (lab, id) = unpacked("format-2");
    lab.call("store check").expect(0);
    let collected = lab.call("gc --keep-last 0 --unfinished --json").expect(0).json();
    assert_eq!((&collected["kept_runs"], &collected["foreign"]), (&json!(1), &json!([])));
    lab.call(&format!("audit submitted --expect {id}")).expect(0);
    assert_eq!(cached(&lab, ""), BUILT_IN, "is cli/core/src/revisions.json stale?");
}

#[test]
fn a_stored_remote_cache_serves_this_build_and_remembers_what_was_withheld() {
    let (lab, id) = unpacked("format-2");
    untar(&lab, "cache.tar.gz");
    assert_eq!(cached(&lab, "--store new --remote cache"), BUILT_IN);
    let pulled = lab.call("pull --store new --remote cache --json").expect(0).json();
    assert_eq!((&pulled["runs"], &pulled["left_out"]), (&json!([id]), &json!(["inputs/notes"])));
    lab.call("push submitted --remote cache").expect(2).saying("withheld from that place");
}

#[test]
fn forgetting_a_run_removes_its_time_stamp_too() {
    let lab = Lab::empty();
    lab.copy(&repository().join("cli/tests/fixtures/stamped/bundle.zip"), "bundle.zip");
    lab.call("push bundle.zip --remote cache").expect(0);
    lab.call("pull --remote cache").expect(0);
    let stored = || Vec::from_iter(lab.files(".arbiter/v1/runs").into_keys());
    assert!(stored().iter().any(|name| name.ends_with("plan.lock.tsr")));
    lab.call("gc --keep-last 0").expect(0);
    assert_eq!(stored(), NOTHING);
}

#[test]
fn a_fixture_is_never_made_twice() {
    let (lab, id) = unpacked("format-1");
    let mut make = std::process::Command::new(repository().join("cli/tests/fixtures/make"));
    make.arg(env!("CARGO_BIN_EXE_arbiter")).arg(lab.path("."));
    crate::lab::Said::of(make.output().unwrap()).expect(1).saying("never changes");
    assert_eq!(lab.read("run-id").trim(), id);
}
