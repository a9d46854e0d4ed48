//! The training loop: steps, validation, checkpoints, snapshots and the log.

use std::path::Path;

use arbiter_artifacts::checkpoint::{Checkpoint, Header};
use arbiter_stage::{Context, Segment, StageError};

use super::feed::{Feed, Source};
use super::snapshot::Keeper;
use crate::train::log::{Log, Record, still_untrained, weights_digest};
use crate::train::options::{Saved, state_port};
use crate::train::state::{self, State};
use crate::{Compute, Declared, Network, Train, Trainer};

/// Does for any network what the kind `train` does: starts from `start`, reads the ports `data` and
/// `validation`, and writes the outputs that `options` declares. Given a
/// [segment](Context::segment), it takes only that segment's steps.
pub fn fit<N: Network>(
    network: &N,
    start: Checkpoint,
    options: &Train,
    context: &Context,
) -> Result<(), StageError> {
    if options.must_be_exact && !N::EXACT {
        return Err(StageError::new("the model's family is `EXACT`, but its network is not")
            .with_hint("set `Network::EXACT` too, or leave out `Architecture::EXACT`"));
    }
    let data = Source::open(network, context.input("data")?, "data")?;
    let (budget, declared) = (options.budget(data.rows)?, network.tensors());
    if options.segments.is_some() {
        state::check_size(&declared)?;
    }
    let compute = Compute::new(&context.device, context.cores)?;
    let devices = compute.devices().len();
    if options.shards < devices {
        let used = format!("{} of {devices}; raise `shards` to use all", options.shards);
        context.monitor.note("devices_used", &used);
    }
    let saved = options.saved(budget);
    let outputs = saved.iter().map(|it| Ok((it.step, context.output(&it.port)?)));
    let outputs = outputs.collect::<Result<_, StageError>>()?;
    compute.run(|| {
        let validation = context.optional("validation");
        let validation = validation.map(|path| Validation::open(network, path, options, &compute));
        let Checkpoint { header, tensors } = start;
        let mut training = Training {
            trainer: Trainer::new(network, &tensors, options, budget, &compute)?,
            data: &data,
            validation: validation.transpose()?,
            keeper: context.snapshots.as_ref().map(|snapshots| Keeper::new(snapshots, outputs)),
            header,
            options,
            context,
            compute: &compute,
            declared: &declared,
            saved: &saved,
            budget,
            parts: network.parts(),
            told: 0,
        };
        drop(tensors);
        let records = match &context.segment {
            Some(segment) => training.replay(segment)?,
            None => training.finish()?,
        };
        let parts = network.parts().iter().map(|part| (*part).to_owned()).collect();
        Log::new(parts, records, context.lineage).write(context.output("log")?)
    })
}

struct Training<'a, N: Network> {
    trainer: Trainer<'a, N>,
    data: &'a Source<'a, N>,
    validation: Option<Validation<'a, N>>,
    keeper: Option<Keeper<'a>>,
    /// The header of the checkpoint that training started from.
    header: Header,
    options: &'a Train,
    context: &'a Context,
    compute: &'a Compute,
    declared: &'a [Declared],
    saved: &'a [Saved],
    budget: u64,
    parts: &'static [&'static str],
    /// The steps whose figures the monitor has heard.
    told: usize,
}

