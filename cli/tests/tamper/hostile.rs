//! Bundles that attack the auditor. [`Lab::arbiter`] checks that none makes the binary panic, print
//! an escape or leave a file behind.

use std::fs;
use std::os::unix::fs::symlink;

use arbiter_artifacts::{Entry, Listing};

use crate::forger::Downstream;
use crate::lab::{Lab, assert_says, listed};

const ESCAPE: &str = "\u{1b}[2J\u{9b}\u{202e}";

#[test]
fn a_link_to_an_identical_file_outside_is_not_followed() {
    let lab = Lab::houses();
    fs::rename(lab.file("inputs/sales"), lab.path("outside")).unwrap();
    symlink("../../outside", lab.file("inputs/sales")).unwrap();
    lab.assert_caught("bytes", &["irregular inputs/sales"]);
}

#[test]
fn a_linked_folder_is_one_finding() {
    let lab = Lab::houses();
    fs::rename(lab.file("outputs/score"), lab.path("outside")).unwrap();
    symlink("../../outside", lab.file("outputs/score")).unwrap();
    lab.assert_caught("bytes", &["irregular outputs/score"]);
}

#[test]
fn a_pipe_in_a_files_place_is_not_opened() {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    let lab = Lab::houses();
    lab.remove("plan.yaml");
    mknodat(CWD, lab.file("plan.yaml"), FileType::Fifo, Mode::RUSR, 0).unwrap();
    lab.assert_caught("bytes", &["irregular plan.yaml"]);
}

#[test]
fn a_manifest_that_names_a_file_outside() {
    let lab = Lab::houses();
    fs::rename(lab.file("outputs/count/metrics.json"), lab.path("outside")).unwrap();
    lab.edit_node("count", |node| {
        node.outputs.get_mut("metrics.json").unwrap().file = "../outside".to_owned()
    });
    lab.rewrite_documents();
    lab.assert_caught("bytes", &["missing ../outside", "plan count"]);
}

#[test]
fn a_listing_with_a_link_out_of_its_folder() {
    let lab = Lab::houses();
    lab.edit_manifest(|manifest| {
        let listing = Listing([("way".to_owned(), Entry::Link("../../outside".to_owned()))].into());
        manifest.inputs.insert("notes".to_owned(), listing.artifact());
        manifest.folders.insert(listing.artifact().digest, listing);
    });
    lab.rewrite_sums();
    assert_says(&lab.assert_caught("bytes", &["manifest manifest.json"]), "link out of the folder");
}

#[test]
fn no_level_runs_a_command_or_a_fingerprint_unless_it_is_allowed() {
    let lab = Lab::empty();
    let mark = lab.path("mark");
    let touch = format!("echo >> {}", mark.display());
    fs::write(
        lab.path("plan.yaml"),
        format!("stages:\n  a:\n    run: {touch}\n    fingerprint: {touch}\n"),
    )
    .unwrap();
    lab.succeed(&["run", "plan.yaml", "--out", "bundle"]);
    fs::remove_file(&mark).unwrap();
    for (level, code) in [("bytes", 0), ("results", 0), ("models", 0), ("replay", 3)] {
        lab.audit(&["--level", level], code);
    }
    assert!(!mark.exists());
    lab.audit(&["--level", "replay", "--allow-commands"], 0);
    assert!(mark.exists());
}

