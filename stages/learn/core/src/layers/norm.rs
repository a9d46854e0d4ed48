//! Layer norm, plain and modulated, and batch norm.

use crate::{Declared, Start};

fn scale_and_shift(path: &str, width: usize) -> [Declared; 2] {
    [("weight", 1.0), ("bias", 0.0)].map(|(name, value)| {
        Declared::parameter(format!("{path}.{name}"), [width], Start::Constant(value))
    })
}

/// Brings the last dimension to zero mean and unit variance, then scales and shifts it.
#[derive(Clone, Debug)]
pub struct LayerNorm {
    pub(super) learned: Option<[Declared; 2]>,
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

/// Normalises each channel: in training by the statistics of the shard, otherwise by running ones.
///
/// Shards do not share statistics, so the number of shards is part of the model's definition.
#[derive(Clone, Debug)]
pub struct BatchNorm {
    pub(super) learned: [Declared; 2],
    pub(super) running: [Declared; 2],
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
