//! The parameters of `train`, and the budget and the schedule that follow from them.

use std::ops::Range;

use arbiter_stage::{ParamProblem, PortType, Ports, StageError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The longest training. Its log is held in memory.
const MOST_STEPS: u64 = 10_000_000;
/// The most extra checkpoints.
const MOST_KEPT: usize = 100;
/// The most segments. The state at the end of each is three times as large as a checkpoint.
const MOST_SEGMENTS: usize = 256;

/// Trains a model.
///
/// Reads `model` (a checkpoint), `data` (the table that the model learns from) and, if wired,
/// `validation` (a table like `data`, which is scored and never learned from). Writes `checkpoint`
/// and `log`, which has a row for each step: `step`, `loss`, the loss's parts, `lr`, `grad_norm`
/// (before clipping), `validation_loss`, `weights` (a digest of the tensors, where a checkpoint was
/// written) and `digest`, which chains all of those through the steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Train {
    /// The budget, in passes over the data. Give this or `steps`.
    pub epochs: Option<u64>,
    /// The budget, in optimiser steps. Give this or `epochs`.
    pub steps: Option<u64>,
    /// The rows that are in the model at once. An epoch's last batch may be smaller.
    pub batch: usize,
    /// How many batches make one step, which then learns from `batch` times this many rows.
    pub accumulate: usize,
    /// How many pieces a batch is cut into, which is also the most cores that training can use.
    /// It changes the rounding and what batch norm sees, so it is in the key; cores are not.
    pub shards: usize,
    /// The optimiser.
    pub optimizer: Optimizer,
    /// The learning rate at its peak.
    pub lr: f64,
    /// The decay rates of the gradient's running mean and running square.
    pub betas: [f64; 2],
    /// What is added to the root of the running square before dividing by it.
    pub epsilon: f64,
    /// Weight decay, on every trained tensor.
    pub weight_decay: f64,
    /// The number of steps over which the learning rate rises linearly to `lr`.
    pub warmup: u64,
    /// How the learning rate falls after the warm-up.
    pub decay: Decay,
    /// The largest norm of the whole gradient; a larger one is scaled down to it.
    pub clip: Option<f64>,
    /// Decides the order of the rows, and any dropout or noise.
    pub seed: u64,
    /// The steps between scorings of `validation`; by default, one epoch. The last step is always
    /// scored.
    pub validate_every: Option<u64>,
    /// Steps after which a further checkpoint is written: `[64, 128]` adds the outputs `step_64`
    /// and `step_128`.
    pub keep: Vec<u64>,
    /// Cuts the steps into this many equal segments, which an audit can replay in parallel or
    /// spot-check. The weights and the optimiser's moments at the end of each become the outputs
    /// `state_1.safetensors`, `state_2.safetensors` and so on. It does not change what is learned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segments: Option<usize>,
    /// How many rows are held in memory and shuffled together. A larger table is streamed.
    pub shuffle_rows: usize,
    /// Whether the outputs have the same key on every device, so that only an exact network may make
    /// them. This is no parameter: the kind `train` sets it from its families.
    #[serde(skip)]
    pub must_be_exact: bool,
}

/// How gradients become changes to the weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Optimizer {
    /// Adam. Weight decay is added to the gradient.
    Adam,
    /// Adam with weight decay applied to the weights directly.
    AdamW,
    /// AdamW with each tensor's step scaled by the ratio of its norm to the step's.
    Lamb,
}

/// How the learning rate falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decay {
    /// It stays at its peak.
    None,
    /// In a straight line, to reach zero just after the last step.
    Linear,
    /// Along half a cosine, to reach zero just after the last step.
    Cosine,
}

impl Default for Train {
    fn default() -> Self {
        Self {
            epochs: None,
            steps: None,
            batch: 64,
            accumulate: 1,
            shards: 2,
            optimizer: Optimizer::Adam,
            lr: 1e-3,
            betas: [0.9, 0.999],
            epsilon: 1e-8,
            weight_decay: 0.0,
            warmup: 0,
            decay: Decay::None,
            clip: None,
            seed: 0,
            validate_every: None,
            keep: Vec::new(),
            segments: None,
            shuffle_rows: 1 << 20,
            must_be_exact: false,
        }
    }
}

