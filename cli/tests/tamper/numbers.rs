//! Results that do not follow from the inputs, with every hash rewritten to match.

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::column;
use arbiter_stage::{GateRow, MetricRow};
use serde_json::Value;

use crate::forger::Downstream;
use crate::lab::{Lab, assert_says, listed};

const WORST: &str = "outputs/score/seed=3/metrics.parquet";

fn set_worst_error(lab: &Lab, error: f64) {
    let mut rows = MetricRow::from_table(&lab.table(WORST)).unwrap();
    rows.iter_mut().find(|row| row.name == "mae").unwrap().value = Some(error);
    MetricRow::write(&rows, &lab.file(WORST)).unwrap();
}

fn only_output(lab: &Lab, node: &str) -> String {
    lab.manifest().node(node).unwrap().outputs.values().next().unwrap().file.clone()
}

fn claims_to_pass(lab: &Lab) -> bool {
    serde_json::from_slice::<Value>(&lab.read("summary.json")).unwrap()["passed"] == true
}

#[test]
fn the_forger_leaves_no_trace_of_its_own() {
    let lab = Lab::houses();
    let before = lab.read("B3SUMS");
    lab.rewrite_hashes(Downstream::Rerun);
    assert_eq!(lab.read("B3SUMS"), before);
}

#[test]
fn an_edited_metric_is_the_one_finding_though_its_readers_no_longer_follow_from_it() {
    let lab = Lab::houses();
    set_worst_error(&lab, 0.0);
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("results", &["differs score[seed=3]"]);
}

#[test]
fn an_edited_metric_that_turns_the_verdict_gives_the_true_verdict() {
    let lab = Lab::houses();
    set_worst_error(&lab, 0.0);
    lab.rewrite_hashes(Downstream::Rerun);
    assert!(claims_to_pass(&lab));
    let report = lab.assert_caught("results", &["differs score[seed=3]"]);
    assert_eq!((&report["passed"], &report["gates"][0]["value"]), (&false.into(), &2.0.into()));
}

#[test]
fn a_metric_off_by_its_last_bit() {
    let lab = Lab::houses();
    set_worst_error(&lab, 3.0_f64.next_down());
    lab.rewrite_hashes(Downstream::Rerun);
    lab.assert_caught("results", &["differs score[seed=3]"]);
}

#[test]
fn an_edited_metric_that_claims_other_code_gets_no_leniency() {
    let lab = Lab::houses();
    set_worst_error(&lab, 0.0);
    lab.edit_node("score[seed=3]", |node| node.recipe.code = Digest::of(b"an older release"));
    lab.rewrite_hashes(Downstream::Rerun);
    lab.assert_caught("results", &["differs score[seed=3]"]);
}

fn pass_the_gate(lab: &Lab) {
    let file = only_output(lab, "verdict");
    let mut rows = GateRow::from_table(&lab.table(&file)).unwrap();
    rows[0].passed = true;
    GateRow::write(&rows, &lab.file(&file)).unwrap();
}

#[test]
fn an_edited_verdict() {
    let lab = Lab::houses();
    pass_the_gate(&lab);
    lab.rewrite_hashes(Downstream::Rerun);
    assert!(claims_to_pass(&lab));
    assert_eq!(lab.assert_caught("results", &["differs verdict"])["passed"], false);
}

#[test]
fn a_forgery_behind_another_is_a_finding_of_its_own() {
    let lab = Lab::houses();
    set_worst_error(&lab, 2.9);
    lab.rewrite_hashes(Downstream::Rerun);
    pass_the_gate(&lab);
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("results", &["differs score[seed=3]", "differs verdict"]);
}

#[test]
fn an_edited_summary() {
    let lab = Lab::houses();
    lab.replace("summary.json", "\"value\": 3.0", "\"value\": 0.3");
    lab.rewrite_sums();
    assert_says(
        &lab.assert_caught("results", &["summary summary.json"]),
        "score[seed=3] mae: value is 0.3",
    );
}

#[test]
fn a_summary_that_says_it_passed() {
    let lab = Lab::houses();
    lab.replace("summary.json", "\"passed\": false", "\"passed\": true");
    lab.rewrite_sums();
    lab.assert_caught("results", &["summary summary.json"]);
}

#[test]
fn a_commands_number_passed_off_as_recomputed() {
    let lab = Lab::houses();
    lab.replace("summary.json", "\"asserted\": true", "\"asserted\": false");
    lab.rewrite_sums();
    lab.assert_caught("results", &["summary summary.json"]);
}

