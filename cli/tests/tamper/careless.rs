//! Damage, and forgers who leave a hash as it was.

use crate::lab::{Lab, assert_says};

const METRICS: &str = "outputs/score/seed=2/metrics.parquet";

fn assert_flip_is_named(file: &str) {
    let lab = Lab::houses();
    let mut bytes = lab.read(file);
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    lab.write(file, bytes);
    lab.assert_caught("bytes", &[&format!("damaged {file}")]);
}

#[test]
fn a_flipped_byte_in_an_output() {
    assert_flip_is_named(METRICS);
}

#[test]
fn a_flipped_byte_in_an_input() {
    assert_flip_is_named("inputs/sales");
}

#[test]
fn a_flipped_byte_inside_a_folder() {
    assert_flip_is_named("outputs/count/copy/survey.txt");
}

#[test]
fn a_flipped_byte_in_the_plan() {
    assert_flip_is_named("plan.yaml");
}

#[test]
fn a_flipped_byte_in_the_manifest() {
    assert_flip_is_named("manifest.json");
}

#[test]
fn a_flipped_byte_in_the_page() {
    assert_flip_is_named("report.html");
}

#[test]
fn a_flipped_byte_in_the_receipt() {
    assert_flip_is_named("receipt.json");
}

#[test]
fn a_file_cut_short() {
    let lab = Lab::houses();
    lab.write(METRICS, &lab.read(METRICS)[..100]);
    assert_says(&lab.assert_caught("bytes", &[&format!("damaged {METRICS}")]), "it has 100 bytes");
}

#[test]
fn an_edited_input_with_only_b3sums_rewritten() {
    let lab = Lab::houses();
    lab.replace("inputs/sales", "h1,5,50", "h1,5,51");
    lab.rewrite_sums();
    lab.assert_caught("bytes", &["damaged inputs/sales"]);
}

#[test]
fn a_deleted_output() {
    let lab = Lab::houses();
    lab.remove(METRICS);
    let report = lab.assert_caught("bytes", &[&format!("missing {METRICS}")]);
    assert!(report["passed"].is_null());
}

#[test]
fn a_deleted_summary_struck_from_b3sums() {
    let lab = Lab::houses();
    lab.remove("summary.json");
    lab.rewrite_sums();
    lab.assert_caught("bytes", &["missing summary.json"]);
}

#[test]
fn a_deleted_manifest() {
    let lab = Lab::houses();
    lab.remove("manifest.json");
    lab.assert_caught("bytes", &["missing manifest.json"]);
}

#[test]
fn a_deleted_b3sums() {
    let lab = Lab::houses();
    lab.remove("B3SUMS");
    lab.assert_caught("bytes", &["missing B3SUMS"]);
}

#[test]
fn a_file_struck_from_b3sums() {
    let lab = Lab::houses();
    let sums = String::from_utf8(lab.read("B3SUMS")).unwrap();
    lab.write(
        "B3SUMS",
        sums.split_inclusive('\n').filter(|line| !line.contains("receipt")).collect::<String>(),
    );
    assert_says(&lab.assert_caught("bytes", &["sums B3SUMS"]), "does not list receipt.json");
}

#[test]
fn a_second_report_slipped_in_and_listed() {
    let lab = Lab::houses();
    lab.write("index.html", "<p>It passed.");
    lab.rewrite_sums();
    lab.assert_caught("bytes", &["extra index.html"]);
}

#[test]
fn a_file_slipped_into_a_folder_input() {
    let lab = Lab::houses();
    lab.write("inputs/notes/answers.txt", "42\n");
    lab.assert_caught("bytes", &["extra inputs/notes/answers.txt"]);
}

#[test]
fn two_files_swapped() {
    let lab = Lab::houses();
    let other = "outputs/score/seed=3/metrics.parquet";
    lab.swap(METRICS, other);
    lab.assert_caught("bytes", &[&format!("damaged {METRICS}"), &format!("damaged {other}")]);
}

#[test]
fn line_ends_that_git_converted_are_one_finding_that_names_the_cause() {
    let lab = Lab::houses();
    lab.sign("author");
    for (name, member) in lab.contents().members() {
        if let Ok(text) = String::from_utf8(member.read().unwrap()) {
            lab.write(name, text.replace('\n', "\r\n"));
        }
    }
    assert_says(&lab.assert_caught("bytes", &["line_ends B3SUMS"]), "core.autocrlf");
}

#[test]
fn line_ends_that_git_took_from_a_windows_input() {
    let lab = Lab::empty();
    let unix = std::fs::read_to_string(crate::lab::source("houses/sales.csv")).unwrap();
    std::fs::write(lab.path("sales.csv"), unix.replace('\n', "\r\n")).unwrap();
    let input = format!("sales={}", lab.path("sales.csv").display());
    let lab = Lab::running("houses/plan.yaml", &["--input", &input]);
    lab.write("inputs/sales", unix);
    lab.assert_caught("bytes", &["line_ends inputs/sales"]);
}

#[test]
fn a_checkout_without_git_lfs() {
    let lab = Lab::houses();
    lab.write(METRICS, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n");
    assert_says(&lab.assert_caught("bytes", &[&format!("damaged {METRICS}")]), "git lfs pull");
}
