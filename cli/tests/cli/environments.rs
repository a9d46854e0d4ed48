//! What commands and engines read beside their inputs. `checks/test_environments.py` does the same
//! with real interpreters.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::time::Duration;

use serde_json::{Value, json};

use crate::fake_slurm::Cluster;
use crate::lab::{Lab, NOTHING, Said};

/// It answers when asked where its packages are, and otherwise prints the files of some.
const PYTHON: &str = r#"site=${0%/bin/*}/lib/python3.11/site-packages
if [ "$1" = -c ]; then echo 3.11.7; echo "$site"; exit; fi
for name; do read -r line < "$site/$name/__init__.py"; echo "$line"; done"#;
const IMPORTS: &str = "stages: { fit: { run: python3 numpy > out/o, out: [o] } }";
const READS: &str =
    r#"stages: { a: { secrets: [LAB], run: 'cat "$LAB/data" > out/o', out: [o] } }"#;

/// Installs a package in the environment `venv`, as pip does.
fn install(lab: &Lab, venv: &str, name: &str, version: &str) {
    lab.write_program(&format!("{venv}/bin/python3"), PYTHON);
    let site = format!("{venv}/lib/python3.11/site-packages");
    for old in fs::read_dir(lab.path(&site)).into_iter().flatten().flatten() {
        if old.file_name().to_string_lossy().starts_with(name) {
            fs::remove_dir_all(old.path()).unwrap();
        }
    }
    lab.write(&format!("{site}/{name}/__init__.py"), &format!("{name} {version}\n"));
    lab.write(
        &format!("{site}/{name}-{version}.dist-info/RECORD"),
        &format!("{name}/__init__.py,,\n"),
    );
}

/// A lab whose `bin` is that of an environment with numpy.
fn with_numpy(plan: &str, version: &str) -> Lab {
    let lab = Lab::with_plan(plan);
    install(&lab, ".", "numpy", version);
    lab
}

fn activated(lab: &Lab, venv: &str, line: &str) -> Said {
    lab.call_with(
        line,
        &[("PATH", &format!("{}:/usr/bin:/bin", lab.path(venv).join("bin").display()))],
    )
}

fn reason(said: &Said) -> String {
    said.json()["nodes"][0]["reason"].as_str().unwrap_or_default().to_owned()
}

fn status(lab: &Lab) -> String {
    reason(&lab.call("status plan.yaml --json").expect(0))
}

fn document(lab: &Lab, name: &str) -> Value {
    serde_json::from_str(&lab.read(name)).unwrap()
}

#[test]
fn an_upgrade_reruns_and_is_named_and_going_back_does_not() {
    let lab = with_numpy(IMPORTS, "2.3.1");
    let first = lab.run().id();
    install(&lab, ".", "numpy", "2.3.1");
    install(&lab, ".", "requests", "1.0");
    assert_eq!(lab.run().executed(), NOTHING);

    install(&lab, ".", "numpy", "2.4.0");
    assert_eq!(status(&lab), "numpy changed: 2.3.1 -> 2.4.0");
    assert_eq!(reason(&lab.run()), "numpy changed: 2.3.1 -> 2.4.0");
    assert_eq!(lab.output("fit.o"), "numpy 2.4.0\n");
    let diff = lab.call("diff").expect(0).saying("Environment\nnumpy changed: 2.3.1 -> 2.4.0");
    assert!(!diff.stdout.contains("not deterministic"));

    lab.call("gc").expect(0);
    install(&lab, ".", "numpy", "2.3.1");
    let back = lab.run();
    assert_eq!((back.executed(), back.id()), (vec![], first));
}

#[test]
fn another_environment_on_the_path_counts_by_its_versions() {
    let lab = Lab::with_plan(IMPORTS);
    for (venv, version) in [("one", "2.3.1"), ("twin", "2.3.1"), ("newer", "2.4.0")] {
        install(&lab, venv, "numpy", version);
    }
    let run = |venv| activated(&lab, venv, "run plan.yaml --json").expect(0);
    run("one");
    assert_eq!(run("twin").executed(), NOTHING);
    assert_eq!(reason(&run("newer")), "numpy changed: 2.3.1 -> 2.4.0");
    assert_eq!((run("one").executed(), lab.output("fit.o")), (vec![], "numpy 2.3.1\n".into()));
}

