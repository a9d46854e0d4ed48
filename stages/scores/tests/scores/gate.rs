//! The gate's language.

use arbiter_stage::{GateRow, StageError};
use arbiter_testkit::refused;
use serde_json::{Value, json};

use crate::fixtures::{lab, near};

/// A port, the axes as a JSON object, and the file's text.
type File = (&'static str, Value, String);

/// Mean agreement is 0.15 for the circuit, 0.12 rewired and 0.19 for the GRU.
fn study() -> Vec<File> {
    let arms = [
        ("circuit", [0.20, 0.10, 0.15], 0.50),
        ("rewired", [0.08, 0.16, 0.12], 0.48),
        ("gru", [0.19, 0.18, 0.20], f64::NAN),
    ];
    let mut files =
        vec![("floor", Value::Null, "{\"agreement\": 0.11, \"chance\": 0.05}".to_owned())];
    for (arm, agreements, mae) in arms {
        for (seed, agreement) in [17, 29, 43].into_iter().zip(agreements) {
            let text = format!("name,value\nagreement,{agreement}\nmae,{mae}\n");
            files.push(("scores", json!({"arm": arm, "seed": seed}), text));
        }
    }
    files
}

/// Decides a criterion about the circuit's agreement, with `changes` made to it.
fn decide_on(files: &[File], changes: Value) -> Result<GateRow, StageError> {
    let mut criterion =
        json!({"name": "it", "metric": "agreement", "from": "scores", "where": {"arm": "circuit"}});
    criterion.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let node = lab().try_node("gate", json!({"criteria": [criterion]}))?;
    let node = files.iter().fold(node, |node, (port, axes, text)| node.gathering(port, axes, text));
    let table = node.try_run()?.table("gates");
    Ok(GateRow::from_table(&table).unwrap().remove(0))
}

fn decide(changes: Value) -> Result<GateRow, StageError> {
    decide_on(&study(), changes)
}

#[track_caller]
fn gives(changes: Value, passed: bool, value: f64, measure: &str) {
    let row = decide(changes).unwrap();
    near(row.value, value);
    assert_eq!((row.passed, row.measure.as_str()), (passed, measure));
}

#[test]
fn it_expresses_the_four_criteria_of_the_students_study() {
    let rewired = json!({"arm": "rewired"});
    gives(
        json!({"minus": rewired, "at_least": 0.03}),
        true,
        0.03,
        "agreement, arm=circuit minus arm=rewired, mean over seed=17/29/43",
    );
    gives(
        json!({"minus": {"arm": "gru"}, "at_least": -0.03}),
        false,
        -0.04,
        "agreement, arm=circuit minus arm=gru, mean over seed=17/29/43",
    );
    let paired = json!({"minus": rewired, "each": "seed", "at_least": -0.05});
    gives(
        paired,
        false,
        -0.06,
        "agreement, arm=circuit minus arm=rewired, worst seed=29 of 17/29/43",
    );
    gives(
        json!({"metric": "mae", "minus": rewired, "at_most": 0.03}),
        true,
        0.02,
        "mae, arm=circuit minus arm=rewired, mean over seed=17/29/43",
    );
}

#[test]
fn a_value_on_the_bound_is_on_it_whichever_way_floats_round() {
    // In binary, 0.15 - 0.12 falls short of 0.03, and 0.20 - 0.08 passes 0.12.
    for (seed, gap) in [(43, 0.03), (17, 0.12)] {
        let passes = |bound: &str, limit: f64| {
            let sides = json!({"arm": "circuit", "seed": seed});
            decide(json!({"where": sides, "minus": {"arm": "rewired"}, bound: limit}))
                .unwrap()
                .passed
        };
        assert!(passes("at_least", gap) && passes("at_most", gap));
        assert!(!passes("above", gap) && !passes("below", gap));
        assert!(!passes("at_least", gap + 1e-12) && !passes("at_most", gap - 1e-12));
    }
}

#[test]
fn it_subtracts_another_port_or_another_metric() {
    gives(
        json!({"minus_from": "floor", "above": 0}),
        true,
        0.04,
        "agreement, scores arm=circuit (mean over seed=17/29/43) minus floor",
    );
    let each = json!({"minus_metric": "chance", "each": "seed", "above": 0});
    gives(
        each,
        true,
        0.05,
        "agreement of scores arm=circuit minus chance of floor, worst seed=29 of 17/29/43",
    );
    gives(
        json!({"minus_metric": "mae", "below": 0}),
        true,
        -0.35,
        "agreement of arm=circuit minus mae of arm=circuit, mean over seed=17/29/43",
    );
}

#[test]
fn filters_take_lists_and_the_worst_value_is_the_nearest_to_either_bound() {
    let some = json!({"where": {"arm": ["circuit", "gru"], "seed": 17.0}, "above": 0});
    near(decide(some).unwrap().value, 0.195);
    let row = decide(json!({"where": {}, "each": "arm", "above": 0.1, "at_most": 0.18})).unwrap();
    near(row.value, 0.19);
    assert_eq!((row.passed, row.bound.as_str()), (false, "> 0.1 and <= 0.18"));
}

#[test]
fn an_undefined_value_fails_the_criterion() {
    for each in [Value::Null, json!("arm")] {
        let row = decide(json!({"metric": "mae", "where": {}, "each": each, "below": 9})).unwrap();
        assert_eq!((row.passed, row.value), (false, None));
    }
}

#[test]
fn a_criterion_that_names_nothing_is_an_error_not_a_verdict() {
    let ask = |mut changes: Value| {
        changes["above"] = json!(0);
        decide(changes)
    };
    refused(ask(json!({"where": {"arm": "circut"}})), &["did you mean `\"circuit\"`"]);
    refused(ask(json!({"where": {"seed": [17, 18]}})), &["no node on `scores` has seed = 18"]);
    refused(ask(json!({"minus": {"ram": "gru"}})), &["not gathered over an axis `ram`"]);
    refused(ask(json!({"each": "fold"})), &["the gathered axes are arm, seed"]);
    refused(ask(json!({"metric": "agrement"})), &["did you mean `agreement`"]);
    refused(ask(json!({"from": "score"})), &["did you mean `scores`"]);
    refused(ask(json!({"from": null})), &["both `floor` and `scores`"]);
    refused(ask(json!({"minus": {}})), &["from themselves"]);
    let mut files = study();
    files.remove(5);
    let paired = json!({"minus": {"arm": "rewired"}, "each": "seed", "above": 0});
    refused(decide_on(&files, paired), &["seed = 29 is on only one side"]);
    files[1].2 = "{\"loss\": 1}".to_owned();
    refused(
        decide_on(&files, json!({"above": 0})),
        &["`scores[arm=circuit,seed=17]` has no metric"],
    );
}

#[test]
fn bounds_are_checked_before_the_run() {
    refused(decide(json!({})), &["has no bound"]);
    refused(decide(json!({"above": 0, "at_least": 0})), &["two bounds on one side"]);
    refused(decide(json!({"above": 1, "at_most": 1})), &["no value meets"]);
    refused(decide(json!({"above": 0, "where": {"arm": []}})), &["empty list"]);
    let twice = json!({"name": "it", "metric": "mae", "above": 0});
    refused(
        lab().try_node("gate", json!({"criteria": [twice, twice]})),
        &["two criteria are named"],
    );
    refused(lab().try_node("gate", json!({"criteria": []})), &["from 1 to"]);
}

/// The port `ours` with these seeds, and `baseline` with those at two learning rates.
fn sweep(ours: &[i64], theirs: &[i64]) -> Vec<File> {
    let file = |port, axes, value: f64| (port, axes, json!({ "agreement": value }).to_string());
    let ours = ours.iter().map(|seed| file("ours", json!({"seed": seed}), 0.9));
    let rates = |seed| {
        [(0.1, 0.9), (10.0, 0.1)]
            .map(|(lr, it)| file("baseline", json!({"seed": seed, "lr": lr}), it))
    };
    ours.chain(theirs.iter().flat_map(rates)).collect()
}

fn beats_the_baseline(files: &[File], minus: Value) -> Result<GateRow, StageError> {
    decide_on(
        files,
        json!({"from": "ours", "where": {}, "minus_from": "baseline", "minus": minus, "above": 0}),
    )
}

#[test]
fn the_measure_names_every_axis_that_was_averaged_or_filtered() {
    let measure = |minus| beats_the_baseline(&sweep(&[1], &[1]), minus).unwrap().measure;
    assert_eq!(
        measure(Value::Null),
        "agreement, ours seed=1 minus baseline seed=1 (mean over lr=0.1/10.0)"
    );
    assert_eq!(measure(json!({"lr": 0.1})), "agreement, ours seed=1 minus baseline seed=1 lr=0.1");
}

#[test]
fn a_difference_needs_the_same_seeds_on_both_sides_unless_it_chooses_them() {
    for theirs in [&[1, 7][..], &[4, 5, 6], &[1, 2]] {
        let verdict = beats_the_baseline(&sweep(&[1, 2, 3], theirs), Value::Null);
        refused(verdict, &["is on only one side", "seed=1/2/3 minus"]);
    }
    let chosen = beats_the_baseline(&sweep(&[1, 2, 3], &[1, 7]), json!({"seed": [1, 7]})).unwrap();
    assert!(chosen.measure.contains("seed=1/2/3") && chosen.measure.contains("seed=1/7"));
}

#[test]
fn a_criterion_bounds_an_end_of_an_interval_and_never_a_mean_of_ends() {
    let files = [(1, "0.01,0.09"), (2, "-0.02,0.12"), (3, ",")].map(|(seed, ends)| {
        let text = format!("name,value,low,high\nagreement,0.05,{ends}\n");
        ("scores", json!({"seed": seed}), text)
    });
    let low = |seeds: Value, each: Option<&str>| {
        decide_on(&files, json!({"where": {"seed": seeds}, "each": each, "end": "low", "above": 0}))
    };
    let row = low(json!(1), None).unwrap();
    assert_eq!((row.passed, row.value), (true, Some(0.01)));
    assert_eq!(row.measure, "low end of agreement, scores seed=1");
    let row = low(json!([1, 2]), Some("seed")).unwrap();
    assert_eq!((row.passed, row.value), (false, Some(-0.02)));
    let row = low(json!(3), None).unwrap();
    assert_eq!((row.passed, row.value), (false, None));
    let high = json!({"where": {"seed": 2}, "end": "high", "at_most": 0.1});
    assert_eq!(decide_on(&files, high).unwrap().value, Some(0.12));

    refused(low(json!([1, 2]), None), &["average the ends", "`each`"]);
    let minus = json!({"minus": {"arm": "gru"}, "end": "low", "above": 0});
    refused(decide(minus), &["subtracts from an interval", "score.compare"]);
}

#[test]
fn p_values_are_never_averaged() {
    let files = [(1, 0.0625), (2, 0.000002)]
        .map(|(seed, p)| ("scores", json!({"seed": seed}), format!("{{\"p_value\": {p}}}")));
    let significant = |each: Option<&str>| {
        decide_on(&files, json!({"metric": "p_value", "where": {}, "each": each, "below": 0.05}))
    };
    refused(significant(None), &["average several nodes' p-values", "`each`"]);
    let row = significant(Some("seed")).unwrap();
    assert_eq!((row.passed, row.value), (false, Some(0.0625)));
}
