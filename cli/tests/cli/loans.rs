//! Large inputs reach commands without being copied, and commands still cannot harm the store.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::lab::{Lab, flip_a_byte};

fn large() -> String {
    "0123456789abcde\n".repeat(1 << 17)
}

fn lab(scripts: &[&str], trace: bool) -> Lab {
    let stage = |(index, script)| {
        let reads = json!({ "big": "inputs.big", "d": "inputs.d" });
        (format!("s{index}"), json!({ "in": reads, "run": script, "out": ["o"], "trace": trace }))
    };
    let stages: serde_json::Map<_, _> = scripts.iter().enumerate().map(stage).collect();
    let lab = Lab::with_plan(
        &json!({ "inputs": { "big": "big", "d": "d" }, "stages": stages }).to_string(),
    );
    lab.write("big", &large());
    lab.write("d/one", &(large() + "1"));
    lab.write("d/small", "small");
    lab
}

#[test]
fn a_large_input_is_the_stores_own_file_unless_the_file_system_has_reflinks() {
    let lab = lab(&["ls -i in/big in/d/small > out/o"], true);
    lab.run();
    let inodes = [large(), "small".into()].map(|it| fs::metadata(lab.object(&it)).unwrap().ino());
    let seen = lab.output("s0.o");
    let seen = Vec::from_iter(seen.split_whitespace().filter_map(|it| it.parse::<u64>().ok()));
    let has_reflinks = reflink_copy::reflink(lab.path("big"), lab.path("clone")).is_ok();
    assert_eq!((seen[0] == inodes[0], seen[1]), (!has_reflinks, inodes[1]));
}

#[test]
fn a_command_may_alter_its_inputs_without_harming_the_store_or_another_node() {
    let cases = [
        ("echo more >> in/big; tail -n 1 in/big > out/o", "more\n"),
        ("echo new > in/d/small; cat in/d/small > out/o", "new\n"),
        ("printf X | dd of=in/big conv=notrunc; head -c 3 in/big > out/o", "X12"),
        ("chmod 0 in/big; touch in/d/one; echo 1 > out/o", "1\n"),
        ("mv in/big moved; echo 1 > moved; cp moved out/o", "1\n"),
        ("ln in/big second; ln -s in/d/one third; echo 2 | tee second third > out/o", "2\n"),
        ("cd in/d; exec 3<> one; echo x >&3; head -n 1 one > ../../out/o", "x\n"),
        ("gzip in/big; gunzip in/big.gz; head -c 3 in/big > out/o", "012"),
        ("echo more >> /proc/self/cwd/in/big; tail -n 1 in/big > out/o", "more\n"),
        ("rm -r in; echo 3 > out/o", "3\n"),
        ("head -c 4 in/big in/d/small | tail -n 1 > out/o", "smal"),
    ];
    for trace in [true, false] {
        let lab = lab(&cases.map(|(script, _)| script), trace);
        lab.run_with(&["-j", "3"]);
        for (index, (script, output)) in cases.iter().enumerate() {
            assert_eq!(lab.output(&format!("s{index}.o")), *output, "{script}");
        }
        lab.call("store check").expect(0);
        assert_ne!(fs::metadata(lab.object(&large())).unwrap().mode() & 0o400, 0);
    }
}

#[test]
fn an_input_that_is_moved_or_linked_out_is_no_longer_the_stores_file() {
    let lab = lab(&[], true);
    let reads = json!({ "big": "inputs.big", "d": "inputs.d" });
    let script = r#"ln in/big "$LAB/linked"; mv in/d "$LAB/moved""#;
    let stages = json!({ "a": { "in": reads, "secrets": ["LAB"], "run": script } });
    let plan = json!({ "inputs": { "big": "big", "d": "d" }, "stages": stages });
    lab.write("plan.yaml", &plan.to_string());
    lab.run();
    for name in ["linked", "moved/one"] {
        assert_eq!(fs::metadata(lab.path(name)).unwrap().nlink(), 1, "{name}");
    }
}

#[test]
fn a_damaged_object_is_not_lent() {
    let lab = lab(&["cksum < in/big > out/o"], true);
    lab.run();
    let sum = lab.output("s0.o");
    flip_a_byte(&lab.object(&large()));
    lab.run_with(&["--force"]).saying("is damaged");
    assert_eq!(lab.output("s0.o"), sum);
}

#[test]
fn a_folder_of_many_files_arrives_whole_and_a_change_to_one_is_noticed() {
    let lab = Lab::with_plan(
        "inputs: { d: d }
stages:
  copy: { in: { d: inputs.d }, run: cp -R in/d out/d, out: [d] }
  sum: { in: { d: copy.d }, run: 'cat in/d/*/* | sort -n | uniq | sed -n \"1p;\\$p;\\$=\" > out/o', out: [o] }",
    );
    (1..=900).for_each(|n| lab.write(&format!("d/{}/{n}", n % 7), &format!("{n}\n")));
    lab.run();
    assert_eq!(lab.output("sum.o"), "1\n900\n900\n");
    lab.write("d/4/900", "999\n");
    lab.run();
    assert_eq!(lab.output("sum.o"), "1\n999\n900\n");
    lab.call("store check").expect(0);
}

#[test]
fn writing_through_a_descriptor_that_was_opened_for_reading_never_reaches_the_store() {
    let lab = lab(&["exec 3< in/big; echo more >> /dev/fd/3; echo > out/o"], true);
    lab.start(&[]).finish();
    lab.call("store check").expect(0);
}
