//! Each operation gives the values and the gradients of its formula in burn's own operations.

use arbiter_models::burn::tensor::{Device, Shape, Tensor, TensorData};
use arbiter_models::layers::operations::{
    self, Activation, Selection, SparseRows, Statistics, rotation,
};
use arbiter_stage::Stream;

fn draw(count: usize, purpose: &str) -> Vec<f32> {
    let mut stream = Stream::new(1, purpose, count as u64);
    (0..count).map(|_| stream.normal() as f32).collect()
}

/// Hands out random tensors, and remembers them for their gradients.
struct Inputs {
    device: Device,
    leaves: Vec<Tensor<1>>,
}

impl Inputs {
    fn constant<const D: usize>(&self, shape: [usize; D], purpose: &str) -> Tensor<D> {
        Tensor::from_data(
            TensorData::new(draw(shape.iter().product(), purpose), shape),
            &self.device,
        )
    }

    fn next<const D: usize>(&mut self, shape: [usize; D]) -> Tensor<D> {
        let leaf = self.constant([shape.iter().product()], &self.leaves.len().to_string());
        let leaf = if self.device.is_autodiff() { leaf.require_grad() } else { leaf };
        self.leaves.push(leaf.clone());
        leaf.reshape(shape)
    }
}

/// The output and, if the device records them, the gradient of each input.
fn evaluate<const D: usize>(
    device: Device,
    operation: impl Fn(&mut Inputs) -> Tensor<D>,
) -> (Shape, Vec<Vec<f32>>) {
    let mut inputs = Inputs { device, leaves: Vec::new() };
    let output = operation(&mut inputs);
    let mut results = vec![output.clone().try_into_vec_as().unwrap()];
    if inputs.device.is_autodiff() {
        let gradients =
            (output.clone() * inputs.constant(output.dims(), "gradient")).sum().backward();
        results.extend(
            inputs
                .leaves
                .iter()
                .map(|leaf| leaf.grad(&gradients).unwrap().try_into_vec_as().unwrap()),
        );
    }
    (output.shape(), results)
}

#[track_caller]
fn assert_agree(
    (shape, ours): (Shape, Vec<Vec<f32>>),
    (plain_shape, plain): (Shape, Vec<Vec<f32>>),
) {
    assert_eq!((shape, ours.len()), (plain_shape, plain.len()));
    for (index, (ours, plain)) in ours.iter().zip(&plain).enumerate() {
        assert_eq!(ours.len(), plain.len());
        let real = plain.iter().filter(|&&value| value != Selection::PADDING);
        let largest = real.fold(0.0, |largest, value| value.abs().max(largest));
        assert!(largest > 0.0, "result {index} is all zeros");
        for (ours, plain) in ours.iter().zip(plain) {
            assert!(
                (ours - plain).abs() <= 2e-5 * largest,
                "result {index}: {ours} is not {plain}"
            );
        }
    }
}

/// Evaluates a body with `form` standing for the operations, then for their references.
macro_rules! compare {
    (|$form:ident, $inputs:ident| $body:expr) => {
        for device in [Device::flex(), Device::flex().autodiff()] {
            let fused = evaluate(device.clone(), |$inputs| {
                use operations as $form;
                $body
            });
            let plain = evaluate(device, |$inputs| {
                use crate::reference as $form;
                $body
            });
            assert_agree(fused, plain);
        }
    };
}

#[test]
fn linear() {
    compare!(|form, x| form::linear(x.next([3, 7, 21]), x.next([21, 19]), Some(x.next([19]))));
    compare!(|form, x| form::linear(x.next([1, 5]), x.next([5, 1]), None));
    compare!(|form, x| form::linear(x.constant([4, 5], "data"), x.next([5, 9]), None));
}

#[test]
fn views_are_read_as_they_appear() {
    compare!(|form, x| form::linear(
        x.next([9, 4]).transpose(),
        x.next([12, 8]).narrow(0, 2, 9),
        None
    )
    .transpose());
    compare!(|form, x| form::gated_silu(
        x.next([4, 10]).narrow(1, 3, 5),
        x.next([1, 5]).expand([4, 5])
    ));
}

#[test]
fn an_input_used_twice_gets_both_gradients() {
    compare!(|form, x| {
        let square = x.next([6, 6]);
        form::linear(square.clone(), square, None)
    });
}

#[test]
fn sparse_linear() {
    let mut rows = SparseRows::default();
    rows.push_row([(4, 0.5), (0, -2.0), (4, 1.0)]);
    rows.push_row([]);
    rows.push_row([(6, 1.0), (4, 3.0)]);
    compare!(|form, x| form::sparse_linear(rows.clone(), x.next([7, 11]), Some(x.next([11]))));
    compare!(|form, x| form::sparse_linear(SparseRows::one_hot([2, 0, 2]), x.next([3, 16]), None));
}

