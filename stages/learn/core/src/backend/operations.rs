//! Everything that a device computes.

use std::sync::Arc;

use arbiter_kernels::activation::Activation;
use arbiter_kernels::attention::{Heads, Rotation};
use arbiter_kernels::convolution::Convolution;
use arbiter_kernels::optimiser::Rule;
use arbiter_kernels::sparse::{Selection, SparseRows};
use arbiter_stage::Stream;
use rayon::ThreadPool;

use super::buffer::Buffer;

/// Added to every variance, as PyTorch does by default.
pub(crate) const EPSILON: f32 = 1e-5;

/// Maps the gradient for an output to that for each input.
pub(crate) type Backward<const N: usize> = Box<dyn FnOnce(Buffer) -> [Buffer; N] + Send>;

/// An output, and its backward pass.
pub(crate) type Differentiable<const N: usize> = (Buffer, Backward<N>);

/// A loss, and its gradient.
pub(crate) type Slope = (Buffer, Buffer);

pub(crate) fn differentiable<const N: usize>(
    output: impl Into<Buffer>,
    backward: impl FnOnce(Buffer) -> [Buffer; N] + Send + 'static,
) -> Differentiable<N> {
    (output.into(), Box::new(backward))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// Which operand of a product is stored transposed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Transposed {
    Neither,
    /// The sum then runs over a batch's rows, and a long one is cut into parts.
    Left,
    Right,
}

/// Where some columns start, in rows of `width`.
#[derive(Clone, Copy)]
pub(crate) struct Columns {
    pub(crate) width: usize,
    pub(crate) first: usize,
}

/// The operations of one device. The CPU's define the bits, with subnormal numbers flushed.
///
/// A method has the contract of the function of its name in `layers::operations`, which has checked
/// that the sizes fit. `width` is the length of a row.
pub(crate) trait Operations: Sync {
    /// `values` must hold no subnormal number.
    fn upload(&self, values: Vec<f32>) -> Buffer;

    /// `right` is repeated if it is shorter.
    fn combine(&self, operator: Operator, left: Buffer, right: &Buffer) -> Buffer;

    /// Copies `count` columns into rows that are otherwise zero.
    fn copy_columns(&self, source: &Buffer, from: Columns, to: Columns, count: usize) -> Buffer;

    fn sum_rows(&self, values: &Buffer, width: usize) -> Buffer;

    fn log(&self, values: &Buffer) -> Buffer;

    /// Zero where a draw of the unused `stream` is below `rate`, and elsewhere `kept`.
    fn dropout_mask(&self, stream: Stream, size: usize, rate: f64, kept: f32) -> Buffer;

    /// `left × right + bias`, with the sizes `[rows, depth, columns]`.
    fn product(&self, operands: [&Buffer; 3], sizes: [usize; 3], stored: Transposed) -> Buffer;

    /// Its backward pass is for the weight alone.
    fn sparse_linear(
        &'static self,
        input: SparseRows,
        weight_and_bias: [Buffer; 2],
        width: usize,
    ) -> Differentiable<1>;

    fn selected_linear(
        &'static self,
        inputs: [Buffer; 3],
        selection: Selection,
        width: usize,
    ) -> Differentiable<3>;

    fn activate(&'static self, input: Buffer, function: Activation) -> Differentiable<1>;

    fn gated_silu(&'static self, inputs: [Buffer; 2]) -> Differentiable<2>;

    fn gru_step(&'static self, inputs: [Buffer; 3], width: usize) -> Differentiable<3>;

    fn gated_sum(&'static self, inputs: [Buffer; 3], width: usize) -> Differentiable<3>;

    fn layer_norm(&'static self, inputs: [Buffer; 3], width: usize) -> Differentiable<3>;

    /// The mean and the variance of each column.
    fn statistics(&self, input: &Buffer, width: usize) -> [Buffer; 2];

    /// `own` says that the statistics are those of the input.
    fn batch_norm(
        &'static self,
        inputs: [Buffer; 3],
        statistics: [&Buffer; 2],
        own: bool,
        rectify: bool,
    ) -> Differentiable<3>;

    /// Its backward pass is for the input and the weight.
    fn convolve(&'static self, inputs: [Buffer; 3], sizes: Convolution) -> Differentiable<2>;

    fn spread(&'static self, inputs: [Buffer; 3]) -> Differentiable<3>;

    fn summarise(&'static self, input: Buffer, tokens: usize, width: usize) -> Differentiable<1>;

    fn rotate(&'static self, input: Buffer, rotation: Arc<Rotation>) -> Differentiable<1>;

    /// The backward pass may be run only with `keep`.
    fn attend(&'static self, inputs: [Buffer; 4], heads: Heads, keep: bool) -> Differentiable<4>;

    fn softmax(&'static self, logits: Buffer, width: usize) -> Differentiable<1>;

    fn cross_entropy(
        &self,
        logits: &Buffer,
        width: usize,
        targets: &[u32],
        weights: &[f32],
    ) -> Slope;

    fn binary_cross_entropy(&self, logits: &Buffer, targets: &[f32], weights: &[f32]) -> Slope;

    /// `factor` times the sum of the products of `left` and `right`.
    fn dot(&self, left: &Buffer, right: &Buffer, factor: f32) -> Buffer;

    /// For tensors of these sizes. One that is not trained has the size 0.
    fn optimiser(&'static self, sizes: Vec<usize>) -> Box<dyn Optimiser>;

    /// `values` times `factor`.
    fn scale(&self, values: Buffer, factor: f32) -> Buffer {
        self.combine(Operator::Multiply, values, &self.upload(vec![factor]))
    }
}

/// Sums gradients over a step, then changes the weights by a [`Rule`]. Lists are by a tensor's position.
pub(crate) trait Optimiser: Send {
    /// Adds each tensor's gradients, times their weights, in order.
    fn add(&mut self, gradients: Vec<Vec<(Buffer, f32)>>, threads: &[ThreadPool]);

    /// The sums, which then start again from zero.
    fn take_sums(&mut self) -> Vec<Buffer>;

    /// Steps along the sums divided by `weight`, which then start again from zero. `tensors` are the
    /// values and both moments. Returns that gradient's norm before clipping.
    fn apply(
        &mut self,
        tensors: &mut [Vec<Buffer>; 3],
        weight: f64,
        rule: &Rule,
        threads: &[ThreadPool],
    ) -> Buffer;
}
