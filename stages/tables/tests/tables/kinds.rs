//! Reading, sampling, splitting and checking for leakage.

use std::collections::BTreeSet;

use arbiter_artifacts::table::{Table, column};
use arbiter_stage::{MetricRow, StageError};
use arbiter_testkit::{Lab, Node, refused};
use proptest::prelude::*;
use serde_json::{Value, json};

fn lab() -> Lab {
    Lab::new(arbiter_tables::kinds())
}

/// The invariants broken once `port` holds `table`.
fn faults_with(node: &Node, port: &str, table: &Table) -> Vec<String> {
    node.replace(port, table);
    node.violations()
}

/// Four visits a patient; one row in ten is ill.
fn visits(rows: i64) -> String {
    let lines = (0..rows).map(|id| format!("{id},{},{}\n", id / 4, i64::from(id % 10 == 0)));
    format!("id,patient,ill\n{}", lines.collect::<String>())
}

fn on_visits(kind: &str, params: Value, rows: i64) -> Result<Node, StageError> {
    lab().node(kind, params).given("table", visits(rows)).try_run()
}

#[test]
fn reading_writes_parquet_with_the_promised_columns() {
    let node =
        lab().node("table.read", json!({"row_id": "id"})).given("file", b"a;b\n5;x\n6;y\n").run();
    assert_eq!(
        (node.cells::<i64>("table", "id"), node.cells::<i64>("table", "a")),
        (vec![1, 2], vec![5, 6])
    );
    let forged = Table::new([("a", column([5_i64]))]).unwrap();
    assert_eq!(faults_with(&node, "table", &forged), ["the table has no column `id`"]);
}

#[test]
fn a_sample_follows_its_seed_and_keeps_the_order() {
    let draw = |params| on_visits("table.sample", params, 100).unwrap().cells::<i64>("table", "id");
    let drawn = draw(json!({"rows": 10, "seed": 1}));
    assert!(drawn.len() == 10 && drawn.is_sorted_by(|one, other| one < other));
    assert_eq!(drawn, draw(json!({"fraction": 0.1, "seed": 1})));
    assert_ne!(drawn, draw(json!({"rows": 10, "seed": 2})));
    refused(on_visits("table.sample", json!({"rows": 101}), 100), &["101", "has 100"]);
    let node = on_visits("table.sample", json!({"rows": 10}), 100).unwrap();
    let shorter = node.table("table").slice(0, 9);
    assert_eq!(faults_with(&node, "table", &shorter), ["the sample has 9 rows, not 10"]);
}

#[test]
fn every_row_is_as_likely_to_be_sampled() {
    let mut times = [0; 4];
    for seed in 0..200 {
        let node = on_visits("table.sample", json!({"rows": 2, "seed": seed}), 4).unwrap();
        node.cells::<i64>("table", "id").into_iter().for_each(|id| times[id as usize] += 1);
    }
    // Each count has a mean of 100 and a standard deviation of 7.
    assert!(times.iter().all(|count| (75..=125).contains(count)), "{times:?}");
}

#[test]
fn a_stratified_split_gives_each_part_its_share_of_each_label() {
    let params = json!({"parts": {"train": 0.7, "dev": 0.1, "test": 0.2}, "stratify": "ill"});
    let node = on_visits("table.split", params, 200).unwrap();
    for (part, rows, ill) in [("train", 140, 14), ("dev", 20, 2), ("test", 40, 4)] {
        let labels = node.cells::<i64>(part, "ill");
        assert_eq!((labels.len(), labels.iter().sum::<i64>()), (rows, ill));
    }
}

#[test]
fn a_grouped_split_keeps_each_patient_on_one_side_and_its_check_notices_otherwise() {
    let params =
        json!({"parts": {"train": 0.8, "test": 0.2}, "group": "patient", "stratify": "ill"});
    let node = on_visits("table.split", params, 200).unwrap();
    let patients = |part| BTreeSet::from_iter(node.cells::<i64>(part, "patient"));
    assert_eq!((patients("train").len(), patients("test").len()), (40, 10));
    assert!(patients("train").is_disjoint(&patients("test")));
    let (train, test) = (node.table("train"), node.table("test"));
    let faults = faults_with(&node, "train", &train.concat(&[test.slice(0, 1)]).unwrap());
    let patient = node.cells::<i64>("test", "patient")[0];
    let shared = format!("the group `{patient}` is in both `test` and `train`");
    assert_eq!(faults, [&shared, "the parts hold 201 rows, and the table 200"]);
}

