//! The order in which training sees rows, in memory and streamed.

use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_testkit::{Lab, Node};
use serde_json::{Value, json};

use crate::fixtures::lab;
use crate::line::{Line, counting};

/// With one shard, the network sees the rows in the order of the batches.
fn seen(lab: &Lab, data: &Path, mut params: Value, cores: usize) -> (Vec<usize>, Node) {
    params["shards"] = 1.into();
    let node =
        lab.node("train", params).reading("data", data).with(|context| context.cores = cores);
    let line = Line::default();
    line.fit(&node).unwrap();
    (line.seen.into_inner().unwrap(), node)
}

#[test]
fn each_epoch_sees_every_row_once_in_a_new_order() {
    let lab = lab();
    let data = counting(&lab, 203);
    for shuffle_rows in [1000, 203, 202, 48, 16] {
        let params =
            json!({ "epochs": 3, "batch": 5, "accumulate": 2, "shuffle_rows": shuffle_rows });
        let (order, node) = seen(&lab, &data, params, 1);
        assert_eq!(node.table("log").rows(), 3 * 21);
        let epochs: Vec<&[usize]> = order.chunks(203).collect();
        assert!(epochs.len() == 3 && epochs[0] != epochs[1] && epochs[1] != epochs[2]);
        for epoch in epochs {
            let mut sorted = epoch.to_vec();
            sorted.sort_unstable();
            assert_eq!(sorted, Vec::from_iter(0..203));
            let from_second_half = epoch[..101].iter().filter(|row| **row > 101).count();
            assert!((25..76).contains(&from_second_half), "{epoch:?} is hardly shuffled");
        }
    }
}

#[test]
fn the_seed_decides_the_order() {
    let lab = lab();
    let data = counting(&lab, 100);
    let order = |seed: u64| seen(&lab, &data, json!({ "epochs": 1, "seed": seed }), 1).0;
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
}

#[test]
fn a_budget_in_steps_runs_on_into_the_next_epoch() {
    let lab = lab();
    let (order, _) = seen(&lab, &counting(&lab, 25), json!({ "steps": 4, "batch": 10 }), 1);
    assert_eq!(order.len(), 10 + 10 + 5 + 10);
}

#[test]
fn neither_row_groups_nor_reading_ahead_change_the_order() {
    let lab = lab();
    let whole = counting(&lab, 500);
    let table = Table::read(&whole).unwrap();
    let cut = lab.fresh();
    let file = std::fs::File::create(&cut).unwrap();
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(file, table.batch().schema(), None).unwrap();
    for (start, rows) in [(0, 1), (1, 170), (171, 64), (235, 265)] {
        writer.write(&table.batch().slice(start, rows)).unwrap();
        writer.flush().unwrap();
    }
    assert_eq!(writer.close().unwrap().num_row_groups(), 4);
    let params = json!({ "epochs": 2, "batch": 30, "shuffle_rows": 112 });
    let (order, node) = seen(&lab, &whole, params.clone(), 1);
    for (data, cores) in [(&cut, 1), (&whole, 2), (&cut, 4)] {
        let (other_order, other) = seen(&lab, data, params.clone(), cores);
        assert_eq!(other_order, order);
        assert_eq!(other.digests(), node.digests());
    }
}

#[test]
fn streamed_validation_is_the_mean_over_all_its_rows() {
    let lab = lab();
    let (data, validation) = (counting(&lab, 10), counting(&lab, 41));
    let params = json!({ "steps": 1, "batch": 6, "lr": 1, "shuffle_rows": 16 });
    let node = lab.node("train", params).reading("data", &data).reading("validation", &validation);
    Line::default().fit(&node).unwrap();
    // One step gives 2x + 3, so the error is 2(x + 1), and 1² + ... + 41² = 41 × 42 × 83 / 6.
    let losses = node.table("log").get::<f32>("validation_loss").unwrap();
    arbiter_testkit::assert_close(&losses, &[4.0 * 42.0 * 83.0 / 6.0], 1e-2);
}
