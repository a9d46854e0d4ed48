//! The differentiable operations that layers are made of.
//!
//! Each gives the same bits on every device, forward and backward. All panic if their arguments'
//! shapes do not fit.

mod arithmetic;
mod bridge;
pub(crate) mod ledger;

use std::sync::Arc;

pub use arbiter_kernels::activation::Activation;
use arbiter_kernels::attention::Heads;
pub use arbiter_kernels::attention::Rotation;
use arbiter_kernels::convolution::{Convolution, SIDE};
pub use arbiter_kernels::sparse::{Selection, SparseRows};
use arbiter_kernels::spread::GATES;
pub use arbiter_kernels::spread::{RAYS, REACH, TAPS};
use arbiter_kernels::subnormal::flush;
pub(crate) use arithmetic::dropout;
pub use arithmetic::{add, columns, constant, log, multiply, reshape, scale, shift, subtract};
use arithmetic::{only_if, width, with_width};
use bridge::{Operand, apply};
use burn::tensor::Tensor;

use crate::backend::buffer::Buffer;
use crate::backend::operations::{Operations, Operator, Slope, Transposed, differentiable};

/// The mean and the variance of each channel. They carry no gradient.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// `[channels]`.
    pub mean: Tensor<1>,
    /// `[channels]`, with the number of values as divisor.
    pub variance: Tensor<1>,
}

/// A tensor's number in burn's graph, if it needs a gradient.
pub(crate) fn node(tensor: &Tensor<1>) -> Option<u64> {
    Operand::of(tensor.clone()).id()
}

fn bias_for(outputs: usize, bias: Option<Tensor<1>>) -> Operand {
    assert!(bias.as_ref().is_none_or(|bias| bias.dims() == [outputs]), "the bias does not fit");
    Operand::optional(bias)
}

/// `input × weight + bias` over the last dimension. `weight` is `[inputs, outputs]`.
pub fn linear<const D: usize>(
    input: Tensor<D>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
) -> Tensor<D> {
    let [inputs, outputs] = weight.dims();
    assert_eq!(width(&input), inputs, "the weight does not fit");
    let shape = with_width(&input, outputs);
    let operands = [Operand::of(input), Operand::of(weight), bias_for(outputs, bias)];
    let wanted = operands.each_ref().map(Operand::is_wanted);
    apply(operands, shape, |on, [input, weight, bias]| {
        let rows = input.size() / inputs;
        let output =
            on.product([&input, &weight, &bias], [rows, inputs, outputs], Transposed::Neither);
        differentiable(output, move |gradient| {
            let product = |left, right, sizes, stored| {
                on.product([left, right, &Buffer::Absent], sizes, stored)
            };
            [
                only_if(wanted[0], || {
                    product(&gradient, &weight, [rows, outputs, inputs], Transposed::Right)
                }),
                only_if(wanted[1], || {
                    product(&input, &gradient, [inputs, rows, outputs], Transposed::Left)
                }),
                only_if(wanted[2], || on.sum_rows(&gradient, outputs)),
            ]
        })
    })
}

/// [`linear`] for an input that is mostly zeros. With one-hot rows it is an embedding.
pub fn sparse_linear(input: SparseRows, weight: Tensor<2>, bias: Option<Tensor<1>>) -> Tensor<2> {
    let outputs = width(&weight);
    let operands = [Operand::of(weight), bias_for(outputs, bias)];
    let is_biased = operands[1].is_wanted();
    let shape = [input.rows().len(), outputs];
    apply(operands, shape, |on, inputs| {
        let (output, backward) = on.sparse_linear(input, inputs, outputs);
        differentiable(output, move |gradient| {
            let for_bias = only_if(is_biased, || on.sum_rows(&gradient, outputs));
            let [for_weight] = backward(gradient);
            [for_weight, for_bias]
        })
    })
}

/// Some outputs of a linear layer, such as the logits of the legal moves: `[rows, most]`.
///
/// `weight` is `[outputs, inputs]`, so that an output's weights lie together. `selection` lists
/// each row's outputs, and a row with fewer than `most` is padded with [`Selection::PADDING`].
pub fn selected_linear(
    input: Tensor<2>,
    weight: Tensor<2>,
    bias: Tensor<1>,
    selection: Selection,
) -> Tensor<2> {
    let [outputs, width] = weight.dims();
    assert_eq!(input.dims(), [selection.rows().len(), width], "the input does not fit");
    let shape = with_width(&input, selection.most());
    let operands = [Operand::of(input), Operand::of(weight), bias_for(outputs, Some(bias))];
    apply(operands, shape, |on, inputs| on.selected_linear(inputs, selection, width))
}

/// The next state of a GRU. `from_input` and `from_state` are its two linear maps, each
/// `[rows, 3 × width]` with the reset, update and new gates side by side, as in PyTorch.
pub fn gru_step(from_input: Tensor<2>, from_state: Tensor<2>, state: Tensor<2>) -> Tensor<2> {
    let [rows, width] = state.dims();
    assert_eq!([from_input.dims(), from_state.dims()], [[rows, 3 * width]; 2]);
    let operands = [from_input, from_state, state].map(Operand::of);
    apply(operands, [rows, width], |on, inputs| on.gru_step(inputs, width))
}

