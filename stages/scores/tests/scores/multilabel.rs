//! `score.multilabel` on tables small enough to score by hand.

use std::collections::BTreeMap;

use arbiter_stage::StageError;
use arbiter_testkit::{Node, assert_near, refused};
use serde_json::{Value, json};

use crate::fixtures::{Scores, lab, metrics, near, table};

const VOCABULARY: &str = "label,group\nfork,theme\npin,theme\n=Sicilian,opening\n";
/// `fork` is best given from 0.4 (F1 0.8), and `pin` from 0.9 (F1 1). No row has the opening.
const TUNE: &str = "id,labels\na,fork\nb,pin\nc,fork\nd,\n";
const TUNE_PREDICTIONS: &str = "id,labels,probabilities
a,fork pin,0.8 0.7
b,fork pin,0.6 0.9
c,fork,0.4
d,fork =Sicilian,0.2 0.1
";
const DATA: &str = "id,labels\nw,fork pin\nx,fork\ny,skewer\nz,\n";
const PREDICTIONS: &str = "id,labels,probabilities
z,,
y,fork pin,0.35 0.75
x,fork,0.25
w,fork pin,0.9 0.85
";

fn values(node: &Node) -> BTreeMap<String, Option<f64>> {
    node.metrics().into_iter().map(|row| (row.name, row.value)).collect()
}

/// Scores the tables above, with `changed` in place of some.
fn score(params: Value, changed: &[(&str, &str)]) -> Result<Node, StageError> {
    let node = lab().try_node("score.multilabel", params)?;
    let mut files = BTreeMap::from([
        ("vocabulary", VOCABULARY),
        ("tune", TUNE),
        ("tune_predictions", TUNE_PREDICTIONS),
        ("data", DATA),
        ("predictions", PREDICTIONS),
    ]);
    files.extend(changed.iter().copied());
    files.into_iter().fold(node, |node, (port, text)| node.given(port, text)).try_run()
}

#[test]
fn thresholds_lie_in_the_best_gap_of_the_tuning_rows() {
    let thresholds = score(json!({}), &[]).unwrap().table("thresholds");
    // From 0.4 up there are 3 hits and 2 false alarms: F1 0.75. From 0.8 up, 2 hits and a miss: 0.8.
    assert_eq!(thresholds.get::<f64>("global").unwrap(), [0.8; 3]);
    let own = thresholds.get::<f64>("threshold").unwrap();
    for (found, expected) in own.into_iter().zip([0.3, 0.8, 0.8]) {
        near(found, expected);
    }
    assert_eq!(thresholds.get::<i64>("tune_support").unwrap(), [2, 1, 0]);
    let demanding = score(json!({ "least_tune_support": 3 }), &[]).unwrap().table("thresholds");
    assert_eq!(demanding.get::<f64>("threshold").unwrap(), [0.8; 3]);
}

#[test]
fn a_label_that_the_model_does_not_know_still_counts_against_it() {
    let params = json!({
        "sets": { "tactics": ["fork", "pin", "absent"] },
        "published": { "fork": 0.6, "pin": 0.9 },
    });
    let metrics = values(&score(params, &[]).unwrap());
    // fork: a hit, a miss and a false alarm. pin: a hit. skewer: a miss.
    for (name, expected) in [
        ("f1.fork", 0.5),
        ("f1.pin", 1.0),
        ("f1_macro", 0.5),
        ("f1_macro.theme", 0.75),
        ("f1_macro.unseen", 0.0),
        ("f1_macro.tactics", 0.5),
        ("f1_micro", 4.0 / 7.0),
        ("f1_weighted", 0.5),
        ("f1_macro_fixed.theme", 2.0 / 3.0),
        ("jaccard_samples", 0.5),
        ("always_yes_f1_macro.theme", (2.0 / 3.0 + 0.4) / 2.0),
        ("area_macro.theme", (5.0 / 6.0 + 1.0) / 2.0),
        ("behind_published", 1.0),
        ("least_lead_over_published", -0.1),
    ] {
        near(metrics[name], expected);
    }
}

#[test]
fn the_scored_rows_have_no_say_in_the_thresholds() {
    let other = score(json!({}), &[("data", "id,labels\nw,\nx,pin\ny,fork\nz,fork\n")]).unwrap();
    assert_eq!(other.table("thresholds"), score(json!({}), &[]).unwrap().table("thresholds"));
    let same = [("data", TUNE), ("predictions", TUNE_PREDICTIONS)];
    refused(score(json!({}), &same), &["the id `a` is in `tune` and in `data`"]);
}

