//! Training on wgpu. A software adapter will do.

use arbiter_artifacts::table::Table;
use arbiter_models::burn::tensor::{Device, Tensor};
use arbiter_models::layers::operations::{constant, linear, multiply, scale, sum_of_squares};
use arbiter_models::{
    Compute, Declared, Loss, Network, Optimizer, Pass, Start, Tensors, Train, Trainer,
    draw_tensors, list_devices, resolve_device,
};
use arbiter_stage::StageError;
use arbiter_testkit::assert_close;

use crate::line::Line;
use crate::steps;
use crate::workloads::networks::Tagger;

fn train<N: Network>(
    network: &N,
    examples: &[N::Example],
    options: &Train,
    device: &str,
) -> Result<(Tensors, Vec<f32>), StageError> {
    let compute = Compute::new(device, 1)?;
    compute.run(|| {
        let start = draw_tensors(&network.tensors(), 0);
        let mut trainer = Trainer::new(network, &start, options, 3, &compute)?;
        (0..3).try_for_each(|_| trainer.step(&Vec::from_iter(examples)))?;
        let figures = trainer.records()?.iter().flat_map(|it| [it.loss, it.grad_norm]).collect();
        Ok((trainer.tensors()?, figures))
    })
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn the_first_adapter_is_listed_after_the_cpu() {
    let adapter = resolve_device("wgpu").unwrap();
    assert_eq!((&*adapter.name, &*adapter.backend), ("wgpu:0", "flex"));
    let tested = Vec::from_iter(adapter.arithmetic.keys());
    assert_eq!(tested, ["add", "divide", "fma", "multiply", "sqrt"]);
    assert_eq!(list_devices()[1], adapter);
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn the_layers_that_no_shipped_network_has_train_to_the_cpus_bits() {
    let network = Tagger::assorted(0.3);
    let usual = Train { batch: 3, accumulate: 2, shards: 3, clip: Some(0.1), ..Train::default() };
    let options = Train { optimizer: Optimizer::Lamb, weight_decay: 0.01, ..usual };
    let on = |device| train(&network, &network.sequences(5), &options, device).unwrap();
    assert!(on("wgpu:0,wgpu:0") == on("cpu"));
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_network_that_calls_burn_directly_still_trains() {
    let rows = [(1.0, 6.0), (2.0, 8.0), (-1.0, -2.0)];
    let on = |device| train(&Line::default(), &rows, &Train::default(), device).unwrap().1;
    assert_close(&on("wgpu"), &Vec::from_iter(on("cpu").into_iter().map(f64::from)), 1e-4);
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_loss_that_is_not_finite_names_its_step() {
    steps::assert_overflow_names_its_step(&Compute::new("wgpu", 1).unwrap());
}

/// The sum of the squares of what a function makes of one weight.
struct Probe(fn(&Pass, Tensor<2>) -> Tensor<2>);

impl Network for Probe {
    type Example = ();
    const EXACT: bool = true;

    fn tensors(&self) -> Vec<Declared> {
        vec![Declared::parameter("weight", [1, 1], Start::Constant(1.0))]
    }

    fn examples(&self, rows: &Table) -> Result<Vec<()>, StageError> {
        Ok(vec![(); rows.rows()])
    }

    fn loss(&self, pass: &Pass, _: &[&()]) -> Loss {
        Loss::mean(sum_of_squares(self.0(pass, pass.tensor("weight")), 1.0), 1)
    }
}

fn failure(network: Probe) -> String {
    train(&network, &[()], &Train::default(), "wgpu").unwrap_err().to_string()
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_device_that_is_off_by_one_bit_fails_its_first_step() {
    let faulty = Probe(|pass, weight| {
        scale(weight, if *pass.device() == Device::flex() { 1.0 } else { 1.0_f32.next_up() })
    });
    assert_eq!(failure(faulty), "the device and the CPU get other bits for step 1");
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_tensor_past_the_binding_limit_is_named_as_that() {
    // Both ask for four terabytes.
    let ours = Probe(|pass, _| {
        let line = |shape| constant(vec![1.0; 1 << 20], shape, pass.device());
        linear(line([1 << 20, 1]), line([1, 1 << 20]), None)
    });
    let limit = "a tensor is past the adapter's binding limit";
    assert!(failure(ours).starts_with(&format!("{limit}: it has 4398046511104 bytes, and may")));
    let burns = Probe(|pass, weight| {
        multiply(weight, Tensor::<2>::empty([1 << 20; 2], pass.device()).slice([0..1, 0..1]))
    });
    assert_eq!(failure(burns), limit);
}
