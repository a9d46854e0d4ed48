//! Layer norm, plain and modulated, and batch norm.

#[cfg(feature = "models")]
use burn::tensor::Tensor;

#[cfg(feature = "models")]
use super::operations::{self, Statistics};
#[cfg(feature = "models")]
use crate::Pass;
use crate::{Declared, Start};

fn scale_and_shift(path: &str, width: usize) -> [Declared; 2] {
    [("weight", 1.0), ("bias", 0.0)].map(|(name, value)| {
        Declared::parameter(format!("{path}.{name}"), [width], Start::Constant(value))
    })
}

/// Brings the last dimension to zero mean and unit variance, then scales and shifts it.
#[derive(Clone, Debug)]
pub struct LayerNorm {
    learned: Option<[Declared; 2]>,
}

impl LayerNorm {
    /// A norm with the tensors `<path>.weight` and `<path>.bias`.
    pub fn new(path: &str, width: usize) -> Self {
        Self { learned: Some(scale_and_shift(path, width)) }
    }

    /// A norm with no tensors of its own.
    pub fn without_weights() -> Self {
        Self { learned: None }
    }

    /// Its tensors.
    pub fn tensors(&self) -> Vec<Declared> {
        self.learned.iter().flatten().cloned().collect()
    }
}

#[cfg(feature = "models")]
impl LayerNorm {
    /// Normalises the last dimension.
    pub fn forward<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        let [weight, bias] = self.weight_and_bias(pass, input.dims()[D - 1]);
        operations::layer_norm(input, weight, bias)
    }

    /// `norm(input) * (1 + scale) + shift`, where `scale` and `shift` are `[sequences, width]`.
    /// [`operations::gated_sum`] is the gate that usually closes such a block.
    pub fn modulated(
        &self,
        pass: &Pass,
        input: Tensor<3>,
        scale: Tensor<2>,
        shift: Tensor<2>,
    ) -> Tensor<3> {
        let [weight, bias] = self.weight_and_bias(pass, input.dims()[2]);
        // Folded together on the small tensors, so the large one is passed over once.
        let scale = scale + 1.0;
        operations::layer_norm(input, weight * scale.clone(), bias * scale + shift)
    }

    fn weight_and_bias(&self, pass: &Pass, width: usize) -> [Tensor<2>; 2] {
        match &self.learned {
            Some(learned) => {
                learned.each_ref().map(|tensor| pass.tensor::<1>(&tensor.path).unsqueeze())
            }
            None => [1.0, 0.0].map(|value| Tensor::full([1, width], value, pass.device())),
        }
    }
}

/// Normalises each channel: in training by the statistics of the shard, otherwise by running ones.
///
/// Shards do not share statistics, so the number of shards is part of the model's definition.
#[derive(Clone, Debug)]
pub struct BatchNorm {
    learned: [Declared; 2],
    running: [Declared; 2],
}

impl BatchNorm {
    /// A norm with `<path>.weight` and `.bias`, and the state `.running_mean` and `.running_var`.
    pub fn new(path: &str, channels: usize) -> Self {
        let running = [("running_mean", 0.0), ("running_var", 1.0)]
            .map(|(name, value)| Declared::state(format!("{path}.{name}"), [channels], value));
        Self { learned: scale_and_shift(path, channels), running }
    }

    /// Its tensors.
    pub fn tensors(&self) -> Vec<Declared> {
        self.learned.iter().chain(&self.running).cloned().collect()
    }
}

#[cfg(feature = "models")]
impl BatchNorm {
    /// How far a step moves the running statistics towards its own, as in PyTorch.
    const MOMENTUM: f32 = 0.1;

    /// Normalises the channels of the last dimension.
    pub fn forward<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        self.normalise(pass, input, false)
    }

    /// The same followed by a ReLU, in one pass.
    pub fn rectified<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        self.normalise(pass, input, true)
    }

    fn normalise<const D: usize>(&self, pass: &Pass, input: Tensor<D>, rectify: bool) -> Tensor<D> {
        let read = |tensors: &[Declared; 2]| {
            tensors.each_ref().map(|tensor| pass.tensor::<1>(&tensor.path))
        };
        let (learned, [mean, variance]) = (read(&self.learned), read(&self.running));
        if !pass.training() {
            return operations::batch_norm(
                input,
                learned,
                Some(Statistics { mean, variance }),
                rectify,
            )
            .0;
        }
        let count = input.shape().num_elements() / input.dims()[D - 1];
        let (output, own) = operations::batch_norm(input, learned, None, rectify);
        let unbiased = own.variance * (count as f32 / (count.max(2) - 1) as f32);
        for (state, (old, new)) in self.running.iter().zip([(mean, own.mean), (variance, unbiased)])
        {
            let (old, new) = (old.without_autodiff(), new.without_autodiff());
            pass.update(&state.path, old * (1.0 - Self::MOMENTUM) + new * Self::MOMENTUM);
        }
        output
    }
}