#[test]
fn a_split_that_cannot_be_made_says_why() {
    let halves = json!({"parts": {"a": 0.5, "b": 0.5}, "group": "patient"});
    refused(on_visits("table.split", halves.clone(), 4), &["groups", "empty"]);
    refused(
        lab().node("table.split", halves).given("table", b"id,patient\n1,1\n2,\n").try_run(),
        &["row 2"],
    );
    let problem = |parts| {
        lab().configure("table.split", json!({"parts": parts})).err().unwrap().remove(0).message
    };
    assert!(problem(json!({"train": 0.8, "test": 0.1})).contains("add up to 0.9,"));
    assert!(problem(json!({"../up": 0.8, "test": 0.2})).contains("needs a name"));
}

#[test]
fn leakage_is_found_between_csv_and_parquet() {
    let train = Table::new([
        ("id", column([1_i64, 2])),
        ("x", column([0.1_f32, 2.0])),
        ("word", column(["a", "b"])),
    ]);
    let train = std::fs::read(Lab::default().table(&train.unwrap())).unwrap();
    let test = b"ID,Word,x\n3,b,0.10\n4,a,0.10\n5,b,2\n6,c,2\n";
    let run = |params| {
        lab().node("table.leakage", params).given("train", &train).given("test", test).try_run()
    };
    let leaked = |params| {
        let metrics = arbiter_tables::load_metrics(run(params).unwrap().path("metrics")).unwrap();
        metrics.into_iter().map(|row| row.value.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(leaked(json!({"allow": true})), [2.0, 0.5]);
    assert_eq!(leaked(json!({"ignore": ["id"], "allow": true})), [2.0, 0.5]);
    assert_eq!(leaked(json!({"columns": ["word"], "allow": true})), [3.0, 0.75]);
    refused(run(json!({"ignore": ["id"]})), &["2 of the 4", "row 2", "`Word` is `a`"]);
    refused(run(json!({"columns": ["wrod"]})), &["`train`", "did you mean `word`"]);
    let node = run(json!({"columns": ["id"]})).unwrap();
    MetricRow::write(&[MetricRow::new("leaked_rows", 2.0)], node.path("metrics")).unwrap();
    assert!(node.violations()[0].contains("2 test rows leaked"));
}

#[test]
fn csv_is_written_plainly_and_without_the_hidden_columns() {
    let table = b"x;note;answer\n0,5;\"say \"\"hi\"\", twice\";1\n;plain;0\n";
    let write = |without| {
        lab().node("table.csv", json!({"without": without})).given("table", table).try_run()
    };
    let text = std::fs::read_to_string(write(["Answer"]).unwrap().path("file")).unwrap();
    assert_eq!(text, "x,note\n0.5,\"say \"\"hi\"\", twice\"\n,plain\n");
    refused(write(["anwser"]), &["did you mean `answer`"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::with_cases(32)
    })]

    #[test]
    fn a_split_deals_every_row_once(rows in 30..120_i64, a in 10..40_u8, b in 10..40_u8, seed: u64) {
        let shares = [("a", a), ("b", b), ("c", 100 - a - b)].map(|(name, n)| (name, f64::from(n) / 100.0));
        let params = json!({"parts": std::collections::BTreeMap::from(shares), "seed": seed});
        let (node, mut all) = (on_visits("table.split", params, rows).unwrap(), Vec::new());
        for (name, share) in shares {
            let ids = node.cells::<i64>(name, "id");
            prop_assert!((ids.len() as f64 - share * rows as f64).abs() < 1.0);
            all.extend(ids);
        }
        all.sort_unstable();
        prop_assert_eq!(all, (0..rows).collect::<Vec<_>>());
    }
}
