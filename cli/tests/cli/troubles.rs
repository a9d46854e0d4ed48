//! The auditor's own troubles give exit code 2 or 3. A finding is about the bundle.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::process::Command;

use crate::caches::serve;
use crate::faults::Faults;
use crate::lab::{Lab, Said, repository};
use crate::server::reply;

/// The houses, as `bundle` and as `bundle.zip`.
fn published() -> Lab {
    let lab = Lab::empty();
    lab.copy(&repository().join("cli/tests/tamper/houses/."), ".");
    lab.run_with(&["--out", "bundle"]);
    lab.call("export --out bundle.zip").expect(0);
    lab
}

#[track_caller]
fn assert_no_finding(said: &Said, when: &str) {
    let is_excused = matches!(said.code, Some(0 | 2 | 3)) && !said.stdout.contains("finding[");
    assert!(is_excused, "{when}: {:?}\n{}{}", said.code, said.stdout, said.stderr);
}

#[test]
fn a_temporary_folder_that_fills_at_any_write_gives_no_finding() {
    let (faults, lab) = (Faults::build(), published());
    for bundle in ["bundle", "bundle.zip"] {
        let arguments = ["audit", bundle, "--junit", "audit.xml", "-j", "1"];
        for write in (1..).step_by(3) {
            let said = faults.arbiter(&lab, &arguments, &[("FAULT_FULL_FROM", &write.to_string())]);
            assert_no_finding(&said, &format!("write {write}"));
            if said.code == Some(0) {
                assert!(write > 15, "only {write} writes were tried");
                break;
            }
        }
    }
}

#[test]
fn running_out_of_open_files_gives_no_finding() {
    let lab = published();
    let mut codes = Vec::new();
    for (limit, bundle) in
        (4..24).flat_map(|it| [(it, "bundle"), (it, "bundle.zip"), (it, "latest")])
    {
        let script = format!("ulimit -n {limit}; exec \"$0\" audit {bundle} -j 8");
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_arbiter")]).current_dir(lab.path(""));
        let said = Said::of(command.env_remove("ARBITER_STORE").output().unwrap());
        assert_no_finding(&said, &format!("{limit} files, {bundle}"));
        codes.push(said.code);
    }
    assert!(codes.contains(&Some(0)) && codes.iter().any(|code| *code != Some(0)), "{codes:?}");
}

#[test]
fn a_replayed_command_that_finds_the_disk_full_is_not_checked() {
    let lab = Lab::empty();
    let run = format!("echo 1 | cat > \"$(cat \"{}\")\"", lab.path("to").display());
    lab.write("plan.yaml", &format!("stages: {{ a: {{ run: '{run}', out: [n], trace: false }} }}"));
    lab.write("to", "out/n");
    lab.run_with(&["--out", "bundle"]);
    lab.write("to", "/dev/full");
    let said = lab.call("audit bundle --level replay --allow-commands --json").expect(3);
    assert_eq!(said.json()["audits"][0]["unchecked"][0]["reason"], "machine");
    lab.call("audit bundle --level replay --allow-commands --require-gates").expect(2);
}

#[test]
fn a_web_folder_whose_signatures_cannot_be_listed_is_not_called_unsigned() {
    let lab = published();
    lab.copy(&repository().join("cli/tests/fixtures/format-1/signer.pub"), "signer.pub");
    let server = serve(lab.path(""), |_, file| reply(200, &[], file));
    lab.arbiter(&["audit", &server.address("/bundle/"), "--trust", "signer.pub"])
        .expect(2)
        .saying("cannot be listed");
}
