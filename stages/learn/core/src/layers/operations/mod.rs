//! The differentiable operations that layers are made of.
//!
//! On the CPU each is one fused kernel forward and one backward. On any other device it is the
//! function of the same name in [`plain`]. All panic if their arguments' shapes do not fit.

mod bridge;
pub mod plain;

pub use plain::Statistics;
use std::sync::Arc;

pub use arbiter_kernels::activation::Activation;
use arbiter_kernels::attention::Heads;
pub use arbiter_kernels::attention::Rotation;
use arbiter_kernels::batch_norm::Normalisation;
use arbiter_kernels::convolution::{Convolution, SIDE};
use arbiter_kernels::matrix::{Matrix, product};
pub use arbiter_kernels::sparse::{Selection, SparseRows};
pub use arbiter_kernels::spread::{RAYS, REACH, TAPS};
use arbiter_kernels::{activation, gru, loss, rows};
use bridge::{Fusion, Operand};
use burn::tensor::{Tensor, TensorData};
use plain::{EPSILON, width, with_width};

fn only_if(wanted: bool, gradient: impl FnOnce() -> Vec<f32>) -> Vec<f32> {
    if wanted { gradient() } else { Vec::new() }
}

/// `input × weight + bias` over the last dimension. `weight` is `[inputs, outputs]`.
pub fn linear<const D: usize>(
    input: Tensor<D>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
) -> Tensor<D> {
    let Some(fusion) =
        Fusion::of([Operand::of(&input), Operand::of(&weight), Operand::optional(bias.as_ref())])
    else {
        return plain::linear(input, weight, bias);
    };
    let (inputs, outputs, wanted) = (width(&input), width(&weight), fusion.wanted());
    fusion.run(with_width(&input, outputs), |[input, weight, bias]| {
        let output = product(Matrix::new(&input, inputs), Matrix::new(&weight, outputs), &bias);
        (output, move |gradient: &[f32]| {
            let (input, weight) = (Matrix::new(&input, inputs), Matrix::new(&weight, outputs));
            [
                only_if(wanted[0], || {
                    product(Matrix::new(gradient, outputs), weight.transposed(), &[])
                }),
                only_if(wanted[1], || {
                    product(input.transposed(), Matrix::new(gradient, outputs), &[])
                }),
                only_if(wanted[2], || rows::sum(gradient, outputs)),
            ]
        })
    })
}

