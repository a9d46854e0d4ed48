//! `arbiter report`.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

const PLAN: &str = r#"
version: 1
name: curve
stages:
  fit:
    run: printf 'step,loss\n1,3\n2,2\n' > out/log.csv
    out: [log.csv]
  chart:
    uses: report.curves
    in: { log: fit.log.csv }
"#;

/// Runs a command line, split at spaces, and expects the exit code.
fn expect(code: i32, folder: &Path, line: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_arbiter"));
    command.args(line.split(' ')).current_dir(folder).env_remove("ARBITER_STORE");
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{line}: {output:?}");
    output
}

fn with_bundle() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("plan.yaml"), PLAN).unwrap();
    expect(0, folder.path(), "run plan.yaml --out bundle");
    fs::remove_dir_all(folder.path().join(".arbiter")).unwrap();
    folder
}

#[test]
fn a_bundle_alone_gives_the_same_page_and_a_png_of_each_chart() {
    let folder = with_bundle();
    expect(0, folder.path(), "report bundle --out again");
    let read = |file: &str| fs::read(folder.path().join(file)).unwrap();
    for file in ["report.html", "summary.json", "outputs/chart/figure.svg"] {
        assert!(read(&format!("again/{file}")) == read(&format!("bundle/{file}")), "{file}");
    }
    assert!(read("again/outputs/chart/figure.png").starts_with(b"\x89PNG"));
}

#[test]
fn nothing_is_written_over_other_files_or_into_the_bundle() {
    let folder = with_bundle();
    fs::create_dir(folder.path().join("mine")).unwrap();
    fs::write(folder.path().join("mine/report.html"), "mine").unwrap();
    expect(2, folder.path(), "report bundle --out mine");
    assert_eq!(fs::read(folder.path().join("mine/report.html")).unwrap(), b"mine");
    expect(2, folder.path(), "report bundle --out bundle/again");
    expect(0, folder.path(), "audit bundle");
}

#[test]
fn a_bundle_with_a_finding_is_refused() {
    let folder = with_bundle();
    let log = folder.path().join("bundle/outputs/fit/log.csv");
    fs::remove_file(&log).unwrap();
    fs::write(&log, "step,loss\n1,3\n2,1\n").unwrap();
    let output = expect(1, folder.path(), "report bundle --out again");
    assert!(String::from_utf8_lossy(&output.stderr).contains("outputs/fit/log.csv"));
    assert!(!folder.path().join("again").exists());
}

#[test]
fn a_chart_of_a_withheld_table_is_copied_and_gets_no_png() {
    let folder = with_bundle();
    expect(0, folder.path(), "export bundle --out public.zip --withhold fit --derived keep");
    let output = expect(3, folder.path(), "report public.zip --out again");
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("not redrawn: outputs/chart/figure.svg")
    );
    let exists = |file: &str| folder.path().join("again/outputs/chart").join(file).exists();
    assert!(exists("figure.svg") && !exists("figure.png"));
}
