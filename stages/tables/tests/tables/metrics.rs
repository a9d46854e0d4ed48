//! Named numbers.

use arbiter_stage::MetricRow;
use arbiter_tables::{find_metrics, load_metrics};
use arbiter_testkit::{Lab, refused};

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
    refused(metrics("epoch,loss\n1,0.5\n2,0.4\n"), &["several rows", "name,value"]);
    refused(metrics("{\n\"loss\": 0.5,\n}"), &["line 3"]);
}

#[test]
fn every_number_of_an_object_is_a_metric() {
    let text = r#"{"name": "x", "value": 3, "accuracy": 0.9, "steps": 100000000000000000000}"#;
    let expected = [("x", 3.0), ("accuracy", 0.9), ("steps", 1e20)];
    let expected = expected.map(|(name, value)| MetricRow::new(name, value));
    assert_eq!(load_metrics(&Lab::default().file(text)).unwrap(), expected);
}

#[test]
fn a_log_holds_no_metrics_but_a_broken_file_is_an_error() {
    let find = |text| find_metrics(&Lab::default().file(text));
    assert_eq!(find("epoch,loss\n1,0.5\n2,0.4\n").unwrap(), None);
    assert_eq!(find("name,value\na,1\nTotal,1\n").unwrap().unwrap().len(), 2);
    refused(find("{\"accuracy\": 0.9"), &["not a JSON object"]);
    refused(find("{'accuracy': 0.9}"), &["not a JSON object"]);
    refused(find("{\"loss\": 1, \"loss\": 2}"), &["occurs twice"]);
    refused(find("accuracy: 0.9\nloss: 0.1\nf1: 0.8\n"), &["no numbers"]);
    refused(find(""), &["header"]);
}

#[test]
fn every_number_beside_a_name_and_a_value_is_a_metric() {
    let metrics = |text| load_metrics(&Lab::default().file(text)).unwrap();
    let row = |(name, value): (&str, f64)| MetricRow::new(name, value);
    assert_eq!(metrics("name,value,accuracy\nx,3,0.9\n"), [("x", 3.0), ("accuracy", 0.9)].map(row));
    let expected = [("f1", 0.5), ("auc", 0.75), ("f1.std", 0.25)].map(row);
    assert_eq!(metrics("name,value,std\nf1,0.5,0.25\nauc,0.75,\n"), expected);
}

#[test]
fn a_number_in_quotes_is_a_metric_and_a_code_is_not() {
    let text = r#"{"f1": "0.93", "rate": "1e-05", "loss": "nan", "site": "007", "commit": "12e3"}"#;
    let expected = [("f1", 0.93), ("rate", 0.00001), ("loss", f64::NAN)];
    let expected = expected.map(|(name, value)| MetricRow::new(name, value));
    assert_eq!(load_metrics(&Lab::default().file(text)).unwrap(), expected);
}
