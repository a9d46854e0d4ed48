//! Predictions that cannot be what a scorer would take them for.

use arbiter_scores::Classification;
use arbiter_testkit::refused;
use serde_json::{Value, json};

use crate::fixtures::{Scores, near, score, table};

/// Scores `rows` rows, whose true and predicted classes go round these lists.
fn classify(params: Value, rows: usize, real: &str, given: &str) -> Scores {
    let cycle = |name, classes: &str| {
        let classes = Vec::from_iter(classes.split('/'));
        table(name, rows, |row| classes[row % classes.len()].to_owned())
    };
    score::<Classification>(params, &cycle("target", real), &cycle("prediction", given))
}

#[test]
fn classes_that_are_spelt_apart_are_refused_with_both_sides() {
    for (rows, real, given, words) in [
        (4, "-1/+1", "-1/1", "`1` looks like the true class `+1`"),
        (4, "low./high", "low/high", "`low` looks like the true class `low.`"),
        (4, "False/True", "0/1", "`0` looks like the true class `false`"),
        (6, "cat/dog", "cat/dog/cat/Dog", "`Dog` looks like the true class `dog`"),
        (3, "a/b/sci-fi", "a/b/sci_fi", "`sci_fi` looks like"),
        (2, "0/1", "LABEL_0/LABEL_1", "no predicted class is a true class"),
        (4, "-1/1", "0/0/1/1", "different pairs of classes"),
        (4, "1/2/3/4", "0/1/2/3", "off by one"),
        (3, "0/1/1", "0/1/0.75", "`0.75` is a score"),
        (
            30,
            "cat/dog/bird",
            "cat/dog/Vogel",
            "10 of the 10 rows of `bird` are predicted as `Vogel`",
        ),
    ] {
        let scores = classify(json!({}), rows, real, given);
        refused(scores, &[words, "`truth` has `", "`predictions` has `", "`classes`"]);
    }
}

#[test]
fn classes_that_look_like_numbers_are_scored_as_table_read_would_give_them() {
    let accuracy = |real, given| classify(json!({}), 3, real, given).unwrap()["accuracy"].value;
    near(accuracy("250.0/250.00/008.45", "250.00/250.0/008.45"), 1.0 / 3.0);
    near(accuracy("0/1", "0.000e+00/1.000e+00"), 1.0);
    let doubtful = classify(json!({}), 3, "250.0/250.00", "250.00");
    refused(doubtful, &["`predictions` holds numbers", "`250.00`", "`text`"]);
}

#[test]
fn honest_mistakes_are_scored() {
    for (params, rows, real, given, accuracy) in [
        (json!({}), 4, "1", "0", 0.0),
        (json!({ "positive": "cat" }), 4, "cat", "dog", 0.0),
        (json!({}), 60, "cat/dog", "cat/dog/unsure", 1.0 / 3.0),
        (json!({}), 4, "a/b/c/d", "a/b/x/y", 0.5),
        (json!({}), 4, "A/B/C/C", "A/B/C++/A-", 0.5),
        (json!({}), 3, "250.0/250.00/8", "250.00/250.0/8", 1.0 / 3.0),
        (json!({ "classes": ["-1", "0", "1"] }), 4, "-1/1", "0/1", 0.5),
    ] {
        near(classify(params, rows, real, given).unwrap()["accuracy"].value, accuracy);
    }
}

/// 200 rows that are predicted right, with a probability made of the class and a confidence.
fn with_probability(probability: fn(bool, f64) -> f64) -> Scores {
    let given = table("prediction,probability", 200, |row| {
        format!("{},{}", row % 2, probability(row % 2 == 1, 0.6 + (row / 2 % 40) as f64 / 100.0))
    });
    score::<Classification>(json!({}), &table("target", 200, |row| (row % 2).to_string()), &given)
}

#[test]
fn a_probability_that_the_predictions_contradict_is_refused() {
    let sound = with_probability(|yes, sure| if yes { sure } else { 1.0 - sure });
    near(sound.unwrap()["roc_auc"].value, 1.0);
    refused(with_probability(|_, sure| sure), &["the confidence", "100 rows, with 0.600 to 0.990"]);
    let surer_of_yes =
        with_probability(|yes, sure| if yes { sure } else { 0.3 + sure / 3.0 + 0.01 });
    refused(surer_of_yes, &["the confidence"]);
    let reversed = with_probability(|yes, sure| if yes { 1.0 - sure } else { sure });
    refused(reversed, &["cannot be the probability of `1`", "which class"]);
    let never = "id,prediction,probability\n0,0,0.98\n1,0,0.7\n";
    refused(score::<Classification>(json!({}), "id,target\n0,0\n1,1\n", never), &["in no row"]);
}

#[test]
fn confidences_are_refused_without_predictions_too() {
    let given = table("probability", 200, |row| (0.6 + (row % 40) as f64 / 100.0).to_string());
    let with_negatives = |every: usize| {
        let truth = table("target", 200, |row| u8::from(row % every > 0).to_string());
        score::<Classification>(json!({}), &truth, &given)
    };
    refused(with_negatives(2), &["the confidence", "0.50 of the rows are `1`"]);
    near(with_negatives(5).unwrap()["accuracy"].value, 0.8);
}

#[test]
fn any_threshold_may_have_given_the_predictions() {
    let low = with_probability(|yes, sure| if yes { sure / 2.0 } else { sure / 10.0 });
    near(low.unwrap()["roc_auc"].value, 1.0);
    let overlapping = with_probability(|yes, sure| if yes { sure - 0.15 } else { 1.1 - sure });
    assert!(overlapping.unwrap()["roc_auc"].value < Some(1.0));
}

#[test]
fn columns_of_probabilities_in_the_wrong_order_are_refused() {
    let scored = |header: &str| {
        let cells = ["a,0.8,0.1,0.1", "b,0.1,0.8,0.1", "c,0.1,0.1,0.8"];
        let given = table(&format!("prediction,{header}"), 30, |row| cells[row % 3].to_owned());
        score::<Classification>(
            json!({}),
            &table("target", 30, |row| cells[row % 3][..1].to_owned()),
            &given,
        )
    };
    near(scored("probability_a,probability_b,probability_c").unwrap()["roc_auc"].value, 1.0);
    refused(scored("probability_a,probability_c,probability_b"), &["`probability_b` cannot be"]);
    refused(
        scored("probability_0,probability_1,probability_2"),
        &["`a` has no probabilities; `0`, `1`, `2` have"],
    );
}
