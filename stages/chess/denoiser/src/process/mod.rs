//! How sequences of tokens are corrupted, and how a denoiser turns noise back into them.
//!
//! Nothing here knows chess or a network: a denoiser is any function from corrupted sequences to
//! guesses at the clean ones. Each sequence has a random stream of its own, so a sample does not
//! depend on which others are drawn with it.

mod guide;
mod masked;
mod uniform;

use arbiter_stage::{StageError, Stream};
pub use guide::Guide;
pub use masked::{MASK, Masked};
pub use uniform::{Posterior, Reverse, Uniform};

/// The most timesteps of a process, and the most steps of a sampler.
pub(crate) const MOST_STEPS: usize = 10_000;
/// For each place of a sequence, the probability of each symbol as the clean token there.
pub type Guess = Vec<Vec<f32>>;

/// Gives a guess for each corrupted sequence. It is told their timestep, which is 0 under masking.
pub type Denoise<'a> = dyn FnMut(&[Vec<u8>], usize) -> Result<Vec<Guess>, StageError> + 'a;

/// A way of corrupting sequences.
#[derive(Clone, Debug)]
pub enum Process {
    /// Tokens are hidden.
    Masked(Masked),
    /// Tokens are replaced at random.
    Uniform(Uniform),
}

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
    /// Under uniform noise, how a guess becomes a step.
    pub posterior: Posterior,
}

impl Process {
    /// The steps of the plain sampler: one for each token, or one for each timestep.
    pub fn natural_steps(&self) -> usize {
        match self {
            Self::Masked(masked) => masked.length(),
            Self::Uniform(uniform) => uniform.timesteps(),
        }
    }

    /// One sample for each stream.
    pub fn sample(
        &self,
        route: Route,
        streams: &mut [Stream],
        denoise: &mut Denoise,
    ) -> Result<Vec<Vec<u8>>, StageError> {
        match self {
            Self::Masked(masked) => masked.sample(route, streams, denoise),
            Self::Uniform(uniform) => uniform.sample(route, streams, denoise),
        }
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

fn choose<W: Copy + Into<f64>>(weights: &[W], greedy: bool, stream: &mut Stream) -> u8 {
    (if greedy { likeliest(weights) } else { draw(weights, stream) }) as u8
}
