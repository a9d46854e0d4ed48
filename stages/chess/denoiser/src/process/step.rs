//! What a step of either sampler is given, and how it draws.

use arbiter_stage::{StageError, Stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// For each place of a sequence, the probability of each symbol as the clean token there.
pub type Guess = Vec<Vec<f32>>;

/// Gives a guess for each corrupted sequence. It is told their timestep, which is 0 under masking.
pub type Denoise<'a> = dyn FnMut(&[Vec<u8>], usize) -> Result<Vec<Guess>, StageError> + 'a;

/// How a sampler goes from noise to a sample.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    /// How often the denoiser is asked; at least once.
    pub steps: usize,
    /// Whether the last step takes the likeliest symbols rather than drawing them. Under masking
    /// that holds for the very last token alone.
    pub greedy_end: bool,
    /// Under masking, how many tokens a revision hides again; at least one.
    pub remask: usize,
    /// Under masking, a token that is hidden again comes back unchanged unless the denoiser gives
    /// it a probability below this. With none, it is always drawn afresh.
    pub doubt: Option<f64>,
    /// Under uniform noise, how a guess becomes a step.
    pub posterior: Posterior,
}

impl Route {
    /// Whether a token that was hidden again comes back, if it now has this probability.
    pub(super) fn keeps(&self, probability: f32) -> bool {
        self.doubt.is_some_and(|doubt| f64::from(probability) >= doubt)
    }
}

/// A place in `weights`, drawn in proportion to them.
pub fn draw<W: Copy + Into<f64>>(weights: &[W], stream: &mut Stream) -> usize {
    let mut left = stream.uniform() * weights.iter().map(|&weight| weight.into()).sum::<f64>();
    let reached = weights.iter().position(|&weight| {
        left -= weight.into();
        left < 0.0
    });
    reached.unwrap_or_else(|| likeliest(weights))
}

/// The first place of the greatest weight.
fn likeliest<W: Copy + Into<f64>>(weights: &[W]) -> usize {
    let better = |best: usize, at: usize| weights[at].into() > weights[best].into();
    (0..weights.len()).fold(0, |best, at| if better(best, at) { at } else { best })
}

pub(super) fn choose<W: Copy + Into<f64>>(weights: &[W], greedy: bool, stream: &mut Stream) -> u8 {
    (if greedy { likeliest(weights) } else { draw(weights, stream) }) as u8
}

/// How a guess at a clean token becomes a step back in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Posterior {
    /// D3PM's own form, which weighs the guess by how well it explains the corrupted token. A
    /// denoiser trained by cross-entropy has done that already, so this form favours what is there.
    D3pm,
    /// The mean, under the guess, of the true posteriors. It is exact for a perfect denoiser.
    Mixture,
}
