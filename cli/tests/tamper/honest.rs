//! No honest bundle fails, whatever has happened to it on its way.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::COMMAND;
use serde_json::{Value, json};

use crate::forger::Downstream;
use crate::lab::{Lab, listed, source};

#[test]
fn the_audit_recomputes_the_numbers_and_marks_what_a_command_asserted() {
    let report = Lab::houses().audit(&[], 0);
    let metrics = report["metrics"].as_array().unwrap().iter();
    let chosen = metrics.filter(|metric| metric["name"] == "mae" || metric["name"] == "lines");
    let found: Vec<Value> =
        chosen.map(|metric| json!([metric["value"], metric["basis"]])).collect();
    assert_eq!(
        json!(found),
        json!([[1.0, "recomputed"], [2.0, "recomputed"], [3.0, "recomputed"], [2.0, "asserted"]])
    );
    let gate = &report["gates"][0];
    assert_eq!(
        json!([report["passed"], gate["value"], gate["basis"]]),
        json!([false, 2.0, "recomputed"])
    );
}

#[test]
fn a_replay_runs_commands_only_when_it_is_allowed_to() {
    let lab = Lab::houses();
    lab.audit(&["--level", "models"], 0);
    let report = lab.audit(&["--level", "replay"], 3);
    let commands = ["fit[seed=1]", "fit[seed=2]", "fit[seed=3]", "count"];
    assert_eq!(
        listed(&report["unchecked"], "reason"),
        commands.map(|name| format!("needs_commands {name}"))
    );
    let report = lab.audit(&["--level", "replay", "--allow-commands"], 0);
    assert!(report["nodes"].as_array().unwrap().iter().all(|node| node["status"] == "identical"));
}

#[test]
fn a_chosen_node_must_exist_and_lie_within_the_level() {
    let lab = Lab::houses();
    for (node, hint) in [("fti", "did you mean `fit`"), ("fit", "--level replay")] {
        let done = lab.arbiter(&["audit", "bundle", "--node", node]);
        assert!(done.code == 2 && done.stderr.contains(hint), "{}", done.stderr);
    }
}

#[test]
fn a_stored_run_is_audited_and_exported_like_its_bundle() {
    let lab = Lab::empty();
    lab.succeed(&["run", &source("houses/plan.yaml")]);
    lab.succeed(&["export", "--out", "bundle"]);
    assert!(lab.succeed(&["audit"]).contains(&lab.id()));
    lab.audit_of(&lab.id()[..8], &[], 0);
    lab.audit(&["--expect", &Lab::houses().id()], 0);
}

#[test]
fn a_bundle_can_be_written_into_the_folder_that_one_stands_in() {
    let lab = Lab::houses();
    lab.write(".gitattributes", "* -text\n");
    let before = lab.id();
    let arguments = [
        "run",
        &source("houses/plan.yaml"),
        "--set",
        "limit=9",
        "--store",
        "../store",
        "--out",
        ".",
        "--overwrite",
    ];
    assert_eq!(lab.arbiter_in(&lab.path("bundle"), &arguments).code, 0);
    assert_eq!(lab.audit(&[], 0)["passed"], true);
    assert!(lab.id() != before && lab.file(".gitattributes").exists());
}

#[test]
fn every_kind_of_archive_passes_and_can_be_signed() {
    let lab = Lab::houses();
    lab.make_key("author");
    for name in ["b.zip", "b.tar", "b.tar.gz", "b.tar.zst"] {
        lab.succeed(&["export", "bundle", "--out", name]);
        lab.succeed(&["sign", name, "--key", "author"]);
        fs::rename(lab.path(name), lab.path("download")).unwrap();
        lab.audit_of("download", &["--expect", &lab.id(), "--trust", "author.pub"], 0);
    }
}

