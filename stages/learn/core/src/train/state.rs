//! A training's whole state, and the file that publishes it.
//!
//! The file is a checkpoint with two more tensors for each trained one. The position in the data,
//! the learning rate and all noise follow from the step in its header.

use arbiter_artifacts::checkpoint::{HEADER_LIMIT, SIZE_LIMIT, Tensor};
use arbiter_stage::StageError;

use super::log::Record;
use crate::tensors::{Declared, Tensors, faults};

/// What the paths of the gradient's running mean and running square start with.
pub(crate) const MOMENTS: [&str; 2] = ["optimizer.mean:", "optimizer.square:"];

/// Training as it stands after some step: all that later steps and outputs depend on.
pub(crate) struct State {
    /// One for each step so far.
    pub(crate) records: Vec<Record>,
    /// Every tensor in the order declared, then each one's running mean, then its running square.
    pub(crate) values: Vec<Vec<f32>>,
}

impl State {
    /// The state after `records`, from the tensors of its file.
    pub(crate) fn published(
        declared: &[Declared],
        mut tensors: Tensors,
        records: Vec<Record>,
    ) -> Result<Self, StageError> {
        let all = [declared, &declared_moments(declared)].concat();
        if let Some(fault) = faults(&all, &tensors).first() {
            return Err(StageError::new(format!("the state {fault}")));
        }
        let values = paths(declared).map(|(path, tensor)| {
            let found = path.and_then(|path| tensors.remove(&path));
            found.map_or_else(|| vec![0.0; tensor.size()], |found| found.values)
        });
        Ok(Self { records, values: values.collect() })
    }
}

/// The tensors of the file that publishes a state with these [values](State::values).
pub(crate) fn to_tensors(declared: &[Declared], values: Vec<Vec<f32>>) -> Tensors {
    let named = paths(declared).zip(values).filter_map(|((path, tensor), values)| {
        Some((path?, Tensor { shape: tensor.shape.clone(), values }))
    });
    named.collect()
}

/// For each list of values, its path in the file. Untrained tensors' moments are zeros, and have none.
fn paths(declared: &[Declared]) -> impl Iterator<Item = (Option<String>, &Declared)> {
    ["", MOMENTS[0], MOMENTS[1]].into_iter().flat_map(move |prefix| {
        declared.iter().map(move |tensor| {
            let is_published = prefix.is_empty() || tensor.trained;
            (is_published.then(|| format!("{prefix}{}", tensor.path)), tensor)
        })
    })
}

fn declared_moments(declared: &[Declared]) -> Vec<Declared> {
    let moments = paths(declared).skip(declared.len());
    moments.filter_map(|(path, tensor)| Some(Declared { path: path?, ..tensor.clone() })).collect()
}

/// Takes the moments out of a state's tensors, which leaves those of a checkpoint.
pub(crate) fn take_moments(tensors: &mut Tensors) -> Tensors {
    tensors.extract_if(.., |path, _| MOMENTS.iter().any(|it| path.starts_with(it))).collect()
}

/// How `moments` fail to be an optimiser's for the `declared` tensors.
pub(crate) fn moment_faults(declared: &[Declared], moments: &Tensors) -> Vec<String> {
    let mut faults = faults(&declared_moments(declared), moments);
    let mut squares = moments.iter().filter(|(path, _)| path.starts_with(MOMENTS[1]));
    if squares.any(|(_, tensor)| tensor.values.iter().any(|value| *value < 0.0)) {
        faults.push("has a running square below zero".to_owned());
    }
    faults
}

/// Fails if a state of the `declared` tensors would be too large to read again.
pub(crate) fn check_size(declared: &[Declared]) -> Result<(), StageError> {
    let published = paths(declared).filter(|(path, _)| path.is_some());
    let bytes: u64 = published.map(|(_, tensor)| 4 * tensor.size() as u64).sum();
    if bytes + HEADER_LIMIT <= SIZE_LIMIT {
        return Ok(());
    }
    let message = format!("a state of this model has {} MiB, past the limit of 2 GiB", bytes >> 20);
    Err(StageError::new(message).with_hint("train it without `segments`"))
}
