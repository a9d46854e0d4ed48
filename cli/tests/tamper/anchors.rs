//! Honest bundles of another experiment, which only an anchor from outside can catch.

use std::fs;

use arbiter_artifacts::Digest;
use serde_json::json;

use crate::forger::Downstream;
use crate::lab::{Lab, assert_says, source};

/// A frozen run of the houses with only the two better seeds.
fn without_the_worst_seed() -> Lab {
    let lab = Lab::empty();
    let plan = fs::read_to_string(source("houses/plan.yaml")).unwrap();
    fs::write(lab.path("plan.yaml"), plan.replace("[1, 2, 3]", "[1, 2]")).unwrap();
    let [sales, notes] = [("sales", "sales.csv"), ("notes", "notes")]
        .map(|(name, file)| format!("--input={name}={}", source(&format!("houses/{file}"))));
    lab.succeed(&["freeze", "plan.yaml", &sales, &notes]);
    lab.succeed(&["run", "plan.yaml", &sales, &notes, "--frozen", "--out", "bundle"]);
    lab
}

/// Makes a run claim the lock of another.
fn adopt_lock(lab: &Lab, registered: &Lab) {
    lab.copy_from(&registered.file("plan.lock"), "plan.lock");
    lab.edit_manifest(|manifest| manifest.lock = Some(manifest.plan));
    lab.rewrite_hashes(Downstream::Left);
}

#[test]
fn each_anchor_is_named_and_without_one_the_audit_says_unanchored() {
    let (lab, lock) = Lab::frozen(&[]);
    lab.sign("author");
    let last = "unanchored; the study's verdict is \"failed\"\n";
    assert!(lab.succeed(&["audit", "bundle"]).ends_with(last));
    let anchors = ["--expect", &lab.id(), "--expect-lock", &lock, "--trust", "author.pub"];
    assert_eq!(lab.audit(&anchors, 0)["anchors"], json!(["run", "signature", "lock"]));
    assert!(!lab.succeed(&[&["audit", "bundle"], &anchors[..]].concat()).contains("unanchored"));
}

#[test]
fn an_anchor_that_fails_is_not_asked_for_again() {
    let (lab, other) = (Lab::houses(), Digest::of(b"another").to_string());
    lab.make_key("author");
    for anchor in [["--expect", &other], ["--expect-lock", &other], ["--trust", "author.pub"]] {
        let done = lab.arbiter(&[&["audit", "bundle"], &anchor[..]].concat());
        assert_eq!(done.code, 1);
        assert!(done.stdout.contains("none that you gave is confirmed"), "{}", done.stdout);
    }
}

#[test]
fn a_loosened_gate_against_the_published_run_id() {
    let lab = Lab::running("houses/plan.yaml", &["--set", "limit=9"]);
    let report = lab.audit(&[], 0);
    assert_eq!(report["passed"], true);
    assert!(report["notes"][0].as_str().unwrap().contains("limit changed: 1.5 -> 9"));
    lab.assert_found(&["--expect", &Lab::houses().id()], &["anchor manifest.json"]);
}

#[test]
fn a_loosened_gate_frozen_afresh_against_the_published_lock() {
    let ((_, published), (lab, _)) = (Lab::frozen(&[]), Lab::frozen(&["--set", "limit=9"]));
    assert_eq!(lab.audit(&[], 0)["passed"], true);
    lab.assert_found(&["--expect-lock", &published], &["anchor plan.lock"]);
    Lab::houses().assert_found(&["--expect-lock", &published], &["anchor plan.lock"]);
}

#[test]
fn a_loosened_gate_that_carries_the_published_lock() {
    let (registered, published) = Lab::frozen(&[]);
    let lab = Lab::running("houses/plan.yaml", &["--set", "limit=9"]);
    adopt_lock(&lab, &registered);
    assert_says(&lab.assert_caught("bytes", &["lock plan.lock"]), "limit changed");
    assert_eq!(
        lab.assert_found(&["--expect-lock", &published], &["lock plan.lock"])["anchors"],
        json!([])
    );
}