#[test]
fn litter_is_noted_and_neither_read_nor_exported() {
    let lab = Lab::houses();
    let sums = lab.read("B3SUMS");
    for name in
        [".git/HEAD", ".gitattributes", ".DS_Store", "inputs/notes/Thumbs.db", "outputs/._data"]
    {
        lab.write(name, "litter");
    }
    // `count` copies its input folder, so it would show litter that reached it.
    let report = lab.audit(&["--level", "replay", "--allow-commands"], 0);
    assert!(report["notes"][0].as_str().unwrap().contains("inputs/notes/Thumbs.db"));
    lab.export(&[]);
    assert_eq!(lab.read("B3SUMS"), sums);
}

#[test]
fn zipped_again_on_a_desktop_inside_a_folder() {
    let lab = Lab::houses();
    let mut zip = zip::ZipWriter::new_stream(File::create(lab.path("My Study.ZIP")).unwrap());
    let options = zip::write::SimpleFileOptions::default();
    zip.add_directory("My Study/", options).unwrap();
    let contents = lab.contents();
    for (name, member) in contents.members().collect::<Vec<_>>().into_iter().rev() {
        zip.start_file(format!("My Study/{name}"), options).unwrap();
        zip.write_all(&member.read().unwrap()).unwrap();
        zip.start_file(format!("__MACOSX/My Study/{name}"), options).unwrap();
    }
    zip.finish().unwrap();
    lab.audit_of("My Study.ZIP", &["--expect", &lab.id()], 0);
}

#[test]
fn moved_into_a_wrapping_folder_with_its_modes_changed() {
    let lab = Lab::houses();
    for (name, _) in lab.contents().members() {
        fs::set_permissions(lab.file(name), fs::Permissions::from_mode(0o555)).unwrap();
    }
    fs::create_dir(lab.path("unzipped")).unwrap();
    fs::rename(lab.path("bundle"), lab.path("unzipped/v1")).unwrap();
    lab.audit_of("unzipped", &["--level", "replay", "--allow-commands"], 0);
}

#[test]
fn a_bundle_of_an_earlier_release_with_other_code_and_fewer_parameters() {
    let lab = Lab::houses();
    lab.edit_manifest(|manifest| {
        for node in manifest.nodes.iter_mut().filter(|node| node.recipe.kind != COMMAND) {
            node.recipe.code = Digest::of(b"an earlier release");
        }
    });
    lab.edit_node("split", |node| assert!(node.recipe.params.remove("stratify").is_some()));
    lab.rewrite_hashes(Downstream::Left);
    lab.audit(&[], 0);
}

#[test]
fn what_only_an_earlier_release_read_is_unchecked_and_no_finding() {
    for (file, subject) in [("inputs/sales", "data"), ("plan.yaml", "plan.yaml")] {
        let lab = Lab::houses();
        let unmarked_utf16: Vec<u8> = lab.read(file).into_iter().flat_map(|it| [it, 0]).collect();
        lab.write(file, unmarked_utf16);
        lab.rewrite_hashes(Downstream::Left);
        let gaps = listed(&lab.audit(&[], 3)["unchecked"], "reason");
        assert_eq!(gaps, [format!("newer_rule {subject}")]);
    }
}

#[test]
fn a_plan_that_breaks_a_newer_rule_is_checked_as_far_as_it_can_be() {
    let lab = Lab::houses();
    lab.replace("plan.yaml", "  limit: 1.5\n", "  limit: 1.5\n  unused: { rate: 0,5 }\n");
    let slip = serde_json::json!({ "5": null, "rate": 0 });
    lab.edit_manifest(|manifest| drop(manifest.params.insert("unused".to_owned(), slip)));
    lab.rewrite_hashes(Downstream::Left);
    let report = lab.audit(&[], 3);
    assert_eq!(listed(&report["unchecked"], "reason"), ["newer_rule plan.yaml"]);
    assert_eq!(report["passed"], false);

    lab.replace("plan.yaml", "target: price", "target: price, retired: true");
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_found(&[], &["plan plan.yaml"]);
    lab.edit_node("score[seed=1]", |node| node.recipe.code = Digest::of(b"an earlier release"));
    lab.rewrite_hashes(Downstream::Left);
    assert_eq!(listed(&lab.audit(&[], 3)["unchecked"], "reason"), ["newer_rule plan.yaml"]);
}

