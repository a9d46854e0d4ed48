//! The operations on the CPU: the kernels of `arbiter-kernels`, on burn's storage in place.

mod optimiser;

use std::sync::Arc;

use arbiter_kernels::activation::{self, Activation};
use arbiter_kernels::attention::{Heads, Rotation};
use arbiter_kernels::batch_norm::{self, Normalisation};
use arbiter_kernels::convolution::Convolution;
use arbiter_kernels::matrix::{Matrix, product};
use arbiter_kernels::sparse::{Selection, SparseRows};
use arbiter_kernels::{gru, layer_norm, loss, parts, rows, spread, summary};
use arbiter_stage::Stream;

use super::buffer::Buffer;
use super::operations::{
    Columns, Differentiable, EPSILON, Operations, Operator, Optimiser, Slope, Transposed,
    differentiable,
};

/// Its callers flush subnormal numbers.
pub(crate) struct Cpu;

fn buffers<const N: usize>(lists: [Vec<f32>; N]) -> [Buffer; N] {
    lists.map(Buffer::from)
}

#[inline(always)]
fn update(left: &mut [f32], right: &[f32], operator: impl Fn(f32, f32) -> f32) {
    pulp::Arch::new().dispatch(
        #[inline(always)]
        move || match *right {
            [] => {}
            [only] => left.iter_mut().for_each(|left| *left = operator(*left, only)),
            _ => {
                for row in left.chunks_exact_mut(right.len()) {
                    for (left, right) in row.iter_mut().zip(right) {
                        *left = operator(*left, *right);
                    }
                }
            }
        },
    );
}

impl Operations for Cpu {
    fn upload(&self, values: Vec<f32>) -> Buffer {
        values.into()
    }

    fn combine(&self, operator: Operator, mut left: Buffer, right: &Buffer) -> Buffer {
        match operator {
            Operator::Multiply if **right == [1.0] => {}
            Operator::Add => update(left.values_mut(), right, |a, b| a + b),
            Operator::Subtract => update(left.values_mut(), right, |a, b| a - b),
            Operator::Multiply => update(left.values_mut(), right, |a, b| a * b),
            Operator::Divide => update(left.values_mut(), right, |a, b| a / b),
        }
        left
    }

    fn copy_columns(&self, source: &Buffer, from: Columns, to: Columns, count: usize) -> Buffer {
        let mut output = vec![0.0; source.len() / from.width * to.width];
        for (row, output) in source.chunks_exact(from.width).zip(output.chunks_mut(to.width)) {
            output[to.first..][..count].copy_from_slice(&row[from.first..][..count]);
        }
        output.into()
    }

    fn sum_rows(&self, values: &Buffer, width: usize) -> Buffer {
        rows::sum(values, width).into()
    }

    fn log(&self, values: &Buffer) -> Buffer {
        activation::logarithm(values).into()
    }

    fn dropout_mask(&self, mut stream: Stream, size: usize, rate: f64, kept: f32) -> Buffer {
        Vec::from_iter((0..size).map(|_| if stream.uniform() < rate { 0.0 } else { kept })).into()
    }

    fn product(&self, operands: [&Buffer; 3], sizes: [usize; 3], stored: Transposed) -> Buffer {
        let ([left, right, bias], [rows, depth, columns]) = (operands, sizes);
        let right = match stored {
            Transposed::Left => return parts::outer_sum(left, rows, right, columns).into(),
            Transposed::Neither => Matrix::new(right, columns),
            Transposed::Right => Matrix::new(right, depth).transposed(),
        };
        product(Matrix::new(left, depth), right, bias).into()
    }

    fn sparse_linear(
        &'static self,
        input: SparseRows,
        [weight, bias]: [Buffer; 2],
        width: usize,
    ) -> Differentiable<1> {
        let inputs = weight.len() / width;
        differentiable(input.product(&weight, &bias, width), move |gradient| {
            [input.product_backward(&gradient, inputs, width).into()]
        })
    }

    fn selected_linear(
        &'static self,
        [input, weight, bias]: [Buffer; 3],
        selection: Selection,
        width: usize,
    ) -> Differentiable<3> {
        differentiable(selection.product(&input, &weight, &bias, width), move |gradient| {
            buffers(selection.product_backward(&gradient, &input, &weight, width))
        })
    }

    fn activate(&'static self, input: Buffer, function: Activation) -> Differentiable<1> {
        differentiable(function.forward(&input), move |gradient| {
            [function.backward(&gradient, &input).into()]
        })
    }

    fn gated_silu(&'static self, [gate, value]: [Buffer; 2]) -> Differentiable<2> {
        differentiable(activation::gated_silu(&gate, &value), move |gradient| {
            buffers(activation::gated_silu_backward(&gradient, &gate, &value))
        })
    }

    fn gru_step(&'static self, inputs: [Buffer; 3], width: usize) -> Differentiable<3> {
        differentiable(gru::step(inputs.each_ref().map(|it| &**it), width), move |gradient| {
            buffers(gru::step_backward(&gradient, inputs.each_ref().map(|it| &**it), width))
        })
    }

