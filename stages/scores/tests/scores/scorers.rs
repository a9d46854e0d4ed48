//! Scoring stored predictions.

use arbiter_artifacts::table::{Table, column};
use arbiter_scores::{Classification, Regression};
use arbiter_testkit::{assert_near, refused};
use serde_json::json;

use crate::fixtures::{Scores, lab, near, score, table};

const TRUTH: &str = "id,target\n007,1\n7,0\n8,1\n9,0\n";

fn classify(predictions: &str) -> Scores {
    score::<Classification>(json!({}), TRUTH, predictions)
}

#[test]
fn predictions_are_joined_by_id_and_their_own_copy_of_the_truth_is_ignored() {
    let scores = classify("ID;Probability;target\n9;0,5;0\n8;0,25;0\n7;0;0\n007;1;1\n").unwrap();
    near(scores["accuracy"].value, 0.75);
    near(scores["precision"].value, 1.0);
    near(scores["recall"].value, 0.5);
    near(scores["f1_macro"].value, (2.0 / 3.0 + 0.8) / 2.0);
    near(scores["mcc"].value, 1.0 / 3.0_f64.sqrt());
    near(scores["roc_auc"].value, 0.75);
    near(scores["brier"].value, (0.25 + 0.5625) / 4.0);
    near(scores["log_loss"].value, 3.0 * std::f64::consts::LN_2 / 4.0);
}

#[test]
fn each_row_needs_exactly_one_prediction() {
    refused(classify("id,prediction\n7,0\n8,1\n9,0\n"), &["`007` has no prediction (1 of 4 rows)"]);
    refused(classify("id,prediction\n007,1\n7,0\n8,1\n9,0\n8,0\n"), &["`8` is in rows 3 and 5"]);
    refused(classify("id,prediction\n007,1\n7,0\n8,1\n9,0\n10,0\n"), &["`10` is not in `truth`"]);
    refused(classify("id,prediction\nr7,0\nr8,1\n"), &["has other ids, such as `r7`, `r8`"]);
    refused(classify("id,prediction\n9,\n007,1\n7,0\n8,1\n"), &["`9` has no class"]);
    refused(classify("row,prediction\n7,0\n"), &["`id` names the column"]);
    refused(
        score::<Classification>(json!({"target": "label"}), TRUTH, TRUTH),
        &["are `id`, `target`"],
    );
}

#[test]
fn answers_that_cannot_be_meant_are_refused() {
    refused(
        classify("id,prediction\n007,yes\n7,no\n8,no\n9,no\n"),
        &["`truth` has `0`, `1`, and `predictions` has `no`, `yes`"],
    );
    refused(classify("id,probability\n007,2.5\n7,0\n8,0\n9,0\n"), &["`007` has 2.5"]);
    refused(classify("id,probability\n007,nan\n7,0\n8,0\n9,0\n"), &["`007` has no finite number"]);
    let pets = |params, text| score::<Classification>(params, "id,target\n1,cat\n2,dog\n", text);
    refused(pets(json!({}), "id,probability\n1,0.9\n2,0.2\n"), &["set `positive`"]);
    refused(
        pets(json!({"positive": "Cat"}), "id,probability\n1,0.9\n2,0.2\n"),
        &["needs two classes"],
    );
    refused(pets(json!({}), "id,probability_cat\n1,1\n2,1\n"), &["`dog` has no probabilities"]);
    refused(
        pets(json!({}), "id,probability_cat,probability_dog\n1,1,0\n2,0.5,0.7\n"),
        &["add up to 1.2"],
    );
    refused(
        pets(json!({"classes": ["cat"]}), "id,prediction\n1,cat\n2,cat\n"),
        &["`dog` is not in"],
    );
    let cats = pets(json!({"positive": "cat"}), "id,probability\n1,0.9\n2,0.5\n").unwrap();
    assert_eq!((cats["roc_auc"].value, cats["accuracy"].value), (Some(1.0), Some(1.0)));
}

#[test]
fn what_would_divide_by_zero_is_left_empty() {
    let scores = classify("id,prediction\n007,0.0\n7,0.0\n8,0.0\n9,0.0\n").unwrap();
    for name in ["precision", "mcc"] {
        assert_eq!((scores[name].value, scores[name].interval), (None, None));
    }
    assert_eq!(scores["f1"].value, Some(0.0));
}

#[test]
fn a_class_that_is_never_predicted_has_a_precision_of_0_in_averages() {
    let truth = table("target", 100, |row| ["b", "c", "a"][(row / 5).min(2)].to_owned());
    let scores =
        score::<Classification>(json!({}), &truth, &table("prediction", 100, |_| "a".into()));
    let scores = scores.unwrap();
    near(scores["precision_macro"].value, 0.3);
    near(scores["precision_weighted"].value, 0.81);
    assert_eq!(scores["precision.b"].value, None);
}

#[test]
fn no_positive_class_is_guessed_from_text_and_a_metric_of_one_class_names_it() {
    // The one fraud is ranked second. The others are ranked first, second and fourth.
    let truth = "id,target\n1,normal\n2,fraud\n3,normal\n4,normal\n";
    let given =
        "id,probability_fraud,probability_normal\n1,0.4,0.6\n2,0.3,0.7\n3,0.2,0.8\n4,0.1,0.9\n";
    let scores = score::<Classification>(json!({}), truth, given).unwrap();
    near(scores["average_precision.fraud"].value, 0.5);
    near(scores["average_precision.normal"].value, 2.75 / 3.0);
    near(scores["roc_auc"].value, 2.0 / 3.0);
    let scored = score::<Classification>(json!({ "positive": "fraud" }), truth, given).unwrap();
    near(scored["average_precision"].value, 0.5);
    for name in ["average_precision", "precision", "recall", "f1"] {
        assert!(!scores.contains_key(name));
        assert_eq!(scored[name].note.as_deref(), Some("of the class `fraud`"));
    }
}

