//! `arbiter report`.

use std::fs;

use crate::lab::{Lab, flip_a_byte};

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

fn with_bundle() -> Lab {
    let lab = Lab::with_plan(PLAN);
    lab.run_with(&["--out", "bundle"]).expect(0);
    lab
}

#[test]
fn a_bundle_gives_the_same_page_again_and_a_png_of_each_chart() {
    let lab = with_bundle();
    lab.arbiter(&["report", "bundle", "--out", "again"]).expect(0);
    for file in ["report.html", "summary.json", "outputs/chart/figure.svg"] {
        assert!(
            lab.read(&format!("again/{file}")) == lab.read(&format!("bundle/{file}")),
            "{file}"
        );
    }
    assert!(fs::read(lab.path("again/outputs/chart/figure.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn nothing_is_written_over_other_files_or_into_the_bundle() {
    let lab = with_bundle();
    lab.write("mine/report.html", "mine");
    lab.arbiter(&["report", "bundle", "--out", "mine"]).expect(2).saying("is not empty");
    assert_eq!(lab.read("mine/report.html"), "mine");
    lab.arbiter(&["report", "bundle", "--out", "bundle/again"]).expect(2).saying("in the bundle");
    lab.arbiter(&["audit", "bundle"]).expect(0);
}

#[test]
fn a_bundle_with_a_finding_is_refused() {
    let lab = with_bundle();
    flip_a_byte(&lab.path("bundle/outputs/fit/log.csv"));
    lab.arbiter(&["report", "bundle", "--out", "again"]).expect(1).saying("outputs/fit/log.csv");
    assert!(!lab.path("again").exists());
}

#[test]
fn a_chart_of_a_withheld_table_is_copied_and_gets_no_png() {
    let lab = with_bundle();
    let export =
        ["export", "bundle", "--out", "public.zip", "--withhold", "fit", "--derived", "keep"];
    lab.arbiter(&export).expect(0);
    let said = lab.arbiter(&["report", "public.zip", "--out", "again"]).expect(3);
    said.saying("not redrawn: outputs/chart/figure.svg");
    assert!(lab.path("again/outputs/chart/figure.svg").exists());
    assert!(!lab.path("again/outputs/chart/figure.png").exists());
}

#[test]
fn a_long_sheet_is_cut_short_after_a_run_and_whole_in_show_and_in_its_csv() {
    let lab = Lab::with_plan(
        "version: 1\nname: long\ninputs: { rows: rows.csv }\nstages:\n  \
         all: { uses: report.sheet, in: { rows: inputs.rows }, with: { csv: true } }\n",
    );
    let rows: String = (1..=60).map(|at| format!("row{at},{at}\n")).collect();
    lab.write("rows.csv", &format!("name,n\n{rows}"));
    let ran = lab.arbiter(&["run", "plan.yaml"]).saying("row10").saying("and 50 more rows");
    assert!(!ran.stdout.contains("row11"));
    lab.arbiter(&["show"]).saying("row60");
    assert_eq!(lab.output("all.table.csv"), lab.read("rows.csv"));
}

#[test]
fn a_large_sweep_is_drawn_and_summed_up() {
    let lab = Lab::with_plan(&format!(
        r#"stages:
  fit:
    matrix: {{ width: {:?} }}
    run: echo "{{\"loss\":$width}}" > out/metrics.json
    out: [metrics.json]
  chart: {{ uses: report.points, gather: {{ all: fit.metrics.json }}, with: {{ metric: loss }} }}"#,
        Vec::from_iter(1..=121)
    ));
    lab.call("run plan.yaml").expect(0);
    let shown = lab.call("show").saying("fit: 121 nodes").stdout;
    let row = shown.lines().find(|line| line.starts_with("loss")).unwrap();
    let words: Vec<&str> = row.split_whitespace().take(6).collect();
    assert_eq!(words, ["loss", "1", "61", "121", "[width=1]", "[width=121]"]);
    assert!(shown.lines().count() < 10, "{shown}");
    assert!(lab.call("show fit").saying("and 120 more nodes").stdout.lines().count() < 20);
    lab.call("show --all").saying("fit[width=77]");
}