impl<N: Network> Training<'_, N> {
    /// Takes `steps` steps from `state`, or else from the first weights and moments of zero. Gives
    /// the records of all steps up to there.
    fn run(&mut self, state: Option<State>, steps: u64) -> Result<Vec<Record>, StageError> {
        let done = state.as_ref().map_or(0, |state| state.records.len() as u64);
        if state.is_some_and(|State { records, values }| !self.trainer.restore(values, records)) {
            return Err(StageError::new("the state to start from is of another model"));
        }
        std::thread::scope(|scope| {
            let mut feed = Feed::new(self.data, self.options, self.compute, scope);
            (done + 1..=done + steps).try_for_each(|step| self.advance(step, &feed.examples(step)?))
        })?;
        Ok(self.trainer.records()?.to_vec())
    }

    /// Trains to the end, from the last snapshot if there is one that fits.
    fn finish(&mut self) -> Result<Vec<Record>, StageError> {
        let sizes: Vec<_> = self.declared.iter().map(Declared::size).collect();
        let fits = |state: &State| {
            (state.records.len() as u64) < self.budget
                && state.values.iter().map(Vec::len).eq(sizes.repeat(3))
        };
        let state = self.keeper.as_mut().map_or(Ok(None), |keeper| keeper.load(fits))?;
        let done = state.as_ref().map_or(0, |state| state.records.len() as u64);
        if done > 0 {
            self.context.monitor.note("resumed_from_step", &done.to_string());
        }
        self.run(state, self.budget - done)
    }

    /// Takes one segment's steps again, and gives the recorded log with those replaced. The first
    /// segment starts from the port `model`, so no published file has a say in where training began.
    fn replay(&mut self, segment: &Segment) -> Result<Vec<Record>, StageError> {
        let steps = self.options.segment(segment.number, self.budget);
        let Log { parts, mut records, .. } = Log::read(segment.recorded("log")?)?;
        if steps.is_empty() || parts != self.parts || records.len() as u64 != self.budget {
            return Err(StageError::new("the recorded log has no such segment of this training"));
        }
        let later = records.split_off(steps.end as usize);
        records.truncate(steps.start as usize);
        let mut state = None;
        if segment.number > 1 {
            let file = Checkpoint::read(segment.recorded(&state_port(segment.number - 1))?)?;
            state = Some(State::published(self.declared, file.tensors, records)?);
        }
        self.told = steps.start as usize;
        let mut records = self.run(state, steps.end - steps.start)?;
        records.extend(later);
        Ok(records)
    }

    fn advance(&mut self, step: u64, examples: &[&N::Example]) -> Result<(), StageError> {
        self.trainer.step(examples)?;
        if let Some(validation) = &self.validation
            && self.options.validates_at(step, self.budget, self.data.rows)
        {
            let loss = validation.score(&self.trainer)?;
            self.trainer.records()?[step as usize - 1].validation_loss = Some(loss);
            if !loss.is_finite() {
                let message = format!("the validation loss is {loss} at step {step}");
                return Err(StageError::new(message).with_hint("lower `lr`"));
            }
        }
        Saved::at(self.saved, step).iter().try_for_each(|saved| self.write(saved))?;
        self.tell_figures();
        let outcome = self.context.advance(step, self.budget);
        if step == self.budget {
            return Ok(());
        }
        if let Some(keeper) = &mut self.keeper
            && (outcome.is_err() || keeper.is_due())
        {
            let records = self.trainer.records()?.to_vec();
            let saved = keeper.save(&State { records, values: self.trainer.save()? });
            saved.map_err(|error| StageError::from(error).at("cannot save a snapshot"))?;
        }
        outcome
    }

    /// Writes a checkpoint or a state, and names its weights in the log.
    fn write(&mut self, &Saved { step, ref port, is_state }: &Saved) -> Result<(), StageError> {
        let mut tensors = self.trainer.tensors()?;
        self.trainer.records()?[step as usize - 1].weights = Some(weights_digest(&tensors));
        if is_state {
            tensors = state::to_tensors(self.declared, self.trainer.save()?);
        }
        let untrained =
            still_untrained(&self.header.untrained, self.parts, self.trainer.records()?);
        let (lineage, step) = (self.context.lineage, self.header.step.saturating_add(step));
        let header = Header { lineage, step, untrained, ..self.header.clone() };
        Ok(Checkpoint { header, tensors }.write(self.context.output(port)?)?)
    }

    /// A GPU's figures come some steps late, but all have come once a checkpoint is written.
    fn tell_figures(&mut self) {
        for record in &self.trainer.records_read()[self.told..] {
            let parts = self.parts.iter().zip(&record.parts);
            let mut figures = vec![("loss", f64::from(record.loss))];
            figures.extend(parts.map(|(name, part)| (*name, f64::from(*part))));
            figures.extend([("lr", record.lr), ("grad_norm", record.grad_norm.into())]);
            figures.extend(record.validation_loss.map(|loss| ("validation_loss", loss.into())));
            self.context.monitor.figures(record.step, &figures);
            self.told += 1;
        }
    }
}

/// The validation rows: in memory if `shuffle_rows` allows, and otherwise read at each scoring.
struct Validation<'a, N: Network> {
    source: Source<'a, N>,
    first_part: Vec<N::Example>,
    part_rows: usize,
    compute: &'a Compute,
}

impl<'a, N: Network> Validation<'a, N> {
    fn open(
        network: &'a N,
        path: &'a Path,
        options: &Train,
        compute: &'a Compute,
    ) -> Result<Self, StageError> {
        let source = Source::open(network, path, "validation")?;
        if source.rows == 0 {
            return Err(StageError::new("`validation` has no rows"));
        }
        let mut all =
            Self { source, first_part: Vec::new(), part_rows: options.shuffle_rows, compute };
        all.first_part = all.read(0)?;
        Ok(all)
    }

    fn read(&self, part: usize) -> Result<Vec<N::Example>, StageError> {
        let rows = part * self.part_rows..self.source.rows.min((part + 1) * self.part_rows);
        self.source.decode(&[rows], Some(self.compute))
    }

    fn score(&self, trainer: &Trainer<N>) -> Result<f32, StageError> {
        let (mut sum, mut weight) = trainer.score(&Vec::from_iter(&self.first_part), 0)?;
        for part in 1..self.source.rows.div_ceil(self.part_rows) {
            let scored = trainer.score(&Vec::from_iter(&self.read(part)?), part)?;
            (sum, weight) = (sum + scored.0, weight + scored.1);
        }
        Ok((sum / weight) as f32)
    }
}