#[test]
fn a_run_that_set_a_param_which_nothing_read_is_audited_in_full() {
    let lab = Lab::houses();
    lab.replace("plan.yaml", "  limit: 1.5\n", "  limit: 1.5\n  rate: 0.1\n");
    lab.edit_manifest(|manifest| drop(manifest.params.insert("rate".to_owned(), 0.5.into())));
    lab.rewrite_hashes(Downstream::Left);
    let report = lab.audit(&[], 3);
    assert_eq!(listed(&report["unchecked"], "reason"), ["newer_rule plan.yaml"]);
    assert!(report["unchecked"].to_string().contains("param `rate` is set, but nothing reads it"));

    lab.edit_table("outputs/score/seed=3/metrics.parquet", |table| table.slice(0, 2));
    lab.rewrite_hashes(Downstream::Left);
    lab.audit(&[], 1);
}

#[test]
fn a_number_that_was_set_is_audited_as_it_was_typed() {
    let lab = Lab::empty();
    let plan =
        "params: { v: 3.9 }\nstages: { a: { run: echo $v > out/o, with: { v: '${v}' }, out: o } }";
    std::fs::write(lab.path("plan.yaml"), plan).unwrap();
    lab.succeed(&["freeze", "plan.yaml", "--set", "v=3.10"]);
    lab.succeed(&["run", "plan.yaml", "--frozen", "--set", "v=3.10", "--out", "bundle"]);
    assert_eq!(lab.read("outputs/a/o"), b"3.10\n");
    lab.audit(&["--level", "replay", "--allow-commands"], 0);
    lab.edit_manifest(|manifest| manifest.written = Some([("v".into(), "3.20".into())].into()));
    lab.rewrite_hashes(Downstream::Left);
    lab.audit(&[], 1);
}

#[test]
fn a_lock_has_a_format_of_its_own() {
    let (lab, _) = Lab::frozen(&[]);
    lab.replace("plan.lock", "\"format\": 1,", "\"format\": 3, \"machines\": {},");
    lab.rewrite_hashes(Downstream::Left);
    assert_eq!(listed(&lab.audit(&[], 3)["unchecked"], "reason"), ["newer_format plan.lock"]);
}

#[test]
fn a_partial_run_passes_and_is_called_partial() {
    let lab = Lab::running("houses/plan.yaml", &["score[seed=1]"]);
    let text = lab.succeed(&["audit", "bundle"]);
    assert!(text.contains("only score[seed=1]") && text.ends_with("as a partial run\n"), "{text}");
}

#[test]
fn many_bundles_give_the_worst_exit_code_and_one_suite_each() {
    let lab = Lab::houses();
    lab.succeed(&["export", "bundle", "--out", "whole.zip"]);
    lab.succeed(&[
        "export",
        "bundle",
        "--out",
        "part.zip",
        "--withhold",
        "sales",
        "--derived",
        "keep",
    ]);
    lab.remove("receipt.json");
    assert_eq!(lab.arbiter(&["audit", "whole.zip", "part.zip"]).code, 3);
    assert_eq!(lab.arbiter(&["audit", "nowhere", "part.zip"]).code, 2);
    let done = lab.arbiter(&[
        "audit",
        "whole.zip",
        "bundle",
        "nowhere",
        "part.zip",
        "--junit",
        "audit.xml",
    ]);
    assert_eq!(done.code, 1);
    assert!(
        done.stdout.ends_with("4 bundles: 1 failed, 1 not audited, 1 incomplete, 1 verified\n")
    );
    let xml = fs::read_to_string(lab.path("audit.xml")).unwrap();
    assert_eq!(
        ["<testsuite ", "<failure", "<error", "type=\"withheld\""]
            .map(|tag| xml.matches(tag).count()),
        [4, 1, 1, 2]
    );
}