#[test]
fn a_dropped_seed_against_the_published_lock() {
    let ((registered, published), lab) = (Lab::frozen(&[]), without_the_worst_seed());
    assert_eq!(lab.audit(&[], 0)["passed"], true);
    lab.assert_found(&["--expect-lock", &published], &["anchor plan.lock"]);
    adopt_lock(&lab, &registered);
    lab.assert_found(&["--expect-lock", &published], &["lock plan.lock"]);
}

#[test]
fn a_registered_gate_left_out_by_a_partial_run() {
    let (registered, _) = Lab::frozen(&[]);
    let lab = Lab::running("houses/plan.yaml", &["results", "count"]);
    adopt_lock(&lab, &registered);
    assert_says(&lab.assert_caught("bytes", &["lock plan.lock"]), "verdict");
}

#[test]
fn other_code_than_was_registered() {
    let (lab, _) = Lab::frozen(&[]);
    lab.edit_node("verdict", |node| node.recipe.code = Digest::of(b"a kinder gate"));
    lab.rewrite_hashes(Downstream::Left);
    assert_says(&lab.assert_caught("bytes", &["lock plan.lock"]), "code changed");
}

#[test]
fn another_run_under_the_authors_signature() {
    let (honest, lab) = (Lab::houses(), Lab::running("houses/plan.yaml", &["--set", "limit=9"]));
    let files = honest.sign("author");
    files.iter().for_each(|name| lab.copy_from(&honest.file(name), name));
    lab.assert_caught(
        "bytes",
        &[&format!("signature {}", files[0]), &format!("signature {}", files[3])],
    );
}

#[test]
fn a_signature_stripped_or_made_with_the_forgers_own_key() {
    let lab = Lab::houses();
    lab.make_key("author");
    assert_says(
        &lab.assert_found(&["--trust", "author.pub"], &["anchor signatures/"]),
        "not signed",
    );
    lab.sign("stranger");
    assert_eq!(lab.audit(&[], 0)["anchors"], json!([]));
    lab.assert_found(&["--trust", "author.pub"], &["anchor signatures/"]);
    lab.sign("author");
    assert_eq!(lab.audit(&["--trust", "author.pub"], 0)["signers"].as_array().unwrap().len(), 2);
}

#[test]
fn a_list_of_signers_inside_the_bundle_is_never_trusted() {
    let lab = Lab::houses();
    lab.sign("stranger");
    lab.copy_from(&lab.path("stranger.pub"), "signatures/allowed_signers");
    assert_eq!(
        lab.assert_caught("bytes", &["signature signatures/allowed_signers"])["anchors"],
        json!([])
    );
}

#[test]
fn a_page_replaced_under_a_signed_statement() {
    let lab = Lab::houses();
    let [_, envelope, _, of_list] = lab.sign("author");
    lab.replace("report.html", "small error", "tiny error");
    lab.rewrite_sums();
    assert_says(
        &lab.assert_found(
            &["--level", "bytes"],
            &[&format!("signature {envelope}"), &format!("signature {of_list}")],
        ),
        "report.html",
    );
}

#[test]
fn a_short_run_id_is_no_anchor() {
    let lab = Lab::houses();
    assert_eq!(lab.arbiter(&["audit", "bundle", "--expect", &lab.id()[..12]]).code, 2);
}

#[test]
fn a_damaged_bundle_is_neither_signed_nor_exported() {
    let lab = Lab::houses();
    lab.make_key("author");
    lab.replace("inputs/sales", "h1,5,50", "h1,5,51");
    assert_eq!(lab.arbiter(&["sign", "bundle", "--key", "author"]).code, 1);
    assert_eq!(lab.arbiter(&["export", "bundle", "--out", "copy"]).code, 1);
    assert!(!lab.file("signatures").exists() && !lab.path("copy").exists());
}
