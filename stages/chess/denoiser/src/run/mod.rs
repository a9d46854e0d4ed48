//! What needs burn: a denoiser's passes, its loss and its sampler.

mod board;
mod inputs;
mod layers;
mod loss;
mod potentials;
mod sampler;
mod transformer;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_artifacts::table::{Table, column};
use arbiter_learn::{Compute, Model, Runnable, Train, fit};
use arbiter_stage::{Context, StageError};
pub use sampler::Sampler;

use crate::denoiser::no_predictions;
use crate::sampling::moments;
use crate::{Denoiser, Sample, Sampling};

impl Runnable for Denoiser {
    fn train(
        &self,
        start: Checkpoint,
        options: &Train,
        context: &Context,
    ) -> Result<(), StageError> {
        fit(&self.network(), start, options, context)
    }

    fn predict(&self, _: &Model, _: &Context) -> Result<(), StageError> {
        Err(no_predictions())
    }
}

/// Runs the kind `sample`.
pub(crate) fn write_samples(options: &Sampling, context: &Context) -> Result<(), StageError> {
    let compute = Compute::new(&context.device, context.cores)?;
    let sampler = Sampler::new(&Denoiser::on_port(context)?, options, compute)?;
    let (done, total) = (AtomicU64::new(0), options.count as u64 * sampler.steps() as u64);
    let states = Mutex::new(Vec::new());
    let samples = sampler.draw_with(0..options.count as u64, &|first, block| {
        if first == 0 {
            let state = sampler::whole(&block[0]);
            states.lock().unwrap_or_else(PoisonError::into_inner).push(state);
        }
        context.advance(done.fetch_add(block.len() as u64, Ordering::Relaxed), total)
    })?;
    Sample::to_table(&samples)?.write(context.output("samples")?)?;

    let mut states = states.into_inner().unwrap_or_else(PoisonError::into_inner);
    states.push(samples[0].tokens);
    let moments = moments(sampler.steps());
    let fens = column(moments.iter().map(|&step| states[step as usize].fen()));
    Ok(Table::new([("step", column(moments)), ("fen", fens)])?.write(context.output("strip")?)?)
}
