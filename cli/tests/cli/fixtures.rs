//! What users stored with a released format opens, whole, in this release.
//!
//! `cli/tests/fixtures/make` wrote these files. Those of a released format never change again.

use arbiter_artifacts::manifest::Manifest;
use serde_json::Value;

use crate::lab::{Lab, repository};

/// A lab with the fixture's project, its store and its signed bundle; and the run id.
fn unpacked() -> (Lab, String) {
    let lab = Lab::empty();
    lab.copy(&repository().join("cli/tests/fixtures/format-1/."), ".");
    let unpack = std::process::Command::new("tar")
        .args(["-xzf", "store.tar.gz"])
        .current_dir(lab.path("."))
        .status();
    assert!(unpack.unwrap().success());
    let id = lab.read("run-id").trim().to_owned();
    (lab, id)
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
    let (lab, id) = unpacked();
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
    let (lab, id) = unpacked();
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
    let (lab, id) = unpacked();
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

#[test]
fn a_fixture_is_never_made_twice() {
    let (lab, id) = unpacked();
    let mut make = std::process::Command::new(repository().join("cli/tests/fixtures/make"));
    make.arg(env!("CARGO_BIN_EXE_arbiter")).arg(lab.path("."));
    crate::lab::Said::of(make.output().unwrap()).expect(1).saying("never changes");
    assert_eq!(lab.read("run-id").trim(), id);
}