impl Train {
    /// What a training with these parameters reads and writes.
    pub fn ports(&self) -> Ports {
        let ports = Ports::new()
            .input("model", PortType::Checkpoint)
            .input("data", PortType::Table)
            .optional("validation", PortType::Table)
            .output("checkpoint", PortType::Checkpoint)
            .output("log", PortType::Table);
        let kept = self.keep.iter().map(|step| kept_port(*step));
        let ports = kept.fold(ports, |ports, name| ports.output(&name, PortType::Checkpoint));
        let states = (1..=self.states()).map(state_port);
        states.fold(ports, |ports, name| ports.output(&name, PortType::File))
    }

    /// The number of steps that training on `rows` rows takes.
    pub fn budget(&self, rows: usize) -> Result<u64, StageError> {
        if rows == 0 {
            return Err(StageError::new("`data` has no rows to train on"));
        }
        let by_epochs = self.epochs.unwrap_or(0).saturating_mul(self.steps_in_epoch(rows));
        let steps = self.steps.unwrap_or(by_epochs);
        if !(1..=MOST_STEPS).contains(&steps) {
            let message = format!("the budget is {steps} steps, but must be 1 to {MOST_STEPS}");
            return Err(StageError::new(message).with_hint("change `epochs` or `batch`"));
        }
        match self.keep.iter().find(|step| **step > steps) {
            Some(step) => Err(StageError::new(past_the_end(*step, steps))
                .with_hint("keep an earlier step, or train for longer")),
            None => Ok(steps),
        }
    }

    /// The learning rate of `step`, counted from 1, in a training of `budget` steps.
    pub fn learning_rate(&self, step: u64, budget: u64) -> f64 {
        if step <= self.warmup {
            return self.lr * step as f64 / self.warmup as f64;
        }
        let done = (step - 1 - self.warmup) as f64;
        let progress = (done / budget.saturating_sub(self.warmup).max(1) as f64).min(1.0);
        match self.decay {
            Decay::None => self.lr,
            Decay::Linear => self.lr * (1.0 - progress),
            Decay::Cosine => self.lr * 0.5 * (1.0 + libm::cos(std::f64::consts::PI * progress)),
        }
    }

    pub(crate) fn rows_in_step(&self) -> usize {
        self.batch.saturating_mul(self.accumulate).max(1)
    }

    pub(crate) fn steps_in_epoch(&self, rows: usize) -> u64 {
        rows.div_ceil(self.rows_in_step()) as u64
    }

    /// Whether validation rows, if there are any, are scored after `step`.
    pub(crate) fn validates_at(&self, step: u64, budget: u64, rows: usize) -> bool {
        step == budget
            || step.is_multiple_of(self.validate_every.unwrap_or(self.steps_in_epoch(rows)))
    }

    fn states(&self) -> usize {
        self.segments.unwrap_or(0).min(MOST_SEGMENTS)
    }

    /// How many segments a training of `budget` steps has. None is empty, so there may be fewer
    /// than were asked for.
    pub(crate) fn count_segments(&self, budget: u64) -> usize {
        self.states().min(budget as usize).max(1)
    }

    /// The steps that are done before the segment `number`, and after it. Segments differ in length
    /// by at most one step.
    pub(crate) fn segment(&self, number: usize, budget: u64) -> Range<u64> {
        let count = self.count_segments(budget) as u64;
        let end = |number: usize| (number as u64).min(count) * budget / count;
        end(number.saturating_sub(1))..end(number)
    }

    /// Every output that holds weights, in the order in which they are written. A state that has no
    /// segment of its own repeats the last.
    pub(crate) fn saved(&self, budget: u64) -> Vec<Saved> {
        let checkpoint = |step, port| Saved { step, port, is_state: false };
        let mut all: Vec<_> =
            self.keep.iter().map(|step| checkpoint(*step, kept_port(*step))).collect();
        all.push(checkpoint(budget, "checkpoint".to_owned()));
        for number in 1..=self.states() {
            let step = self.segment(number, budget).end;
            all.push(Saved { step, port: state_port(number), is_state: true });
        }
        all.sort_by_key(|saved| saved.step);
        all
    }

