//! `score.text`.

use arbiter_testkit::refused;
use serde_json::{Value, json};

use crate::fixtures::{metrics, near};

#[track_caller]
fn gives(params: Value, answers: Value, given: Value, [exact, f1]: [f64; 2]) {
    let truth = json!({"id": 1, "target": answers}).to_string();
    let predictions = json!({"id": 1, "prediction": given}).to_string();
    let files = [("truth", &*truth), ("predictions", &*predictions)];
    let scores = metrics("score.text", params, &files).unwrap();
    near(scores["exact_match"].value, exact);
    near(scores["token_f1"].value, f1);
}

#[test]
fn answers_are_normalised_and_the_best_counts() {
    let squad = |answers, given, scores| gives(json!({}), answers, given, scores);
    squad(json!("The Eiffel  Tower"), json!("eiffel tower."), [1.0, 1.0]);
    squad(json!(["Paris, France", "Lyon"]), json!("in Paris"), [0.0, 0.5]);
    squad(json!("['x', \"New York\"]"), json!("new york"), [1.0, 1.0]);
    squad(json!("[1, 2]"), json!("1"), [0.0, 2.0 / 3.0]);
    squad(json!("no no yes"), json!("no no no"), [0.0, 2.0 / 3.0]);
    squad(json!("theatre"), json!("atre"), [0.0, 0.0]);
    squad(json!(7), json!("7"), [1.0, 1.0]);
    gives(json!({"separator": "|"}), json!("x|y z"), json!("Y Z"), [1.0, 1.0]);
    gives(json!({"normalize": "case"}), json!("-1.5"), json!("15"), [0.0, 0.0]);
    gives(json!({"normalize": "case"}), json!("A"), json!(" a"), [1.0, 1.0]);
    gives(json!({"normalize": "spacing"}), json!("A"), json!("a"), [0.0, 0.0]);
}

#[test]
fn one_number_or_choice_passes_for_another_only_if_squad_is_asked_for() {
    for (answer, given) in [("-1.5", "15"), ("3.14", "314"), ("1/2 cup", "12 cup"), ("A", "the")] {
        let files = [format!("id,target\n1,{answer}\n"), format!("id,prediction\n1,{given}\n")];
        let scores =
            metrics("score.text", json!({}), &[("truth", &*files[0]), ("predictions", &*files[1])]);
        refused(scores, &[&format!("`{given}` for the answer `{answer}`"), "`normalize: case`"]);
        gives(json!({"normalize": "squad"}), json!(answer), json!(given), [1.0, 1.0]);
    }
    for (answer, given) in
        [("$1,000", "1000."), ("B-52", "b52"), ("No.5", "no5"), ("-2.5", "(-2.5)")]
    {
        gives(json!({}), json!(answer), json!(given), [1.0, 1.0]);
    }
}

#[test]
fn no_answer_is_matched_only_by_no_prediction() {
    for none in [json!([]), json!(null), json!(""), json!("[]"), json!([""])] {
        gives(json!({}), none.clone(), json!(null), [1.0, 1.0]);
        gives(json!({}), none, json!("Paris"), [0.0, 0.0]);
    }
    gives(json!({}), json!(["Paris", ""]), json!(""), [0.0, 0.0]);
    gives(json!({}), json!("A"), json!(""), [0.0, 0.0]);
    gives(json!({}), json!("A"), json!("a."), [1.0, 1.0]);
}

#[test]
fn a_stored_number_or_truth_value_matches_each_of_its_spellings() {
    gives(json!({}), json!(1.5), json!("1.50"), [1.0, 1.0]);
    gives(json!({}), json!([2.5, 3.0]), json!("3.0"), [1.0, 1.0]);
    gives(json!({}), json!("2.50"), json!(2.5), [1.0, 1.0]);
    gives(json!({"normalize": "spacing"}), json!(true), json!("True"), [1.0, 1.0]);
    gives(json!({}), json!(1.5), json!("1.51"), [0.0, 0.0]);
    gives(json!({}), json!("1.5"), json!("1.50"), [0.0, 0.0]);
}

#[test]
fn text_that_looks_like_a_gap_or_a_number_stays_text() {
    let files = [
        ("truth", "id,target\n1,None\n2,NA\n3,007\n4,1.50\n"),
        ("predictions", "id,prediction\n1,\n2,NA\n3,7\n4,1.50\n"),
    ];
    near(metrics("score.text", json!({}), &files).unwrap()["exact_match"].value, 0.5);
}