#[test]
fn a_commands_number_is_still_asserted_after_passing_through_other_stages() {
    let lab = Lab::empty();
    let plan = r"
stages:
  claim:
    run: printf 'name,value\nf1,0.99\n' > out/a.csv
    out: [a.csv]
  read: { uses: table.read, in: { file: claim.a.csv } }
  copy: { uses: table.csv, in: { table: read.table } }
  gate:
    uses: gate
    in: { scores: copy.file }
    with: { criteria: [{ name: good, metric: f1, at_least: 0.9 }] }
";
    std::fs::write(lab.path("plan.yaml"), plan).unwrap();
    lab.succeed(&["run", "plan.yaml", "--out", "bundle"]);
    let gate = &lab.audit(&[], 0)["gates"][0];
    assert_eq!((&gate["basis"], &gate["asserted"]), (&"asserted".into(), &true.into()));
}

#[test]
fn an_edited_page() {
    let lab = Lab::houses();
    lab.replace("report.html", "small error", "tiny error");
    lab.rewrite_sums();
    lab.assert_caught("results", &["page report.html"]);
}

#[test]
fn an_edited_page_that_claims_other_code_is_named_as_unverified() {
    let lab = Lab::houses();
    lab.edit_manifest(|manifest| manifest.reporter = Digest::of(b"an older release"));
    lab.rewrite_documents();
    lab.audit(&[], 0);
    lab.replace("report.html", "small error", "tiny error");
    lab.rewrite_sums();
    assert_eq!(listed(&lab.audit(&[], 3)["unchecked"], "reason"), ["other_code report.html"]);
    let accepted = lab.audit(&["--accept", "other_code"], 0);
    assert_eq!(listed(&accepted["unchecked"], "reason"), ["other_code report.html"]);
}

#[test]
fn an_edited_figure() {
    let lab = Lab::houses();
    lab.replace(&only_output(&lab, "seeds"), "</svg>", "<circle r=\"9\"/></svg>");
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("results", &["differs seeds"]);

    lab.edit_node("seeds", |node| node.recipe.code = Digest::of(b"an older release"));
    lab.rewrite_hashes(Downstream::Left);
    assert_eq!(listed(&lab.audit(&[], 3)["unchecked"], "reason"), ["other_code seeds"]);
    lab.audit(&["--accept", "other_code"], 0);
}

#[test]
fn an_edited_table_of_results() {
    let lab = Lab::houses();
    lab.edit_table(&only_output(&lab, "results"), |table| table.take(&[]).unwrap());
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("results", &["differs results"]);
}

#[test]
fn a_parsed_table_edited_beside_its_honest_input() {
    let lab = Lab::houses();
    lab.edit_column("outputs/data/table.parquet", "price", |table| {
        column(table.get::<i64>("price").unwrap().into_iter().map(|price| price + 2))
    });
    lab.rewrite_hashes(Downstream::Rerun);
    assert!(claims_to_pass(&lab));
    assert_eq!(lab.assert_caught("results", &["differs data"])["passed"], false);
}

#[test]
fn an_input_replaced_under_honest_results() {
    let lab = Lab::houses();
    lab.replace("inputs/sales", "h1,5,50", "h1,5,51");
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("results", &["differs data"]);
}

#[test]
fn test_rows_copied_into_training() {
    let lab = Lab::houses();
    let test = lab.table("outputs/split/test.parquet");
    lab.edit_table("outputs/split/train.parquet", |train| train.concat(&[test]).unwrap());
    lab.rewrite_hashes(Downstream::Rerun);
    lab.assert_caught("results", &["invariant split"]);
}

#[test]
fn an_easier_test_set_than_the_seed_deals() {
    let lab = Lab::houses();
    lab.swap("outputs/split/train.parquet", "outputs/split/test.parquet");
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("results", &["differs split"]);
}

#[test]
fn a_row_dropped_from_a_commands_predictions() {
    let (lab, file) = (Lab::houses(), "outputs/fit/seed=3/predictions.csv");
    let text = String::from_utf8(lab.read(file)).unwrap();
    lab.write(file, text.split_inclusive('\n').take(6).collect::<String>());
    lab.rewrite_hashes(Downstream::Left);
    assert!(lab.assert_caught("results", &["rerun_failed score[seed=3]"])["passed"].is_null());
}

#[test]
fn a_commands_predictions_edited_with_honest_metrics_over_them() {
    let lab = Lab::houses();
    lab.copy_from(
        &lab.file("outputs/fit/seed=1/predictions.csv"),
        "outputs/fit/seed=3/predictions.csv",
    );
    lab.rewrite_hashes(Downstream::Rerun);
    assert!(claims_to_pass(&lab));
    assert_eq!(lab.assert_caught("replay", &["differs fit[seed=3]"])["passed"], false);
}

#[test]
fn a_number_that_a_command_never_gave() {
    let lab = Lab::houses();
    lab.write("outputs/count/metrics.json", "{\"lines\": 200}\n");
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("replay", &["differs count"]);
}