#[test]
fn a_column_of_probabilities_may_be_named_as_a_spreadsheet_would() {
    for header in [
        "Probability Big Cat,Probability Dog",
        "probability_big_cat,probability_DOG",
        "probability (big cat),probability[dog]",
        "probability.big cat,probability: dog",
    ] {
        let given = format!("id,prediction,{header}\n1,big cat,0.75,0.25\n2,dog,0.25,0.75\n");
        let scores = score::<Classification>(json!({}), "id,target\n1,big cat\n2,dog\n", &given);
        near(scores.unwrap()["brier"].value, 0.0625);
    }
}

#[test]
fn a_thousand_classes_are_scored_with_intervals() {
    let (rows, classes) = (2000, 1000);
    let ids = column(0..rows);
    let truth =
        Table::new([("id", ids.clone()), ("target", column((0..rows).map(|row| row % classes)))]);
    // Each class's first row is right, and its second is given the next class.
    let probabilities = (0..classes).map(|class| {
        let cells = (0..rows).map(|row| f64::from((row + row / classes) % classes == class));
        (format!("probability_{class}"), column(cells))
    });
    let given = Table::new(probabilities.chain([("id".to_owned(), ids)])).unwrap();
    let node = lab().node("score.classification", json!({})).given_table("truth", &truth.unwrap());
    let node = node.given_table("predictions", &given).run();
    for (name, value) in [("f1_macro", 0.5), ("average_precision", 0.25 + 0.0005)] {
        let metric = node.metric(name).unwrap();
        near(metric.value, value);
        assert!(metric.interval.is_some_and(|(low, high)| low < value && value < high));
    }
}

/// The scores of predictions that are right where `is_right` says, for patients of `visits` rows.
fn of_patients(
    params: serde_json::Value,
    rows: usize,
    visits: usize,
    is_right: fn(usize) -> bool,
) -> Scores {
    let truth = table("patient,target", rows, |row| format!("p{},{}", row / visits, row % 2));
    let given = table("prediction", rows, |row| {
        ((row + usize::from(!is_right(row / visits))) % 2).to_string()
    });
    score::<Classification>(params, &truth, &given)
}

#[test]
fn no_mistake_among_few_rows_still_leaves_doubt() {
    let scores = of_patients(json!({}), 12, 1, |_| true).unwrap();
    // From SciPy's `binomtest(12, 12).proportion_ci()`, and that of 6 of 6.
    assert_near(scores["accuracy"].interval.unwrap().0, 0.735_351_5, 1e-7);
    assert_near(scores["recall"].interval.unwrap().0, 0.540_741_9, 1e-7);
    for metric in scores.values() {
        assert!(metric.interval.is_some_and(|(low, high)| low < 0.8 && high == 1.0), "{metric:?}");
    }
}

#[test]
fn rows_that_repeat_their_group_are_no_new_evidence() {
    let accuracy = |params| of_patients(params, 200, 20, |patient| patient < 3).unwrap();
    // SciPy's exact intervals of 3 in 10, and of 60 in 200.
    for (group, low, high) in [(json!("Patient"), 0.0667, 0.6525), (json!([]), 0.2374, 0.3686)] {
        let ends = accuracy(json!({ "group": group }))["accuracy"].interval.unwrap();
        assert_near(ends.0, low, 1e-4);
        assert_near(ends.1, high, 1e-4);
    }
    assert_eq!(accuracy(json!({ "group": ["patient", "id"] }))["groups"].value, Some(10.0));
}

#[test]
fn where_no_interval_holds_there_is_none_and_a_note_says_why() {
    let no_interval = |scores: Scores, metric: &str, why: &str| {
        let metric = &scores.unwrap()[metric];
        assert_eq!(
            (metric.interval, metric.note.clone()),
            (None, Some(format!("no interval: {why}")))
        );
    };
    let grouped = |group: &str| of_patients(json!({ "group": group }), 20, 20, |_| true);
    no_interval(grouped("site"), "accuracy", "`truth` lacks the `group` column `site`");
    no_interval(grouped("patient"), "accuracy", "too few groups that differ");
    for (rows, error) in [(5, 0.1), (50, 0.0)] {
        let given = table("prediction", rows, |row| (row as f64 * (1.0 + error)).to_string());
        let scores =
            score::<Regression>(json!({}), &table("target", rows, |row| row.to_string()), &given);
        no_interval(scores, "mae", "too few rows that differ");
    }
}

#[test]
fn intervals_do_not_depend_on_the_order_of_the_predictions() {
    let truth = table("target", 50, |row| (row % 2).to_string());
    let given = table("probability", 50, |row| format!("0.{}", row * 37 % 100));
    let mut lines = Vec::from_iter(given.lines());
    lines[1..].reverse();
    let scores = |given: &str| score::<Classification>(json!({}), &truth, given).unwrap();
    assert_eq!(scores(&given), scores(&lines.join("\n")));
}

#[test]
fn regression_matches_a_hand_calculation() {
    let (truth, guesses) =
        ("id,y\na,3\nb,-0.5\nc,2\nd,7\n", "id,prediction\nd,8\nc,2\nb,0\na,2.5\n");
    let params = json!({"target": "y", "bootstrap": {"resamples": 0}});
    let scores = score::<Regression>(params, truth, guesses).unwrap();
    near(scores["mae"].value, 0.5);
    near(scores["mse"].value, 0.375);
    near(scores["bias"].value, 0.25);
    near(scores["r2"].value, 1.0 - 1.5 / 29.1875);
    assert_eq!(scores["mae"].interval, None);
}
