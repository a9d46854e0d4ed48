//! A kind from another crate is run and audited like a built-in one.

use std::process::Command;

#[test]
fn the_added_kind_is_run_gated_and_recomputed_by_the_audit() {
    let folder = tempfile::tempdir().unwrap();
    let arbiter = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_arbiter-with-words"));
        let output = command
            .args(arguments)
            .current_dir(&folder)
            .env_remove("ARBITER_STORE")
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let said = arbiter(&["run", env!("CARGO_MANIFEST_DIR"), "--require-gates"]);
    // Of the ten words, "Anyone" and "experiment" have six letters or more.
    let has_row = |row: [&str; 3]| said.lines().any(|line| line.split_whitespace().eq(row));
    assert!(
        has_row(["count", "words", "10"]) && has_row(["count", "long_share", "0.20000"]),
        "{said}"
    );
    assert!(arbiter(&["audit"]).contains("recomputed"));
}