    pub(crate) fn problems(&self) -> Vec<ParamProblem> {
        let count = |name, value: Option<u64>| ParamProblem::outside(name, value?, 1..=MOST_STEPS);
        let positive = |name: &str, value: f64| {
            (value as f32 <= 0.0 || !(value as f32).is_finite()).then(|| {
                ParamProblem::new(
                    name,
                    format!("`{name}` must be a positive single-precision number"),
                )
            })
        };
        let budget = match (self.epochs, self.steps) {
            (None, None) => Some(("", "`train` needs a budget")),
            (Some(_), Some(_)) => Some(("steps", "`epochs` and `steps` are both given")),
            _ => None,
        };
        let step_too_large = (self.rows_in_step() > self.shuffle_rows).then(|| {
            ParamProblem::new("batch", "one step takes more rows than `shuffle_rows` holds")
                .with_hint("lower `batch` or `accumulate`, or raise `shuffle_rows`")
        });
        let problems = [
            budget.map(|(path, message)| {
                ParamProblem::new(path, message).with_hint("give either `epochs` or `steps`")
            }),
            count("epochs", self.epochs),
            count("steps", self.steps),
            count("validate_every", self.validate_every),
            ParamProblem::outside("batch", self.batch, 1..=1 << 16),
            ParamProblem::outside("accumulate", self.accumulate, 1..=1 << 12),
            ParamProblem::outside("shards", self.shards, 1..=256),
            ParamProblem::outside("shuffle_rows", self.shuffle_rows, 16..=1 << 24),
            ParamProblem::outside("warmup", self.warmup, 0..=MOST_STEPS),
            ParamProblem::outside("weight_decay", self.weight_decay, 0.0..=1000.0),
            ParamProblem::outside("betas.0", self.betas[0], 0.0..=0.999_999),
            ParamProblem::outside("betas.1", self.betas[1], 0.0..=0.999_999),
            self.segments.and_then(|it| ParamProblem::outside("segments", it, 1..=MOST_SEGMENTS)),
            positive("lr", self.lr),
            positive("epsilon", self.epsilon),
            self.clip.and_then(|clip| positive("clip", clip)),
            step_too_large,
            self.keep_problem().map(|message| ParamProblem::new("keep", message)),
        ];
        problems.into_iter().flatten().collect()
    }

    fn keep_problem(&self) -> Option<String> {
        if self.keep.len() > MOST_KEPT {
            return Some(format!("`keep` lists more than {MOST_KEPT} steps"));
        }
        if self.keep.first() == Some(&0) || !self.keep.is_sorted_by(|a, b| a < b) {
            return Some("`keep` must list steps from 1 up, in rising order".to_owned());
        }
        let (last, steps) = (*self.keep.last()?, self.steps?);
        (last > steps).then(|| past_the_end(last, steps))
    }
}

/// An output that holds the weights as they are after `step`.
pub(crate) struct Saved {
    pub(crate) step: u64,
    pub(crate) port: String,
    /// Whether it holds the optimiser's moments too.
    pub(crate) is_state: bool,
}

impl Saved {
    /// Those of `all`, which is in order, that are written after `step`.
    pub(crate) fn at(all: &[Self], step: u64) -> &[Self] {
        &all[all.partition_point(|it| it.step < step)..all.partition_point(|it| it.step <= step)]
    }
}

/// The output port of a step that `keep` lists.
fn kept_port(step: u64) -> String {
    format!("step_{step}")
}

/// The output port of the state at the end of the segment `number`.
pub(crate) fn state_port(number: usize) -> String {
    format!("state_{number}.safetensors")
}

fn past_the_end(step: u64, budget: u64) -> String {
    format!("`keep` lists step {step}, but training ends at step {budget}")
}
