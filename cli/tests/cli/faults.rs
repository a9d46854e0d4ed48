//! A disk that fills, and a file system without locks.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::process::Command;

use rustix::process::Signal;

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
pub struct Faults(Lab);

impl Faults {
    pub fn build() -> Self {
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
        self.arbiter(lab, &["run", "plan.yaml", "--out", "bundle"], &[(fault, value)])
    }

    pub fn arbiter(&self, lab: &Lab, arguments: &[&str], faults: &[(&str, &str)]) -> Said {
        let mut command = lab.command(arguments);
        command.env("LD_LIBRARY_PATH", self.0.path("")).env("LD_PRELOAD", "faults.so");
        Said::of(command.envs(faults.iter().copied()).output().unwrap())
    }

    /// Runs a command that gets `signal` before its `at`th change to the file system.
    pub fn strike(&self, lab: &Lab, arguments: &[&str], signal: Signal, at: usize) -> Said {
        let (signal, at) = (signal.as_raw().to_string(), at.to_string());
        self.arbiter(lab, arguments, &[("FAULT_SIGNAL", &signal), ("FAULT_AT", &at)])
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

#[test]
fn gc_frees_space_on_a_disk_that_is_full() {
    let lab = lab();
    lab.run();
    let gc = ["gc", "--keep-last", "0"];
    Faults::build().arbiter(&lab, &gc, &[("FAULT_FULL_FROM", "1")]).expect(0).saying("1 run");
    assert!(!lab.object(DATA).exists());
}

#[test]
fn a_gc_that_is_killed_at_any_moment_strands_nothing() {
    let (faults, before) = (Faults::build(), lab());
    before.run();
    before.write("data.csv", "id,x\n5,6\n");
    let id = before.run().id();
    let gc = ["gc", "--keep-last", "1"];
    let names = |lab: &Lab| Vec::from_iter(lab.files(".arbiter").into_keys());
    let copy = || {
        let lab = Lab::empty();
        lab.copy(&before.path("."), ".");
        lab
    };
    let unbroken = copy();
    unbroken.arbiter(&gc).expect(0).saying("removed 1 run");
    for at in 1.. {
        let lab = copy();
        if faults.strike(&lab, &gc, Signal::KILL, at).code.is_some() {
            return assert!(at > 10, "only {at} moments were tried");
        }
        lab.arbiter(&["store", "check"]).expect(0);
        lab.arbiter(&gc).expect(0);
        assert_eq!(names(&lab), names(&unbroken), "killed at {at}");
        lab.arbiter(&["audit", "--expect", &id]).expect(0);
    }
}

#[test]
fn an_interrupted_export_leaves_nothing_and_harms_no_checkout() {
    let (faults, lab) = (Faults::build(), lab());
    lab.run();
    lab.write("data.csv", "id,x\n5,6\n");
    let id = lab.run().id();
    let leftovers =
        || lab.files("").into_keys().filter(|it| it.contains(".arbiter-partial")).count();
    for out in ["plain", "checkout", "b.zip"] {
        for signal in [Signal::INT, Signal::KILL] {
            for at in (1..).step_by(2) {
                lab.arbiter(&["export", "latest~1", "--out", out]).expect(0);
                lab.write("checkout/.git/HEAD", "mine");
                let said = faults.strike(&lab, &["export", "--out", out], signal, at);
                assert!(signal == Signal::KILL || leftovers() == 0, "{out} at {at}");
                lab.arbiter(&["export", "--out", out]).expect(0);
                lab.arbiter(&["audit", out, "--level", "bytes", "--expect", &id]).expect(0);
                assert_eq!((leftovers(), lab.read("checkout/.git/HEAD")), (0, "mine".into()));
                if said.code == Some(0) {
                    assert!(at > 1);
                    break;
                }
            }
        }
    }
}
