//! The training loop: steps, validation, checkpoints, snapshots and the log.

use std::fs;
use std::path::Path;

use arbiter_artifacts::checkpoint::{Checkpoint, Header};
use arbiter_stage::{Context, StageError};

use super::feed::{Feed, Source};
use super::snapshot::Snapshot;
use crate::train::log::{Log, still_untrained, weights_digest};
use crate::train::options::kept_port;
use crate::{Compute, Network, Train, Trainer};

/// Does for any network what the kind `train` does: starts from `start`, reads the ports `data` and
/// `validation`, and writes the outputs that `options` declares.
pub fn fit<N: Network>(
    network: &N,
    start: Checkpoint,
    options: &Train,
    context: &Context,
) -> Result<(), StageError> {
    let data = Source::open(network, context.input("data")?, "data")?;
    let budget = options.budget(data.rows)?;
    let compute = Compute::new(&context.device, context.cores)?;
    let devices = compute.devices().len();
    if options.shards < devices {
        let used = format!("{} of {devices}; raise `shards` to use all", options.shards);
        context.monitor.note("devices_used", &used);
    }
    compute.run(|| {
        let validation = context.optional("validation");
        let validation = validation.map(|path| Validation::open(network, path, options, &compute));
        let Checkpoint { header, tensors } = start;
        let mut training = Training {
            trainer: Trainer::new(network, &tensors, options, budget, &compute)?,
            validation: validation.transpose()?,
            header,
            options,
            context,
            budget,
            rows: data.rows,
            parts: network.parts(),
            told: 0,
        };
        drop(tensors);
        let done = training.resume()?;
        std::thread::scope(|scope| {
            let mut feed = Feed::new(&data, options, &compute, scope);
            (done + 1..=budget).try_for_each(|step| training.advance(step, &feed.examples(step)?))
        })?;
        let parts = network.parts().iter().map(|part| (*part).to_owned()).collect();
        let log = Log::new(parts, training.trainer.records()?.to_vec(), context.lineage);
        log.write(context.output("log")?)
    })
}

struct Training<'a, N: Network> {
    trainer: Trainer<'a, N>,
    validation: Option<Validation<'a, N>>,
    /// The header of the checkpoint that training started from.
    header: Header,
    options: &'a Train,
    context: &'a Context,
    budget: u64,
    rows: usize,
    parts: &'static [&'static str],
    /// The steps whose figures the monitor has heard.
    told: usize,
}

impl<N: Network> Training<'_, N> {
    fn advance(&mut self, step: u64, examples: &[&N::Example]) -> Result<(), StageError> {
        self.trainer.step(examples)?;
        let index = step as usize - 1;
        if let Some(validation) = &self.validation
            && self.options.validates_at(step, self.budget, self.rows)
        {
            let loss = validation.score(&self.trainer)?;
            self.trainer.records()?[index].validation_loss = Some(loss);
            if !loss.is_finite() {
                let message = format!("the validation loss is {loss} at step {step}");
                return Err(StageError::new(message).with_hint("lower `lr`"));
            }
        }
        for port in self.options.checkpoints_at(step, self.budget) {
            let (tensors, lineage) = (self.trainer.tensors()?, self.context.lineage);
            self.trainer.records()?[index].weights = Some(weights_digest(&tensors));
            let step = self.header.step.saturating_add(step);
            let untrained =
                still_untrained(&self.header.untrained, self.parts, self.trainer.records()?);
            let header = Header { lineage, step, untrained, ..self.header.clone() };
            Checkpoint { header, tensors }.write(self.context.output(&port)?)?;
        }
        self.tell_figures();
        let outcome = self.context.advance(step, self.budget);
        if step == self.budget {
            return Ok(());
        }
        if let Some(snapshots) = &self.context.snapshots
            && (outcome.is_err() || snapshots.due())
        {
            let saved = snapshots.save(&self.snapshot(step)?.to_bytes());
            saved.map_err(|error| StageError::from(error).at("cannot save a snapshot"))?;
        }
        outcome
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

    fn kept_files(&self, done: u64) -> Result<Vec<&Path>, StageError> {
        let kept = self.options.keep.iter().filter(|step| **step <= done);
        kept.map(|step| self.context.output(&kept_port(*step))).collect()
    }

    fn snapshot(&mut self, done: u64) -> Result<Snapshot, StageError> {
        let kept = self.kept_files(done)?.into_iter().map(fs::read).collect::<Result<_, _>>()?;
        let records = self.trainer.records()?.to_vec();
        Ok(Snapshot { records, values: self.trainer.save()?, kept })
    }

    /// Takes up the last snapshot, if there is one that fits, and returns the steps that it holds.
    fn resume(&mut self) -> Result<u64, StageError> {
        let bytes = self.context.snapshots.as_ref().and_then(|snapshots| snapshots.load());
        let Some(snapshot) = bytes.and_then(|bytes| Snapshot::from_bytes(&bytes)) else {
            return Ok(0);
        };
        let done = snapshot.records.len() as u64;
        let fits = done < self.budget && self.kept_files(done)?.len() == snapshot.kept.len();
        if !fits || !self.trainer.restore(snapshot.values, snapshot.records) {
            return Ok(0);
        }
        for (path, file) in self.kept_files(done)?.into_iter().zip(snapshot.kept) {
            fs::write(path, file)?;
        }
        self.context.monitor.note("resumed_from_step", &done.to_string());
        Ok(done)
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
