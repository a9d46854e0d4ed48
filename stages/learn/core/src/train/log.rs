//! The training log: a row for each step, and a digest chained through them.

use std::path::Path;

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::{Table, column};
use arbiter_stage::StageError;
use serde::{Deserialize, Serialize};

use crate::Tensors;

/// The columns that every log has. The loss's parts come after `loss`.
const COLUMNS: [&str; 7] =
    ["step", "loss", "lr", "grad_norm", "validation_loss", "weights", "digest"];

/// The figures of one optimiser step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The step's number, from 1.
    pub step: u64,
    /// The mean loss over the step's rows, before the update.
    pub loss: f32,
    /// The loss's parts, in the network's order.
    pub parts: Vec<f32>,
    /// The learning rate.
    pub lr: f64,
    /// The norm of the whole gradient, before clipping.
    pub grad_norm: f32,
    /// The mean loss over the validation rows after the update, where they were scored.
    pub validation_loss: Option<f32>,
    /// The digest of the tensors after the update, where a checkpoint was written.
    pub weights: Option<Digest>,
}

impl Record {
    fn link(&self, previous: Digest) -> Digest {
        let mut bytes = previous.as_bytes().to_vec();
        bytes.extend(self.step.to_le_bytes());
        bytes.extend([&self.loss].into_iter().chain(&self.parts).flat_map(|v| v.to_le_bytes()));
        bytes.extend(self.lr.to_le_bytes());
        bytes.extend(self.grad_norm.to_le_bytes());
        bytes.push(u8::from(self.validation_loss.is_some()));
        bytes.extend(self.validation_loss.iter().flat_map(|loss| loss.to_le_bytes()));
        bytes.push(u8::from(self.weights.is_some()));
        bytes.extend(self.weights.iter().flat_map(Digest::as_bytes));
        Digest::of(&bytes)
    }
}

/// Those of the loss's `parts` that are `untrained` at the start, and 0 in all of `records`.
pub(crate) fn still_untrained(
    untrained: &[String],
    parts: &[&str],
    records: &[Record],
) -> Vec<String> {
    let is_idle = |at: usize| records.iter().all(|record| record.parts.get(at) == Some(&0.0));
    let stays = |name: &&String| parts.iter().position(|part| part == name).is_some_and(is_idle);
    untrained.iter().filter(stays).cloned().collect()
}

/// A whole log.
pub(crate) struct Log {
    pub(crate) parts: Vec<String>,
    pub(crate) records: Vec<Record>,
    /// The chain's value after each record.
    pub(crate) digests: Vec<Digest>,
}

impl Log {
    /// The log of `records`. Its chain starts from the node's lineage.
    pub(crate) fn new(parts: Vec<String>, records: Vec<Record>, lineage: Digest) -> Self {
        let digests = records.iter().scan(lineage, |chain, record| {
            *chain = record.link(*chain);
            Some(*chain)
        });
        Self { parts, digests: digests.collect(), records }
    }

    pub(crate) fn write(&self, path: &Path) -> Result<(), StageError> {
        let records = || self.records.iter();
        let mut columns = vec![
            ("step", column(records().map(|record| record.step as i64))),
            ("loss", column(records().map(|record| record.loss))),
        ];
        for (at, part) in self.parts.iter().enumerate() {
            columns.push((part, column(records().map(|record| record.parts[at]))));
        }
        columns.extend([
            ("lr", column(records().map(|record| record.lr))),
            ("grad_norm", column(records().map(|record| record.grad_norm))),
            ("validation_loss", column(records().map(|record| record.validation_loss))),
            ("weights", column(records().map(|record| record.weights.map(|d| d.to_string())))),
            ("digest", column(self.digests.iter().map(Digest::to_string))),
        ]);
        Ok(Table::new(columns)?.write(path)?)
    }

    /// Reads a log as it stands, without checking its chain.
    pub(crate) fn read(path: &Path) -> Result<Self, StageError> {
        let table = Table::read(path)?;
        let names = table.names().into_iter().filter(|name| !COLUMNS.contains(name));
        let parts: Vec<String> = names.map(str::to_owned).collect();
        let (steps, lrs) = (table.get::<i64>("step")?, table.get::<f64>("lr")?);
        let (losses, norms) = (single::<f32>(&table, "loss")?, single::<f32>(&table, "grad_norm")?);
        let by_part: Vec<Vec<f32>> =
            parts.iter().map(|part| single(&table, part)).collect::<Result<_, _>>()?;
        let validation = single::<Option<f32>>(&table, "validation_loss")?;
        let weights = table.get::<Option<&str>>("weights")?;
        let parse = |text: &str| {
            text.parse().map_err(|error| StageError::new(format!("in the log, {error}")))
        };
        let record = |row: usize| {
            Ok(Record {
                step: steps[row] as u64,
                loss: losses[row],
                parts: by_part.iter().map(|part| part[row]).collect(),
                lr: lrs[row],
                grad_norm: norms[row],
                validation_loss: validation[row],
                weights: weights[row].map(parse).transpose()?,
            })
        };
        let records = (0..table.rows()).map(record).collect::<Result<_, StageError>>()?;
        let digests = table.get::<&str>("digest")?.into_iter().map(parse);
        Ok(Self { parts, records, digests: digests.collect::<Result<_, _>>()? })
    }
}

/// A column that must be stored in single precision, since the chain would not see further digits.
fn single<'a, T: arbiter_artifacts::table::Cells<'a>>(
    table: &'a Table,
    name: &str,
) -> Result<Vec<T>, StageError> {
    if table.array(name)?.data_type() != column::<f32>([]).data_type() {
        let name = arbiter_artifacts::printable(name);
        return Err(StageError::new(format!("the log's column `{name}` is not single-precision")));
    }
    Ok(table.get(name)?)
}

/// The digest of each tensor's path, a zero byte and the digest of its values, in path order.
pub(crate) fn weights_digest(tensors: &Tensors) -> Digest {
    let mut listing = Vec::new();
    for (path, tensor) in tensors {
        let bytes: Vec<u8> = tensor.values.iter().flat_map(|value| value.to_le_bytes()).collect();
        listing.extend([path.as_bytes(), &[0], Digest::of(&bytes).as_bytes()].concat());
    }
    Digest::of(&listing)
}