#[test]
fn a_file_that_was_read_listed_or_missed_is_named() {
    let lab = Lab::with_plan(
        r#"stages:
  read: { secrets: [LAB], run: 'cat "$LAB/data"' }
  listed: { secrets: [LAB], run: 'ls "$LAB/folder"' }
  missed: { secrets: [LAB], run: 'test -e "$LAB/override" || true' }
  linked: { secrets: [LAB], run: 'cd -P "$LAB/current"; cat weights' }
  found: { run: sort --version }
  own: { secrets: [LAB], run: 'date +%N > "$LAB/mine"; cat "$LAB/mine" /proc/uptime /etc/passwd' }"#,
    );
    for name in ["data", "folder/one", "v1/weights", "v2/weights"] {
        lab.write(name, name);
    }
    let link = |to| std::os::unix::fs::symlink(to, lab.path("current")).unwrap();
    link("v1");
    lab.run();
    for name in ["data", "mine"] {
        lab.write(name, "data");
    }
    lab.write("folder/one", "other bytes");
    assert_eq!(lab.run().executed(), NOTHING);

    for name in ["data", "folder/two", "override"] {
        lab.write(name, "new");
    }
    lab.write_program("bin/sort", "true");
    fs::remove_file(lab.path("current")).unwrap();
    link("v2");
    let mut said = lab.call("status plan.yaml").expect(0);
    for change in
        ["/data changed", "/folder changed: 1 listed", "/override added", "/v1 -> ", "sort changed"]
    {
        said = said.saying(change);
    }
    assert_eq!(lab.run().executed(), ["read", "listed", "missed", "linked", "found"]);
    assert_eq!(lab.run().executed(), NOTHING);
}