/// [`linear`] for an input that is mostly zeros. With one-hot rows it is an embedding.
pub fn sparse_linear(input: SparseRows, weight: Tensor<2>, bias: Option<Tensor<1>>) -> Tensor<2> {
    let Some(fusion) = Fusion::of([Operand::of(&weight), Operand::optional(bias.as_ref())]) else {
        return plain::sparse_linear(input, weight, bias);
    };
    let ([inputs, outputs], wanted, count) = (weight.dims(), fusion.wanted(), input.rows().len());
    fusion.run([count, outputs], |[weight, bias]| {
        (input.product(&weight, &bias, outputs), move |gradient: &[f32]| {
            let for_bias = only_if(wanted[1], || rows::sum(gradient, outputs));
            [input.product_backward(gradient, inputs, outputs), for_bias]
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
    let Some(fusion) = Fusion::of([Operand::of(&input), Operand::of(&weight), Operand::of(&bias)])
    else {
        return plain::selected_linear(input, weight, bias, selection);
    };
    let width = width(&input);
    fusion.run(with_width(&input, selection.most()), |[input, weight, bias]| {
        (selection.product(&input, &weight, &bias, width), move |gradient: &[f32]| {
            selection.product_backward(gradient, &input, &weight, width)
        })
    })
}

/// The next state of a GRU. `from_input` and `from_state` are its two linear maps, each
/// `[rows, 3 × width]` with the reset, update and new gates side by side, as in PyTorch.
pub fn gru_step(from_input: Tensor<2>, from_state: Tensor<2>, state: Tensor<2>) -> Tensor<2> {
    let Some(fusion) = Fusion::of([&from_input, &from_state, &state].map(Operand::of)) else {
        return plain::gru_step(from_input, from_state, state);
    };
    let width = width(&state);
    fusion.run(state.dims(), |[from_input, from_state, state]| {
        (gru::step([&from_input, &from_state, &state], width), move |gradient: &[f32]| {
            gru::step_backward(gradient, [&from_input, &from_state, &state], width)
        })
    })
}

/// `function` of each value.
pub fn activate<const D: usize>(input: Tensor<D>, function: Activation) -> Tensor<D> {
    let Some(fusion) = Fusion::of([Operand::of(&input)]) else {
        return plain::activate(input, function);
    };
    fusion.run(input.dims(), |[input]| {
        (function.forward(&input), move |gradient: &[f32]| [function.backward(gradient, &input)])
    })
}

/// `silu(gate) * value`.
pub fn gated_silu<const D: usize>(gate: Tensor<D>, value: Tensor<D>) -> Tensor<D> {
    let Some(fusion) = Fusion::of([Operand::of(&gate), Operand::of(&value)]) else {
        return plain::gated_silu(gate, value);
    };
    fusion.run(gate.dims(), |[gate, value]| {
        let output = activation::gated_silu(&gate, &value);
        (output, move |gradient: &[f32]| activation::gated_silu_backward(gradient, &gate, &value))
    })
}

/// `skip + gate * branch`, with one row of `gate` for each entry of the first dimension.
pub fn gated_sum<const D: usize>(skip: Tensor<D>, branch: Tensor<D>, gate: Tensor<2>) -> Tensor<D> {
    let Some(fusion) = Fusion::of([Operand::of(&skip), Operand::of(&branch), Operand::of(&gate)])
    else {
        return plain::gated_sum(skip, branch, gate);
    };
    let width = width(&skip);
    assert_eq!(gate.dims(), [skip.dims()[0], width]);
    fusion.run(skip.dims(), |[skip, branch, gate]| {
        (rows::gated_sum(&skip, &branch, &gate, width), move |gradient: &[f32]| {
            let [for_branch, for_gate] = rows::gated_sum_backward(gradient, &branch, &gate, width);
            [gradient.to_vec(), for_branch, for_gate]
        })
    })
}

/// Normalises the last dimension, then scales and shifts it. `scale` and `shift` have one row, or
/// one for each entry of the first dimension.
pub fn layer_norm<const D: usize>(
    input: Tensor<D>,
    scale: Tensor<2>,
    shift: Tensor<2>,
) -> Tensor<D> {
    use arbiter_kernels::layer_norm::{backward, forward};
    let Some(fusion) = Fusion::of([Operand::of(&input), Operand::of(&scale), Operand::of(&shift)])
    else {
        return plain::layer_norm(input, scale, shift);
    };
    let width = width(&input);
    assert!([[1, width], [input.dims()[0], width]].contains(&scale.dims()));
    fusion.run(input.dims(), |[input, scale, shift]| {
        let (output, moments) = forward(&input, &scale, &shift, width, EPSILON);
        (output, move |gradient: &[f32]| backward(gradient, &input, &scale, &moments, width))
    })
}

/// Normalises each channel of the last dimension by the `given` statistics, or by the input's own;
/// then scales it, shifts it and, with `rectify`, applies a ReLU. Also returns the statistics used.
pub fn batch_norm<const D: usize>(
    input: Tensor<D>,
    [scale, shift]: [Tensor<1>; 2],
    given: Option<Statistics>,
    rectify: bool,
) -> (Tensor<D>, Statistics) {
    let Some(fusion) = Fusion::of([Operand::of(&input), Operand::of(&scale), Operand::of(&shift)])
    else {
        return plain::batch_norm(input, [scale, shift], given, rectify);
    };
    let values = |operand: Option<Operand>| operand.expect("the input is on the CPU").into_values();
    let (channels, own) = (width(&input), given.is_none());
    let statistics = given.unwrap_or_else(|| {
        let measured =
            arbiter_kernels::batch_norm::statistics(&values(Operand::of(&input)), channels);
        let [mean, variance] = measured
            .map(|values| Tensor::from_data(TensorData::new(values, [channels]), &input.device()));
        Statistics { mean, variance }
    });
    let [mean, variance] = [&statistics.mean, &statistics.variance].map(Operand::of).map(values);
    let output = fusion.run(input.dims(), |[input, scale, shift]| {
        let normalisation =
            Normalisation::new([&mean, &variance], [&scale, &shift], EPSILON, rectify);
        (normalisation.forward(&input), move |gradient: &[f32]| {
            normalisation.backward(gradient, &input, own)
        })
    });
    (output, statistics)
}

/// A 3 × 3 convolution of `[boards, 64, inputs]` by `[3, 3, inputs, outputs]`, padded with zeros.
pub fn convolve(
    input: Tensor<3>,
    weight: Tensor<4>,
    bias: Option<Tensor<1>>,
    dilation: usize,
) -> Tensor<3> {
    let Some(fusion) =
        Fusion::of([Operand::of(&input), Operand::of(&weight), Operand::optional(bias.as_ref())])
    else {
        return plain::convolve(input, weight, bias, dilation);
    };
    let ([boards, squares, inputs], outputs, wanted) =
        (input.dims(), width(&weight), fusion.wanted());
    assert_eq!(squares, SIDE * SIDE);
    let convolution = Convolution { inputs, outputs, dilation };
    fusion.run([boards, squares, outputs], |[input, weight, bias]| {
        (convolution.forward(&input, &weight, &bias), move |gradient: &[f32]| {
            let [for_input, for_weight] = convolution.backward(gradient, &input, &weight);
            [for_input, for_weight, only_if(wanted[2], || rows::sum(gradient, outputs))]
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
    use arbiter_kernels::spread::{backward, forward};
    let Some(fusion) =
        Fusion::of([Operand::of(&values), Operand::of(&gates), Operand::of(&weights)])
    else {
        return plain::spread(values, gates, weights);
    };
    fusion.run(values.dims(), |[values, gates, weights]| {
        (forward(&values, &gates, &weights), move |gradient: &[f32]| {
            backward(gradient, &values, &gates, &weights)
        })
    })
}

/// From `[sequences, tokens, width]`, each channel's mean over the tokens and then each one's
/// maximum: `[sequences, 2 × width]`.
pub fn summarise(input: Tensor<3>) -> Tensor<2> {
    use arbiter_kernels::summary::{backward, forward};
    let Some(fusion) = Fusion::of([Operand::of(&input)]) else {
        return plain::summarise(input);
    };
    let [sequences, tokens, width] = input.dims();
    fusion.run([sequences, 2 * width], |[input]| {
        (forward(&input, tokens, width), move |gradient: &[f32]| {
            [backward(gradient, &input, tokens, width)]
        })
    })
}

/// The rotary positions for sequences of `tokens`, in `heads` heads of an even `width`.
pub fn rotation(tokens: usize, heads: usize, width: usize) -> Arc<Rotation> {
    Arc::new(Rotation::new(Heads { tokens, count: heads, width }))
}

/// Applies rotary positions to `[sequences, tokens, heads × width]`.
pub fn rotate(input: Tensor<3>, rotation: Arc<Rotation>) -> Tensor<3> {
    let Some(fusion) = Fusion::of([Operand::of(&input)]) else {
        return plain::rotate(input, rotation);
    };
    let heads = rotation.heads();
    assert_eq!(input.dims()[1..], [heads.tokens, heads.count * heads.width]);
    fusion.run(input.dims(), |[input]| {
        (rotation.turn(&input, false), move |gradient: &[f32]| [rotation.turn(gradient, true)])
    })
}

/// Scaled dot-product attention. Queries, keys and values are `[sequences, tokens, heads × width]`;
/// `bias`, which is added to the scaled scores, is `[heads, tokens, tokens]`.
pub fn attend(projections: [Tensor<3>; 3], heads: usize, bias: Option<Tensor<3>>) -> Tensor<3> {
    let [queries, keys, values] = projections.each_ref().map(Operand::of);
    let Some(fusion) = Fusion::of([queries, keys, values, Operand::optional(bias.as_ref())]) else {
        return plain::attend(projections, heads, bias);
    };
    let (shape, wanted) = (projections[0].dims(), fusion.wanted());
    assert!(shape[2].is_multiple_of(heads), "the heads must be equally wide");
    let heads = Heads { tokens: shape[1], count: heads, width: shape[2] / heads };
    fusion.run(shape, |[queries, keys, values, bias]| {
        let (output, probabilities) =
            heads.attend([&queries, &keys, &values], &bias, wanted.contains(&true));
        (output, move |gradient: &[f32]| {
            heads.attend_backward(gradient, [&queries, &keys, &values], &probabilities, wanted[3])
        })
    })
}

/// The softmax of the last dimension.
pub fn softmax<const D: usize>(logits: Tensor<D>) -> Tensor<D> {
    let Some(fusion) = Fusion::of([Operand::of(&logits)]) else {
        return plain::softmax(logits);
    };
    let classes = width(&logits);
    fusion.run(logits.dims(), |[logits]| {
        (loss::softmax(&logits, classes), move |gradient: &[f32]| {
            [loss::softmax_backward(gradient, &loss::softmax(&logits, classes), classes)]
        })
    })
}

/// The sum over rows of `weight * -ln softmax(logits)[target]`. For a mean, weigh each by `1 / rows`.
pub fn cross_entropy(logits: Tensor<2>, targets: &[u32], weights: &[f32]) -> Tensor<1> {
    let Some(fusion) = Fusion::of([Operand::of(&logits)]) else {
        return plain::cross_entropy(logits, targets, weights);
    };
    summed_loss(fusion, |values| loss::cross_entropy(values, width(&logits), targets, weights))
}

/// The sum of each logit's binary cross-entropy times its weight. `targets` and `weights` have a
/// value for each logit, so weights can mask labels, favour positives and take the mean.
pub fn binary_cross_entropy(logits: Tensor<2>, targets: &[f32], weights: &[f32]) -> Tensor<1> {
    let Some(fusion) = Fusion::of([Operand::of(&logits)]) else {
        return plain::binary_cross_entropy(logits, targets, weights);
    };
    summed_loss(fusion, |values| loss::binary_cross_entropy(values, targets, weights))
}

/// `factor` times the sum of the squares of all values.
pub fn sum_of_squares(values: Tensor<2>, factor: f32) -> Tensor<1> {
    let Some(fusion) = Fusion::of([Operand::of(&values)]) else {
        return plain::sum_of_squares(values, factor);
    };
    summed_loss(fusion, |values| loss::sum_of_squares(values, factor))
}

fn summed_loss(fusion: Fusion<1>, loss: impl FnOnce(&[f32]) -> (f32, Vec<f32>)) -> Tensor<1> {
    fusion.run([1], |[logits]| {
        let (loss, mut for_logits) = loss(&logits);
        (vec![loss], move |gradient: &[f32]| {
            let factor = gradient[0];
            if factor != 1.0 {
                for_logits.iter_mut().for_each(|value| *value *= factor);
            }
            [for_logits]
        })
    })
}
