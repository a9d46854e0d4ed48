//! Inputs from Hugging Face, and inputs that a bundle holds only by reference.

use std::fs;
use std::os::unix::fs::symlink;

use arbiter_artifacts::Digest;

use crate::hub_server::{COMMIT, Hub};
use crate::lab::{Lab, NOTHING, Said, repository};
use crate::server::changing;

const STAGES: &str = "stages:
  use: { in: { model: inputs.model }, run: cat in/model/onnx/model.onnx in/model/README.md > out/text, out: [text] }
";

fn call(lab: &Lab, hub: &Hub, line: &str) -> Said {
    let (endpoint, home) = (hub.api.address(""), lab.path("hf"));
    let variables = [
        ("HF_ENDPOINT", &*endpoint),
        ("HF_HOME", home.to_str().unwrap()),
        ("HF_TOKEN", "hf_hunter2"),
        ("HF_HUB_OFFLINE", "0"),
    ];
    lab.call_with(line, &variables)
}

/// A lab whose run is in `bundle`, with the whole repository by reference, and the run's id.
fn author(hub: &Hub) -> (Lab, String) {
    let input = format!("{{ url: 'hf://lab/tiny@{COMMIT}', bundle: reference }}");
    let lab = Lab::with_plan(&format!("inputs: {{ model: {input} }}\n{STAGES}"));
    let said =
        call(&lab, hub, "run plan.yaml --out whole").expect(0).saying("will be bundled whole");
    assert_eq!(lab.read("whole/inputs/model/onnx/model.onnx"), "abc");
    let pin = &said.stderr.split_once("`blake3: ").unwrap().1[..64];
    lab.edit("plan.yaml", "bundle:", &format!("blake3: '{pin}', bundle:"));
    let said = call(&lab, hub, "run plan.yaml --out bundle --json").expect(0);
    assert_eq!(said.executed(), NOTHING);
    (lab, said.saying("the input `model` by reference").id())
}

/// Gives the manifest new text, and `B3SUMS` its digest.
fn forge(lab: &Lab, from: &str, to: &str) {
    let digest = || Digest::of(lab.read("bundle/manifest.json").as_bytes()).to_string();
    let before = digest();
    lab.edit("bundle/manifest.json", from, to);
    lab.edit("bundle/B3SUMS", &before, &digest());
}

#[test]
fn an_audit_that_does_not_need_a_referenced_input_says_so_and_passes() {
    let hub = Hub::start(Some("hf_hunter2"), b"abc");
    let (lab, id) = author(&hub);
    assert!(!lab.path("bundle/inputs").exists() && !lab.path("bundle/withheld.json").exists());
    let holds_token = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains("hunter");
    assert!(!lab.files(".").values().any(holds_token));

    let asked = hub.api.requests().len();
    let said = call(&lab, &hub, &format!("audit bundle --expect {id}")).expect(0);
    said.saying("by reference").saying(&format!("hf://lab/tiny@{COMMIT}"));
    assert_eq!(hub.api.requests().len(), asked);

    let replay = "audit bundle --level replay --allow-commands";
    call(&lab, &hub, replay).expect(3).saying("inputs/model/");
    call(&lab, &hub, &format!("{replay} --supply model=whole/inputs/model")).expect(0);
    assert!(!call(&lab, &hub, &format!("{replay} --fetch")).expect(0).stdout.contains("not read"));
    call(&lab, &Hub::start(None, b"abd"), "audit bundle --fetch").expect(2).saying("pinned to");

    lab.call("get bundle inputs.model").expect(2).saying("it lies at hf://lab/tiny@");
    lab.call("export bundle --out kept.zip --keep model").expect(2).saying("here by reference");
    lab.call("export --out kept.zip --keep model").expect(0);
    lab.call("audit kept.zip --level replay --allow-commands").expect(0);
}

#[test]
fn a_forger_gains_nothing_by_a_reference() {
    let rows = b"a,b\n1,2\n";
    let (server, _) = changing(rows);
    let (address, pin) = (server.address("/rows.csv"), Digest::of(rows));
    let plan = |bundle: &str, stage: &str| {
        format!(
            "inputs: {{ rows: {{ url: '{address}', blake3: '{pin}', bundle: {bundle} }} }}\nstages: {{ {stage} }}"
        )
    };
    let command = "count: { in: { rows: inputs.rows }, run: wc -l < in/rows > out/n, out: [n] }";

    // What the audit would have recomputed from the input stays unchecked.
    let lab =
        Lab::with_plan(&plan("reference", "read: { uses: table.read, in: { file: inputs.rows } }"));
    lab.run_with(&["--out", "bundle"]);
    lab.call("audit bundle").expect(3).saying("inputs/rows");
    lab.call("audit bundle --fetch").expect(0);

    // Other bytes than the pin's are no reference, and a manifest cannot make them one.
    let lab = Lab::with_plan(&plan("reference", command));
    lab.write("own.csv", "a\n");
    lab.run_with(&["--input", "rows=own.csv", "--out", "bundle"]).saying("will be bundled whole");
    let claim = format!("\"references\": {{\"rows\": \"{address}\"}},\n  \"nodes\": [");
    forge(&lab, "\"nodes\": [", &claim);
    lab.call("audit bundle").expect(1).saying("`references`");

    // Nor can it make one of an input that the plan bundles, or name another address.
    let lab = Lab::with_plan(&plan("copy", command));
    lab.run_with(&["--out", "bundle"]);
    forge(&lab, "\"nodes\": [", &claim);
    fs::remove_file(lab.path("bundle/inputs/rows")).unwrap();
    lab.edit("bundle/B3SUMS", &format!("{pin}  inputs/rows\n"), "");
    lab.call("audit bundle").expect(1).saying("`references`");
    let lab = Lab::with_plan(&plan("reference", command));
    lab.run_with(&["--out", "bundle"]);
    forge(&lab, "/rows.csv", "/famous.csv");
    lab.call("audit bundle").expect(1).saying("`references`");
}

