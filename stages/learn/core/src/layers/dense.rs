//! Layers that treat each row by itself.

use crate::{Declared, Start};

/// `input × weight + bias`, with `weight` as `[inputs, outputs]`. It starts as PyTorch's does.
#[derive(Clone, Debug)]
pub struct Linear {
    pub(super) weight: Declared,
    pub(super) bias: Option<Declared>,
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

/// A learned vector for each symbol, at first drawn from the standard normal distribution.
#[derive(Clone, Debug)]
pub struct Embedding(pub(super) Linear);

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
}

/// The feed-forward block `down(silu(gate(x)) * up(x))`, without biases.
#[derive(Clone, Debug)]
pub struct SwiGlu {
    pub(super) gate: Linear,
    pub(super) up: Linear,
    pub(super) down: Linear,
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
}

/// During training, zeroes values at random and scales up the others to keep the mean.
#[derive(Clone, Debug)]
pub struct Dropout {
    pub(super) path: String,
    pub(super) rate: f64,
}

impl Dropout {
    /// `path` names its random numbers, so no two may share one. `rate` is from 0 to below 1.
    pub fn new(path: &str, rate: f64) -> Self {
        Self { path: path.to_owned(), rate }
    }
}
