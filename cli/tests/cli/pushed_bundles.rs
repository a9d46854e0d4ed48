//! `push` takes a bundle in place of a stored run.

use crate::lab::{Lab, repository};

fn published() -> (Lab, String) {
    let lab = Lab::empty();
    lab.copy(&repository().join("cli/tests/tamper/houses/."), ".");
    let id = lab.run_with(&["--out", "study", "--store", "authors"]).id();
    lab.call("export study --out study.zip").expect(0);
    (lab, id)
}

#[test]
fn a_bundle_is_pushed_and_then_pulled_and_audited_elsewhere() {
    let (lab, id) = published();
    for (bundle, cache) in [("study.zip", "first"), ("study", "second")] {
        let pushed = lab.call(&format!("push {bundle} --remote {cache} --json")).expect(0);
        assert_eq!(pushed.json()["runs"][0], id);
        lab.call(&format!("pull --remote {cache} --store of-{cache}")).expect(0);
        lab.call(&format!("audit --store of-{cache} --expect {id}")).expect(0);
    }
    assert!(!lab.path(".arbiter").exists());
}

#[test]
fn what_a_bundle_withholds_stays_behind_and_a_damaged_one_does_not_go() {
    let (lab, _) = published();
    lab.call("export study --out part.zip --withhold sales --derived keep").expect(0);
    let pushed = lab.call("push part.zip --remote cache --json").expect(0);
    assert_eq!(pushed.json()["left_out"][0], "inputs/sales");

    lab.edit("study/inputs/sales", "h1,5,50", "h1,5,51");
    lab.call("push study --remote other").expect(1).saying("inputs/sales");
    lab.call("push absent.zip --remote other").expect(2).saying("absent.zip");
    assert!(!lab.path("other").exists());
}
