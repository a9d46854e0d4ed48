//! Scored rows that come into a plan a second time, in another input, and predictions that are given.

use serde_json::{Value, json};

use crate::lab::Lab;

const PLAN: &str = r#"inputs: { train: train.csv, test: test.csv }
stages:
  test_csv: { uses: table.csv, in: { table: inputs.test }, with: { without: [target] } }
  fit:
    in: { train: inputs.train, test: test_csv.file }
    run: awk -F, 'NR == 1 { print "id,prediction"; next } { print $1 ",1" }' in/test > out/p.csv
    out: [p.csv]
  score: { uses: score.classification, in: { truth: inputs.test, predictions: fit.p.csv } }
  verdict: { uses: gate, in: { a: score.metrics }, with: { criteria: [{ name: some, metric: accuracy, at_least: 0 }] } }"#;

/// A number below `bound` that depends on nothing but its arguments.
fn draw(seed: usize, row: usize, column: usize, bound: usize) -> usize {
    let digest = arbiter_artifacts::Digest::of(format!("{seed} {row} {column}").as_bytes());
    usize::from_str_radix(&digest.to_string()[..8], 16).unwrap() % bound
}

fn csv(header: &str, rows: impl Iterator<Item = String>) -> String {
    String::from_iter([header.to_owned()].into_iter().chain(rows).map(|line| line + "\n"))
}

/// Some of a study's rows, whose labels are coin flips, with `offset` added to their ids.
fn study(rows: impl Iterator<Item = usize>, offset: usize) -> String {
    let row = |at| format!("{},{},{}", at + offset, draw(0, at, 0, 10_000), draw(0, at, 1, 2));
    csv("id,x,target", rows.map(row))
}

fn is_exposed(train: &str, test: &str) -> bool {
    let lab = Lab::with_plan(PLAN);
    lab.write("train.csv", train);
    lab.write("test.csv", test);
    lab.call("check plan.yaml --json").expect(0).json()["exposures"] != json!([])
}

#[test]
fn an_input_that_has_most_of_the_scored_rows_is_exposed() {
    let test = study(300..400, 0);
    assert!(is_exposed(&study(0..399, 0), &test), "all but one");
    assert!(is_exposed(&study(0..360, 0), &test), "60 of 100");
    assert!(is_exposed(&study(0..399, 7), &test), "under other ids");
    assert!(is_exposed(&study((0..400).chain(0..400), 0), &test), "each row twice");
    let labels = csv("id,target", (300..400).map(|at| format!("{at},{}", draw(0, at, 1, 2))));
    assert!(is_exposed(&study(0..399, 0), &labels), "a truth of ids and labels");
    assert!(!is_exposed(&study(0..305, 0), &test), "a few repeats");
}

#[test]
fn tables_that_agree_by_chance_are_not_exposed() {
    type Row = fn(&dyn Fn(usize, usize) -> usize, usize) -> String;
    let designs: [(&str, [usize; 2], Row); 6] = [
        // Ids from 1, and a common or a rare label.
        ("id,target", [200, 100], |draw, id| format!("{id},{}", draw(0, 2))),
        ("id,target", [400, 200], |draw, id| format!("{id},{}", usize::from(draw(0, 20) == 0))),
        // A rare flag that decides the label.
        ("id,flag,target", [200, 100], |draw, id| format!("{id},{0},{0}", draw(0, 8) / 7)),
        // The training rows cover every case there is, or most of them.
        ("id,a,b,target", [4000, 30], |draw, id| {
            format!("{id},{},{},{}", draw(0, 20), draw(1, 20), (draw(0, 20) + draw(1, 20)) / 20)
        }),
        ("a,b,target", [4000, 30], |draw, _| {
            format!("{},{},{}", draw(0, 20), draw(1, 20), (draw(0, 20) + draw(1, 20)) / 20)
        }),
        // The same shops in another year.
        ("id,floor,target", [200, 200], |draw, id| format!("{id},{},{}", 7 * id, draw(0, 10) / 9)),
    ];
    for (at, (header, sizes, row)) in designs.into_iter().enumerate() {
        for seed in 0..5 {
            let [train, test] = [0, 1].map(|side| {
                let rows = (1..=sizes[side])
                    .map(|id| row(&|column, bound| draw(2 * seed + side, id, column, bound), id));
                csv(header, rows)
            });
            assert!(!is_exposed(&train, &test), "design {at}, seed {seed}");
        }
    }
}

#[test]
fn the_tables_in_a_folder_are_searched_together() {
    for (rows, code) in [(399, 4), (300, 0)] {
        let lab = Lab::with_plan(&PLAN.replace("train.csv", "shards"));
        lab.write("test.csv", &study(300..400, 0));
        for shard in 0..4 {
            lab.write(&format!("shards/{shard}.csv"), &study((shard..rows).step_by(4), 0));
        }
        lab.run();
        let said = lab.call("audit --require-gates").expect(code);
        assert_eq!(said.stdout.contains("inputs.train (column target) -> fit -> score"), code == 4);
        lab.call("export --out public --withhold train --derived keep").expect(0);
        lab.call("audit public --require-gates").expect(4);
    }
}

fn audit_of_given(predictions: &str, column: &str, code: i32) -> Value {
    let lab = Lab::with_plan(&format!(
        "inputs: {{ test: test.csv, given: given.csv }}
stages:
  read: {{ uses: table.read, in: {{ file: inputs.given }} }}
  score: {{ uses: score.classification, in: {{ truth: inputs.test, predictions: read.table }}, with: {{ prediction: {column} }} }}
  verdict: {{ uses: gate, in: {{ a: score.metrics }}, with: {{ criteria: [{{ name: some, metric: accuracy, at_least: 0 }}] }} }}"
    ));
    lab.write("test.csv", &study(0..50, 0));
    lab.write("given.csv", predictions);
    lab.run();
    lab.call("audit").expect(0).saying("predictions given, not made by the plan: inputs.given");
    lab.call("audit --json --require-gates").expect(code).json()["audits"][0]["gates"][0].take()
}

#[test]
fn given_predictions_are_named_and_a_copy_of_the_truth_is_exposed() {
    for column in ["prediction", "target"] {
        let perfect = (0..50).rev().map(|at| format!("{at},{}", draw(0, at, 1, 2)));
        let gate = audit_of_given(&csv(&format!("id,{column}"), perfect), column, 0);
        assert_eq!(json!([gate["basis"], gate["given"]]), json!(["recomputed", ["inputs.given"]]));
    }
    assert_eq!(audit_of_given(&study((0..50).rev(), 0), "target", 4)["basis"], "exposed");
}