#[test]
fn every_table_names_what_it_is_about_and_a_spreadsheet_runs_no_label() {
    let scored = score(json!({ "describe": { "input": "line" }, "curves": 1 }), &[]).unwrap();
    for port in ["labels", "thresholds", "curves"] {
        assert_eq!(scored.table(port).get::<&str>("input").unwrap()[0], "line");
    }
    assert_eq!(scored.table("labels").get::<&str>("label").unwrap()[..2], ["pin", "fork"]);
    assert_eq!(scored.table("curves").get::<f64>("precision").unwrap(), [1.0, 0.25]);
    let csv = scored.text("thresholds.csv");
    assert_eq!(csv.lines().last(), Some("line,'=Sicilian,opening,0.8,0.5,0.8,0.8,0"));
}

#[test]
fn lists_as_python_and_spreadsheets_write_them_give_the_same_scores() {
    let clean = values(&score(json!({}), &[]).unwrap());
    let python =
        "\u{feff}ID,Labels\r\nw,\"['fork', 'pin']\"\r\nx,['fork']\r\ny,['skewer']\r\nz,[]\r\n";
    let german = PREDICTIONS.replace(',', ";").replace('.', ",");
    let saved = score(json!({}), &[("data", python), ("predictions", &german)]).unwrap();
    assert_eq!(values(&saved), clean);
}

#[test]
fn letter_case_counts_only_where_the_vocabulary_tells_labels_apart_by_it() {
    let data = DATA.replace("x,fork", "x,Fork");
    let typed = score(json!({}), &[("data", &data)]).unwrap();
    assert_eq!(values(&typed), values(&score(json!({}), &[]).unwrap()));
    let both = format!("{VOCABULARY}Fork,other\n");
    let apart = score(json!({}), &[("data", &data), ("vocabulary", &both)]).unwrap();
    near(values(&apart)["f1_macro.other"], 0.0);
    let published = score(json!({ "published": { "Fork": 0.6 } }), &[]).unwrap();
    near(values(&published)["least_lead_over_published"], -0.1);
}

#[test]
fn true_labels_with_other_separators_are_not_taken_for_one_unseen_label() {
    for cell in ["fork|pin", "\"fork,pin\"", "\"fork, pin\"", "fork;skewer"] {
        let data = DATA.replace("fork pin", cell);
        refused(score(json!({}), &[("data", &data)]), &["which looks like several labels"]);
    }
}

#[test]
fn faulty_predictions_are_refused_with_their_id() {
    for (row, words) in [
        ("x,fork,1.5\n", "`x` gives `fork` a probability that is no number from 0 to 1"),
        ("x,fork,high\n", "no number from 0 to 1"),
        ("x,fork fork,0.1 0.2\n", "`x` gives `fork` two probabilities"),
        ("x,fork pin,0.1\n", "`x` has 2 labels and 1 probabilities"),
        ("x,skewer,0.9\n", "not in `vocabulary`"),
        ("", "`x` has no prediction"),
    ] {
        let changed = PREDICTIONS.replace("x,fork,0.25\n", row);
        refused(score(json!({}), &[("predictions", &changed)]), &[words]);
    }
    refused(score(json!({ "sets": { "theme": ["pin"] } }), &[]), &["names a set and a group"]);
    refused(score(json!({ "describe": { "f1": "x" } }), &[]), &["already have a column `f1`"]);
}

/// The tables above with `pin` renamed to `absolute pin`, and these cells as `w`'s and `y`'s truth.
fn with_two_words(w: &str, y: &str) -> Result<Node, StageError> {
    let given = |text: &str| text.replace("fork pin", "\"['fork', 'absolute pin']\"");
    let changed = [
        ("vocabulary", VOCABULARY.replace("pin", "absolute pin")),
        ("tune", TUNE.replace("pin", "absolute pin")),
        ("tune_predictions", given(TUNE_PREDICTIONS)),
        ("data", DATA.replace("fork pin", w).replace("skewer", y)),
        ("predictions", given(PREDICTIONS)),
    ];
    score(json!({}), &changed.each_ref().map(|(port, text)| (*port, text.as_str())))
}

#[test]
fn a_label_may_have_several_words() {
    let clean = values(&score(json!({}), &[]).unwrap());
    for list in [
        "\"['fork', 'absolute pin']\"",
        "['fork' 'absolute pin']",
        "\"('fork', 'absolute pin')\"",
        "\"[fork, absolute pin]\"",
        r#""[""fork"",""absolute\u0020pin""]""#,
    ] {
        assert_eq!(values(&with_two_words(list, r"['the king\'s skewer']").unwrap()), clean);
    }
    for text in ["fork absolute pin", "fork|absolute pin"] {
        refused(with_two_words(text, "skewer"), &["`data`", "row 1", "labels with spaces"]);
    }
}

