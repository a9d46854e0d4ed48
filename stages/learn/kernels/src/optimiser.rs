//! The formulas of Adam, AdamW and LAMB.

use crate::vector::Scalar;
use crate::wide::Wide;

/// A tensor's squares are summed in spans of this many values.
pub const SPAN: usize = 1 << 14;
/// The lanes of a span's sum. As [`Wide`] numbers, those 16 apart are joined, then those 8 apart and
/// so on. The squares left over are added last.
pub const LANES: usize = 32;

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
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub lr: f32,
    pub betas: [f32; 2],
    /// `1 - betas`, rounded once.
    pub complements: [f32; 2],
    pub mean_correction: f32,
    pub root_correction: f32,
    pub epsilon: f32,
    pub coupled_decay: f32,
    pub decay: f32,
    /// The largest norm of the gradient, which may be infinite.
    pub clip: f32,
    /// Whether it is LAMB.
    pub trusts: bool,
}

impl Rule {
    /// What [`Self::advance`] needs, in the order that its WGSL takes.
    #[inline(always)]
    pub fn constants(&self) -> [f32; 9] {
        let Self { betas: [beta_1, beta_2], complements: [rest_1, rest_2], .. } = *self;
        let Self { mean_correction, root_correction, epsilon, coupled_decay, decay, .. } = *self;
        [
            beta_1,
            beta_2,
            rest_1,
            rest_2,
            mean_correction,
            root_correction,
            epsilon,
            coupled_decay,
            decay,
        ]
    }

    /// From a value, its summed gradient and its two moments: the next moments, and the direction.
    #[inline(always)]
    pub fn advance(&self, cell: [f32; 4], scale: f32) -> [f32; 3] {
        advanced(cell, scale, self.constants())
    }

    /// From the squares of gradients that were summed with a total `weight`: the mean gradient's
    /// norm, and the factor that makes the sums the clipped mean.
    pub fn norm_and_scale(&self, squares: Wide, weight: f64) -> [f32; 2] {
        clipped(squares, Wide::nearest(weight), self.clip)
    }

    /// LAMB's learning rate, from the squares of a tensor's values and of its direction.
    pub fn trusted_rate(&self, [values, direction]: [Wide; 2]) -> f32 {
        self.lr * trust(values, direction)
    }
}

#[inline(always)]
pub(crate) fn advanced<S: Scalar>(cell: [S; 4], scale: S, constants: [S; 9]) -> [S; 3] {
    let [value, sum, mean, square] = cell;
    let [beta_1, beta_2, rest_1, rest_2, for_mean, for_root, epsilon, coupled, decay] = constants;
    let gradient = sum * scale + value * coupled;
    let mean = unless_tiny(mean * beta_1 + gradient * rest_1);
    let square = unless_tiny(square * beta_2 + gradient * gradient * rest_2);
    [mean, square, mean * for_mean / (square.root() * for_root + epsilon) + value * decay]
}

/// The moments of a weight that rarely has a gradient decay for ever. This ends that well above the
/// subnormal numbers.
#[inline(always)]
fn unless_tiny<S: Scalar>(moment: S) -> S {
    S::splat(-1e-30).if_less(moment.minus_magnitude(), S::zero(), moment)
}

pub(crate) fn clipped<S: Scalar>(squares: Wide<S>, weight: Wide<S>, clip: S) -> [S; 2] {
    let (norm, one) = ((squares.root() / weight).high, S::splat(1.0));
    // PyTorch adds the same before it divides.
    let kept = clip / (norm + S::splat(1e-6));
    [norm, (Wide::of(kept.if_less(one, kept, one)) / weight).high]
}

pub(crate) fn trust<S: Scalar>(values: Wide<S>, direction: Wide<S>) -> S {
    let if_positive = |squares: Wide<S>, then| S::zero().if_less(squares.high, then, S::splat(1.0));
    if_positive(values, if_positive(direction, (values.root() / direction.root()).high))
}