#[test]
fn a_reference_needs_a_commit() {
    let input = "{ url: 'hf://lab/tiny@main', bundle: reference }";
    let lab = Lab::with_plan(&format!("inputs: {{ model: {input} }}\n{STAGES}"));
    lab.call("check plan.yaml").expect(2).saying("needs a whole commit id");
    lab.edit("plan.yaml", "reference", "link");
    lab.call("check plan.yaml").expect(2).saying("`copy` or `reference`");
}

#[test]
fn the_commit_behind_a_branch_is_told_to_auditors_and_co_authors() {
    let hub = Hub::start(None, b"abc");
    let lab = Lab::with_plan(&format!("inputs: {{ model: 'hf://lab/tiny@main' }}\n{STAGES}"));
    let claim = format!("input `model` is from commit {COMMIT}");
    for bundle in ["first", "cached"] {
        call(&lab, &hub, &format!("run plan.yaml --out {bundle}")).expect(0);
        lab.call(&format!("audit {bundle}")).expect(0).saying(&claim);
    }
    call(&lab, &hub, "run plan.yaml --input model=hf://lab/tiny@main --out given").expect(0);
    assert!(!lab.read("given/receipt.json").contains(COMMIT));

    lab.call("checkout first work").expect(0).saying(&format!("the author had commit {COMMIT}"));
    for (bundle, options) in [("same", ""), ("forced", "--force")] {
        lab.call_in("work", &format!("run plan.yaml {options} --out ../{bundle}"), &[]).expect(0);
        lab.call(&format!("audit {bundle}")).expect(0).saying(&claim);
    }
}

#[test]
fn a_local_snapshot_and_a_remote_cache_give_the_run_of_the_hub() {
    let hub = Hub::start(None, b"abc");
    let (lab, id) = author(&hub);
    lab.call("push --remote cache").expect(0);
    let asked = hub.api.requests().len();
    let line = "run plan.yaml --json --store second --remote cache";
    assert_eq!(call(&lab, &hub, line).expect(0).id(), id);

    let snapshot = format!("models--lab--tiny/snapshots/{COMMIT}");
    fs::create_dir_all(lab.path(&format!("{snapshot}/onnx"))).unwrap();
    for (name, blob, text) in
        [("README.md", "1", "hello\n"), ("a b.txt", "2", ""), ("onnx/model.onnx", "3", "abc")]
    {
        lab.write(&format!("models--lab--tiny/blobs/{blob}"), text);
        let up = "../".repeat(2 + name.matches('/').count());
        symlink(format!("{up}blobs/{blob}"), lab.path(&format!("{snapshot}/{name}"))).unwrap();
    }
    let line = format!("run plan.yaml --json --store third --input model={snapshot}");
    assert_eq!(call(&lab, &hub, &line).expect(0).id(), id);
    assert_eq!(hub.api.requests().len(), asked);

    fs::remove_file(lab.path("models--lab--tiny/blobs/3")).unwrap();
    call(&lab, &hub, &line)
        .expect(2)
        .saying("`onnx/model.onnx` is missing from the Hugging Face cache");
    lab.write("models--lab--tiny/blobs/3", "abc");
    symlink("../../../plan.yaml", lab.path(&format!("{snapshot}/other"))).unwrap();
    call(&lab, &hub, &line).expect(2).saying("is a link out of the folder");
}

/// The fixture is the first bundle with a manifest of format 2, and never changes.
#[test]
fn a_stored_bundle_with_a_reference_still_opens() {
    let lab = Lab::empty();
    lab.copy(&repository().join("cli/tests/fixtures/references/."), ".");
    let audit = format!("audit bundle.zip --level bytes --expect {}", lab.read("run-id"));
    lab.call(&audit).expect(0).saying("https://example.org/rows.csv");
    lab.call(&format!("{audit} --supply rows=rows.csv")).expect(0);
}
