//! What must be true of a training's outputs, found without training again.

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_stage::{Context, StageError};

use super::data::count_rows;
use super::log::{Log, Record, still_untrained, weights_digest};
use super::options::Saved;
use super::state::{moment_faults, take_moments};
use crate::{Model, Train};

pub(super) fn broken(
    options: &Train,
    start: &Model,
    context: &Context,
) -> Result<Vec<String>, StageError> {
    let rows = count_rows(context.input("data")?, "data")?;
    let budget = options.budget(rows)?;
    let length = count_rows(context.output("log")?, "log")?;
    let (saved, network) = (options.saved(budget), start.architecture.expected());
    let declared = start.tensors();
    let mut broken = Vec::new();
    let mut records = Vec::new();
    if length as u64 == budget {
        let log = Log::read(context.output("log")?)?;
        if log.parts != start.architecture.loss_parts() {
            broken.push("the log's columns are not those of this model's loss".to_owned());
        }
        let validated = context.optional("validation").is_some();
        let expected = Expected { options, saved: &saved, budget, rows, validated };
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
    for &Saved { step, ref port, is_state } in &saved {
        let mut checkpoint = Checkpoint::read(context.output(port)?)?;
        let moments = is_state.then(|| take_moments(&mut checkpoint.tensors));
        let total = start.checkpoint.header.step.saturating_add(step);
        let mut faults = network.faults(&checkpoint, context.lineage, total);
        faults.extend(moments.iter().flat_map(|moments| moment_faults(&declared, moments)));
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
    saved: &'a [Saved],
    budget: u64,
    rows: usize,
    validated: bool,
}

impl Expected<'_> {
    fn fault(&self, step: u64, record: &Record) -> Option<String> {
        let Self { options, saved, budget, rows, validated } = *self;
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
        } else if record.weights.is_some() == Saved::at(saved, step).is_empty() {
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
