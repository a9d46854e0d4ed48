//! A model family from another crate is trained, applied and audited like a built-in one.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use arbiter_artifacts::checkpoint::Checkpoint;
use serde_json::Value;

fn arbiter(folder: &Path, arguments: &[&str]) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_arbiter-with-polynomials"));
    let command = command.args(arguments).arg("--json").current_dir(folder);
    let output = command.env_remove("ARBITER_STORE").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_added_family_learns_the_parabola_and_its_training_replays() {
    let folder = tempfile::tempdir().unwrap();
    arbiter(folder.path(), &["run", env!("CARGO_MANIFEST_DIR"), "--out", "bundle"]);
    let trained = folder.path().join("bundle/outputs/fit/degree=2/checkpoint.safetensors");
    let tensors = Checkpoint::read(&trained).unwrap().tensors;
    let found = tensors["powers.bias"].values.iter().chain(&tensors["powers.weight"].values);
    assert!(found.zip([0.5, -1.0, 2.0]).all(|(a, b)| (a - b).abs() < 1e-3), "{tensors:?}");

    let audit = arbiter(folder.path(), &["audit", "bundle", "--level", "replay"]);
    let nodes = audit["audits"][0]["nodes"].as_array().unwrap();
    assert!(nodes.len() == 10 && nodes.iter().all(|node| node["status"] == "identical"), "{audit}");
}

#[test]
fn the_keys_of_train_and_predict_cover_the_added_family() {
    let folder = tempfile::tempdir().unwrap();
    let (kinds, built_in) = (arbiter(folder.path(), &["stages"]), arbiter_cli::registry());
    let is_changed = |kind: &&Value| {
        let usual = built_in.get(kind["name"].as_str().unwrap());
        usual.is_some_and(|usual| kind["code"] != built_in.code_of(usual).to_string())
    };
    let changed = kinds["kinds"].as_array().unwrap().iter().filter(is_changed);
    let changed = BTreeSet::from_iter(changed.map(|kind| kind["name"].as_str().unwrap()));
    assert_eq!(changed, ["predict", "train"].into());
}
