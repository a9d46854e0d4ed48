//! Constants, shapes and element-wise arithmetic: what an exact network uses in place of burn's own.

use std::ops::Range;

use arbiter_kernels::subnormal::flush;
use arbiter_stage::Stream;
use burn::tensor::{Device, Tensor};

use super::bridge::{Operand, apply};
use crate::backend::buffer::Buffer;
use crate::backend::operations::{Columns, Operations, Operator, differentiable};

pub(super) fn width<const D: usize>(tensor: &Tensor<D>) -> usize {
    tensor.dims()[D - 1]
}

pub(super) fn with_width<const D: usize>(tensor: &Tensor<D>, width: usize) -> [usize; D] {
    let mut shape = tensor.dims();
    shape[D - 1] = width;
    shape
}

pub(super) fn only_if(wanted: bool, gradient: impl FnOnce() -> Buffer) -> Buffer {
    if wanted { gradient() } else { Buffer::Absent }
}

/// Puts `values` on `device`. Subnormal numbers become zero.
pub fn constant<const D: usize>(
    mut values: Vec<f32>,
    shape: [usize; D],
    device: &Device,
) -> Tensor<D> {
    values.iter_mut().for_each(|value| *value = flush(*value));
    let tensor = crate::backend::of(device).upload(values).into_tensor(shape);
    if device.is_autodiff() { tensor.autodiff() } else { tensor }
}

/// The same values in another shape. Nothing is copied.
pub fn reshape<const D: usize, const E: usize>(input: Tensor<D>, shape: [usize; E]) -> Tensor<E> {
    apply([Operand::of(input)], shape, |_, [input]| differentiable(input, |gradient| [gradient]))
}

/// A range of the last dimension.
pub fn columns<const D: usize>(input: Tensor<D>, range: Range<usize>) -> Tensor<D> {
    assert!(range.start < range.end && range.end <= width(&input), "there are no such columns");
    let (count, shape) = (range.len(), with_width(&input, range.len()));
    let from = Columns { width: width(&input), first: range.start };
    let to = Columns { width: count, first: 0 };
    apply([Operand::of(input)], shape, |on, [input]| {
        differentiable(on.copy_columns(&input, from, to, count), move |gradient| {
            [on.copy_columns(&gradient, to, from, count)]
        })
    })
}

/// `left + right`. `right` has the shape of `left`, or its last dimensions and is then repeated.
pub fn add<const D: usize, const E: usize>(left: Tensor<D>, right: Tensor<E>) -> Tensor<D> {
    combine(Operator::Add, left, right)
}

/// `left - right`, with shapes as for [`add`].
pub fn subtract<const D: usize, const E: usize>(left: Tensor<D>, right: Tensor<E>) -> Tensor<D> {
    combine(Operator::Subtract, left, right)
}

/// `left * right`, with shapes as for [`add`].
pub fn multiply<const D: usize, const E: usize>(left: Tensor<D>, right: Tensor<E>) -> Tensor<D> {
    combine(Operator::Multiply, left, right)
}

fn combine<const D: usize, const E: usize>(
    operator: Operator,
    left: Tensor<D>,
    right: Tensor<E>,
) -> Tensor<D> {
    let (shape, other) = (left.dims(), right.dims());
    let repeated = &other[other.iter().take_while(|size| **size == 1).count()..];
    assert!(shape.ends_with(repeated), "the shapes {shape:?} and {other:?} do not fit");
    let operands = [Operand::of(left), Operand::of(right)];
    let wanted = operands.each_ref().map(Operand::is_wanted);
    apply(operands, shape, |on, [left, right]| {
        let size = right.size();
        // Only what the backward pass reads is kept, so that a sum can be made in place.
        let factors = (operator == Operator::Multiply)
            .then(|| [only_if(wanted[0], || right.clone()), only_if(wanted[1], || left.clone())]);
        differentiable(on.combine(operator, left, &right), move |gradient| {
            let for_side = |side: usize| match &factors {
                Some(factors) => on.combine(operator, gradient.clone(), &factors[side]),
                None if operator == Operator::Subtract && side == 1 => {
                    on.scale(gradient.clone(), -1.0)
                }
                None => gradient.clone(),
            };
            [only_if(wanted[0], || for_side(0)), only_if(wanted[1], || fold(on, for_side(1), size))]
        })
    })
}

/// The gradient for `size` values that were repeated.
fn fold(on: &dyn Operations, gradient: Buffer, size: usize) -> Buffer {
    if gradient.size() == size { gradient } else { on.sum_rows(&gradient, size) }
}

/// Each value times `factor`.
pub fn scale<const D: usize>(input: Tensor<D>, factor: f32) -> Tensor<D> {
    let shape = input.dims();
    apply([Operand::of(input)], shape, |on, [input]| {
        differentiable(on.scale(input, factor), move |gradient| [on.scale(gradient, factor)])
    })
}

/// Each value plus `term`.
pub fn shift<const D: usize>(input: Tensor<D>, term: f32) -> Tensor<D> {
    let shape = input.dims();
    apply([Operand::of(input)], shape, |on, [input]| {
        let output = on.combine(Operator::Add, input, &on.upload(vec![term]));
        differentiable(output, |gradient| [gradient])
    })
}

/// The natural logarithm of each value.
pub fn log<const D: usize>(input: Tensor<D>) -> Tensor<D> {
    let shape = input.dims();
    apply([Operand::of(input)], shape, |on, [input]| {
        differentiable(on.log(&input), move |gradient| {
            [on.combine(Operator::Divide, gradient, &input)]
        })
    })
}

/// Zeroes each value with the probability `rate`, and scales up the others to keep the mean.
/// Nothing must have been drawn from `stream`.
pub(crate) fn dropout<const D: usize>(input: Tensor<D>, rate: f64, stream: Stream) -> Tensor<D> {
    let shape = input.dims();
    apply([Operand::of(input)], shape, |on, [input]| {
        let mask = on.dropout_mask(stream, input.size(), rate, (1.0 / (1.0 - rate)) as f32);
        differentiable(on.combine(Operator::Multiply, input, &mask), move |gradient| {
            [on.combine(Operator::Multiply, gradient, &mask)]
        })
    })
}
