//! Named numbers, and the tables of many nodes.

use arbiter_artifacts::Coordinate;
use arbiter_stage::{Input, MetricRow};
use arbiter_tables::{load_gathered, load_metrics};
use arbiter_testkit::{Lab, refused};
use serde_json::json;

#[test]
fn a_command_can_write_its_metrics_in_several_shapes() {
    let lab = Lab::default();
    let expected = [MetricRow::new("test.loss", 0.25), MetricRow::new("auc", f64::NAN)];
    let own = lab.file("");
    MetricRow::write(&expected, &own).unwrap();
    assert_eq!(load_metrics(&own).unwrap(), expected);
    for form in [
        "name,value\ntest.loss,0.25\nauc,\n",
        "Metric;Value\r\ntest.loss;0,25\r\nauc;nan\r\n",
        "model,test.loss,auc\nforest,0.25,NaN\n",
        "{\n  \"model\": \"forest\",\n  \"test\": {\"loss\": 0.25, \"curve\": [1]},\n  \"auc\": NaN\n}",
        "{\"name\": \"test.loss\", \"value\": 0.25}\n{\"name\": \"auc\", \"value\": null}\n",
    ] {
        assert_eq!(load_metrics(&lab.file(form)).unwrap(), expected, "{form}");
    }
}

#[test]
fn doubtful_metrics_are_refused() {
    let metrics = |text| load_metrics(&Lab::default().file(text));
    refused(metrics("name,value\nloss,1\nloss,2\n"), &["`loss` occurs twice"]);
    refused(metrics("{\"a.b\": 1, \"a\": {\"b\": 2}}"), &["`a.b` occurs twice"]);
    refused(metrics("name,value\nloss,low\n"), &["row 1", "`low`"]);
    refused(metrics("epoch,loss\n1,0.5\n2,0.4\n"), &["2 rows", "name,value"]);
    refused(metrics("{\n\"loss\": 0.5,\n}"), &["line 3"]);
}

fn node(lab: &Lab, arm: &str, seed: i64, text: &str) -> Input {
    let axes = [("arm", json!(arm)), ("seed", json!(seed))];
    let axes = axes.map(|(name, value)| Coordinate { name: name.to_owned(), value });
    Input { path: lab.file(text), axes: axes.into() }
}

#[test]
fn gathered_tables_gain_their_axes_and_share_their_types() {
    let lab = Lab::default();
    let first = node(&lab, "wide", 1, "loss,note\n1,\n2,\n");
    let second = node(&lab, "deep", 2, "Note,seed,Loss\nslow,2,0.5\n");
    let table = load_gathered(&[first.clone(), second]).unwrap();
    assert_eq!(table.names(), ["arm", "seed", "loss", "note"]);
    assert_eq!(table.get::<&str>("arm").unwrap(), ["wide", "wide", "deep"]);
    assert_eq!(table.get::<i64>("seed").unwrap(), [1, 1, 2]);
    assert_eq!(table.get::<f64>("loss").unwrap(), [1.0, 2.0, 0.5]);
    assert_eq!(table.get::<Option<&str>>("note").unwrap(), [None, None, Some("slow")]);
    refused(load_gathered(&[first, node(&lab, "deep", 2, "loss\n1\n")]), &["arm=deep", "`note`"]);
    refused(load_gathered(&[node(&lab, "deep", 2, "seed\n3\n")]), &["differs from the axis"]);
}