/// `function` of each value.
pub fn activate<const D: usize>(input: Tensor<D>, function: Activation) -> Tensor<D> {
    let shape = input.dims();
    apply([Operand::of(input)], shape, |on, [input]| on.activate(input, function))
}

/// `silu(gate) * value`.
pub fn gated_silu<const D: usize>(gate: Tensor<D>, value: Tensor<D>) -> Tensor<D> {
    let shape = gate.dims();
    assert_eq!(value.dims(), shape);
    apply([gate, value].map(Operand::of), shape, |on, inputs| on.gated_silu(inputs))
}

/// `skip + gate * branch`, with one row of `gate` for each entry of the first dimension.
pub fn gated_sum<const D: usize>(skip: Tensor<D>, branch: Tensor<D>, gate: Tensor<2>) -> Tensor<D> {
    let (shape, width) = (skip.dims(), width(&skip));
    assert_eq!((branch.dims(), gate.dims()), (shape, [shape[0], width]));
    let operands = [Operand::of(skip), Operand::of(branch), Operand::of(gate)];
    apply(operands, shape, |on, inputs| on.gated_sum(inputs, width))
}

/// Normalises the last dimension, then scales and shifts it. `scale` and `shift` have one row, or
/// one for each entry of the first dimension.
pub fn layer_norm<const D: usize>(
    input: Tensor<D>,
    scale: Tensor<2>,
    shift: Tensor<2>,
) -> Tensor<D> {
    let (shape, width) = (input.dims(), width(&input));
    assert!([[1, width], [shape[0], width]].contains(&scale.dims()));
    assert_eq!(shift.dims(), scale.dims());
    let operands = [Operand::of(input), Operand::of(scale), Operand::of(shift)];
    apply(operands, shape, |on, inputs| on.layer_norm(inputs, width))
}

/// Normalises each channel of the last dimension by the `given` statistics, or by the input's own;
/// then scales it, shifts it and, with `rectify`, applies a ReLU. Also returns the statistics used.
pub fn batch_norm<const D: usize>(
    input: Tensor<D>,
    [scale, shift]: [Tensor<1>; 2],
    given: Option<Statistics>,
    rectify: bool,
) -> (Tensor<D>, Statistics) {
    let (shape, channels, own) = (input.dims(), width(&input), given.is_none());
    let mut used = given.map(|it| [it.mean, it.variance].map(Buffer::of)).unwrap_or_default();
    let operands = [Operand::of(input), Operand::of(scale), Operand::of(shift)];
    let output = apply(operands, shape, |on, inputs| {
        if own {
            used = on.statistics(&inputs[0], channels);
        }
        assert!(inputs[1..].iter().chain(&used).all(|values| values.size() == channels));
        on.batch_norm(inputs, used.each_ref(), own, rectify)
    });
    let [mean, variance] = used
        .map(Buffer::into_flat)
        .map(|it| if output.device().is_autodiff() { it.autodiff() } else { it });
    (output, Statistics { mean, variance })
}

/// A 3 × 3 convolution of `[boards, 64, inputs]` by `[3, 3, inputs, outputs]`, padded with zeros.
pub fn convolve(
    input: Tensor<3>,
    weight: Tensor<4>,
    bias: Option<Tensor<1>>,
    dilation: usize,
) -> Tensor<3> {
    let ([boards, squares, inputs], outputs) = (input.dims(), width(&weight));
    assert!(squares == SIDE * SIDE && weight.dims() == [3, 3, inputs, outputs] && dilation > 0);
    let operands = [Operand::of(input), Operand::of(weight), bias_for(outputs, bias)];
    let is_biased = operands[2].is_wanted();
    apply(operands, [boards, squares, outputs], |on, buffers| {
        let (output, backward) = on.convolve(buffers, Convolution { inputs, outputs, dilation });
        differentiable(output, move |gradient| {
            let for_bias = only_if(is_biased, || on.sum_rows(&gradient, outputs));
            let [for_input, for_weight] = backward(gradient);
            [for_input, for_weight, for_bias]
        })
    })
}

/// Spreads each channel of `[boards, 64, channels]` to the squares within [`REACH`], and along the
/// [`RAYS`].
///
/// A ray brings a square the previous one's value, plus the sigmoid of that one's gate times what
/// the ray brought there. `gates` is `[boards, 64, 8]`, and channel `c` passes gate `c % 8`.
/// `weights` has a row of channels for each of the [`TAPS`], rank by rank, and then for each ray.
pub fn spread(values: Tensor<3>, gates: Tensor<3>, weights: Tensor<2>) -> Tensor<3> {
    let shape @ [boards, squares, channels] = values.dims();
    assert_eq!((squares, gates.dims()), (SIDE * SIDE, [boards, squares, GATES]));
    assert_eq!(weights.dims(), [TAPS + RAYS.len(), channels]);
    let operands = [Operand::of(values), Operand::of(gates), Operand::of(weights)];
    apply(operands, shape, |on, inputs| on.spread(inputs))
}

