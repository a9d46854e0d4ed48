//! What the scores need to know of the training positions, from one pass over them.

use std::collections::BTreeSet;

use arbiter_stage::{Context, StageError, Stream};

use super::histogram::{Histograms, Values, measure};
use crate::Tokens;
use crate::kinds::{MOST_POSITIONS, each_part, open};
use crate::rules::State;

pub(super) struct Training {
    /// Every position's quantities.
    values: Vec<Values>,
    /// The share of all positions in each phase.
    pub phases: [f64; 3],
    /// The share of all positions with White to move.
    pub white_to_move: f64,
    /// The positions that samples are compared with, and their rows.
    pub reference: Vec<(usize, Tokens)>,
    /// The samples' states that occur in training.
    pub copied: BTreeSet<State>,
}

/// `count` distinct numbers below `bound`, or all of them, by Floyd's algorithm.
fn distinct(stream: &mut Stream, count: usize, bound: usize) -> BTreeSet<usize> {
    let mut chosen = BTreeSet::new();
    for last in bound.saturating_sub(count)..bound {
        if !chosen.insert(stream.below(last + 1)) {
            chosen.insert(last);
        }
    }
    chosen
}

impl Training {
    pub fn read(
        seed: u64,
        reference_rows: usize,
        context: &Context,
        sampled: &BTreeSet<State>,
    ) -> Result<Self, StageError> {
        let reader = open(context.input("train")?, MOST_POSITIONS)?;
        let mut stream = Stream::new(seed, "reference", 0);
        let chosen = distinct(&mut stream, reference_rows, reader.rows());
        let (mut values, mut reference, mut copied) = (Vec::new(), Vec::new(), BTreeSet::new());
        let (mut phases, mut white) = ([0_usize; 3], 0_usize);
        each_part(context, &reader, |before, part| {
            let rows = Tokens::from_table(part)?;
            let here = chosen.range(before..before + rows.len());
            reference.extend(here.map(|row| (*row, rows[row - before])));
            for tokens in &rows {
                values.push(measure(tokens));
                phases[tokens.phase() as usize] += 1;
                white += usize::from(tokens.0[Tokens::SIDE] == 0);
                copied.extend(sampled.get(&State::of(tokens)));
            }
            Ok(())
        })?;
        let share = |count: usize| count as f64 / values.len() as f64;
        let (phases, white_to_move) = (phases.map(share), share(white));
        Ok(Self { values, phases, white_to_move, reference, copied })
    }

    pub fn reference_histograms(&self) -> Histograms {
        Histograms::of(self.reference.iter().map(|(row, _)| self.values[*row]))
    }

    /// A fresh reference, and what a perfect generator might give: `samples` training positions,
    /// each drawn on its own.
    pub fn real_pair(&self, stream: &mut Stream, samples: usize) -> [Histograms; 2] {
        let rows = self.values.len();
        let reference = distinct(stream, self.reference.len(), rows);
        [
            Histograms::of(reference.into_iter().map(|row| self.values[row])),
            Histograms::of((0..samples).map(|_| self.values[stream.below(rows)])),
        ]
    }
}
