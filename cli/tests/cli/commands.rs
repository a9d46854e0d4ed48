//! What a command finds around it: its inputs' times, its temporary folder, GPUs and limits.

use std::process::Command;

use crate::lab::{Lab, NOTHING, Said};

#[test]
fn every_input_has_one_time_so_that_archives_come_out_the_same() {
    let lab = Lab::with_plan(
        "inputs: { file: a.csv, folder: d }
stages:
  times:
    in: { a: inputs.file, deep/d: inputs.folder }
    run: for it in $(find in) params.json; do date -r $it +%F; done | sort -u > out/o
    out: [o]",
    );
    lab.write("a.csv", "rows");
    lab.write("d/e/f", "more");
    lab.run();
    assert_eq!(lab.output("times.o"), "2000-01-01\n");
}

#[test]
fn the_temporary_folder_leaves_room_for_a_socket_in_a_project_at_any_depth() {
    let lab = Lab::with_plan(
        r#"stages: { a: { run: 'touch "$TMPDIR/x"; test -e ~/x; printf %s "$TMPDIR" > out/o', out: [o] } }"#,
    );
    let store = "deep/".repeat(40);
    lab.run_with(&["--store", &store]);
    let folder = lab.call(&format!("show a.o --raw --store {store}")).expect(0).stdout;
    // Python adds 32 bytes to it, and the limit is 107.
    assert!(folder.len() <= 40, "{folder}");
    assert!(std::fs::symlink_metadata(folder).is_err());
}

#[test]
fn each_node_has_gpus_of_its_own_out_of_the_callers_and_they_are_in_no_key() {
    let lab = Lab::with_plan(
        r#"stages:
  fit:
    matrix: { seed: [1, 2, 3, 4, 5] }
    gpus: 1
    secrets: [LAB]
    env: [CUDA_VISIBLE_DEVICES]
    run: |
      mkdir "$LAB/held-$CUDA_VISIBLE_DEVICES"; touch "$LAB/used-$CUDA_VISIBLE_DEVICES"
      until [ -e "$LAB/used-3" ] && [ -e "$LAB/used-GPU-a" ]; do sleep 0.01; done
      sleep 0.05; rmdir "$LAB/held-$CUDA_VISIBLE_DEVICES"
    trace: false
  large: { gpus: "a100:8", run: echo $CUDA_VISIBLE_DEVICES large > out/o, out: [o] }
  plain: { run: echo $CUDA_VISIBLE_DEVICES > out/o, out: [o] }"#,
    );
    let run =
        |cards| lab.call_with("run plan.yaml -j 8 --json", &[("CUDA_VISIBLE_DEVICES", cards)]);
    run("3,GPU-a").expect(0);
    assert_eq!([lab.output("large.o"), lab.output("plain.o")], ["3,GPU-a large\n", "3,GPU-a\n"]);
    assert_eq!(run("7").expect(0).executed(), NOTHING);
}

#[test]
fn a_command_leads_a_session_of_its_own_and_so_has_no_terminal() {
    for trace in [true, false] {
        let lab = Lab::with_plan(&format!(
            "stages:
  ask:
    trace: {trace}
    run: read -r id name state parent group session terminal rest < /proc/$$/stat; echo $((id - session)) $terminal | cat - /dev/stdin > out/o
    out: [o]"
        ));
        lab.run();
        assert_eq!(lab.output("ask.o"), "0 0\n");
    }
}

#[test]
fn many_nodes_run_at_once_under_a_low_limit_on_open_files_and_each_gets_that_limit() {
    let lab = Lab::with_plan(&format!(
        r#"stages:
  a:
    matrix: {{ n: {:?} }}
    secrets: [LAB]
    run: touch "$LAB/at/$n"; until [ "$(ls "$LAB/at" | wc -l)" = 25 ]; do sleep 0.2; done; ulimit -n > out/o
    out: [o]
    timeout: 2m"#,
        Vec::from_iter(0..24)
    ));
    lab.write("at/start", "");
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        "ulimit -S -n 40; exec \"$0\" run plan.yaml -j 24",
        env!("CARGO_BIN_EXE_arbiter"),
    ]);
    shell.current_dir(lab.path("")).env("LAB", lab.path("")).env_remove("ARBITER_STORE");
    Said::of(shell.output().unwrap()).expect(0);
    assert_eq!(lab.output("a[n=23].o"), "40\n");
}