/// From `[sequences, tokens, width]`, each channel's mean over the tokens and then each one's
/// maximum: `[sequences, 2 × width]`.
pub fn summarise(input: Tensor<3>) -> Tensor<2> {
    let [sequences, tokens, width] = input.dims();
    let shape = [sequences, 2 * width];
    apply([Operand::of(input)], shape, |on, [input]| on.summarise(input, tokens, width))
}

/// The rotary positions for sequences of `tokens`, in `heads` heads of an even `width`.
pub fn rotation(tokens: usize, heads: usize, width: usize) -> Arc<Rotation> {
    Arc::new(Rotation::new(Heads { tokens, count: heads, width }))
}

/// Applies rotary positions to `[sequences, tokens, heads × width]`.
pub fn rotate(input: Tensor<3>, rotation: Arc<Rotation>) -> Tensor<3> {
    let (shape, heads) = (input.dims(), rotation.heads());
    assert_eq!(shape[1..], [heads.tokens, heads.count * heads.width]);
    apply([Operand::of(input)], shape, |on, [input]| on.rotate(input, rotation))
}

/// Scaled dot-product attention. Queries, keys and values are `[sequences, tokens, heads × width]`;
/// `bias`, which is added to the scaled scores, is `[heads, tokens, tokens]`.
pub fn attend(projections: [Tensor<3>; 3], heads: usize, bias: Option<Tensor<3>>) -> Tensor<3> {
    let shape @ [_, tokens, width] = projections[0].dims();
    assert!(width.is_multiple_of(heads), "the heads must be equally wide");
    assert!(projections.iter().all(|projection| projection.dims() == shape));
    assert!(bias.as_ref().is_none_or(|bias| bias.dims() == [heads, tokens, tokens]));
    let heads = Heads { tokens, count: heads, width: width / heads };
    let [queries, keys, values] = projections.map(Operand::of);
    let operands = [queries, keys, values, Operand::optional(bias)];
    let keep = operands.iter().any(Operand::is_wanted);
    apply(operands, shape, |on, inputs| on.attend(inputs, heads, keep))
}

/// The softmax of the last dimension.
pub fn softmax<const D: usize>(logits: Tensor<D>) -> Tensor<D> {
    let (shape, classes) = (logits.dims(), width(&logits));
    apply([Operand::of(logits)], shape, |on, [logits]| on.softmax(logits, classes))
}

/// The sum over rows of `weight * -ln softmax(logits)[target]`. For a mean, weigh each by `1 / rows`.
pub fn cross_entropy(logits: Tensor<2>, targets: &[u32], weights: &[f32]) -> Tensor<1> {
    let [rows, classes] = logits.dims();
    assert_eq!([targets.len(), weights.len()], [rows; 2]);
    let fits = |(target, weight): (&u32, &f32)| (*target as usize) < classes || *weight == 0.0;
    assert!(targets.iter().zip(weights).all(fits), "a target is not one of the classes");
    summed_loss(logits, |on, logits| on.cross_entropy(&logits, classes, targets, weights))
}

/// The sum of each logit's binary cross-entropy times its weight. `targets` and `weights` have a
/// value for each logit, so weights can mask labels, favour positives and take the mean.
pub fn binary_cross_entropy(logits: Tensor<2>, targets: &[f32], weights: &[f32]) -> Tensor<1> {
    assert_eq!([targets.len(), weights.len()], [logits.shape().num_elements(); 2]);
    summed_loss(logits, |on, logits| on.binary_cross_entropy(&logits, targets, weights))
}

/// `factor` times the sum of the squares of all values.
pub fn sum_of_squares(values: Tensor<2>, factor: f32) -> Tensor<1> {
    summed_loss(values, |on, values| {
        (on.dot(&values, &values, factor), on.scale(values, 2.0 * factor))
    })
}

/// The sum of all values, each times its weight. For a mean, weigh each by `1 / values`.
pub fn weighted_sum<const D: usize>(values: Tensor<D>, weights: &[f32]) -> Tensor<1> {
    assert_eq!(weights.len(), values.shape().num_elements());
    summed_loss(values, |on, values| {
        let weights = on.upload(weights.iter().copied().map(flush).collect());
        (on.dot(&values, &weights, 1.0), weights)
    })
}

fn summed_loss<const D: usize>(
    input: Tensor<D>,
    loss: impl FnOnce(&dyn Operations, Buffer) -> Slope,
) -> Tensor<1> {
    apply([Operand::of(input)], [1], |on, [input]| {
        let (loss, slopes) = loss(on, input);
        differentiable(loss, move |gradient| [on.combine(Operator::Multiply, slopes, &gradient)])
    })
}
