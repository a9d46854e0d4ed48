//! Runs a kernel on the storage of CPU tensors, and records its backward pass in burn's graph.
//!
//! Nothing is copied on the way in or out, unless an input is not contiguous.

use std::fmt;
use std::ops::Deref;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Flex, TensorMetadata};
use burn::tensor::{Shape, Tensor, TensorData};

type Recorded = FloatTensor<Autodiff<Flex>>;

/// A tensor's values, row-major. An absent optional input has none.
pub(super) struct Values(Option<FlexTensor>);

impl Values {
    fn of(tensor: &FlexTensor) -> Self {
        Self(Some(if tensor.is_contiguous() { tensor.clone() } else { tensor.to_contiguous() }))
    }
}

impl Deref for Values {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.0.as_ref().map_or(&[], |tensor| tensor.as_slice().expect("layers compute in f32"))
    }
}

/// One input of a fused operation, which is on the CPU.
pub(super) struct Operand {
    values: Values,
    recorded: Option<Recorded>,
}

impl Operand {
    /// `None` if the tensor is on another device.
    pub(super) fn of<const D: usize>(tensor: &Tensor<D>) -> Option<Self> {
        let (values, recorded) = match tensor.device().is_autodiff() {
            true => {
                let recorded = tensor.clone().try_into_primitive::<Autodiff<Flex>>().ok()?;
                (Values::of(recorded.primitive()), Some(recorded))
            }
            false => (Values::of(&tensor.clone().try_into_primitive::<Flex>().ok()?), None),
        };
        Some(Self { values, recorded })
    }

    pub(super) fn optional<const D: usize>(tensor: Option<&Tensor<D>>) -> Option<Self> {
        tensor.map_or(Some(Self { values: Values(None), recorded: None }), Self::of)
    }

    pub(super) fn into_values(self) -> Values {
        self.values
    }
}

/// The inputs of a fused operation, all on the CPU.
pub(super) struct Fusion<const N: usize>([Operand; N]);

impl<const N: usize> Fusion<N> {
    /// `None` if any input is on another device, where the plain form runs instead.
    pub(super) fn of(operands: [Option<Operand>; N]) -> Option<Self> {
        let operands: Vec<_> = operands.into_iter().collect::<Option<_>>()?;
        operands.try_into().ok().map(Self)
    }

    /// Which inputs need a gradient.
    pub(super) fn wanted(&self) -> [bool; N] {
        self.0.each_ref().map(|operand| operand.recorded.as_ref().is_some_and(Recorded::is_tracked))
    }

    /// Computes a tensor of `shape`.
    ///
    /// `forward` returns its values and the backward pass, which owns whatever it needs to keep.
    /// That maps the output's gradient to each input's; one that is not wanted may be left empty.
    pub(super) fn run<const D: usize, B>(
        self,
        shape: [usize; D],
        forward: impl FnOnce([Values; N]) -> (Vec<f32>, B),
    ) -> Tensor<D>
    where
        B: FnOnce(&[f32]) -> [Vec<f32>; N] + Send + 'static,
    {
        let mut operands = self.0;
        let recorded = operands.each_mut().map(|operand| operand.recorded.take());
        let (output, backward) = forward(operands.map(Operand::into_values));
        let output = tensor(output, shape.into());
        if recorded.iter().all(Option::is_none) {
            return Tensor::from_primitive::<Flex>(output);
        }
        let constant = || Recorded::new(tensor(vec![0.0], [1].into()));
        let inputs = recorded.map(|recorded| recorded.unwrap_or_else(constant));
        let step =
            Step { shapes: inputs.each_ref().map(Recorded::shape), backward: Box::new(backward) };
        let prepared = step.prepare::<NoCheckpointing>(inputs.each_ref().map(Recorded::node));
        Tensor::from_primitive::<Autodiff<Flex>>(prepared.compute_bound().stateless(output))
    }
}

fn tensor(values: Vec<f32>, shape: Shape) -> FlexTensor {
    FlexTensor::from_data(TensorData::new(values, shape))
}

type BackwardPass<const N: usize> = Box<dyn FnOnce(&[f32]) -> [Vec<f32>; N] + Send>;

/// A fused operation's place in the graph.
struct Step<const N: usize> {
    shapes: [Shape; N],
    backward: BackwardPass<N>,
}

impl<const N: usize> fmt::Debug for Step<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Step").field("shapes", &self.shapes).finish_non_exhaustive()
    }
}

impl<const N: usize> Backward<Flex, N> for Step<N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let for_inputs = (self.backward)(&Values::of(&gradients.consume::<Flex>(&ops.node)));
        for ((parent, values), shape) in ops.parents.into_iter().zip(for_inputs).zip(self.shapes) {
            if let Some(parent) = parent {
                gradients.register::<Flex>(parent.id, tensor(values, shape));
            }
        }
    }
}
