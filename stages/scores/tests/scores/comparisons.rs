//! `score.compare`. `checks/test_comparisons.py` holds its numbers to SciPy's.

use arbiter_testkit::{assert_near, refused};
use serde_json::{Value, json};

use crate::fixtures::{Scores, metrics, near, table};

fn compare(params: Value, [truth, a, b]: [&str; 3]) -> Scores {
    metrics("score.compare", params, &[("truth", truth), ("a", a), ("b", b)])
}

/// Of `rows` rows in sites of four, `b` gets the first `wins` wrong and `a` none.
fn winning(wins: usize, rows: usize, group: Value) -> Scores {
    let truth = table("target,site", rows, |row| format!("{},{}", row % 2, row / 4));
    let [a, b] = [0, wins].map(|wrong| {
        table("prediction", rows, |row| ((row + usize::from(row < wrong)) % 2).to_string())
    });
    compare(json!({"metric": "accuracy", "group": group}), [&truth, &a, &b])
}

#[test]
fn it_gives_students_result_for_the_sleep_data() {
    // R's `t.test(extra ~ group, data = sleep, paired = TRUE)`.
    let first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0];
    let second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4];
    let [a, b] = [first, second].map(|it| table("prediction", 10, |row| it[row].to_string()));
    let truth = table("target", 10, |_| "0".to_owned());
    let scores = compare(json!({"metric": "bias"}), [&truth, &a, &b]).unwrap();
    near(scores["difference"].value, -1.58);
    let (low, high) = scores["difference"].interval.unwrap();
    assert_near(low, -2.4598858, 1e-7);
    assert_near(high, -0.7001142, 1e-7);
    // R has 0.002833. Nine patients differ, of whom a sign test could say no more than this.
    near(scores["p_value"].value, 2.0 / 512.0);
}

#[test]
fn a_few_wins_prove_nothing_and_no_interval_is_a_point() {
    for (wins, rows, p_value) in
        [(0, 100, 1.0), (3, 3, 0.25), (5, 100, 0.0625), (12, 12, 2.0 / 4096.0)]
    {
        let scores = winning(wins, rows, json!([])).unwrap();
        near(scores["p_value"].value, p_value);
        let (low, high) = scores["difference"].interval.unwrap();
        assert!(high - low > 0.05 && (low > 0.0) == (p_value < 0.05), "{wins}: {low} to {high}");
    }
}

#[test]
fn wins_within_one_group_count_once() {
    assert!(winning(12, 80, json!([])).unwrap()["p_value"].value.unwrap() < 0.001);
    let scores = winning(12, 80, json!("site")).unwrap();
    assert_eq!([scores["p_value"].value, scores["groups"].value], [Some(0.25), Some(20.0)]);
    for (rows, group, note) in [(4, "site", "too few groups"), (80, "ward", "lacks the `group`")] {
        let p_value = &winning(4, rows, json!(group)).unwrap()["p_value"];
        assert!(p_value.value.is_none() && p_value.note.as_ref().unwrap().contains(note));
    }
}

#[test]
fn it_compares_every_metric_of_the_scorers_and_gives_their_values() {
    let truth = table("target", 40, |row| (1 + row % 2).to_string());
    let [a, b] = [7, 11].map(|step| {
        table("probability,prediction", 40, |row| {
            let yes = (row * step % 13 + 4 * (row % 2)) as f64 / 17.0;
            format!("{yes},{}", 1 + usize::from(yes > 0.5))
        })
    });
    for (kind, params) in [
        ("score.classification", json!({"positive": 2})),
        ("score.regression", json!({})),
        ("score.text", json!({})),
    ] {
        let [of_a, of_b] = [&a, &b].map(|it| {
            metrics(kind, params.clone(), &[("truth", &truth), ("predictions", it)]).unwrap()
        });
        for name in of_a.keys().filter(|name| *name != "max_error") {
            let mut params = params.clone();
            params["metric"] = json!(name);
            let scores = compare(params, [&truth, &a, &b]).unwrap();
            assert_eq!(
                [scores["a"].value, scores["b"].value],
                [of_a[name].value, of_b[name].value]
            );
            assert!(scores["p_value"].value.is_some(), "{name}");
        }
    }
}

#[test]
fn a_metric_or_a_parameter_that_does_not_apply_is_refused() {
    let rows = table("target,prediction", 3, |row| format!("c{row},c{row}"));
    let with = |params| compare(params, [&rows; 3]);
    refused(with(json!({"metric": "acuracy"})), &["did you mean `accuracy`?"]);
    refused(with(json!({"metric": "mine"})), &["wire `script`"]);
    refused(with(json!({"metric": "ndcg@0"})), &["has no metric `ndcg@0`"]);
    refused(with(json!({"metric": "max_error"})), &["cannot be compared"]);
    refused(with(json!({"metric": "roc_auc"})), &["scoring `a`", "probabilities"]);
    refused(with(json!({"metric": "f1"})), &["`f1_macro`"]);
    refused(with(json!({"metric": "mae", "positive": 1})), &["`positive` does not apply"]);
}

#[test]
fn ranking_one_rare_row_first_proves_nothing() {
    // By chance alone, one ranking in 20 puts that row first.
    let truth = table("target", 20, |row| usize::from(row == 0).to_string());
    let a = table("probability", 20, |row| if row == 0 { "0.9" } else { "0.1" }.to_owned());
    let b = table("probability", 20, |_| "0.25".to_owned());
    let scores = compare(json!({"metric": "roc_auc"}), [&truth, &a, &b]).unwrap();
    near(scores["difference"].value, 0.5);
    assert!(scores["p_value"].value.unwrap() > 0.05);
}

#[test]
fn scores_with_two_definitions_are_not_subtracted() {
    let truth = table("target", 20, |row| (row % 2).to_string());
    let a = table("probability", 20, |_| "0.25".to_owned());
    let b = table("probability_0,probability_1,probability_2", 20, |_| "0.75,0.25,0".to_owned());
    let of = |metric: &str| compare(json!({"metric": metric}), [&truth, &a, &b]);
    refused(of("brier"), &["defined otherwise"]);
    refused(of("average_precision"), &["defined otherwise"]);
    assert_eq!(of("log_loss").unwrap()["p_value"].value, Some(1.0));
}
