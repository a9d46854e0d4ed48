//! Training over several devices, and the figures that a monitor hears on the way.

use std::sync::{Arc, Mutex};

use arbiter_models::resolve_device;
use arbiter_stage::{Context, Progress};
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
