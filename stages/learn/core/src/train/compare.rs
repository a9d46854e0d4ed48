//! How far a replayed training may be from the recorded one.
//!
//! Other processors and backends round differently, and training feeds those differences back. The
//! tolerances allow for that in short runs. A long run can drift past them honestly, and is then
//! reported as differing, with the step where the drift began and its size.

use std::path::Path;

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_artifacts::printable;
use arbiter_stage::{Comparison, StageError};

use super::Train;
use super::log::{Log, Record};
use super::state::{MOMENTS, take_moments};
use crate::tensors::Tensors;

/// For each logged figure, relative to its size or, below 1, absolute.
const FIGURE_TOLERANCE: f64 = 1e-3;
/// For the root mean square of the weights' differences, as a share of how far training moves a
/// weight. Without this, a short training on other data would pass for rounding.
const TRAVEL_TOLERANCE: f64 = 1e-3;
/// For the same, whatever the parameters: a bundle cannot widen its tolerance past this.
const WEIGHT_TOLERANCE: f64 = 1e-4;

pub(super) fn logs(recorded: &Path, rerun: &Path) -> Result<Comparison, StageError> {
    let (recorded, rerun) = (Log::read(recorded)?, Log::read(rerun)?);
    let (length, replayed) = (recorded.records.len(), rerun.records.len());
    if recorded.parts != rerun.parts {
        return Ok(Comparison::Differs("the replay logs other parts of the loss".to_owned()));
    }
    if length != replayed {
        return Ok(Comparison::Differs(format!(
            "it has {length} steps, and the replay {replayed}"
        )));
    }
    let differs = |row: &usize| {
        recorded.records[*row] != rerun.records[*row]
            || recorded.digests[*row] != rerun.digests[*row]
    };
    let Some(first) = (0..length).find(differs) else {
        return Ok(Comparison::SameValues);
    };
    let gap = |row: usize| Gap::widest(&recorded.records[row], &rerun.records[row], &rerun.parts);
    let (row, widest) =
        (first..length).map(|row| (row, gap(row))).fold((first, gap(first)), |widest, next| {
            if next.1.size > widest.1.size { next } else { widest }
        });
    let mut text = format!("the replay first differs at step {}, {}", first + 1, gap(first));
    if row != first {
        text += &format!("; it differs most at step {}, {widest}", row + 1);
    }
    let within = widest.size <= FIGURE_TOLERANCE;
    Ok(if within { Comparison::WithinTolerance(text) } else { Comparison::Differs(text) })
}

/// How two records of one step differ.
struct Gap<'a> {
    column: &'a str,
    size: f64,
}

impl<'a> Gap<'a> {
    fn widest(recorded: &Record, rerun: &Record, parts: &'a [String]) -> Self {
        let exact = |same: bool| if same { 0.0 } else { f64::INFINITY };
        let between = |recorded: f32, rerun: f32| {
            let size = f64::from(recorded - rerun).abs() / f64::from(rerun.abs()).max(1.0);
            if size.is_nan() { f64::INFINITY } else { size }
        };
        let validation = match (recorded.validation_loss, rerun.validation_loss) {
            (Some(recorded), Some(rerun)) => between(recorded, rerun),
            (recorded, rerun) => exact(recorded == rerun),
        };
        let gaps = [
            ("step", exact(recorded.step == rerun.step)),
            ("lr", exact(recorded.lr == rerun.lr)),
            ("loss", between(recorded.loss, rerun.loss)),
            ("grad_norm", between(recorded.grad_norm, rerun.grad_norm)),
            ("validation_loss", validation),
        ];
        let parts = parts.iter().zip(recorded.parts.iter().zip(&rerun.parts));
        let parts = parts.map(|(name, (recorded, rerun))| (&**name, between(*recorded, *rerun)));
        let column = if recorded.weights == rerun.weights { "digest" } else { "weights" };
        gaps.into_iter().chain(parts).fold(Self { column, size: 0.0 }, |widest, (column, size)| {
            if size > widest.size { Self { column, size } } else { widest }
        })
    }
}

