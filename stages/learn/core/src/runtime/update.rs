//! What the two implementations of the optimisers share.

use burn::tensor::Tensor;

use super::network::upload;
use crate::{Compute, Optimizer, Train, Weights};

/// What is added to the norm before clipping divides by it, as in PyTorch.
pub(super) const CLIP_EPSILON: f32 = 1e-6;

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

pub(super) fn zeros(weights: &Weights) -> Vec<Tensor<1>> {
    weights.declared.iter().map(|d| upload(vec![0.0; d.size()], &weights.device)).collect()
}

/// The constants of one step. With `g` the clipped gradient and `w` a weight:
///
/// ```text
/// g         += coupled_decay × w
/// mean       = betas[0] × mean   + (1 - betas[0]) × g
/// square     = betas[1] × square + (1 - betas[1]) × g²
/// direction  = mean_correction × mean / (root_correction × √square + epsilon) + decay × w
/// w         -= lr × trust × direction
/// ```
///
/// `trust` is 1, except in LAMB, where it is the norm of a tensor over the norm of its direction
/// unless either is 0.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub(super) lr: f32,
    pub(super) betas: [f32; 2],
    /// `1 - betas`, rounded once.
    pub(super) complements: [f32; 2],
    pub(super) mean_correction: f32,
    pub(super) root_correction: f32,
    pub(super) epsilon: f32,
    pub(super) coupled_decay: f32,
    pub(super) decay: f32,
    pub(super) clip: Option<f32>,
    pub(super) trusts: bool,
}

impl Rule {
    pub(super) fn new(options: &Train, step: u64, budget: u64) -> Self {
        let [mean_bias, square_bias] = options.betas.map(|beta| 1.0 - libm::pow(beta, step as f64));
        let decay = options.weight_decay as f32;
        let coupled = options.optimizer == Optimizer::Adam;
        Self {
            lr: options.learning_rate(step, budget) as f32,
            betas: options.betas.map(|beta| beta as f32),
            complements: options.betas.map(|beta| (1.0 - beta) as f32),
            mean_correction: (1.0 / mean_bias) as f32,
            root_correction: (1.0 / libm::sqrt(square_bias)) as f32,
            epsilon: options.epsilon as f32,
            coupled_decay: if coupled { decay } else { 0.0 },
            decay: if coupled { 0.0 } else { decay },
            clip: options.clip.map(|clip| clip as f32),
            trusts: options.optimizer == Optimizer::Lamb,
        }
    }
}

/// Sums gradients over a step, then changes the weights by a [`Rule`].
pub(super) trait Updater: Send {
    /// Takes the gradients out of `shares` and adds each, times its share's weight, in order.
    fn add(&mut self, shares: &mut [ShardResult], weights: &Weights, compute: &Compute);

    /// The sums by position, which then start again from zero.
    fn take_sums(&mut self, weights: &Weights) -> Vec<Tensor<1>>;

    /// Steps along the sums divided by `weight`, which then start again from zero. Returns that
    /// gradient's norm before clipping.
    fn apply(
        &mut self,
        weights: &mut Weights,
        moments: &mut Moments,
        weight: f64,
        rule: &Rule,
        compute: &Compute,
    ) -> Tensor<1>;
}

/// The mean of tensors by their weights, summed in order. There is none of no tensors.
pub(super) fn weighted_mean(items: impl Iterator<Item = (Tensor<1>, f64)>) -> Option<Tensor<1>> {
    let items: Vec<_> = items.collect();
    let total: f64 = items.iter().map(|(_, weight)| weight).sum();
    items.into_iter().map(|(item, weight)| item.mul_scalar(weight / total)).reduce(Tensor::add)
}
