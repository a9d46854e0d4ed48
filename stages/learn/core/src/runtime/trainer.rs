//! One optimiser step: shards forward and backward, their merge, and the update.

use arbiter_stage::StageError;
use burn::tensor::Tensor;

use super::network::{Noise, download, upload};
use super::transfer::{ShardTransfer, replicas};
use super::update::{Moments, ShardResult, rule, weighted_mean};
use crate::backend::buffer::Buffer;
use crate::backend::operations::Optimiser;
use crate::layers::operations::ledger::OpenLedger;
use crate::layers::operations::node;
use crate::train::log::Record;
use crate::{Compute, Loss, Network, Pass, Tensors, Train, Weights};

/// How many steps a GPU may run before their losses are read back.
const STEPS_BETWEEN_READS: usize = 32;

/// A step whose figures are still on the device.
struct Unread {
    step: u64,
    /// The loss, its parts, and the gradient's norm.
    figures: Tensor<1>,
}

/// A model in training. [`fit`](super::fit) feeds it from a table; a benchmark can feed it itself,
/// best from inside [`Compute::run`].
pub struct Trainer<'a, N: Network> {
    network: &'a N,
    options: &'a Train,
    compute: &'a Compute,
    budget: u64,
    step: u64,
    weights: Weights,
    moments: Moments,
    optimiser: Box<dyn Optimiser>,
    /// Whether the CPU is to take the next step too, and must get the same bits.
    needs_check: bool,
    steps_between_reads: usize,
    unread: Vec<Unread>,
    records: Vec<Record>,
}

impl<'a, N: Network> Trainer<'a, N> {
    /// Starts from `tensors`, with a schedule that lasts `budget` steps.
    pub fn new(
        network: &'a N,
        tensors: &Tensors,
        options: &'a Train,
        budget: u64,
        compute: &'a Compute,
    ) -> Result<Self, StageError> {
        let weights = Weights::load(network.tensors(), tensors, compute.device())?;
        let sizes = weights.declared.iter().map(|it| if it.trained { it.size() } else { 0 });
        let optimiser = crate::backend::of(compute.device()).optimiser(sizes.collect());
        let (moments, unread, records) = (Moments::zeros(&weights), Vec::new(), Vec::new());
        Ok(Self {
            network,
            options,
            compute,
            budget,
            step: 0,
            weights,
            moments,
            optimiser,
            needs_check: N::EXACT && !compute.on_cpu(),
            steps_between_reads: if compute.on_cpu() { 1 } else { STEPS_BETWEEN_READS },
            unread,
            records,
        })
    }

    /// Takes one step on `examples`, a `batch` at a time.
    ///
    /// A loss or a gradient that is not finite is an error that names its step. On a GPU that
    /// error may come from a later call, or from [`Trainer::records`].
    pub fn step(&mut self, examples: &[&N::Example]) -> Result<(), StageError> {
        match std::mem::take(&mut self.needs_check) {
            true => self.checked_step(examples),
            false => self.advance(examples),
        }
    }

    /// A GPU's results are stored under the CPU's keys, so it first shows that it earns them.
    fn checked_step(&mut self, examples: &[&N::Example]) -> Result<(), StageError> {
        let cpu = Compute::new("cpu", self.compute.pools().len())?;
        let mut twin =
            Trainer::new(self.network, &self.tensors()?, self.options, self.budget, &cpu)?;
        twin.restore(self.save()?, self.records.clone());
        self.advance(examples)?;
        self.read_back()?;
        cpu.run(|| twin.advance(examples))?;
        let bits = |lists: Vec<Vec<f32>>| lists.into_iter().flatten().map(f32::to_bits);
        if self.records == twin.records && bits(self.save()?).eq(bits(twin.save()?)) {
            return Ok(());
        }
        Err(StageError::new(format!(
            "the device and the CPU get other bits for step {}",
            self.step
        ))
        .with_hint("update the device's driver, or use `--device cpu`"))
    }

