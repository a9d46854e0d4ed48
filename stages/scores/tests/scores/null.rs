//! How often `score.compare` finds a difference between two systems that are equally good.
//!
//! `cargo test --release --test scores -- --nocapture equally_good` prints the rates.

use std::io::Write;

use arbiter_stage::Stream;
use serde_json::json;

use crate::fixtures::{metrics, table};

const TRIALS: u64 = 500;
const ROWS: usize = 120;
const SCRIPT: &str =
    "fn score(t, p) { #{ error: abs(t.target - p.prediction), size: p.prediction } }
    fn finish(means) { #{ ratio: means.error / means.size } }";
const THRESHOLDS: &str = "label,threshold\nx,0.5\ny,0.45\nz,0.4\n";

/// A truth and two systems' predictions. Each system has its own luck in each site of `size` rows.
fn draw(metric: &str, size: usize, stream: &mut Stream) -> [String; 3] {
    let mut normals = |count| Vec::from_iter((0..count).map(|_| stream.normal()));
    let (signal, shared) = (normals(ROWS), normals(ROWS));
    let class = |row: usize| usize::from(signal[row] > 0.3);
    // Of three labels, which about a half, a quarter and an eighth of the rows have.
    let margin = |row: usize, label: usize| signal[(row + 40 * label) % ROWS] - 0.6 * label as f64;
    let [a, b] = [(); 2].map(|()| {
        let (luck, own) = (normals(ROWS), normals(ROWS));
        let error = |row: usize| (shared[row] + own[row]) * libm::exp(0.7 * luck[row / size]) / 2.0;
        match metric {
            "ndcg@3" => table("query,document,score", 4 * ROWS, |at| {
                let (row, document) = (at / 4, at % 4);
                let score = if document == 0 {
                    3.0 - 2.0 * error(row).abs()
                } else {
                    document as f64 - 0.5
                };
                format!("{row},{document},{score:.4}")
            }),
            "f1_macro.all" => table("labels,probabilities", ROWS, |row| {
                let score = |label: usize| {
                    let score =
                        margin(row, label) + error((row + label) % size + row / size * size);
                    format!("{:.4}", 0.5 + 0.49 * libm::tanh(score))
                };
                format!("x y z,{}", [0, 1, 2].map(score).join(" "))
            }),
            "rmse" | "r2" | "median_absolute_error" | "ratio" => {
                table("prediction", ROWS, |row| format!("{:.4}", 9.0 + signal[row] + error(row)))
            }
            _ => table("probability", ROWS, |row| {
                let score = signal[row] - 0.3 + error(row);
                format!("{:.4}", 0.5 + 0.49 * libm::tanh(score))
            }),
        }
    });
    let truth = table("query,document,relevance,target,site,labels", ROWS, |row| {
        let target = if a.starts_with("id,prob") { class(row) as f64 } else { 9.0 + signal[row] };
        let labels = (0..3).filter(|label| margin(row, *label) > 0.0).map(|it| ["x", "y", "z"][it]);
        format!("{row},0,1,{target},{},{}", row / size, Vec::from_iter(labels).join(" "))
    });
    [truth, a, b]
}

/// The share of trials with a p-value below 0.05, whose intervals must be those without 0.
fn rate(metric: &str, size: usize, knows_groups: bool) -> f64 {
    let rejects = |trial: &u64| {
        let [truth, a, b] = draw(metric, size, &mut Stream::new(1, metric, *trial));
        let mut files = vec![("truth", &*truth), ("a", &a), ("b", &b)];
        files.extend((metric == "ratio").then_some(("script", SCRIPT)));
        let group = Vec::from_iter(knows_groups.then_some("site"));
        let mut params = json!({"metric": metric, "group": group});
        if metric == "f1_macro.all" {
            params["sets"] = json!({"all": ["x", "y", "z"]});
            files.extend([("a_thresholds", THRESHOLDS), ("b_thresholds", THRESHOLDS)]);
        }
        let scores = metrics("score.compare", params, &files).unwrap();
        let rejects = scores["p_value"].value.unwrap() < 0.05;
        let interval = scores["difference"].interval;
        assert_eq!(interval.is_some_and(|(low, high)| low > 0.0 || high < 0.0), rejects);
        rejects
    };
    (0..TRIALS).filter(rejects).count() as f64 / TRIALS as f64
}

#[test]
fn equally_good_systems_differ_in_about_one_trial_of_twenty() {
    let metrics =
        ["accuracy", "f1", "mcc", "roc_auc", "average_precision", "log_loss", "rmse", "r2"];
    let mut all = Vec::new();
    for metric in metrics.into_iter().chain(["median_absolute_error", "ndcg@3", "ratio"]) {
        let rates = [rate(metric, 1, false), rate(metric, 4, true)];
        let [rows, groups] = rates.map(|rate| 100.0 * rate);
        writeln!(std::io::stdout(), "| `{metric}` | {rows:.1}% | {groups:.1}% |").unwrap();
        all.extend(rates);
    }
    // One rate has a standard error of 0.01.
    assert!(all.iter().all(|rate| (0.015..0.08).contains(rate)), "{all:?}");
    assert!((0.04..0.06).contains(&arbiter_stats::mean(&all)), "{all:?}");
}

#[test]
fn equally_good_classifiers_of_many_labels_differ_as_seldom() {
    let rates = [rate("f1_macro.all", 1, false), rate("f1_macro.all", 4, true)];
    let [rows, groups] = rates.map(|rate| 100.0 * rate);
    writeln!(std::io::stdout(), "| a set's mean F1 | {rows:.1}% | {groups:.1}% |").unwrap();
    assert!(rates.iter().all(|rate| (0.015..0.08).contains(rate)), "{rates:?}");
}

#[test]
fn those_groups_matter() {
    assert!(rate("ndcg@3", 4, false) > 0.1);
}
