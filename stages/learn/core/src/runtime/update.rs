//! What a step hands to the optimiser.

use arbiter_kernels::optimiser::Rule;
use burn::tensor::Tensor;

use super::network::upload;
use crate::layers::operations::{add, scale};
use crate::{Optimizer, Train, Weights};

/// What one shard contributes to a step.
pub(super) struct ShardResult {
    /// By position: a parameter's gradient or a state's next value, if the shard has one.
    pub(super) tensors: Vec<Option<Tensor<1>>>,
    /// The loss, then its parts.
    pub(super) losses: Tensor<1>,
    pub(super) weight: f64,
}

/// The gradient's running mean and running square, by position.
pub(super) struct Moments {
    pub(super) means: Vec<Tensor<1>>,
    pub(super) squares: Vec<Tensor<1>>,
}

impl Moments {
    pub(super) fn zeros(weights: &Weights) -> Self {
        Self { means: zeros(weights), squares: zeros(weights) }
    }
}

fn zeros(weights: &Weights) -> Vec<Tensor<1>> {
    weights.declared.iter().map(|d| upload(vec![0.0; d.size()], &weights.device)).collect()
}

/// The constants of a step.
pub(super) fn rule(options: &Train, step: u64, budget: u64) -> Rule {
    let [mean_bias, square_bias] = options.betas.map(|beta| 1.0 - libm::pow(beta, step as f64));
    let decay = options.weight_decay as f32;
    let coupled = options.optimizer == Optimizer::Adam;
    Rule {
        lr: options.learning_rate(step, budget) as f32,
        betas: options.betas.map(|beta| beta as f32),
        complements: options.betas.map(|beta| (1.0 - beta) as f32),
        mean_correction: (1.0 / mean_bias) as f32,
        root_correction: (1.0 / libm::sqrt(square_bias)) as f32,
        epsilon: options.epsilon as f32,
        coupled_decay: if coupled { decay } else { 0.0 },
        decay: if coupled { 0.0 } else { decay },
        clip: options.clip.map_or(f32::INFINITY, |clip| clip as f32),
        trusts: options.optimizer == Optimizer::Lamb,
    }
}

/// The mean of tensors by their weights, summed in order. There is none of no tensors.
pub(super) fn weighted_mean(items: impl Iterator<Item = (Tensor<1>, f64)>) -> Option<Tensor<1>> {
    let items: Vec<_> = items.collect();
    let total: f64 = items.iter().map(|(_, weight)| weight).sum();
    items.into_iter().map(|(item, weight)| scale(item, (weight / total) as f32)).reduce(add)
}
