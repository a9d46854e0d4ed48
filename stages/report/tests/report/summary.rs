//! `summary.json`.

use arbiter_artifacts::PortType::{Gates, Metrics, Sheet};
use arbiter_stage::MetricRow;
use serde_json::json;

use crate::fixtures::{Run, gates_file, metrics_file, study};

#[test]
fn what_a_command_states_is_marked_as_asserted() {
    let mut run = Run::new("mixed");
    let accuracy = MetricRow { interval: Some((0.25, 0.75)), ..MetricRow::new("accuracy", 0.5) };
    run.node("fit", "command", &[], Metrics, br#"{"loss": 2}"#);
    run.node("score", "score", &[], Metrics, &metrics_file(&[accuracy]));
    let summary = run.summary().unwrap();
    // This build has no kind `score`, so no audit of its own could recompute that.
    let expected = json!([
        { "node": "fit", "name": "loss", "value": 2.0, "asserted": true, "basis": "asserted" },
        { "node": "score", "name": "accuracy", "value": 0.5, "low": 0.25, "high": 0.75, "asserted": false, "basis": "recorded" },
    ]);
    assert_eq!(json!(summary.metrics), expected);
}

#[test]
fn a_gate_is_asserted_if_it_reads_what_a_command_or_an_input_states() {
    let mut run = Run::new("mixed");
    run.node("fit", "command", &[], Metrics, br#"{"loss": 2}"#);
    run.node("score", "score", &["fit"], Metrics, &metrics_file(&[]));
    run.node("trusting", "gate", &["score", "fit"], Gates, &gates_file(&[("b", 1.0)]));
    run.node("given", "gate", &["inputs.numbers"], Gates, &gates_file(&[("c", 0.0)]));
    let summary = run.summary().unwrap();
    let gates: Vec<_> = summary.gates.iter().map(|gate| (gate.passed, gate.asserted)).collect();
    assert_eq!(gates, [(true, true), (false, true)]);
    assert_eq!(summary.passed, Some(false));
}

#[test]
fn a_commands_log_gives_no_metrics_but_a_broken_file_is_an_error() {
    let mut run = Run::new("broken");
    run.node("fit", "command", &[], Metrics, b"{\"loss\": 0.5");
    assert!(run.summary().unwrap_err().to_string().starts_with("outputs/fit/out: "));
    let mut run = Run::new("odd");
    run.node("fit", "command", &[], Metrics, b"epoch,loss\n1,0.5\n2,0.4\n");
    let summary = run.summary().unwrap();
    assert_eq!((summary.metrics.len(), summary.passed), (0, None));
    assert!(run.page().contains("No metrics could be read from"));
    run.node("score", "score", &[], Metrics, b"not parquet");
    assert!(run.summary().unwrap_err().to_string().starts_with("outputs/score/out: "));
}

#[test]
fn a_sheet_takes_its_title_from_its_node() {
    let sheet =
        study().run("report.table", json!({ "metrics": ["nll"], "spread": "none" })).unwrap();
    let mut run = Run::new("sheets");
    run.node("plain", "report.table", &[], Sheet, &sheet);
    run.node("named", "report.table", &[], Sheet, &sheet)
        .recipe
        .params
        .insert("title".into(), json!("NLL"));
    let tables = run.summary().unwrap().tables;
    assert_eq!([&tables[0].title, &tables[1].title], ["plain", "NLL"]);
    assert_eq!(tables[0].columns, ["arm", "nll", "n"]);
    assert_eq!(tables[0].rows[0], ["gru", "3.150", "3"]);
}
