//! A split's groups reach the scorer's intervals.

use serde_json::Value;

use crate::lab::Lab;

const PLAN: &str = "
inputs: { data: data.csv }
stages:
  split:
    uses: table.split
    in: { table: inputs.data }
    with: { parts: { train: 0.5, test: 0.5 }, group: patient }
  csv: { uses: table.csv, in: { table: split.test } }
  bare: { uses: table.csv, in: { table: split.test }, with: { without: [patient] } }
  copy: { in: { test.csv: csv.file }, run: cp in/test.csv out/, out: [test.csv] }
  direct: { uses: score.classification, in: { truth: split.test, predictions: bare.file } }
  copied: { uses: score.classification, in: { truth: copy.test.csv, predictions: bare.file } }
  dropped: { uses: score.classification, in: { truth: bare.file, predictions: bare.file } }
  rows:
    uses: score.classification
    in: { truth: bare.file, predictions: bare.file }
    with: { group: [] }
";

#[test]
fn groups_follow_the_table_through_csv_and_commands() {
    let lab = Lab::with_plan(PLAN);
    let rows = (0..200).map(|row| format!("{row},p{},{1},{1}\n", row / 10, row % 2));
    lab.write("data.csv", &format!("id,patient,target,prediction\n{}", rows.collect::<String>()));
    lab.run_with(&["--out", "bundle"]);
    let summary: Value = serde_json::from_str(&lab.read("bundle/summary.json")).unwrap();
    let metric = |node: &str, name: &str| {
        let mut all = summary["metrics"].as_array().unwrap().iter();
        all.find(|it| it["node"] == node && it["name"] == name).unwrap().clone()
    };
    // With no mistake in n observations, the exact interval starts at the nth root of 0.025.
    let patients = metric("direct", "groups")["value"].as_f64().unwrap();
    assert!((5.0..=15.0).contains(&patients));
    for (node, count) in [("direct", patients), ("copied", patients), ("rows", 10.0 * patients)] {
        let low = metric(node, "accuracy")["low"].as_f64().unwrap();
        assert!((low.powf(count) - 0.025).abs() < 1e-6, "{node}: {low}");
    }
    let dropped = metric("dropped", "accuracy");
    assert!(dropped["low"].is_null() && dropped["note"].as_str().unwrap().contains("`patient`"));
    assert!(lab.read("bundle/report.html").contains("no interval"));
    lab.arbiter(&["audit", "bundle"]).expect(0);
}