    fn gated_sum(&'static self, inputs: [Buffer; 3], width: usize) -> Differentiable<3> {
        let [skip, branch, gate] = inputs;
        differentiable(rows::gated_sum(&skip, &branch, &gate, width), move |gradient| {
            let [for_branch, for_gate] = rows::gated_sum_backward(&gradient, &branch, &gate, width);
            [gradient, for_branch.into(), for_gate.into()]
        })
    }

    fn layer_norm(&'static self, inputs: [Buffer; 3], width: usize) -> Differentiable<3> {
        let [input, scale, shift] = inputs;
        let (output, moments) = layer_norm::forward(&input, &scale, &shift, width, EPSILON);
        differentiable(output, move |gradient| {
            if scale.len() > width || moments.len() <= parts::LONGEST {
                return buffers(layer_norm::backward(&gradient, &input, &scale, &moments, width));
            }
            let mut for_input = Vec::with_capacity(input.len());
            let [for_scale, for_shift] = parts::sum(moments.len(), parts::OF_COLUMN, |rows| {
                let part = rows.start * width..rows.end * width;
                let (gradient, input) = (&gradient[part.clone()], &input[part]);
                let [own, for_scale, for_shift] =
                    layer_norm::backward(gradient, input, &scale, &moments[rows], width);
                for_input.extend(own);
                [for_scale, for_shift]
            });
            buffers([for_input, for_scale, for_shift])
        })
    }

    fn statistics(&self, input: &Buffer, width: usize) -> [Buffer; 2] {
        buffers(batch_norm::statistics(input, width))
    }

    fn batch_norm(
        &'static self,
        [input, scale, shift]: [Buffer; 3],
        [mean, variance]: [&Buffer; 2],
        own: bool,
        rectify: bool,
    ) -> Differentiable<3> {
        let map = Normalisation::new([mean, variance], [&scale, &shift], EPSILON, rectify);
        differentiable(map.forward(&input), move |gradient| {
            buffers(map.backward(&gradient, &input, own))
        })
    }

    fn convolve(&'static self, inputs: [Buffer; 3], sizes: Convolution) -> Differentiable<2> {
        let [input, weight, bias] = inputs;
        differentiable(sizes.forward(&input, &weight, &bias), move |gradient| {
            buffers(sizes.backward(&gradient, &input, &weight))
        })
    }

    fn spread(&'static self, [values, gates, weights]: [Buffer; 3]) -> Differentiable<3> {
        differentiable(spread::forward(&values, &gates, &weights), move |gradient| {
            buffers(spread::backward(&gradient, &values, &gates, &weights))
        })
    }

    fn summarise(&'static self, input: Buffer, tokens: usize, width: usize) -> Differentiable<1> {
        differentiable(summary::forward(&input, tokens, width), move |gradient| {
            [summary::backward(&gradient, &input, tokens, width).into()]
        })
    }

    fn rotate(&'static self, input: Buffer, rotation: Arc<Rotation>) -> Differentiable<1> {
        differentiable(rotation.turn(&input, false), move |gradient| {
            [rotation.turn(&gradient, true).into()]
        })
    }

    fn attend(&'static self, inputs: [Buffer; 4], heads: Heads, keep: bool) -> Differentiable<4> {
        let [queries, keys, values, bias] = inputs;
        let (output, kept) = heads.attend([&queries, &keys, &values], &bias, keep);
        differentiable(output, move |gradient| {
            let projections: [&[f32]; 3] = [&queries, &keys, &values];
            buffers(heads.attend_backward(&gradient, projections, &kept, !bias.is_empty()))
        })
    }

    fn softmax(&'static self, logits: Buffer, width: usize) -> Differentiable<1> {
        let probabilities = Buffer::from(loss::softmax(&logits, width));
        differentiable(probabilities.clone(), move |gradient| {
            [loss::softmax_backward(&gradient, &probabilities, width).into()]
        })
    }

    fn cross_entropy(
        &self,
        logits: &Buffer,
        width: usize,
        targets: &[u32],
        weights: &[f32],
    ) -> Slope {
        let (loss, gradient) = loss::cross_entropy(logits, width, targets, weights);
        (vec![loss].into(), gradient.into())
    }

    fn binary_cross_entropy(&self, logits: &Buffer, targets: &[f32], weights: &[f32]) -> Slope {
        let (loss, gradient) = loss::binary_cross_entropy(logits, targets, weights);
        (vec![loss].into(), gradient.into())
    }

    fn dot(&self, left: &Buffer, right: &Buffer, factor: f32) -> Buffer {
        vec![loss::dot(left, right, factor)].into()
    }

    fn optimiser(&'static self, sizes: Vec<usize>) -> Box<dyn Optimiser> {
        Box::new(optimiser::Fused::new(sizes))
    }
}