#[test]
fn an_engine_is_run_only_when_it_is_allowed_and_has_the_recorded_digest() {
    use std::os::unix::fs::PermissionsExt;
    let lab = Lab::empty();
    let (engine, mark) = (lab.path("engine"), lab.path("mark"));
    let plan = "stages:\n  games:\n    uses: chess.selfplay\n    with: { teacher: builtin, nodes: 9, train: 4, dev: 4 }\n";
    fs::write(lab.path("plan.yaml"), plan).unwrap();
    lab.succeed(&["run", "plan.yaml", "--out", "bundle"]);
    let script = format!("#!/bin/sh\necho > {}\n", mark.display());
    lab.replace("plan.yaml", "builtin", &engine.to_string_lossy());
    lab.edit_node("games", |node| {
        node.recipe.params.insert("teacher".to_owned(), "engine".into());
        node.recipe
            .outside
            .insert("program teacher".to_owned(), arbiter_artifacts::Digest::of(script.as_bytes()));
    });
    lab.rewrite_hashes(Downstream::Left);
    let gaps = |arguments| listed(&lab.audit(arguments, 3)["unchecked"], "reason");
    let allowed = ["--level", "replay", "--allow-commands"];

    fs::write(&engine, format!("{script}# another version\n")).unwrap();
    fs::set_permissions(&engine, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(gaps(&allowed[..]), ["other_program games"]);
    fs::write(&engine, script).unwrap();
    assert_eq!(gaps(&allowed[..2]), ["needs_commands games"]);
    assert!(!mark.exists());
    lab.assert_found(&allowed, &["rerun_failed games"]);
    assert!(mark.exists());
}

#[test]
fn escapes_in_names_and_texts_never_reach_the_terminal() {
    let edits: [fn(&Lab); 5] = [
        |lab| lab.write(ESCAPE, ""),
        |lab| lab.edit_manifest(|manifest| manifest.name = ESCAPE.to_owned()),
        |lab| lab.edit_manifest(|manifest| manifest.targets = vec![ESCAPE.to_owned()]),
        |lab| {
            lab.edit_manifest(|manifest| drop(manifest.params.insert(ESCAPE.to_owned(), 1.into())))
        },
        |lab| lab.replace("manifest.json", "\"reporter\"", "\"\\u001b[2J\""),
    ];
    for edit in edits {
        let lab = Lab::houses();
        edit(&lab);
        lab.rewrite_sums();
        let done = lab.arbiter(&["audit", "bundle", "--junit", "audit.xml"]);
        assert!(done.code == 1 && done.stdout.contains("\\u{1b}[2J"), "{}", done.stdout);
        assert!(!fs::read(lab.path("audit.xml")).unwrap().contains(&0x1b));
        lab.audit(&[], 1);
    }
}

#[test]
fn a_manifest_nested_without_end() {
    let lab = Lab::houses();
    lab.write("manifest.json", "[".repeat(1 << 20));
    lab.rewrite_sums();
    lab.assert_caught("bytes", &["manifest manifest.json"]);
}

#[test]
fn a_document_past_the_limit_is_not_read() {
    let lab = Lab::houses();
    fs::File::create(lab.file("summary.json")).unwrap().set_len(1 << 33).unwrap();
    assert_says(&lab.assert_caught("bytes", &["unreadable summary.json"]), "limit");
}

#[test]
fn a_plan_that_expands_without_end() {
    let lab = Lab::houses();
    let values = format!("{:?}", Vec::from_iter(0..1000));
    lab.replace(
        "plan.yaml",
        "seed: [1, 2, 3]",
        &format!("a: {values}, b: {values}, seed: {values}"),
    );
    lab.rewrite_hashes(Downstream::Left);
    assert_says(&lab.assert_caught("bytes", &["plan plan.yaml"]), "limit");
}

#[test]
fn a_table_whose_footer_claims_gigabytes() {
    let lab = Lab::houses();
    lab.write("outputs/score/seed=3/metrics.parquet", b"PAR1\xff\xff\xff\x7fPAR1");
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("results", &["differs score[seed=3]"]);
}

#[cfg(feature = "models")]
#[test]
fn a_checkpoint_whose_header_claims_exabytes() {
    let lab = Lab::students();
    lab.write("outputs/fit/seed=1/checkpoint.safetensors", [0xff; 64]);
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("results", &["invariant fit[seed=1]"]);
    lab.assert_found(&["--level", "replay"], &["invariant fit[seed=1]"]);
}

#[test]
fn an_archive_with_a_name_that_climbs_out() {
    let lab = Lab::houses();
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_dir_all(".", lab.path("bundle")).unwrap();
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..7].copy_from_slice(b"../mark");
    header.set_size(0);
    header.set_cksum();
    builder.append(&header, &[][..]).unwrap();
    fs::write(lab.path("b.tar"), builder.into_inner().unwrap()).unwrap();
    assert_eq!(listed(&lab.audit_of("b.tar", &[], 1)["findings"], "code"), ["irregular ../mark"]);
}

#[test]
fn a_broken_archive_is_a_finding_and_what_is_no_bundle_is_a_wrong_call() {
    let lab = Lab::houses();
    fs::write(lab.path("b.zip"), "PK\x03\x04 and no more").unwrap();
    assert_eq!(listed(&lab.audit_of("b.zip", &[], 1)["findings"], "code"), ["unreadable bundle"]);
    for name in ["bundle/plan.yaml", "bundle/outputs", "nowhere"] {
        assert_eq!(lab.arbiter(&["audit", name]).code, 2);
    }
}
