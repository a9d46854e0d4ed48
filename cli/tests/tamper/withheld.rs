//! Files left out on purpose, and forgers who hide behind that.

use std::fs;

use arbiter_stage::MetricRow;
use serde_json::json;

use crate::forger::Downstream;
use crate::lab::{Lab, listed, source};

impl Lab {
    /// Replaces the bundle with its export.
    pub fn export(&self, arguments: &[&str]) {
        fs::rename(self.path("bundle"), self.path("whole")).unwrap();
        self.succeed(&[&["export", "whole", "--out", "bundle"], arguments].concat());
    }
}

#[test]
fn export_lists_what_was_derived_and_writes_nothing_until_the_user_chooses() {
    let lab = Lab::houses();
    let done = lab.arbiter(&["export", "bundle", "--out", "public", "--withhold", "sales"]);
    assert_eq!(done.code, 2);
    for file in ["outputs/data/table.parquet", "outputs/fit (3)", "report.html"] {
        assert!(done.stderr.contains(file), "{}", done.stderr);
    }
    assert!(!done.stderr.contains("outputs/count") && !lab.path("public").exists());
}

#[test]
fn a_withheld_input_is_neither_damaged_nor_verified_and_the_rest_is_rechecked() {
    let lab = Lab::houses();
    let id = lab.id();
    lab.sign("author");
    lab.export(&["--withhold", "sales", "--derived", "keep"]);
    let report = lab.audit(&["--expect", &id, "--trust", "author.pub"], 3);
    assert_eq!(listed(&report["unchecked"], "reason"), ["withheld inputs/sales", "withheld data"]);
    assert_eq!(report["passed"], false);
    let text = lab.arbiter(&["audit", "bundle"]).stdout;
    assert!(
        text.contains("withheld") && !text.contains("damaged") && !text.contains("verified"),
        "{text}"
    );
}

#[test]
fn a_verdict_on_metrics_that_could_not_be_recomputed_is_not_called_recomputed() {
    let lab = Lab::houses();
    lab.export(&["--withhold", "split", "--derived", "keep"]);
    let report = lab.audit(&[], 3);
    assert!(report["passed"].is_null());
    assert_eq!([&report["metrics"][0]["basis"], &report["gates"][0]["basis"]], ["recorded"; 2]);
}

#[test]
fn withholding_all_that_was_derived_leaves_none_of_the_data() {
    let lab = Lab::houses();
    lab.export(&["--withhold", "notes", "--derived", "withhold", "--keep-names"]);
    for (name, member) in lab.contents().members() {
        assert!(!String::from_utf8_lossy(&member.read().unwrap()).contains("cellar"), "{name}");
    }
    lab.audit(&[], 3);
}

#[test]
fn the_auditor_supplies_a_file_and_a_folder_of_their_own() {
    let lab = Lab::houses();
    lab.export(&[
        "--withhold",
        "sales",
        "--withhold",
        "notes",
        "--withhold",
        "fit[seed=2]",
        "--derived",
        "keep",
    ]);
    let [sales, notes] = [
        format!("sales={}", source("houses/sales.csv")),
        format!("notes={}", source("houses/notes")),
    ];
    let predictions = "outputs/fit/seed=2=whole/outputs/fit/seed=2";
    lab.audit(&["--supply", &sales, "--supply", &notes], 3);
    lab.audit(&["--supply", &sales, "--supply", &notes, "--supply", predictions], 0);
}

#[test]
fn a_copy_put_in_the_withheld_files_place_is_checked_and_used_and_not_passed_on() {
    let lab = Lab::houses();
    lab.export(&["--withhold", "sales", "--derived", "keep"]);
    lab.copy_from(&lab.path("whole/inputs/sales"), "inputs/sales");
    lab.audit(&[], 0);
    lab.succeed(&["export", "bundle", "--out", "again"]);
    assert!(!lab.path("again/inputs/sales").exists());
}

#[test]
fn a_copy_that_is_not_what_the_run_had() {
    let lab = Lab::houses();
    lab.export(&["--withhold", "sales", "--derived", "keep"]);
    lab.assert_found(&["--supply", "sales=whole/plan.yaml"], &["wrong_copy inputs/sales"]);
}

#[test]
fn a_forgery_beside_a_withheld_file_is_still_a_finding() {
    let lab = Lab::houses();
    MetricRow::write(
        &[MetricRow::new("mae", 0.0)],
        &lab.file("outputs/score/seed=3/metrics.parquet"),
    )
    .unwrap();
    lab.rewrite_hashes(Downstream::Rerun);
    lab.export(&["--withhold", "sales", "--derived", "keep"]);
    lab.assert_found(&[], &["differs score[seed=3]"]);
}

#[test]
fn a_parsed_table_forged_behind_a_withheld_input_is_caught_by_whoever_has_the_input() {
    let lab = Lab::houses();
    lab.replace("inputs/sales", "h1,5,50", "h1,5,51");
    lab.rewrite_hashes(Downstream::Left);
    lab.export(&["--withhold", "sales", "--derived", "keep"]);
    lab.audit(&[], 3);
    lab.assert_found(&["--supply", "sales=whole/inputs/sales"], &["differs data"]);
}

#[test]
fn the_plan_cannot_be_withheld() {
    let lab = Lab::houses();
    lab.remove("plan.yaml");
    lab.write("withheld.json", json!({ "format": 1, "files": ["plan.yaml"] }).to_string());
    lab.rewrite_sums();
    lab.assert_caught("bytes", &["withheld_list withheld.json"]);
}

#[test]
fn a_bundle_is_not_exported_over_itself() {
    let lab = Lab::houses();
    lab.succeed(&["export", "bundle", "--out", "b.zip"]);
    for name in ["bundle", "b.zip"] {
        assert_eq!(
            lab.arbiter(&[
                "export",
                name,
                "--out",
                name,
                "--withhold",
                "sales",
                "--derived",
                "keep"
            ])
            .code,
            2
        );
        lab.audit_of(name, &[], 0);
    }
}