#[test]
fn true_labels_that_are_spelt_apart_from_the_vocabulary_are_refused() {
    refused(with_two_words("absolute_pin", "fork"), &["`absolute_pin` looks like `absolute pin`"]);
    let numbered = [("data", "id,labels\nw,0 1\nx,0\ny,2\nz,\n")];
    refused(score(json!({}), &numbered), &["(`0`, `1`, `2`) is in `vocabulary` (`fork`, `pin`"]);
}

#[test]
fn a_smooth_threshold_is_not_moved_by_a_lucky_run_of_rows() {
    // The probabilities are even from 0 to 1, and true: of each 20 rows at 0.05, one has the label.
    // Giving it from t then has the F1 (1 - t²) / (1.5 - t), which is best at (3 - √5) / 2.
    let probability = |row: usize| ((row / 20) as f64 + 0.5) / 100.0;
    let is_lucky = |row: usize| (0.25..0.29).contains(&probability(row));
    let is_unlucky = |row: usize| (0.05..0.25).contains(&probability(row)) && row % 20 < 3;
    let has = |row: usize| {
        let is_due = ((row % 20) as f64 + 0.5) / 20.0 < probability(row);
        is_lucky(row) || is_due && !is_unlucky(row)
    };
    let tune = table("labels", 2000, |row| if has(row) { "fork" } else { "" }.to_owned());
    let given = table("labels,probabilities", 2000, |row| format!("fork,{}", probability(row)));
    let threshold = |smooth: bool| {
        let changed = [("tune", &*tune), ("tune_predictions", &given)];
        let scored = score(json!({ "smooth": smooth }), &changed).unwrap();
        scored.table("thresholds").get::<f64>("threshold").unwrap()[0]
    };
    near(threshold(false), 0.25);
    assert_near(threshold(true), 0.382, 0.02);
}

#[test]
fn a_smooth_threshold_parts_rows_that_the_scores_separate() {
    let given = "id,labels,probabilities\na,fork,1\nb,fork,0.001\nc,fork,0.99\nd,,\n";
    let scored = score(json!({ "smooth": true }), &[("tune_predictions", given)]).unwrap();
    near(scored.table("thresholds").get::<f64>("threshold").unwrap()[0], (0.99 + 0.001) / 2.0);
}

/// The predictions above at thresholds of 0.3 and 0.8, against the same at `b`.
fn compare(params: Value, b: Option<&str>) -> Scores {
    let a = "label,threshold\nfork,0.3\npin,0.8\n";
    let mut files =
        vec![("truth", DATA), ("a", PREDICTIONS), ("b", PREDICTIONS), ("a_thresholds", a)];
    files.extend(b.map(|b| ("b_thresholds", b)));
    metrics("score.compare", params, &files)
}

#[test]
fn two_classifiers_are_compared_each_at_its_own_thresholds() {
    let sets = json!({ "tactics": ["fork", "pin", "skewer"] });
    let params = json!({ "metric": "f1_macro.tactics", "sets": sets });
    let scores = compare(params, Some("label,threshold\npin,0.7\nfork,0.2\n")).unwrap();
    // For `b`, fork has two hits and a false alarm, and pin one of each. Neither knows skewer.
    near(scores["a"].value, (0.5 + 1.0) / 3.0);
    near(scores["b"].value, (0.8 + 2.0 / 3.0) / 3.0);
    // They differ on two rows, which cannot be significant.
    assert!(scores["p_value"].value.unwrap() >= 0.5);
}

#[test]
fn a_comparison_needs_a_set_and_both_sides_thresholds() {
    let params = |metric: &str| json!({ "metric": metric, "sets": { "all": ["fork"] } });
    let good = Some("label,threshold\nfork,0.2\npin,0.7\n");
    refused(compare(params("f1_macro.al"), good), &["is not the mean F1 of one of `sets`"]);
    refused(compare(params("f1_macro.all"), None), &["`sets` and the port `b_thresholds`"]);
    refused(
        compare(json!({ "metric": "f1_macro" }), good),
        &["`sets` and the port `a_thresholds`"],
    );
    let zero = Some("label,threshold\nfork,0.2\npin,0\n");
    refused(compare(params("f1_macro.all"), zero), &["`b_thresholds`", "row 2 needs a threshold"]);
}
