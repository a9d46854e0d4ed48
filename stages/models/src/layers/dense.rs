//! Layers that treat each row by itself.

#[cfg(feature = "models")]
use burn::tensor::{Tensor, TensorData};

#[cfg(feature = "models")]
use super::operations::{self, SparseRows};
#[cfg(feature = "models")]
use crate::Pass;
use crate::{Declared, Start};

/// `input × weight + bias`, with `weight` as `[inputs, outputs]`. It starts as PyTorch's does.
#[derive(Clone, Debug)]
pub struct Linear {
    weight: Declared,
    bias: Option<Declared>,
}

impl Linear {
    /// A layer with the tensors `<path>.weight` and `<path>.bias`.
    pub fn new(path: &str, inputs: usize, outputs: usize) -> Self {
        let start = Start::fan_in(inputs);
        Self {
            weight: Declared::parameter(format!("{path}.weight"), [inputs, outputs], start),
            bias: Some(Declared::parameter(format!("{path}.bias"), [outputs], start)),
        }
    }

    /// The same without a bias.
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// The same with other first values for the weight and the bias.
    pub fn starting(mut self, start: Start) -> Self {
        std::iter::once(&mut self.weight)
            .chain(&mut self.bias)
            .for_each(|tensor| tensor.start = start);
        self
    }

    /// Its tensors.
    pub fn tensors(&self) -> Vec<Declared> {
        std::iter::once(&self.weight).chain(&self.bias).cloned().collect()
    }
}

#[cfg(feature = "models")]
impl Linear {
    /// Maps the last dimension.
    pub fn forward<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        operations::linear(input, pass.tensor(&self.weight.path), self.bias(pass))
    }

    /// Maps rows that are mostly zeros, in time proportional to their other entries.
    pub fn forward_sparse(&self, pass: &Pass, input: SparseRows) -> Tensor<2> {
        operations::sparse_linear(input, pass.tensor(&self.weight.path), self.bias(pass))
    }

    fn bias(&self, pass: &Pass) -> Option<Tensor<1>> {
        self.bias.as_ref().map(|bias| pass.tensor(&bias.path))
    }
}

/// A learned vector for each symbol, at first drawn from the standard normal distribution.
#[derive(Clone, Debug)]
pub struct Embedding(Linear);

impl Embedding {
    /// A layer with the tensor `<path>.weight`.
    pub fn new(path: &str, symbols: usize, width: usize) -> Self {
        let start = Start::Normal { mean: 0.0, deviation: 1.0 };
        Self(Linear::new(path, symbols, width).without_bias().starting(start))
    }

    /// Its tensors.
    pub fn tensors(&self) -> Vec<Declared> {
        self.0.tensors()
    }

    /// `[sequences, tokens, width]`, from the symbols of sequences of `tokens` laid end to end.
    #[cfg(feature = "models")]
    pub fn forward(
        &self,
        pass: &Pass,
        symbols: impl IntoIterator<Item = u32>,
        tokens: usize,
    ) -> Tensor<3> {
        let vectors = self.0.forward_sparse(pass, SparseRows::one_hot(symbols));
        let [rows, width] = vectors.dims();
        vectors.reshape([rows / tokens, tokens, width])
    }
}

/// The feed-forward block `down(silu(gate(x)) * up(x))`, without biases.
#[derive(Clone, Debug)]
pub struct SwiGlu {
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl SwiGlu {
    /// A block with the layers `<path>.gate`, `<path>.up` and `<path>.down`.
    pub fn new(path: &str, width: usize, hidden: usize) -> Self {
        let layer = |name, inputs, outputs| {
            Linear::new(&format!("{path}.{name}"), inputs, outputs).without_bias()
        };
        Self {
            gate: layer("gate", width, hidden),
            up: layer("up", width, hidden),
            down: layer("down", hidden, width),
        }
    }

    /// Its tensors.
    pub fn tensors(&self) -> Vec<Declared> {
        [&self.gate, &self.up, &self.down].into_iter().flat_map(Linear::tensors).collect()
    }

    /// Maps the last dimension.
    #[cfg(feature = "models")]
    pub fn forward<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        let (gate, up) = (self.gate.forward(pass, input.clone()), self.up.forward(pass, input));
        self.down.forward(pass, operations::gated_silu(gate, up))
    }
}

/// During training, zeroes values at random and scales up the others to keep the mean.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "models"), expect(dead_code, reason = "it has no tensors to declare"))]
pub struct Dropout {
    path: String,
    rate: f64,
}

impl Dropout {
    /// `path` names its random numbers, so no two may share one. `rate` is from 0 to below 1.
    pub fn new(path: &str, rate: f64) -> Self {
        Self { path: path.to_owned(), rate }
    }

    /// The input with some values dropped, or outside training as it is.
    #[cfg(feature = "models")]
    pub fn forward<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        if !pass.training() || self.rate == 0.0 {
            return input;
        }
        let (mut stream, kept) = (pass.stream(&self.path), (1.0 / (1.0 - self.rate)) as f32);
        let factor = |_| if stream.uniform() < self.rate { 0.0 } else { kept };
        let mask: Vec<f32> = (0..input.shape().num_elements()).map(factor).collect();
        let mask = Tensor::from_data(TensorData::new(mask, input.shape()), pass.device());
        input * mask
    }
}
