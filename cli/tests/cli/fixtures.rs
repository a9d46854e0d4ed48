//! What users stored with a released format opens, whole, in this release.
//!
//! `cli/tests/fixtures/make` wrote these files. Those of a released format never change again.

use crate::lab::{Lab, repository};

/// One folder holds every family of models. The other was written by older code, with other keys.
const FORMAT_1: [&str; 2] = ["format-1", "format-1-first"];

/// A lab with a fixture's project, its store and its signed bundle; and the run id.
fn unpacked(fixture: &str) -> (Lab, String) {
    let lab = Lab::empty();
    lab.copy(&repository().join(format!("cli/tests/fixtures/{fixture}/.")), ".");
    let unpack = std::process::Command::new("tar")
        .args(["-xzf", "store.tar.gz"])
        .current_dir(lab.path("."))
        .status();
    assert!(unpack.unwrap().success());
    let id = lab.read("run-id").trim().to_owned();
    (lab, id)
}

#[test]
fn a_bundle_of_format_1_passes_its_audit_with_every_anchor() {
    for (lab, id) in FORMAT_1.map(unpacked) {
        let lock = arbiter_artifacts::Digest::of(lab.read("plan.lock").as_bytes()).to_string();
        let anchors = ["--expect", &id, "--expect-lock", &lock, "--trust", "signer.pub"];
        let audit = lab.arbiter(
            &[&["audit", "bundle.zip", "--level", "models", "--json"], &anchors[..]].concat(),
        );
        let audit = &audit.expect(0).json()["audits"][0];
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
}

#[test]
fn a_store_of_format_1_is_listed_audited_exported_and_used() {
    for (lab, id) in FORMAT_1.map(unpacked) {
        assert_eq!(lab.arbiter(&["runs", "--json"]).expect(0).json()["runs"][0]["run"], id);
        lab.arbiter(&["store", "check"]).expect(0);
        lab.arbiter(&["gc"]).expect(0);
        lab.arbiter(&["audit", "--expect", &id]).expect(0);
        lab.arbiter(&["export", "--out", "again"]).expect(0);
        lab.arbiter(&["audit", "again", "--expect", &id]).expect(0);
        assert_eq!(lab.arbiter(&["show", "keep", "--log"]).expect(0).stdout, "kept\n");
        // Kinds rerun when their code changes. A command that reads only inputs has no reason to.
        assert!(lab.run().with_status("cached").contains(&"keep".to_owned()));
    }
}
