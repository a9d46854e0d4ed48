//! Training and prediction on wgpu. A software adapter will do.

use arbiter_artifacts::table::Table;
use arbiter_models::burn::tensor::Tensor;
use arbiter_models::{
    Compute, Declared, Loss, Network, Pass, Start, Train, Trainer, draw_tensors, list_devices,
    resolve_device,
};
use arbiter_stage::{Comparison, Context, StageError};
use arbiter_testkit::assert_close;
use serde_json::json;

use crate::fixtures::{Models, lab, positions};
use crate::steps;

fn on_wgpu(context: &mut Context) {
    context.device = "wgpu".to_owned();
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn the_first_adapter_is_listed_after_the_cpu() {
    let adapter = resolve_device("wgpu").unwrap();
    assert_eq!((&*adapter.name, &*adapter.backend), ("wgpu:0", "wgpu"));
    assert_eq!(list_devices()[1], adapter);
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn training_and_prediction_are_close_to_the_cpus() {
    let lab = lab();
    let data = lab.labelled(&positions(128, 1));
    for (core, optimizer, steps) in [("gru", "adam", 40), ("circuit", "lamb", 4)] {
        let model = lab.student(core, 17);
        let params = json!({ "steps": steps, "optimizer": optimizer, "clip": 1 });
        let cpu = lab.training(&model, &data, params.clone()).run();
        let gpu = lab.training(&model, &data, params).with(on_wgpu).run();
        let expected = cpu.table("log").get::<f64>("loss").unwrap();
        assert_close(&gpu.table("log").get::<f32>("loss").unwrap(), &expected, 1e-4);
        let predicted = lab.prediction(&cpu, &data).with(on_wgpu).run();
        for found in [
            gpu.compare("log", &cpu),
            gpu.compare("checkpoint", &cpu),
            predicted.compare("predictions", &lab.prediction(&cpu, &data).run()),
        ] {
            assert!(matches!(found, Comparison::WithinTolerance(_)), "{core}: {found:?}");
        }
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_ranker_learns_and_predicts_as_on_the_cpu() {
    let lab = lab();
    let (model, data) =
        (lab.node("model.ranker", json!({})).run(), lab.labelled(&positions(16, 1)));
    let training = || lab.training(&model, &data, json!({ "steps": 3, "epsilon": 1e-3 }));
    let (cpu, gpu) = (training().run(), training().with(on_wgpu).run());
    let expected = cpu.table("log").get::<f64>("loss").unwrap();
    assert_close(&gpu.table("log").get::<f32>("loss").unwrap(), &expected, 1e-4);
    let predicted = lab.prediction(&cpu, &data).with(on_wgpu).run();
    let found = predicted.compare("predictions", &lab.prediction(&cpu, &data).run());
    assert!(!matches!(found, Comparison::Differs(_)), "{found:?}");
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn training_on_two_adapters_matches_training_on_one() {
    let lab = lab();
    let (model, data) = (lab.student("gru", 17), lab.labelled(&positions(128, 1)));
    let train = |devices: &str| {
        let params = json!({ "steps": 6, "shards": 3, "accumulate": 2, "clip": 1 });
        let on_devices = |context: &mut Context| context.device = devices.to_owned();
        lab.training(&model, &data, params).with(on_devices).run()
    };
    let one = train("wgpu:0");
    // burn sums with atomic additions there, so even one adapter does not repeat its last bits.
    let two = train("wgpu:0,wgpu:0");
    for figure in ["loss", "grad_norm"] {
        let expected = one.table("log").get::<f64>(figure).unwrap();
        assert_close(&two.table("log").get::<f32>(figure).unwrap(), &expected, 1e-5);
    }
    let found = two.compare("checkpoint", &one);
    assert!(!matches!(found, Comparison::Differs(_)), "{found:?}");
    if resolve_device("wgpu:1").is_ok() {
        let found = train("wgpu:0,wgpu:1").compare("checkpoint", &one);
        assert!(!matches!(found, Comparison::Differs(_)), "{found:?}");
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_loss_that_is_not_finite_names_its_step() {
    steps::assert_overflow_names_its_step(&Compute::new("wgpu", 1).unwrap());
}

/// Asks for four terabytes, which no adapter can even address.
struct Greedy;

impl Network for Greedy {
    type Example = ();

    fn tensors(&self) -> Vec<Declared> {
        vec![Declared::parameter("weight", [1], Start::Constant(1.0))]
    }

    fn examples(&self, rows: &Table) -> Result<Vec<()>, StageError> {
        Ok(vec![(); rows.rows()])
    }

    fn loss(&self, pass: &Pass, _: &[&()]) -> Loss {
        let vast = Tensor::<2>::empty([1 << 20, 1 << 20], pass.device());
        Loss::mean(vast.slice([0..1, 0..1]).reshape([1]) * pass.tensor("weight"), 1)
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn running_out_of_memory_is_a_clear_error() {
    let (compute, options) = (Compute::new("wgpu", 1).unwrap(), Train::default());
    let error = compute.run(|| {
        let tensors = draw_tensors(&Greedy.tensors(), 0);
        let mut trainer = Trainer::new(&Greedy, &tensors, &options, 1, &compute)?;
        trainer.step(&[&()])?;
        trainer.records().map(drop)
    });
    assert_eq!(error.unwrap_err().to_string(), "the device ran out of memory");
}
