//! `report.table`. The expected cells were worked out by hand.

use serde_json::json;

use crate::fixtures::{Wiring, lab, study};

#[test]
fn arms_get_a_mean_and_a_spread_and_baselines_come_last() {
    let mut wiring = study();
    for (arm, parameters) in [("gru", 206_833), ("circuit", 182_289)] {
        for seed in [17, 29, 43] {
            let size = json!({ "parameters": parameters }).to_string();
            wiring = wiring.add("nets", json!({ "arm": arm, "seed": seed }), &size);
        }
    }
    let sheet = wiring.sheet(json!({
        "metrics": ["parameters", { "name": "agreement", "label": "top-1", "format": "percent" }, "nll"],
        "labels": { "gru": "GRU" },
    }));
    let expected = [
        "arm | parameters | top-1 ± sd | nll ± sd | n",
        "GRU | 206,833 | 15.00% ± 1.00 | 3.150 ± 0.010 | 3",
        "circuit | 182,289 | 11.00% ± 1.73 | 3.110 ± 0.017 | 3",
        "uniform |  | 4.50% | 3.250 | 1",
        "frequent |  | 7.13% |  | 1",
    ];
    assert_eq!(sheet, expected);
}

#[test]
fn the_spread_can_be_a_range_or_nothing() {
    let metrics = json!([{ "name": "agreement", "decimals": 2 }]);
    let range = study().sheet(json!({ "metrics": metrics, "spread": "range" }));
    assert_eq!(range[..2], ["arm | agreement (range) | n", "gru | 0.15 (0.14 to 0.16) | 3"]);
    assert_eq!(study().sheet(json!({ "metrics": metrics, "spread": "none" }))[1], "gru | 0.15 | 3");
}

#[test]
fn a_seed_without_a_value_is_never_quietly_left_out_of_a_mean() {
    let sheet = Wiring::default()
        .add("scores", json!({ "seed": 1 }), r#"{"a": 1, "b": 1, "c": 1}"#)
        .add("scores", json!({ "seed": 2 }), r#"{"a": null, "b": 3, "c": 1}"#)
        .add("scores", json!({ "seed": 3 }), r#"{"a": 1, "d": 5}"#)
        .sheet(json!({ "spread": "none" }));
    assert_eq!(
        sheet,
        ["name | a | b | c | d | n", "scores | undefined | 2 (n = 2) | 1 (n = 2) | 5 (n = 1) | 3"]
    );
}

#[test]
fn a_single_value_shows_its_interval() {
    let wiring =
        Wiring::default().add("model", json!({}), "name,value,low,high\nf1,0.5,0.25,0.75\n");
    assert_eq!(
        wiring.sheet(json!({})),
        ["name | f1 [interval]", "model | 0.5000 [0.2500, 0.7500]"]
    );
}

#[test]
fn the_interval_of_a_perfect_score_keeps_its_decimals() {
    let wiring = Wiring::default().add("model", json!({}), "name,value,low,high\nf1,1,0.8147,1\n");
    assert_eq!(wiring.sheet(json!({}))[1], "model | 1.000 [0.815, 1.000]");
}

#[test]
fn a_baseline_keeps_the_axes_that_it_has() {
    let sheet = Wiring::default()
        .add("scores", json!({ "data": "iris", "model": "tree" }), r#"{"right": 9}"#)
        .add("chance", json!({ "data": "iris" }), r#"{"right": 3}"#)
        .sheet(json!({ "by": ["data", "model"] }));
    assert_eq!(sheet, ["data | model | right", "iris | tree | 9", "iris | chance | 3"]);
}

#[test]
fn with_no_axis_to_group_by_baselines_still_get_a_row_each() {
    let sheet = Wiring::default()
        .add("student", json!({}), r#"{"right": 9}"#)
        .add("baselines", json!({ "depth": 1 }), r#"{"right": 3}"#)
        .add("baselines", json!({ "depth": 2 }), r#"{"right": 5}"#)
        .sheet(json!({ "by": [] }));
    assert_eq!(sheet, ["name | right", "student | 9", "depth 1 | 3", "depth 2 | 5"]);
}

#[test]
fn two_ports_are_never_pooled() {
    let wiring = || {
        let wiring = Wiring::default().add("train", json!({ "arm": "a" }), r#"{"loss": 1}"#);
        wiring.add("test", json!({ "arm": "a" }), r#"{"loss": 2}"#)
    };
    let error = wiring().run("report.table", json!({})).unwrap_err();
    assert_eq!(error.to_string(), "ports `test` and `train` both give the metric `loss` for a");
    let column = |port: &str| json!({ "name": "loss", "from": port, "label": port });
    let sheet = wiring().sheet(json!({ "metrics": [column("train"), column("test")] }));
    assert_eq!(sheet, ["arm | train | test", "a | 1 | 2"]);
}

#[test]
fn extreme_numbers_keep_their_digits() {
    let metrics = r#"{"tiny": 1.5e-9, "huge": 2e20, "money": -1234567.891, "nothing": 0}"#;
    let sheet = Wiring::default().add("m", json!({}), metrics).sheet(json!({}));
    assert_eq!(sheet[1], "m | 1.500e-9 | 2.000e20 | -1,234,568 | 0");
}

#[test]
fn a_misspelt_name_gets_a_hint() {
    for (params, meant) in [
        (json!({ "by": "amr" }), "arm"),
        (json!({ "metrics": ["agrement"] }), "agreement"),
        (json!({ "metrics": [{ "name": "nll", "from": "score" }] }), "scores"),
    ] {
        let error = study().run("report.table", params).unwrap_err();
        assert_eq!(error.hint(), Some(format!("did you mean `{meant}`?").as_str()));
    }
}

#[test]
fn wrong_parameters_are_named_before_anything_runs() {
    for (name, params, expected) in [
        (
            "report.table",
            json!({ "metrics": [{ "name": "a", "fromat": "percent" }] }),
            "unknown key `fromat`",
        ),
        ("report.table", json!({ "metrics": [{ "name": "a", "decimals": 99 }] }), "from 0 to 12"),
        ("report.points", json!({ "metric": "a", "by": ["arm", "arm"] }), "names `arm` twice"),
        ("report.curves", json!({ "smooth": 0 }), "from 1 to 100000"),
        ("report.curves", json!({ "y": [] }), "1 to 8 names"),
    ] {
        let problems = lab().configure(name, params).err().unwrap();
        assert!(problems[0].message.contains(expected), "{problems:?}");
    }
}

#[test]
fn the_recorded_parameters_configure_the_same_node() {
    for (name, params) in [
        ("report.table", json!({ "by": "arm", "metrics": ["a", { "name": "b" }] })),
        ("report.points", json!({ "metric": "a" })),
        ("report.curves", json!({})),
    ] {
        let recorded = lab().configure(name, params).unwrap().params();
        assert_eq!(lab().configure(name, json!(recorded)).unwrap().params(), recorded);
    }
}
