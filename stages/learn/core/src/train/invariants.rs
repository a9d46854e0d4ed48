//! What must be true of a training's outputs, found without training again.

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_stage::{Context, StageError};

use super::data::count_rows;
use super::log::{Log, Record, still_untrained, weights_digest};
use super::options::kept_port;
use crate::{Model, Train};

pub(super) fn broken(
    options: &Train,
    start: &Model,
    context: &Context,
) -> Result<Vec<String>, StageError> {
    let rows = count_rows(context.input("data")?, "data")?;
    let budget = options.budget(rows)?;
    let length = count_rows(context.output("log")?, "log")?;
    let mut broken = Vec::new();
    let mut records = Vec::new();
    if length as u64 == budget {
        let log = Log::read(context.output("log")?)?;
        if log.parts != start.architecture.loss_parts() {
            broken.push("the log's columns are not those of this model's loss".to_owned());
        }
        let validated = context.optional("validation").is_some();
        let expected = Expected { options, budget, rows, validated };
        broken.extend((1..).zip(&log.records).find_map(|(step, row)| expected.fault(step, row)));
        let honest = Log::new(log.parts, log.records, context.lineage);
        let mut links = honest.digests.iter().zip(&log.digests);
        if let Some(row) = links.position(|(honest, found)| honest != found) {
            broken.push(format!("the log's chain of digests breaks at step {}", row + 1));
        }
        records = honest.records;
    } else {
        broken.push(format!("the log has {length} steps, but the budget is {budget}"));
    }
    let kept = options.keep.iter().map(|step| (kept_port(*step), *step));
    for (port, step) in kept.chain([("checkpoint".to_owned(), budget)]) {
        let checkpoint = Checkpoint::read(context.output(&port)?)?;
        let total = start.checkpoint.header.step.saturating_add(step);
        let mut faults = start.architecture.expected().faults(&checkpoint, context.lineage, total);
        let logged = records.get(step as usize - 1).and_then(|record| record.weights);
        if logged.is_some_and(|logged| logged != weights_digest(&checkpoint.tensors)) {
            faults.push(format!("does not hold the weights that the log names at step {step}"));
        }
        let (before, parts) = (&start.checkpoint.header.untrained, start.architecture.loss_parts());
        let untrained = records.get(..step as usize).map(|it| still_untrained(before, parts, it));
        if untrained.is_some_and(|untrained| untrained != checkpoint.header.untrained) {
            faults.push("lists other parts as untrained than the log shows".to_owned());
        }
        broken.extend(faults.into_iter().map(|fault| format!("`{port}` {fault}")));
    }
    Ok(broken)
}

/// What the parameters say of the log's rows.
struct Expected<'a> {
    options: &'a Train,
    budget: u64,
    rows: usize,
    validated: bool,
}

impl Expected<'_> {
    fn fault(&self, step: u64, record: &Record) -> Option<String> {
        let Self { options, budget, rows, validated } = *self;
        let figures = [record.loss, record.grad_norm].into_iter().chain(record.validation_loss);
        let scored = validated && options.validates_at(step, budget, rows);
        let fault = if record.step != step {
            "another step's number"
        } else if !figures.chain(record.parts.iter().copied()).all(f32::is_finite) {
            "a figure that is not finite"
        } else if record.lr != options.learning_rate(step, budget) {
            "a learning rate that is not the schedule's"
        } else if record.validation_loss.is_some() != scored {
            if scored { "no validation loss" } else { "a validation loss that was not asked for" }
        } else if record.weights.is_some() == options.checkpoints_at(step, budget).is_empty() {
            if record.weights.is_some() {
                "a digest of no checkpoint"
            } else {
                "no weights' digest"
            }
        } else {
            return None;
        };
        Some(format!("at step {step} the log has {fault}"))
    }
}
