//! Gradients and optimisers, against calculations by hand.

use arbiter_artifacts::Digest;
use arbiter_models::{Compute, Record, Tensors, Train, Trainer, fit};
use arbiter_stage::Context;
use arbiter_testkit::assert_close;
use serde_json::{Value, json};

use crate::line::Line;

/// From `[3, 4]` the errors are 1, 2 and 3. So the loss is 14/3, and the gradient is
/// 2/3 × [1×1 + 2×2 + 3×(-1), 1 + 2 + 3] = [4/3, 4], whose norm is 4.21637.
const ROWS: [(f32, f32); 3] = [(1.0, 6.0), (2.0, 8.0), (-1.0, -2.0)];

fn cpu() -> Compute {
    Compute::new("cpu", 2).unwrap()
}

fn train(compute: &Compute, params: &Value, steps: &[&[(f32, f32)]]) -> (Tensors, Vec<Record>) {
    let (line, options) = (Line::default(), serde_json::from_value(params.clone()).unwrap());
    let budget = steps.len() as u64;
    let mut trainer = Trainer::new(&line, &line.start(), &options, budget, compute).unwrap();
    for rows in steps {
        trainer.step(&Vec::from_iter(*rows)).unwrap();
    }
    (trainer.tensors().unwrap(), trainer.records().unwrap().to_vec())
}

#[track_caller]
fn assert_trains_to(params: Value, steps: usize, expected: [f64; 2]) {
    let compute = cpu();
    let (tensors, _) = train(&compute, &params, &vec![&ROWS[..]; steps]);
    assert_close(&tensors["weight"].values, &expected, 2e-6);
}

#[test]
fn loss_and_gradient_are_the_batchs_mean_however_it_is_split() {
    let splits = [(3, 1, 1), (3, 1, 2), (3, 1, 3), (3, 1, 8), (2, 2, 1), (2, 2, 2), (1, 3, 1)];
    for (batch, accumulate, shards) in splits {
        let compute = cpu();
        let (line, options) =
            (Line::default(), Train { batch, accumulate, shards, ..Train::default() });
        let mut trainer = Trainer::new(&line, &line.start(), &options, 1, &compute).unwrap();
        let gradients = trainer.gradients(&ROWS.each_ref()).unwrap();
        assert_eq!(Vec::from_iter(gradients.keys()), ["weight"]);
        assert_close(&gradients["weight"].values, &[4.0 / 3.0, 4.0], 1e-6);
        trainer.step(&ROWS.each_ref()).unwrap();
        let record = &trainer.records().unwrap()[0];
        assert_close(&[record.loss, record.grad_norm], &[14.0 / 3.0, 4.21637], 1e-5);
        // The mean of x is 2/3, and the state moves half-way there.
        assert_close(&trainer.tensors().unwrap()["mean"].values, &[1.0 / 3.0], 1e-6);
    }
}

#[test]
fn a_shard_whose_rows_do_not_count_is_left_out() {
    let rows = [(5.0, 0.0), (5.0, 0.0), ROWS[0], (5.0, 0.0), ROWS[1], ROWS[2]];
    let compute = cpu();
    let (_, records) = train(&compute, &json!({ "shards": 3 }), &[&rows]);
    assert_close(&[records[0].loss, records[0].grad_norm], &[14.0 / 3.0, 4.21637], 1e-5);
}

#[test]
fn adam_first_steps_by_the_learning_rate_and_then_by_its_moments() {
    assert_trains_to(json!({ "lr": 0.5 }), 1, [2.5, 3.5]);
    // At [2.5, 3.5] the errors are 0, 1/2 and 3, and the gradient is [-4/3, 7/3]. With both betas
    // at 1/2, a corrected moment is (first + 2 × second) / 3.
    let second = [-4.0 / 9.0 / (4.0 / 3.0), 26.0 / 9.0 / (242.0_f64 / 27.0).sqrt()];
    let expected = [2.5 - 0.5 * second[0], 3.5 - 0.5 * second[1]];
    assert_trains_to(json!({ "lr": 0.5, "betas": [0.5, 0.5] }), 2, expected);
}

