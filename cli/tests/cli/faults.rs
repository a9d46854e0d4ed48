//! A disk that fills, and a file system without locks.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::process::Command;

use crate::lab::{Lab, Said, repository};

const PLAN: &str = "inputs: { data: data.csv }
stages:
  table: { uses: table.read, in: { file: inputs.data } }
  copy: { in: { t: table.table }, run: 'mkdir out/d; cp in/t out/d/t; echo copied', out: [d] }";

const DATA: &str = "id,x\n1,2\n3,4\n";

fn lab() -> Lab {
    let lab = Lab::with_plan(PLAN);
    lab.write("data.csv", DATA);
    lab
}

/// Builds `faults.c` with the C compiler that Rust itself links with.
struct Faults(Lab);

impl Faults {
    fn build() -> Self {
        let lab = Lab::empty();
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-o"]).arg(lab.path("faults.so"));
        Said::of(
            compile.arg(repository().join("cli/tests/cli/faults.c")).arg("-ldl").output().unwrap(),
        )
        .expect(0);
        Self(lab)
    }

    fn run(&self, lab: &Lab, fault: &str, value: &str) -> Said {
        let mut command = lab.command(&["run", "plan.yaml", "--out", "bundle"]);
        command
            .env("LD_LIBRARY_PATH", self.0.path(""))
            .env("LD_PRELOAD", "faults.so")
            .env(fault, value);
        Said::of(command.output().unwrap())
    }
}

#[test]
fn a_disk_that_fills_at_any_write_gives_a_clear_error_and_a_sound_store() {
    let (faults, id) = (Faults::build(), lab().run().id());
    for write in 1.. {
        let lab = lab();
        let said = faults.run(&lab, "FAULT_FULL_FROM", &write.to_string());
        if said.code == Some(0) {
            assert!(write > 40, "only {write} writes were tried");
            lab.arbiter(&["audit", "bundle", "--expect", &id]).expect(0);
            break;
        }
        said.expect(1).saying("No space left on device");
        assert_eq!(lab.read("data.csv"), DATA);
        if lab.path(".arbiter").exists() {
            lab.arbiter(&["store", "check"]).expect(0);
        }
        if lab.path("bundle").exists() {
            lab.arbiter(&["audit", "bundle"]).expect(0);
        }
        assert_eq!(lab.run().id(), id);
    }
}

#[test]
fn a_file_system_without_locks_is_a_clear_stop() {
    let lab = lab();
    Faults::build()
        .run(&lab, "FAULT_NO_LOCKS", "1")
        .expect(1)
        .saying("cannot lock")
        .saying("--store");
    assert_eq!(lab.run().executed(), ["table", "copy"]);
}

#[test]
fn a_large_file_is_copied_whole_or_not_at_all() {
    let lab = Lab::with_plan(
        "inputs: { large: large }\nstages: { a: { in: { l: inputs.large }, run: cp in/l out/o, out: [o] } }",
    );
    let text: String = (0..1_500_000).map(|line| format!("{line}\n")).collect();
    lab.write("large", &text);
    Faults::build().run(&lab, "FAULT_FULL_FROM", "40").expect(1).saying("No space left on device");
    assert!(!lab.object(&text).exists());
    lab.run();
    assert!(lab.output("a.o") == text);
    lab.write("large", &text[1..]);
    lab.edit("plan.yaml", "cp in/l out/o", "head -c 3 in/l > out/o");
    lab.run();
    assert_eq!(lab.output("a.o"), "\n1\n");
    lab.arbiter(&["audit"]).expect(0);
}