impl std::fmt::Display for Gap<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "in `{}`", printable(self.column))?;
        if self.size.is_normal() { write!(f, " by {:.1e}", self.size) } else { Ok(()) }
    }
}

/// Compares two checkpoints, or two states.
pub(super) fn checkpoints(
    options: &Train,
    recorded: &Path,
    rerun: &Path,
) -> Result<Comparison, StageError> {
    let (mut recorded, mut rerun) = (Checkpoint::read(recorded)?, Checkpoint::read(rerun)?);
    let layout = |checkpoint: &Checkpoint| -> Vec<_> {
        checkpoint.tensors.iter().map(|(path, t)| (path.clone(), t.shape.clone())).collect()
    };
    if recorded.header != rerun.header || layout(&recorded) != layout(&rerun) {
        return Ok(Comparison::Differs(
            "the replay has another header or other tensors".to_owned(),
        ));
    }
    let moments = moments(&take_moments(&mut recorded.tensors), &take_moments(&mut rerun.tensors));
    Ok(match (weights(options, &recorded, &rerun), moments) {
        (Comparison::SameValues, moments)
        | (Comparison::WithinTolerance(_), moments @ Comparison::Differs(_)) => moments,
        (weights, _) => weights,
    })
}

/// The running means are compared together, relative to their size, and so are the squares.
fn moments(recorded: &Tensors, rerun: &Tensors) -> Comparison {
    if recorded == rerun {
        return Comparison::SameValues;
    }
    let relative_gap = |prefix: &str| {
        let (mut gaps, mut sizes) = (0.0, f64::MIN_POSITIVE);
        let pairs = recorded.iter().zip(rerun.values());
        for ((_, recorded), rerun) in pairs.filter(|((path, _), _)| path.starts_with(prefix)) {
            for (recorded, rerun) in recorded.values.iter().zip(&rerun.values) {
                let (gap, size) = (f64::from(*recorded) - f64::from(*rerun), f64::from(*rerun));
                (gaps, sizes) = (gaps + gap * gap, sizes + size * size);
            }
        }
        libm::sqrt(gaps / sizes)
    };
    let [means, squares] = MOMENTS.map(relative_gap);
    let text = format!(
        "the optimiser's replayed means differ by {means:.1e} of their size, and its squares by \
         {squares:.1e}"
    );
    let within = means <= FIGURE_TOLERANCE && squares <= FIGURE_TOLERANCE;
    if within { Comparison::WithinTolerance(text) } else { Comparison::Differs(text) }
}

fn weights(options: &Train, recorded: &Checkpoint, rerun: &Checkpoint) -> Comparison {
    let (mut squares, mut count, mut widest) = (0.0, 0_usize, (0.0, ""));
    for ((path, recorded), rerun) in recorded.tensors.iter().zip(rerun.tensors.values()) {
        for (recorded, rerun) in recorded.values.iter().zip(&rerun.values) {
            let gap = (f64::from(*recorded) - f64::from(*rerun)).abs();
            (squares, count) = (squares + gap * gap, count + 1);
            if gap > widest.0 {
                widest = (gap, path);
            }
        }
    }
    if squares == 0.0 {
        return Comparison::SameValues;
    }
    // These optimisers move a weight by about `lr` a step, in a direction that keeps changing.
    let travel = options.lr * libm::sqrt(rerun.header.step as f64);
    let tolerance = (TRAVEL_TOLERANCE * travel).min(WEIGHT_TOLERANCE);
    let distance = libm::sqrt(squares / count as f64);
    let text = format!(
        "the replayed weights differ by {distance:.1e} (root mean square; the tolerance is \
         {tolerance:.1e}), and by up to {:.1e} in `{}`",
        widest.0,
        printable(widest.1),
    );
    let within = distance <= tolerance;
    if within { Comparison::WithinTolerance(text) } else { Comparison::Differs(text) }
}
