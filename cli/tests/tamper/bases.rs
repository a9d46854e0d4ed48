//! Forgers who hide that a score is exposed, and honest summaries that could not yet say so.

use arbiter_artifacts::Digest;
use serde_json::{Value, json};

use crate::lab::{Lab, listed};

/// One command writes both the truth and the predictions.
fn exposed() -> Lab {
    let lab = Lab::empty();
    let plan = r"
stages:
  both:
    run: printf 'id,target\n1,0\n2,1\n' > out/a.csv; printf 'id,prediction\n1,0\n2,1\n' > out/b.csv
    out: [a.csv, b.csv]
  score: { uses: score.classification, in: { truth: both.a.csv, predictions: both.b.csv } }
  gate:
    uses: gate
    in: { scores: score.metrics }
    with: { criteria: [{ name: good, metric: accuracy, at_least: 0.9 }] }
";
    std::fs::write(lab.path("plan.yaml"), plan).unwrap();
    lab.succeed(&["run", "plan.yaml", "--out", "bundle"]);
    lab
}

impl Lab {
    /// Rewrites the summary as format 1 had it, with no bases.
    fn drop_bases(&self) {
        let mut summary: Value = serde_json::from_slice(&self.read("summary.json")).unwrap();
        summary["format"] = json!(1);
        summary.as_object_mut().unwrap().remove("exposures");
        for list in ["metrics", "gates", "tables"] {
            for item in summary[list].as_array_mut().unwrap() {
                let is_new = |key: &str| ["basis", "bases", "exposed", "from"].contains(&key);
                item.as_object_mut().unwrap().retain(|key, _| !is_new(key));
            }
        }
        self.write("summary.json", summary.to_string());
        self.rewrite_sums();
    }

    fn claim_other_code(&self) {
        self.edit_manifest(|manifest| manifest.reporter = Digest::of(b"an earlier release"));
        self.rewrite_documents();
    }
}

#[test]
fn a_summary_that_calls_an_exposed_score_recomputed() {
    let lab = exposed();
    lab.replace("summary.json", r#""basis": "exposed""#, r#""basis": "recomputed""#);
    lab.rewrite_sums();
    lab.assert_caught("results", &["summary summary.json"]);
}

#[test]
fn a_summary_put_back_into_the_format_without_bases() {
    let lab = exposed();
    lab.drop_bases();
    lab.assert_caught("results", &["summary summary.json"]);
}

#[test]
fn an_earlier_summary_of_an_exposed_run_is_no_forgery_and_hides_nothing() {
    let lab = exposed();
    lab.claim_other_code();
    lab.drop_bases();
    let report = lab.audit(&[], 3);
    assert_eq!(listed(&report["unchecked"], "reason"), ["other_code summary.json"]);
    assert_eq!(report["gates"][0]["basis"], "exposed");
    lab.audit(&["--require-gates", "--accept", "other_code"], 4);
}

#[test]
fn an_earlier_summary_of_an_honest_run_is_verified_and_still_held_to_its_numbers() {
    let lab = Lab::houses();
    lab.claim_other_code();
    lab.drop_bases();
    lab.audit(&[], 0);
    lab.replace("summary.json", r#""asserted":true"#, r#""asserted":false"#);
    lab.rewrite_sums();
    lab.assert_found(&[], &["summary summary.json"]);
}
