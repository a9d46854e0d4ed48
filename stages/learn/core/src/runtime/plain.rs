//! The optimisers in plain tensor operations, for any device. Nothing here reads a value back.

use burn::tensor::Tensor;

use super::update::{CLIP_EPSILON, Moments, Rule, ShardResult, Updater, zeros};
use crate::{Compute, Weights};

pub(super) struct Plain {
    sums: Vec<Option<Tensor<1>>>,
}

impl Plain {
    pub(super) fn new(weights: &Weights) -> Self {
        Self { sums: vec![None; weights.values.len()] }
    }
}

impl Updater for Plain {
    fn add(&mut self, shares: &mut [ShardResult], weights: &Weights, _: &Compute) {
        for share in shares {
            let slots = self.sums.iter_mut().zip(&mut share.tensors).zip(&weights.declared);
            for ((sum, gradient), _) in slots.filter(|(_, declared)| declared.trained) {
                let gradient = gradient.take().map(|gradient| gradient.mul_scalar(share.weight));
                *sum = sum.take().into_iter().chain(gradient).reduce(Tensor::add);
            }
        }
    }

    fn take_sums(&mut self, weights: &Weights) -> Vec<Tensor<1>> {
        let sums = self.sums.iter_mut().zip(zeros(weights));
        sums.map(|(sum, zero)| sum.take().unwrap_or(zero)).collect()
    }

    fn apply(
        &mut self,
        weights: &mut Weights,
        moments: &mut Moments,
        weight: f64,
        rule: &Rule,
        _: &Compute,
    ) -> Tensor<1> {
        let squares = self.sums.iter().flatten().map(|sum| sum.clone().square().sum());
        let squares = squares.fold(Tensor::zeros([1], &weights.device), Tensor::add);
        let norm = squares.sqrt().div_scalar(weight);
        let kept = match rule.clip {
            Some(clip) => (norm.clone() + CLIP_EPSILON).recip().mul_scalar(clip).clamp_max(1.0),
            None => norm.ones_like(),
        };
        let scale = kept.div_scalar(weight);
        for (at, _) in weights.declared.iter().enumerate().filter(|(_, d)| d.trained) {
            let value = weights.values[at].clone();
            let sum = self.sums[at].take().unwrap_or_else(|| value.zeros_like());
            let mut gradient = sum * scale.clone();
            if rule.coupled_decay != 0.0 {
                gradient = gradient + value.clone() * rule.coupled_decay;
            }
            let (mean, square) = (&mut moments.means[at], &mut moments.squares[at]);
            mean.inplace(|mean| mean * rule.betas[0] + gradient.clone() * rule.complements[0]);
            square.inplace(|old| old * rule.betas[1] + gradient.square() * rule.complements[1]);
            let root = square.clone().sqrt() * rule.root_correction + rule.epsilon;
            let mut direction = mean.clone() * rule.mean_correction / root;
            if rule.decay != 0.0 {
                direction = direction + value.clone() * rule.decay;
            }
            if rule.trusts {
                direction = direction.clone() * trust(value.clone(), direction);
            }
            weights.values[at] = value - direction * rule.lr;
        }
        norm
    }
}

fn trust(value: Tensor<1>, direction: Tensor<1>) -> Tensor<1> {
    let (value, direction) = (value.square().sum().sqrt(), direction.square().sum().sqrt());
    let undefined = value.clone().min_pair(direction.clone()).equal_scalar(0.0_f32);
    value.mask_fill(undefined.clone(), 1.0) / direction.mask_fill(undefined, 1.0)
}
