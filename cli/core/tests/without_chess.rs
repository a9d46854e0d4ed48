//! The command without chess is a whole product.

use std::process::Command;

use serde_json::Value;

#[test]
fn the_tabular_study_runs_and_replays() {
    let folder = tempfile::tempdir().unwrap();
    let arbiter = |arguments: &[&str]| -> Value {
        let mut command = Command::new(env!("CARGO_BIN_EXE_arbiter-core"));
        let command = command.args(arguments).arg("--json").current_dir(&folder);
        let output = command.env_remove("ARBITER_STORE").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let kinds = arbiter(&["stages"]);
    let has = |name: &str| kinds["kinds"].as_array().unwrap().iter().any(|it| it["name"] == name);
    assert!(has("model.mlp") && !has("model.student") && !has("report.boards"));

    assert_eq!(arbiter(&["init"])["example"], "tabular");
    assert_eq!(arbiter(&["run", "plan.yaml"])["passed"], true);
    let audit = arbiter(&["audit", "--level", "replay"]);
    let nodes = audit["audits"][0]["nodes"].as_array().unwrap();
    assert!(nodes.iter().all(|node| node["status"] == "identical"), "{audit}");
}
