//! How sequences of tokens are corrupted, and how a denoiser turns noise back into them.
//!
//! Nothing here knows chess or a network: a denoiser is any function from corrupted sequences to
//! guesses at the clean ones. Each sequence has a random stream of its own, so a sample does not
//! depend on which others are drawn with it.

mod guide;
mod masked;
mod step;
mod uniform;

use arbiter_stage::{StageError, Stream};
pub use guide::Guide;
pub use masked::{MASK, Masked};
pub use step::{Denoise, Guess, Posterior, Route, draw};
pub use uniform::{Reverse, Uniform};

/// The most timesteps of a process, and the most steps of a sampler.
pub(crate) const MOST_STEPS: usize = 10_000;

/// A way of corrupting sequences.
#[derive(Clone, Debug)]
pub enum Process {
    /// Tokens are hidden.
    Masked(Masked),
    /// Tokens are replaced at random.
    Uniform(Uniform),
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
