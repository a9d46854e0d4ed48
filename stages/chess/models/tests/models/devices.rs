//! Training over several devices, and the figures that a monitor hears on the way.

use std::sync::{Arc, Mutex};

use arbiter_artifacts::table::Table;
use arbiter_models::burn::tensor::Tensor;
use arbiter_models::layers::operations::{add, scale, sum_of_squares};
use arbiter_models::{
    Compute, Declared, Loss, Network, Pass, Start, Train, Trainer, draw_tensors, resolve_device,
};
use arbiter_stage::{Context, Progress, StageError};
use serde_json::json;

use crate::fixtures::{Models, lab, positions};

#[derive(Default)]
struct Listener {
    losses: Mutex<Vec<(u64, f64)>>,
    notes: Mutex<Vec<String>>,
}

impl Progress for Listener {
    fn figures(&self, step: u64, figures: &[(&str, f64)]) {
        assert_eq!(figures[0].0, "loss");
        self.losses.lock().unwrap().push((step, figures[0].1));
    }

    fn note(&self, name: &str, value: &str) {
        self.notes.lock().unwrap().push(format!("{name}: {value}"));
    }
}

fn on(devices: &str, listener: &Arc<Listener>) -> impl FnOnce(&mut Context) {
    move |context| (context.device, context.monitor) = (devices.to_owned(), listener.clone())
}

#[test]
fn two_or_three_devices_give_the_bits_of_one() {
    let lab = lab();
    // The last batch has one row, so the later devices get no shard of it.
    let (model, data) = (lab.student("gru", 17), lab.labelled(&positions(97, 1)));
    let params = json!({ "epochs": 2, "batch": 16, "shards": 5, "accumulate": 2, "clip": 1 });
    let train = |devices| {
        lab.training(&model, &data, params.clone())
            .with(on(devices, &Arc::default()))
            .run()
            .digests()
    };
    assert_eq!(train("cpu,cpu"), train("cpu"));
    assert_eq!(train("cpu, cpu, cpu"), train("cpu"));
}

#[test]
fn every_step_is_heard_once_and_idle_devices_are_noted() {
    let (lab, listener) = (lab(), Arc::default());
    let (model, data) = (lab.student("gru", 17), lab.labelled(&positions(64, 1)));
    let training = lab.training(&model, &data, json!({ "steps": 5 }));
    let log = training.with(on("cpu,cpu,cpu", &listener)).run().table("log");
    let logged: Vec<_> = (1..).zip(log.get::<f64>("loss").unwrap()).collect();
    assert_eq!(*listener.losses.lock().unwrap(), logged);
    assert_eq!(
        *listener.notes.lock().unwrap(),
        ["devices_used: 2 of 3; raise `shards` to use all"]
    );
}

#[test]
fn a_list_has_one_backend_and_no_gaps() {
    let both = resolve_device("cpu, cpu").unwrap();
    assert_eq!((&*both.name, &*both.backend), ("cpu,cpu", "flex"));
    let refusal = |list| resolve_device(list).unwrap_err().to_string();
    assert_eq!(refusal("cpu,wgpu:0"), "`cpu,wgpu:0` mixes the CPU and wgpu");
    assert_eq!(refusal("cpu,"), "there is no device ``");
}

/// Claims to be exact, with this loss of its one tensor.
struct Claim(fn(Tensor<2>) -> Tensor<1>);

impl Network for Claim {
    type Example = ();
    const EXACT: bool = true;

    fn tensors(&self) -> Vec<Declared> {
        vec![Declared::parameter("weight", [1, 2], Start::Constant(3.0))]
    }

    fn examples(&self, rows: &Table) -> Result<Vec<()>, StageError> {
        Ok(vec![(); rows.rows()])
    }

    fn loss(&self, pass: &Pass, _: &[&()]) -> Loss {
        Loss::mean(self.0(pass.tensor("weight")), 1)
    }
}

impl Claim {
    fn gradient(&self) -> Result<Vec<f32>, StageError> {
        let (options, compute) = (Train::default(), Compute::new("cpu", 1)?);
        let mut trainer =
            Trainer::new(self, &draw_tensors(&self.tensors(), 0), &options, 1, &compute)?;
        Ok(trainer.gradients(&[&()])?["weight"].values.clone())
    }
}

#[test]
fn an_exact_network_may_use_no_operation_of_burns() {
    let honest = Claim(|weight| sum_of_squares(add(weight.clone(), weight), 1.0));
    assert_eq!(honest.gradient().unwrap(), [24.0; 2]);
    for claim in [
        Claim(|weight| weight.sum()),
        Claim(|weight| sum_of_squares(weight.log(), 1.0)),
        Claim(|weight| sum_of_squares(weight.clone() + weight, 1.0)),
    ] {
        let refusal = claim.gradient().unwrap_err().to_string();
        assert!(refusal.contains("an operation of burn's own leads to its loss"), "{refusal}");
    }
}

#[test]
fn subnormal_numbers_are_flushed_in_operations_and_nowhere_else() {
    let tiny = Claim(|weight| sum_of_squares(scale(weight, 1e-20), 1.0));
    assert_eq!(tiny.gradient().unwrap(), [0.0; 2]);
    assert!((std::hint::black_box(1e-20_f32) * 6e-20).is_subnormal());
}

#[test]
fn models_have_the_cpus_keys_on_every_device_unless_a_family_is_not_exact() {
    let on_device = arbiter_models::kinds().into_iter().map(|kind| *kind.declaration());
    let backends =
        Vec::from_iter(on_device.filter(|it| it.on_device).map(|it| (it.name, it.backend)));
    assert_eq!(backends, ["train", "predict", "sample"].map(|name| (name, Some("flex"))));

    #[derive(serde::Serialize, serde::Deserialize)]
    struct Direct {}
    impl arbiter_models::Runnable for Direct {}
    impl arbiter_models::Architecture for Direct {
        const FAMILY: &'static str = "direct";
        const CODE: &'static str = "direct";

        fn declared(&self) -> Vec<Declared> {
            Vec::new()
        }

        fn prediction_faults(&self, _: &Context) -> Result<Vec<String>, StageError> {
            Ok(Vec::new())
        }
    }
    let families = arbiter_models::families().with([arbiter_models::Family::of::<Direct>()]);
    assert!(arbiter_learn::kinds(&families).iter().all(|it| it.declaration().backend.is_none()));
}
