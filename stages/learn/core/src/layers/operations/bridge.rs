//! Runs an operation on its inputs' device, and records its backward pass in burn's graph.
//!
//! Nothing is copied on the way in or out, unless an input is not contiguous.

use std::fmt;

use arbiter_kernels::subnormal::flushing;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Flex, TensorMetadata};
use burn::tensor::{Shape, Tensor};
#[cfg(feature = "gpu")]
use burn_wgpu::CubeBackend;

use super::ledger;
use crate::backend::buffer::{Buffer, DEVICES, Storage};
use crate::backend::operations::{self, Differentiable, Operations};

/// One input of an operation.
#[derive(Default)]
pub(super) struct Operand {
    values: Buffer,
    /// Its place in the graph, if its device records one.
    node: Option<NodeGuard>,
    /// Its shape, if it needs a gradient.
    wanted: Option<Shape>,
}

impl Operand {
    pub(super) fn of<const D: usize>(tensor: Tensor<D>) -> Self {
        let device = tensor.device();
        if !device.is_autodiff() {
            return Self { values: Buffer::of(tensor), ..Self::default() };
        }
        #[cfg(feature = "gpu")]
        if device != burn::tensor::Device::flex() {
            let recorded = tensor.try_into_primitive::<Autodiff<CubeBackend>>();
            return Self::recorded::<CubeBackend>(recorded.expect(DEVICES));
        }
        Self::recorded::<Flex>(tensor.try_into_primitive::<Autodiff<Flex>>().expect(DEVICES))
    }

    fn recorded<B: Storage>(tensor: FloatTensor<Autodiff<B>>) -> Self {
        let wanted = tensor.is_tracked().then(|| tensor.primitive().shape());
        let (primitive, node) = tensor.into_parts();
        Self { values: B::buffer(primitive), node: Some(node), wanted }
    }

    pub(super) fn optional<const D: usize>(tensor: Option<Tensor<D>>) -> Self {
        tensor.map(Self::of).unwrap_or_default()
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.wanted.is_some()
    }

    /// Its number in the graph, if it needs a gradient.
    pub(super) fn id(&self) -> Option<u64> {
        self.node.as_ref().filter(|_| self.is_wanted()).map(|node| node.id().value)
    }
}

/// Computes a tensor of `shape` on the device of the first operand.
///
/// The backward pass may leave absent the gradient of an operand that does not need one.
pub(super) fn apply<const N: usize, const D: usize>(
    mut operands: [Operand; N],
    shape: [usize; D],
    operation: impl FnOnce(&'static dyn Operations, [Buffer; N]) -> Differentiable<N>,
) -> Tensor<D> {
    let values = operands.each_mut().map(|operand| std::mem::take(&mut operand.values));
    let on = crate::backend::holding(&values[0]);
    let (output, backward) = flushing(|| operation(on, values));
    if operands.iter().all(|operand| operand.node.is_none()) {
        return output.into_tensor(shape);
    }
    #[cfg(feature = "gpu")]
    if matches!(output, Buffer::Wgpu(_)) {
        let output = record::<CubeBackend, N>(operands, (output, backward), shape.into());
        return Tensor::from_primitive::<Autodiff<CubeBackend>>(output);
    }
    let output = record::<Flex, N>(operands, (output, backward), shape.into());
    Tensor::from_primitive::<Autodiff<Flex>>(output)
}

fn record<B: Storage, const N: usize>(
    mut operands: [Operand; N],
    (output, backward): Differentiable<N>,
    shape: Shape,
) -> FloatTensor<Autodiff<B>> {
    let (output, inputs) = (B::primitive(output, shape), operands.each_ref().map(Operand::id));
    let step = Step { shapes: operands.each_mut().map(|it| it.wanted.take()), backward };
    let constant = || FloatTensor::<Autodiff<B>>::new(output.clone()).node();
    let nodes = operands.map(|operand| operand.node.unwrap_or_else(constant));
    let prepared = Backward::<B, N>::prepare::<NoCheckpointing>(step, nodes);
    let output = prepared.compute_bound().stateless(output);
    ledger::enter(inputs.into_iter().flatten(), output.id().value);
    output
}

/// An operation's place in the graph.
struct Step<const N: usize> {
    shapes: [Option<Shape>; N],
    backward: operations::Backward<N>,
}

impl<const N: usize> fmt::Debug for Step<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Step").field("shapes", &self.shapes).finish_non_exhaustive()
    }
}

impl<B: Storage, const N: usize> Backward<B, N> for Step<N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = ledger::take_gradient(ops.node.id.value)
            .unwrap_or_else(|| B::buffer(gradients.consume::<B>(&ops.node)));
        flushing(|| {
            let for_inputs = (self.backward)(gradient).into_iter().zip(self.shapes);
            for (parent, (values, shape)) in ops.parents.into_iter().zip(for_inputs) {
                let (Some(parent), Some(shape)) = (parent, shape) else { continue };
                if let Some(values) = ledger::add_gradient(parent.id.value, values) {
                    gradients.register::<B>(parent.id, B::primitive(values, shape));
                }
            }
        });
    }
}
