//! Predictions that are gathered over folds.

use arbiter_testkit::refused;
use serde_json::json;

use crate::fixtures::{Scores, metrics, near};

fn out_of_fold(kind: &str, truth: &str, folds: &[&str]) -> Scores {
    let folds = folds.iter().map(|fold| ("predictions", *fold));
    metrics(kind, json!({}), &Vec::from_iter(folds.chain([("truth", truth)])))
}

#[test]
fn folds_score_as_one_table_whatever_types_each_happens_to_have() {
    let truth = "id,target\n1,1\n2,2\n3,3\n4,4\n";
    let folds =
        ["id,prediction\n3,3\n1,2\n", "prediction,id\n2.5,2\n", "{\"id\":4,\"prediction\":4}"];
    near(out_of_fold("score.regression", truth, &folds).unwrap()["mae"].value, 1.5 / 4.0);

    // The first fold alone would read as the number 2.5.
    let truth = "id,target\n1,2.50\n2,x\n3,2.50\n";
    let folds = ["id,prediction\n1,2.50\n", "id,prediction\n2,x\n3,x\n"];
    let scores = out_of_fold("score.classification", truth, &folds).unwrap();
    near(scores["accuracy"].value, 2.0 / 3.0);
}

#[test]
fn a_class_that_one_fold_never_saw_has_no_probability_there() {
    let truth = "id,target\n1,a\n2,b\n3,c\n";
    let folds = [
        "id,probability_a,probability_b,probability_c\n1,0.5,0.25,0.25\n2,0,1,0\n",
        "id,probability_a,probability_b\n3,1,0\n",
    ];
    let scores = out_of_fold("score.classification", truth, &folds).unwrap();
    near(scores["brier"].value, (0.375 + 0.0 + 2.0) / 3.0);
}

#[test]
fn every_row_needs_one_prediction_over_all_folds() {
    let (truth, first) = ("id,target\n1,1\n2,2\n", "id,prediction\n1,1\n");
    let score = |second| out_of_fold("score.regression", truth, &[first, second]);
    refused(score("id,prediction\n1,1\n2,2\n"), &["the id `1` is in rows", "over: [fold]"]);
    refused(score("id,guess\n2,2\n"), &["the id `2` has no finite number"]);
    refused(score("key,prediction\n2,2\n"), &["there is no column `id`"]);
}