    fn advance(&mut self, examples: &[&N::Example]) -> Result<(), StageError> {
        let (shares, weight) = self.accumulate(examples)?;
        self.step += 1;
        let rule = rule(self.options, self.step, self.budget);
        let Moments { means, squares } = &mut self.moments;
        let mut lists = [&mut self.weights.values, means, squares];
        // Taking the tensors out leaves each buffer with one owner, so it is changed in place.
        let mut buffers = lists.each_mut().map(|list| list.drain(..).map(Buffer::of).collect());
        let norm =
            self.optimiser.apply(&mut buffers, weight, &rule, self.compute.pools()).into_flat();
        for (list, buffers) in lists.into_iter().zip(buffers) {
            list.extend(buffers.into_iter().map(Buffer::into_flat));
        }
        for (position, value) in self.weights.values.iter_mut().enumerate() {
            let proposals = shares.iter().map(|share| (&share.tensors[position], share.weight));
            let proposals = proposals.filter_map(|(value, weight)| Some((value.clone()?, weight)));
            if let Some(mean) = weighted_mean(proposals) {
                *value = mean;
            }
        }
        let losses = weighted_mean(shares.into_iter().map(|share| (share.losses, share.weight)));
        let figures = Tensor::cat(losses.into_iter().chain([norm]).collect(), 0);
        self.unread.push(Unread { step: self.step, figures });
        if self.unread.len() >= self.steps_between_reads {
            self.read_back()?;
        }
        Ok(())
    }

    /// The gradient that a step on `examples` would see before clipping. Nothing changes.
    pub fn gradients(&mut self, examples: &[&N::Example]) -> Result<Tensors, StageError> {
        let (_, weight) = self.accumulate(examples)?;
        let sums = Vec::from_iter(self.optimiser.take_sums().into_iter().map(Buffer::into_flat));
        let mut gradients = self.weights.download(&sums)?;
        gradients.values_mut().flat_map(|it| &mut it.values).for_each(|sum| *sum /= weight as f32);
        for state in self.weights.declared.iter().filter(|declared| !declared.trained) {
            gradients.remove(&state.path);
        }
        Ok(gradients)
    }

    /// The weights and the state as they are now.
    pub fn tensors(&self) -> Result<Tensors, StageError> {
        self.weights.download(&self.weights.values)
    }

    /// The figures of every step so far. This waits for the device.
    pub fn records(&mut self) -> Result<&mut [Record], StageError> {
        self.read_back()?;
        Ok(&mut self.records)
    }

    /// The figures of the steps that have been read back. This does not wait.
    pub(super) fn records_read(&self) -> &[Record] {
        &self.records
    }

    /// The loss summed over `examples`, and the weight to divide it by. Nothing changes. Noise
    /// depends on `part` and not on the step, so that one step's figure compares with another's.
    pub(super) fn score(
        &self,
        examples: &[&N::Example],
        part: usize,
    ) -> Result<(f64, f64), StageError> {
        let (network, weights, seed) = (self.network, &self.weights, self.options.seed);
        let pieces = examples.chunks(self.options.batch.div_ceil(self.options.shards));
        let losses = self.compute.map_on_device(pieces.enumerate().collect(), |(piece, rows)| {
            let noise = Noise { seed, step: u64::MAX - part as u64, shard: piece };
            let loss = network.loss(&Pass::new(weights, noise, false), rows);
            (loss.total, loss.weight)
        });
        let (totals, weights): (Vec<_>, Vec<f64>) =
            losses.into_iter().filter(|(_, weight)| *weight > 0.0).unzip();
        if totals.is_empty() {
            return Ok((0.0, 0.0));
        }
        let totals = download(Tensor::cat(totals, 0))?.into_iter().zip(&weights);
        Ok((totals.map(|(total, weight)| f64::from(total) * weight).sum(), weights.iter().sum()))
    }

    /// Everything that later steps depend on, apart from the records, as lists of values.
    pub(super) fn save(&self) -> Result<Vec<Vec<f32>>, StageError> {
        let Moments { means, squares } = &self.moments;
        self.weights.values.iter().chain(means).chain(squares).cloned().map(download).collect()
    }

    /// Continues from what [`Trainer::save`] gave after the last of `records`, if it fits.
    pub(super) fn restore(&mut self, saved: Vec<Vec<f32>>, records: Vec<Record>) -> bool {
        let Moments { means, squares } = &mut self.moments;
        let slots: Vec<_> = self.weights.values.iter_mut().chain(means).chain(squares).collect();
        let fits = slots.iter().map(|slot| slot.dims()[0]).eq(saved.iter().map(Vec::len));
        if fits {
            for (slot, values) in slots.into_iter().zip(saved) {
                *slot = upload(values, self.compute.device());
            }
            self.step = records.len() as u64;
            self.records = records;
        }
        fits
    }