#[test]
fn adam_adds_weight_decay_to_the_gradient() {
    // The gradient becomes [4/3 + 3, 4 + 4], and the first step is g / (|g| + epsilon).
    let params = json!({ "lr": 1, "epsilon": 1, "weight_decay": 1 });
    assert_trains_to(params, 1, [3.0 - 13.0 / 16.0, 4.0 - 8.0 / 9.0]);
}

#[test]
fn adamw_decays_the_weights_themselves() {
    let params = json!({ "optimizer": "adamw", "lr": 0.5, "weight_decay": 0.1 });
    assert_trains_to(params, 1, [3.0 * 0.95 - 0.5, 4.0 * 0.95 - 0.5]);
}

#[test]
fn lamb_scales_the_step_to_the_tensors_norm() {
    // The direction is [1, 1] + [3, 4], whose norm is √41; the weight's norm is 5.
    let rate = 0.1 * 5.0 / 41.0_f64.sqrt();
    let params = json!({ "optimizer": "lamb", "lr": 0.1, "weight_decay": 1 });
    assert_trains_to(params, 1, [3.0 - rate * 4.0, 4.0 - rate * 5.0]);
}

#[test]
fn lamb_leaves_weights_with_no_gradient_alone() {
    let compute = cpu();
    let (tensors, _) = train(&compute, &json!({ "optimizer": "lamb" }), &[&[(1.0, 7.0)]]);
    assert_eq!(tensors["weight"].values, [3.0, 4.0]);
}

#[test]
fn clipping_scales_a_long_gradient_and_leaves_a_short_one() {
    let step = |gradient: f64| gradient / (gradient + 1.0);
    let unit = [1.0, 3.0].map(|part| part / 10.0_f64.sqrt());
    let clipped = [3.0 - step(unit[0]), 4.0 - step(unit[1])];
    assert_trains_to(json!({ "lr": 1, "epsilon": 1, "clip": 1 }), 1, clipped);
    let whole = [3.0 - step(4.0 / 3.0), 4.0 - step(4.0)];
    assert_trains_to(json!({ "lr": 1, "epsilon": 1, "clip": 5 }), 1, whole);
}

#[test]
fn the_learning_rate_warms_up_and_then_decays() {
    let compute = Compute::new("cpu", 1).unwrap();
    for (decay, expected) in [
        ("none", [0.5, 1.0, 1.0, 1.0, 1.0]),
        ("linear", [0.5, 1.0, 1.0, 2.0 / 3.0, 1.0 / 3.0]),
        ("cosine", [0.5, 1.0, 1.0, 0.75, 0.25]),
    ] {
        let params = json!({ "lr": 1, "warmup": 2, "decay": decay });
        let (_, records) = train(&compute, &params, &[&ROWS[..]; 5]);
        assert_close(&Vec::from_iter(records.iter().map(|r| r.lr as f32)), &expected, 1e-7);
    }
    assert_trains_to(json!({ "lr": 1, "warmup": 4 }), 1, [2.75, 3.75]);
}

pub fn assert_overflow_names_its_step(compute: &Compute) {
    let (line, options) = (Line::default(), Train::default());
    let mut trainer = Trainer::new(&line, &line.start(), &options, 100, compute).unwrap();
    let rows = |step| if step == 3 { [&(1e30, 1.0)] } else { [&ROWS[0]] };
    let error = (1..=100).try_for_each(|step| trainer.step(&rows(step))).unwrap_err();
    assert_eq!(error.to_string(), "the loss is inf at step 3");
}

#[test]
fn a_loss_that_is_not_finite_names_its_step() {
    assert_overflow_names_its_step(&cpu());
}

#[test]
fn a_network_that_is_not_exact_is_not_trained_under_the_keys_of_every_device() {
    let (line, options) = (Line::default(), Train { must_be_exact: true, ..Train::default() });
    let error = fit(&line, line.checkpoint(), &options, &Context::new(Digest::of(b"")));
    assert!(error.unwrap_err().to_string().contains("its network is not"));
    assert!(serde_json::from_value::<Train>(json!({ "must_be_exact": false })).is_err());
}