#[test]
fn a_folder_of_data_counts_although_it_was_opened_as_import_would() {
    let lab = with_numpy(
        r#"stages:
  a:
    secrets: [LAB]
    run: python3 numpy; d=$LAB/data; test -e "$d"; test -d "$d"; test -d "$d"; echo "$d"/*"#,
        "2.3.1",
    );
    lab.write("data/one.csv", "1");
    lab.run();
    assert_eq!(lab.run().executed(), NOTHING);
    lab.write("data/two.csv", "2");
    assert_eq!(lab.run().executed(), ["a"]);
}

#[test]
fn a_file_that_a_write_left_as_it_was_counts_once_it_is_read() {
    let lab = Lab::with_plan(
        r#"stages:
  opened: { secrets: [LAB], run: 'true >> "$LAB/data"; cat "$LAB/data"' }
  refused: { secrets: [LAB], run: 'ln -s default "$LAB/data" || true; cat "$LAB/data"' }
  unread: { secrets: [LAB], run: 'true >> "$LAB/data"' }"#,
    );
    lab.write("data", "one");
    lab.run();
    assert_eq!(lab.run().executed(), NOTHING);
    lab.write("data", "two");
    assert_eq!(lab.run().executed(), ["opened", "refused"]);
}

#[test]
fn a_file_that_is_read_after_appending_to_it_is_never_served_stale() {
    let lab = Lab::with_plan(
        r#"stages:
  appended: { secrets: [LAB], run: 'echo more >> "$LAB/a"; cat "$LAB/a" > out/o', out: [o] }
  touched: { secrets: [LAB], run: 'touch "$LAB/b"; cat "$LAB/b" > out/o', out: [o] }
  logged: { secrets: [LAB], run: 'echo more >> "$LAB/c"' }
  replaced: { secrets: [LAB], run: 'echo 1 > "$LAB/d"; echo 2 >> "$LAB/d"; cat "$LAB/d"' }"#,
    );
    let run_on = |text| {
        for name in ["a", "b", "c", "d"] {
            lab.write(name, text);
        }
        lab.run().executed()
    };
    run_on("old ");
    assert_eq!(run_on("new "), ["appended", "touched"]);
    assert_eq!([lab.output("appended.o"), lab.output("touched.o")], ["new more\n", "new "]);
}

#[test]
fn data_that_is_staged_in_shared_memory_counts() {
    let staged = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let lab = Lab::with_plan(&READS.replace("$LAB/data", staged.path().to_str().unwrap()));
    fs::write(&staged, "one").unwrap();
    lab.run();
    assert_eq!(lab.run().executed(), NOTHING);
    fs::write(&staged, "two").unwrap();
    assert_eq!((lab.run().executed(), lab.output("a.o")), (vec!["a".into()], "two".into()));
}

#[test]
fn a_copy_of_a_project_minds_its_own_files_and_those_that_are_named_outright() {
    let (lab, copy) = (Lab::with_plan(READS), Lab::empty());
    lab.write("data", "one");
    lab.run();
    copy.copy(&lab.path("."), ".");
    assert_eq!(copy.run().executed(), NOTHING);
    for changed in [&lab, &copy] {
        changed.write("data", "two");
        assert!(status(&copy).starts_with(&format!("{} changed", changed.path("data").display())));
        changed.write("data", "one");
    }
}

#[test]
fn a_file_that_is_edited_and_restored_under_a_node_keeps_it_out_of_the_cache() {
    let lab = Lab::with_plan(
        r#"stages:
  a:
    secrets: [LAB]
    run: |
      cat "$LAB/data" > /dev/null; touch "$LAB/began"; read -r _ < "$LAB/pipe"
      cat "$LAB/data" > out/o; touch "$LAB/used"; read -r _ < "$LAB/pipe"
    out: [o]"#,
    );
    lab.write("data", "first");
    let said = edit_and_restore(&lab, "data", "other").expect(0).saying("not_cached");
    assert_eq!((said.executed(), lab.output("a.o")), (vec!["a".into()], "other".into()));
    lab.call("push --remote cache").expect(0);
    lab.call("status plan.yaml --remote cache").expect(0).saying("1 would run");
}

#[test]
fn a_tool_that_is_edited_and_restored_under_a_node_fails_it_even_untraced() {
    let lab = Lab::with_plan(
        r#"stages:
  a:
    secrets: [LAB]
    tools: [say]
    trace: false
    run: touch "$LAB/began"; read -r _ < "$LAB/pipe"; say; touch "$LAB/used"; read -r _ < "$LAB/pipe""#,
    );
    lab.write_program("bin/say", "echo first");
    edit_and_restore(&lab, "bin/say", "#!/bin/sh\necho other")
        .expect(1)
        .saying("program say changed during");
}

/// Runs the plan while the file `name` holds `text` for a time.
fn edit_and_restore(lab: &Lab, name: &str, text: &str) -> Said {
    use std::io::Write;
    rustix::fs::mkfifoat(rustix::fs::CWD, lab.path("pipe"), 0o600.into()).unwrap();
    let mut pipe = File::options().read(true).write(true).open(lab.path("pipe")).unwrap();
    let (original, run) = (lab.read(name), lab.start(&[]));
    for (sign, text) in [("began", text), ("used", &original)] {
        lab.wait_for(sign);
        lab.write(name, text);
        pipe.write_all(b"\n").unwrap();
    }
    run.finish()
}

#[test]
#[allow(unsafe_code)]
fn a_change_through_an_open_memory_map_is_noticed() {
    let lab = Lab::with_plan(
        r#"inputs: { data: data }
stages:
  declared: { in: { data: inputs.data }, run: cp in/data out/o, out: [o] }
  discovered: { secrets: [LAB], run: 'cp "$LAB/data" out/o', out: [o] }"#,
    );
    lab.write("data", "0");
    let file = File::options().read(true).write(true).open(lab.path("data")).unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: this maps the one byte of a file that nothing else writes to, and is never undone.
    let map = unsafe {
        libc::mmap(std::ptr::null_mut(), 1, access, libc::MAP_SHARED, file.as_raw_fd(), 0)
    };
    assert_ne!(map, libc::MAP_FAILED);
    drop(file);
    for digit in ["1", "2"] {
        // SAFETY: as above. Only the first write changes the file's times.
        unsafe { map.cast::<u8>().write_volatile(digit.as_bytes()[0]) };
        // By then the file would count as being at rest.
        std::thread::sleep(Duration::from_millis(300));
        lab.run();
        assert_eq!([lab.output("declared.o"), lab.output("discovered.o")], [digit; 2]);
    }
}

#[test]
fn the_engine_behind_a_wrapper_is_a_dependency() {
    let lab = Lab::with_plan(
        "stages: { games: { uses: chess.selfplay, with: { teacher: ./wrapper, train: 1, dev: 1, plies: 2, random_moves: 1 } } }",
    );
    let engine = |white: &str| {
        let script = format!(
            "while read -r line; do case $line in uci) echo uciok ;; isready) echo readyok ;; quit) exit ;;
                *' w '*) move={white} ;; *' b '*) move=e7e5 ;;
                go*) echo info depth 1 score cp 1 pv $move; echo bestmove $move ;;
            esac; done"
        );
        lab.write_program("engines/real", &script);
    };
    lab.write_program("wrapper", r#"exec "${0%/*}/engines/real""#);
    engine("e2e4");
    let first = lab.run().id();
    assert_eq!(lab.run().executed(), NOTHING);
    engine("d2d4");
    assert!(status(&lab).contains("/engines/real changed"));
    assert_ne!(lab.run().id(), first);
}

#[test]
fn a_result_that_is_kept_knowingly_is_so_in_the_receipt_and_the_audit() {
    let lab = with_numpy(IMPORTS, "2.3.1");
    let first = lab.run().id();
    install(&lab, ".", "numpy", "2.4.0");
    let kept = lab.run_with(&["--keep-cached", "fit"]);
    assert_eq!((kept.executed(), kept.id()), (vec![], first));
    assert_eq!(reason(&kept), "numpy changed: 2.3.1 -> 2.4.0");
    lab.call("export --out bundle").expect(0);
    assert_eq!(
        document(&lab, "bundle/receipt.json")["nodes"][0]["notes"]["kept"],
        "despite a change"
    );
    lab.call("audit bundle").expect(0).saying("fit stayed cached after a change of environment");
    assert_eq!(lab.run().executed(), ["fit"]);
}

#[test]
fn a_frozen_run_refuses_an_upgrade_but_not_a_new_package() {
    let lab = with_numpy(IMPORTS, "2.3.1");
    lab.call("freeze plan.yaml").expect(0).saying("2 packages");
    let pinned = json!({ "python": { "numpy": "2.3.1", "python": "3.11.7" } });
    assert_eq!(document(&lab, "plan.lock")["packages"], pinned);
    install(&lab, ".", "requests", "1.0");
    lab.run_with(&["--frozen", "--out", "bundle"]);
    lab.call("audit bundle").expect(0);
    install(&lab, ".", "numpy", "2.4.0");
    lab.call("run plan.yaml --frozen").expect(2).saying("numpy changed: 2.3.1 -> 2.4.0");
    lab.call("freeze plan.yaml").expect(2).saying("numpy changed: 2.3.1 -> 2.4.0");
}

#[test]
fn a_frozen_run_refuses_to_do_without_a_pinned_package() {
    let lab = with_numpy(IMPORTS, "2.3.1");
    install(&lab, ".", "numba", "0.61");
    lab.call("freeze plan.yaml").expect(0).saying("3 packages");
    for folder in ["numba", "numba-0.61.dist-info"] {
        fs::remove_dir_all(lab.path("lib/python3.11/site-packages").join(folder)).unwrap();
    }
    lab.call("run plan.yaml --frozen").expect(2).saying("numba removed: was 0.61");
    lab.run().saying("departs from the lock");
}

#[test]
fn a_frozen_run_is_refused_afterwards_if_a_script_chose_other_packages() {
    let lab = with_numpy(
        "stages: { fit: { secrets: [LAB], run: 'python3 numpy; \"$LAB\"/other/bin/python3 numpy' } }",
        "2.3.1",
    );
    install(&lab, "other", "numpy", "2.4.0");
    lab.call("freeze plan.yaml").expect(0);
    lab.call("run plan.yaml --frozen").expect(2).saying("node `fit`: numpy changed");
}

#[test]
fn an_untraced_stage_notices_an_upgrade_and_says_what_it_cannot_see() {
    let lab = with_numpy(&IMPORTS.replace("out: [o]", "out: [o], trace: false"), "2.3.1");
    lab.run().saying("fit is not traced, since its stage says `trace: false`");
    assert_eq!(lab.run().saying("no editable install and no other file").executed(), NOTHING);
    install(&lab, ".", "numpy", "2.4.0");
    assert_eq!(reason(&lab.run()), "numpy changed: 2.3.1 -> 2.4.0");
    lab.write("plan.yaml", IMPORTS);
    assert_eq!(reason(&lab.run()), "trace changed: false -> true");
}

#[test]
fn a_remote_cache_serves_each_machine_the_result_of_its_own_packages() {
    let cache = Lab::empty();
    let call = |lab: &Lab, line: &str| {
        lab.call_with(line, &[("ARBITER_REMOTE", cache.path("").to_str().unwrap())]).expect(0)
    };
    for version in ["2.3.1", "2.4.0"] {
        assert_eq!(
            call(&with_numpy(IMPORTS, version), "run plan.yaml --push --json").executed(),
            ["fit"]
        );
    }
    for version in ["2.3.1", "2.4.0"] {
        let lab = with_numpy(IMPORTS, version);
        call(&lab, "status plan.yaml").saying("all cached");
        assert_eq!(call(&lab, "run plan.yaml --json").executed(), NOTHING);
        assert_eq!(lab.output("fit.o"), format!("numpy {version}\n"));
        install(&lab, ".", "numpy", "3.0");
        assert_eq!(reason(&lab.run()), format!("numpy changed: {version} -> 3.0"));
    }
    for (version, executed) in [("2.4.0", 0), ("2.3.1", 1)] {
        let lab = with_numpy(IMPORTS, version);
        call(&lab, "pull latest");
        assert_eq!(lab.run().executed().len(), executed, "{version}");
    }
}

#[test]
fn a_secret_that_names_a_file_is_no_dependency_and_reaches_no_cache() {
    let lab = Lab::with_plan(
        r#"stages: { a: { secrets: [LAB, KEY, ID], run: 'cat "$KEY" "$LAB/of-$ID"' } }"#,
    );
    lab.write("of-swordfish", "1");
    let key = lab.path("account.json");
    let run = |value| {
        lab.write("account.json", value);
        let secrets = [("KEY", key.to_str().unwrap()), ("ID", "swordfish")];
        lab.call_with("run plan.yaml --json --remote cache --push", &secrets).expect(0).executed()
    };
    assert_eq!((run("first"), run("rotated")), (vec!["a".into()], vec![]));
    for (name, bytes) in lab.files("cache") {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("swordfish") && !text.contains("account"), "{name}");
    }
}

#[test]
fn a_job_is_checked_as_the_profile_sets_it_up() {
    let cluster = Cluster::with_plan(IMPORTS);
    install(&cluster, ".", "numpy", "1.0");
    install(&cluster, "module", "numpy", "2.3.1");
    let load = r#"setup: export PATH="$LAB/module/bin:$PATH" JOB=$$"#;
    cluster.profile(load);
    cluster.submit(&[]).expect(0);
    assert_eq!(cluster.output("fit.o"), "numpy 2.3.1\n");
    assert_eq!(cluster.submit(&[]).expect(0).executed(), NOTHING);
    assert_eq!(status(&cluster), "numpy changed: 2.3.1 -> 1.0");

    install(&cluster, "module", "numpy", "2.4.0");
    let said = cluster.call("status plan.yaml --json --executor slurm --profile site.yaml");
    assert_eq!(reason(&said), "numpy changed: 2.3.1 -> 2.4.0");
    assert_eq!(cluster.submit(&[]).expect(0).executed(), ["fit"]);
    cluster.profile(&format!("{load} MODE=fast"));
    cluster.submit(&[]).expect(0).saying("the setup's MODE changed");
}

#[test]
fn a_bundle_names_its_packages_and_no_place() {
    let plan = r#"stages:
  fit: { secrets: [LAB], fingerprint: 'echo solver 7 at $(command -v sh) on $(uname -n)', run: 'python3 numpy; cat "$LAB/private"' }"#;
    let lab = with_numpy(plan, "2.3.1");
    lab.write("private", "1");
    lab.run_with(&["--out", "bundle"]);
    let written = document(&lab, "bundle/environment.json");
    let environment = &written["environments"][0];
    assert_eq!(environment["nodes"], json!(["fit"]));
    assert_eq!(environment["packages"], json!({ "python": { "numpy": "2.3.1" } }));
    assert!(environment["programs"]["cat"].is_string() && environment["files"]["count"].is_u64());
    let printed =
        written["fingerprints"].as_object().unwrap().values().next().unwrap().as_str().unwrap();
    assert!(printed.starts_with("solver 7 at ***") && printed.ends_with(" on ***\n"), "{printed}");
    let text = lab.read("bundle/environment.json");
    assert!(!text.contains('/') && !text.contains("private"), "{text}");
}

#[test]
fn a_replay_that_differs_is_a_finding_only_in_the_same_environment() {
    let plan = "stages:\n  fit: { run: python3 numpy > out/o, out: [o] }\n";
    let lab = with_numpy(plan, "2.3.1");
    lab.run_with(&["--out", "bundle"]);
    let replay = || lab.call("audit bundle --level replay --allow-commands --json");
    replay().expect(0);
    install(&lab, ".", "numpy", "2.4.0");
    replay().expect(3).saying("other_program").saying("numpy changed: 2.3.1 -> 2.4.0");

    lab.edit("plan.yaml", "python3 numpy", "(python3 numpy; date +%N)");
    lab.run_with(&["--out", "bundle"]);
    replay().expect(1).saying("differs from a rerun");
}

#[test]
fn an_audit_notes_a_command_that_read_a_file_outside_the_plan() {
    for (plan, is_noted) in [(READS, true), (IMPORTS, false)] {
        let lab = with_numpy(plan, "1.0");
        lab.write("data", "labels\n");
        lab.run_with(&["--out", "bundle"]);
        let said = lab.call("audit bundle").expect(0);
        assert_eq!(said.stdout.contains("not searched for test labels"), is_noted, "{plan}");
    }
}
