//! The kind `train`, on students.

use arbiter_artifacts::Cell;
use arbiter_artifacts::table::{Table, column};
use serde_json::json;

use crate::fixtures::{Models, lab, positions};

#[test]
fn every_core_learns() {
    let lab = lab();
    let data = lab.labelled(&positions(256, 1));
    for core in ["gru", "circuit", "rewired"] {
        let params = json!({ "epochs": 10, "lr": 0.01, "clip": 1 });
        let log = lab.training(&lab.student(core, 17), &data, params).run().table("log");
        let names = "step loss policy_loss value_loss lr grad_norm validation_loss weights digest";
        assert_eq!(log.names().join(" "), names);
        let losses = log.get::<f32>("loss").unwrap();
        assert!(losses[0] > 3.0 && losses[39] < 1.5, "{core}: {losses:?}");
    }
}

#[test]
fn outputs_are_the_same_bytes_on_one_two_and_four_cores() {
    let lab = lab();
    let data = lab.labelled(&positions(1100, 1));
    for (core, optimizer, batch, shards) in
        [("gru", "adam", 64, 4), ("rewired", "lamb", 50, 3), ("gru", "adamw", 1024, 1)]
    {
        let model = lab.student(core, 17);
        let params = json!({
            "steps": 4, "optimizer": optimizer, "batch": batch, "shards": shards, "clip": 0.1,
        });
        let [one, two, four] = [1, 2, 4].map(|cores| {
            let node = lab.training(&model, &data, params.clone());
            node.with(|context| context.cores = cores).run().digests()
        });
        assert!(one == two && one == four, "{core} with {optimizer}");
    }
}

#[test]
fn validation_is_logged_and_does_not_change_the_weights() {
    let lab = lab();
    let (model, data) = (lab.student("gru", 1), lab.labelled(&positions(100, 1)));
    let params = json!({ "steps": 5 });
    let plain = lab.training(&model, &data, params.clone()).run();
    let mut validated = lab.training(&model, &data, params);
    let held_out = lab.labelled(&positions(70, 2));
    validated.context = validated.context.reading("validation", held_out, Cell::default());
    let validated = validated.run();
    assert_eq!(validated.checkpoint("checkpoint"), plain.checkpoint("checkpoint"));
    let losses = validated.table("log").get::<Option<f32>>("validation_loss").unwrap();
    assert_eq!(
        Vec::from_iter(losses.iter().map(Option::is_some)),
        [false, true, false, true, true]
    );
}

#[test]
fn a_kept_checkpoint_is_what_a_shorter_training_gives() {
    let lab = lab();
    let (model, data) = (lab.student("circuit", 1), lab.labelled(&positions(100, 1)));
    let long = lab.training(&model, &data, json!({ "steps": 5, "keep": [3, 5] })).run();
    let short = lab.training(&model, &data, json!({ "steps": 3 })).run();
    assert_eq!(long.checkpoint("step_3"), short.checkpoint("checkpoint"));
    assert_eq!(long.checkpoint("step_5"), long.checkpoint("checkpoint"));
}

#[test]
fn training_a_trained_model_counts_all_its_steps() {
    let lab = lab();
    let data = lab.labelled(&positions(20, 1));
    let first = lab.training(&lab.student("gru", 1), &data, json!({ "steps": 2 })).run();
    let second = lab.training(&first, &data, json!({ "steps": 3 })).run();
    assert_eq!(second.checkpoint("checkpoint").header.step, 5);
}

#[test]
fn divergence_names_its_step() {
    let lab = lab();
    let (model, data) = (lab.student("gru", 1), lab.labelled(&positions(64, 1)));
    let params = json!({ "steps": 9, "lr": 3e38, "optimizer": "adamw", "weight_decay": 1000 });
    let failure = lab.training(&model, &data, params).failure();
    assert!(failure.starts_with("the loss is ") && failure.ends_with(" at step 2"), "{failure}");
}

#[test]
fn unusable_data_is_named() {
    let lab = lab();
    let model = lab.student("gru", 1);
    let failure = |data, params| lab.training(&model, data, params).failure();
    let (empty, few, other) = (lab.labelled(&[]), lab.labelled(&positions(10, 1)), lab.fresh());
    Table::new([("id", column(["a"]))]).unwrap().write(&other).unwrap();
    assert_eq!(failure(&empty, json!({ "steps": 1 })), "`data` has no rows to train on");
    assert!(failure(&other, json!({ "steps": 1 })).starts_with("`data`: there is no column `fen`"));
    assert_eq!(
        failure(&few, json!({ "epochs": 2, "keep": [3] })),
        "`keep` lists step 3, but training ends at step 2"
    );
    let swapped =
        lab.node("train", json!({ "steps": 1 })).reading("model", &few).reading("data", &few);
    assert!(swapped.failure().starts_with("`model`: not a valid checkpoint"));
}