#[test]
fn selected_linear() {
    let mut selection = Selection::default();
    selection.push_row([8, 1, 3]);
    selection.push_row([]);
    selection.push_row([3]);
    compare!(|form, x| form::selected_linear(
        x.next([3, 13]),
        x.next([9, 13]),
        x.next([9]),
        selection.clone()
    ));
}

#[test]
fn gates_and_activations() {
    for function in [
        Activation::Relu,
        Activation::Sigmoid,
        Activation::Silu,
        Activation::Softplus,
        Activation::Tanh,
    ] {
        compare!(|form, x| form::activate(x.next([5, 13]) * 3.0, function));
    }
    compare!(|form, x| form::gated_silu(x.next([2, 3, 11]), x.next([2, 3, 11])));
    compare!(|form, x| form::gated_sum(x.next([3, 4, 11]), x.next([3, 4, 11]), x.next([3, 11])));
    compare!(|form, x| form::gru_step(x.next([4, 33]), x.next([4, 33]), x.next([4, 11])));
}

#[test]
fn layer_norm() {
    for groups in [1, 3] {
        compare!(|form, x| form::layer_norm(
            x.next([3, 5, 19]) + 4.0,
            x.next([groups, 19]),
            x.next([groups, 19])
        ));
    }
}

#[test]
fn batch_norm() {
    for (rectify, own) in [(false, false), (false, true), (true, false), (true, true)] {
        compare!(|form, x| {
            let given = Statistics {
                mean: x.constant([11], "mean"),
                variance: x.constant([11], "variance").exp(),
            };
            let learned = [x.next([11]), x.next([11])];
            let (output, used) = form::batch_norm(
                x.next([3, 9, 11]) + 2.0,
                learned,
                (!own).then_some(given),
                rectify,
            );
            output + (used.mean + used.variance * 2.0).unsqueeze()
        });
    }
}

#[test]
fn convolve() {
    for dilation in [1, 2, 4, 16] {
        compare!(|form, x| form::convolve(
            x.next([3, 64, 5]),
            x.next([3, 3, 5, 9]),
            Some(x.next([9])),
            dilation
        ));
    }
}

#[test]
fn attention() {
    compare!(|form, x| form::rotate(x.next([2, 7, 18]), rotation(7, 3, 6)));
    compare!(|form, x| form::attend([(); 3].map(|()| x.next([2, 72, 64])), 2, None));
    compare!(|form, x| form::attend(
        [(); 3].map(|()| x.next([3, 13, 15])),
        3,
        Some(x.next([3, 13, 13]))
    ));
}

#[test]
fn losses() {
    compare!(|form, x| form::softmax(x.next([2, 3, 21]) * 3.0));
    compare!(|form, x| form::cross_entropy(x.next([3, 21]) * 3.0, &[20, 0, 7], &[0.5, 0.0, 2.0]));
    let targets: Vec<f32> = (0..3 * 201).map(|index| f32::from(index % 5 == 0)).collect();
    let weights: Vec<f32> = (0..3 * 201).map(|index| (index % 3) as f32).collect();
    compare!(|form, x| form::binary_cross_entropy(x.next([3, 201]) * 3.0, &targets, &weights));
    compare!(|form, x| form::sum_of_squares(x.next([3, 201]), 0.3));
}

#[test]
fn spread() {
    compare!(|form, x| form::spread(x.next([2, 64, 11]), x.next([2, 64, 8]), x.next([33, 11])));
}

#[test]
fn summarise() {
    compare!(|form, x| form::summarise(x.next([3, 9, 13])));
}

#[test]
fn arithmetic() {
    compare!(|form, x| form::add(x.next([2, 3, 5]), x.next([2, 3, 5])));
    compare!(|form, x| form::subtract(x.next([2, 3, 5]), x.next([3, 5])));
    compare!(|form, x| form::multiply(x.next([2, 3, 5]), x.next([1, 5])));
    compare!(|form, x| form::multiply(x.next([2, 3, 5]), x.next([1])));
    compare!(|form, x| form::shift(form::scale(x.next([4, 7]), -2.5), 0.3));
    compare!(|form, x| form::log((x.next([4, 70]) * 9.0).exp()));
    compare!(|form, x| form::columns(x.next([2, 3, 9]), 2..7));
    compare!(|form, x| form::weighted_sum(x.next([3, 201]), &draw(603, "weights")));
}

#[test]
fn long_sums_are_whole_although_cut_into_parts() {
    compare!(|form, x| form::linear(x.next([4200, 3]), x.next([3, 2]), Some(x.next([2]))));
    compare!(|form, x| form::layer_norm(x.next([4200, 5]), x.next([1, 5]), x.next([1, 5])));
    compare!(|form, x| form::batch_norm(
        x.next([4200, 3]),
        [x.next([3]), x.next([3])],
        None,
        false
    )
    .0);
    compare!(|form, x| form::convolve(x.next([66, 64, 2]), x.next([3, 3, 2, 2]), None, 4));
}
