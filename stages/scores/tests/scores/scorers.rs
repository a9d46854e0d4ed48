//! Scoring stored predictions.

use std::collections::BTreeMap;

use arbiter_scores::{Classification, Regression};
use arbiter_stage::{MetricRow, Stage, StageError};
use arbiter_testkit::refused;
use serde_json::{Value, json};

use crate::fixtures::{lab, near};

type Scores = Result<BTreeMap<String, MetricRow>, StageError>;

fn score<S: Stage>(params: Value, truth: &str, predictions: &str) -> Scores {
    let node = lab().try_node(S::DECLARATION.name, params)?;
    let node = node.given("truth", truth).given("predictions", predictions).try_run()?;
    Ok(node.metrics().into_iter().map(|row| (row.name.clone(), row)).collect())
}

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
    refused(classify("id,prediction\n9,\n007,1\n7,0\n8,1\n"), &["`9` has no class"]);
    refused(classify("row,prediction\n7,0\n"), &["`id` names the column"]);
    refused(
        score::<Classification>(json!({"target": "label"}), TRUTH, TRUTH),
        &["are `id`, `target`"],
    );
}

#[test]
fn answers_that_cannot_be_meant_are_refused() {
    refused(classify("id,prediction\n007,yes\n7,no\n8,no\n9,no\n"), &["no predicted class"]);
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
fn an_interval_follows_its_seed_and_not_the_order_of_predictions() {
    let table = |name: &str, cell: fn(i32) -> i32, ids: Vec<i32>| {
        let lines = ids.into_iter().map(|id| format!("{id},{}\n", cell(id)));
        format!("id,{name}\n{}", lines.collect::<String>())
    };
    let truth = table("target", |_| 1, (0..400).collect());
    let interval = |seed: u64, ids: Vec<i32>| {
        let params = json!({"bootstrap": {"seed": seed, "resamples": 500}});
        let predictions = table("prediction", |id| i32::from(id % 5 > 0), ids);
        score::<Classification>(params, &truth, &predictions).unwrap()["f1"].interval.unwrap()
    };
    let (low, high) = interval(1, (0..400).collect());
    // Recall is 0.8 ± 1.96 √(0.8 × 0.2 / 400), and F1 is 2r / (1 + r).
    assert!((low - 0.8642).abs() < 0.006 && (high - 0.9126).abs() < 0.006, "{low} to {high}");
    assert_eq!(interval(1, (0..400).rev().collect()), (low, high));
    assert_ne!(interval(2, (0..400).collect()), (low, high));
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