    /// Hands every shard's gradients to the optimiser, and returns what is left of the shares with
    /// their total weight.
    fn accumulate(
        &mut self,
        examples: &[&N::Example],
    ) -> Result<(Vec<ShardResult>, f64), StageError> {
        let (network, weights, step) = (self.network, &self.weights, self.step + 1);
        let (seed, shards) = (self.options.seed, self.options.shards.max(1));
        let replicas = replicas(weights, self.compute, shards)?;
        let mut all = Vec::new();
        for (index, batch) in examples.chunks(self.options.batch.max(1)).enumerate() {
            let edge = |shard: usize| shard * batch.len() / shards;
            let pieces =
                (0..shards).map(|at| (index * shards + at, &batch[edge(at)..edge(at + 1)]));
            let pieces = pieces.filter(|(_, rows)| !rows.is_empty()).collect();
            let shares = self.compute.distribute(pieces, |device, (shard, rows)| {
                let weights = device.checked_sub(1).map_or(weights, |other| &replicas[other]);
                let ledger = N::EXACT.then(OpenLedger::new);
                let pass = Pass::new(weights, Noise { seed, step, shard }, true);
                let Loss { total, parts, weight } = network.loss(&pass, rows);
                // A mean over nothing is undefined, and must not spoil the other shards.
                (weight > 0.0).then(|| {
                    if ledger.as_ref().is_some_and(|ledger| !ledger.accounts_for(node(&total))) {
                        return Err(inexact());
                    }
                    let tensors = pass.backward(&total);
                    let losses = [total].into_iter().chain(parts).map(Tensor::without_autodiff);
                    let losses = Tensor::cat(losses.collect(), 0);
                    ShardTransfer::send(ShardResult { tensors, losses, weight }, device)
                })
            });
            let shares =
                shares.into_iter().flatten().map(|sent| Ok(sent?.receive(&weights.device)));
            let mut shares = shares.collect::<Result<Vec<ShardResult>, StageError>>()?;
            let gradients = weights.declared.iter().enumerate().map(|(position, declared)| {
                let shares = shares.iter_mut().filter(|_| declared.trained);
                let taken = shares.filter_map(|it| Some((it.tensors[position].take()?, it.weight)));
                taken.map(|(gradient, weight)| (Buffer::of(gradient), weight as f32)).collect()
            });
            self.optimiser.add(gradients.collect(), self.compute.pools());
            all.append(&mut shares);
        }
        if all.is_empty() {
            return Err(StageError::new(format!("step {step} has nothing to learn from"))
                .with_hint("raise `batch`"));
        }
        let weight = all.iter().map(|share| share.weight).sum();
        Ok((all, weight))
    }

    fn read_back(&mut self) -> Result<(), StageError> {
        if self.unread.is_empty() {
            return Ok(());
        }
        let unread = std::mem::take(&mut self.unread).into_iter();
        let (steps, figures): (Vec<_>, Vec<_>) = unread.map(|u| (u.step, u.figures)).unzip();
        let figures = download(Tensor::cat(figures, 0))?;
        for (figures, step) in figures.chunks(figures.len() / steps.len()).zip(&steps) {
            let (loss, grad_norm) = (figures[0], figures[figures.len() - 1]);
            for (name, value) in [("loss", loss), ("gradient's norm", grad_norm)] {
                if !value.is_finite() {
                    return Err(StageError::new(format!("the {name} is {value} at step {step}"))
                        .with_hint("lower `lr`, or add `warmup` or `clip`"));
                }
            }
            self.records.push(Record {
                step: *step,
                loss,
                parts: figures[1..figures.len() - 1].to_vec(),
                lr: self.options.learning_rate(*step, self.budget),
                grad_norm,
                validation_loss: None,
                weights: None,
            });
        }
        Ok(())
    }
}

fn inexact() -> StageError {
    StageError::new("the network is `EXACT`, but an operation of burn's own leads to its loss")
        .with_hint("use `layers::operations`, which also has `add`, `multiply` and `reshape`")
}
