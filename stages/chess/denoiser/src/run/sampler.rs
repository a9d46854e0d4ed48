//! Draws positions from a trained denoiser. No rule tests or repairs one, and none is left out.

use std::ops::Range;

use arbiter_learn::layers::operations::{scale, softmax};
use arbiter_learn::{Compute, Model, Weights, download};
use arbiter_stage::{StageError, Stream};

use super::layers::{Corrupted, Layers, Logits};
use crate::process::{Guess, Guide, Process, Route, draw};
use crate::{Denoiser, GamePhase, Sample, Sampling, Tokens};

/// The samples that go through the network together on a CPU, where they should fit its cache.
const BLOCK: u64 = 16;
/// The same on a GPU.
const DEVICE_BLOCK: u64 = 256;

/// Sees a block before each step, with its first sample's index, and may stop the sampling.
pub(super) type StepHook<'a> = dyn Fn(u64, &[Vec<u8>]) -> Result<(), StageError> + Sync + 'a;

/// A denoiser, loaded on a device.
pub struct Sampler {
    layers: Box<dyn Layers>,
    process: Process,
    weights: Weights,
    compute: Compute,
    options: Sampling,
    route: Route,
    /// How common the network holds each phase to be, if it is conditioned on one.
    phases: Option<Vec<f32>>,
}

impl Sampler {
    /// Loads `model` on `compute`'s device, to sample as `options` say. Their `count` is not used.
    pub fn new(model: &Model, options: &Sampling, compute: Compute) -> Result<Self, StageError> {
        if let Some(problem) = options.problems().into_iter().next() {
            return Err(StageError::new(problem.message));
        }
        let denoiser = Denoiser::of(model)?;
        let (layers, process) = (denoiser.layers(), denoiser.process());
        let (weights, phases) = compute.run(|| {
            let tensors = &model.checkpoint.tensors;
            let weights = Weights::load(model.tensors(), tensors, compute.device())?;
            let phases = layers.phase_logits(&weights.inference(), 1).map(softmax).map(download);
            Ok((weights, phases.transpose()?))
        })?;
        if phases.is_none() && !options.phases.is_empty() {
            return Err(StageError::new("the model is not conditioned on the phase of the game")
                .with_hint("ask for no phase, or train a `model.denoiser`"));
        }
        let route = options.route(denoiser);
        Ok(Self { layers, process, weights, compute, options: options.clone(), route, phases })
    }

    /// The samples with these indices. Each depends on the seed and its own index alone.
    pub fn draw(&self, indices: Range<u64>) -> Result<Vec<Sample>, StageError> {
        self.draw_with(indices, &|_, _| Ok(()))
    }

    pub(super) fn steps(&self) -> usize {
        self.route.steps
    }

    pub(super) fn draw_with(
        &self,
        indices: Range<u64>,
        hook: &StepHook,
    ) -> Result<Vec<Sample>, StageError> {
        let size = if self.compute.on_cpu() { BLOCK } else { DEVICE_BLOCK };
        let starts = indices.clone().step_by(size as usize);
        let blocks =
            starts.map(|start| start..indices.end.min(start.saturating_add(size))).collect();
        self.compute.map_blocks(blocks, |block| self.draw_block(block, hook))
    }

    fn draw_block(&self, indices: Range<u64>, hook: &StepHook) -> Result<Vec<Sample>, StageError> {
        let (seed, asked) = (self.options.seed, |index| self.options.asked(index));
        let drawn = |index| {
            let shares = self.phases.as_deref().unwrap_or(&[1.0]);
            GamePhase::ALL[draw(shares, &mut Stream::new(seed, "sample's phase", index))]
        };
        let phases: Vec<_> =
            indices.clone().map(|index| asked(index).unwrap_or_else(|| drawn(index))).collect();
        let mut streams: Vec<_> =
            indices.clone().map(|index| Stream::new(seed, "sample", index)).collect();
        let mut guides = self.guides(&phases);
        let mut steered = |sequences: &[Vec<u8>], time| {
            let under = |phase: &dyn Fn(usize) -> GamePhase| {
                let position = |(row, tokens)| Corrupted { tokens, time, phase: phase(row) };
                self.guess(sequences.iter().cloned().enumerate().map(position).collect())
            };
            let Some(guides) = &mut guides else { return under(&|row| phases[row]) };
            let mut guesses = vec![Vec::new(); sequences.len()];
            for phase in GamePhase::ALL {
                guesses.iter_mut().zip(under(&|_| phase)?).for_each(|(all, one)| all.push(one));
            }
            let rows = guides.iter_mut().zip(sequences).zip(guesses);
            Ok(rows.map(|((guide, tokens), guesses)| guide.steer(tokens, guesses)).collect())
        };
        let sequences = self.process.sample(self.route, &mut streams, &mut |sequences, time| {
            hook(indices.start, sequences)?;
            steered(sequences, time).map(|guesses| self.truncated(guesses))
        })?;
        let rows = sequences.iter().zip(indices);
        Ok(rows
            .map(|(tokens, index)| Sample { tokens: whole(tokens), asked: asked(index) })
            .collect())
    }

    /// A guide for each sample, if they were asked for these phases and can be steered.
    fn guides(&self, phases: &[GamePhase]) -> Option<Vec<Guide>> {
        let (shares, strength) = (self.phases.as_deref()?, self.options.guidance);
        let steered = matches!(self.process, Process::Masked(_)) && !self.options.phases.is_empty();
        let guide =
            |&phase: &GamePhase| Guide::new(Tokens::SQUARES, shares, phase as usize, strength);
        (steered && strength > 0.0).then(|| phases.iter().map(guide).collect())
    }

    /// Zeroes the probabilities below `min_probability`. A guide must see them as they were.
    fn truncated(&self, mut guesses: Vec<Guess>) -> Vec<Guess> {
        if let Some(least) = self.options.min_probability {
            let shares = guesses.iter_mut().flatten().flatten();
            shares.filter(|share| f64::from(**share) < least).for_each(|share| *share = 0.0);
        }
        guesses
    }

    fn guess(&self, mut positions: Vec<Corrupted>) -> Result<Vec<Guess>, StageError> {
        let views = Vec::from_iter(positions.iter_mut().map(|it| self.layers.orient(it)));
        let mut guesses = vec![Vec::new(); positions.len()];
        for Logits { places, values, .. } in
            self.layers.logits(&self.weights.inference(), &positions)
        {
            let symbols = values.dims()[1];
            let shares = download(softmax(scale(values, 1.0 / self.options.temperature as f32)))?;
            if shares.iter().any(|share| !share.is_finite()) {
                return Err(
                    StageError::new("the model overflows").with_hint("train it with a lower `lr`")
                );
            }
            for (guess, shares) in guesses.iter_mut().zip(shares.chunks(places.len() * symbols)) {
                guess.extend(shares.chunks(symbols).map(<[f32]>::to_vec));
            }
        }
        Ok(views.into_iter().zip(guesses).map(|(view, guess)| view.guess(guess)).collect())
    }
}

pub(super) fn whole(tokens: &[u8]) -> Tokens {
    Tokens(tokens.try_into().expect("a process keeps a position's length"))
}
