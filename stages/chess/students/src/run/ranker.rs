//! A ranker's forward pass and loss.

use std::ops::Range;

use arbiter_artifacts::table::Table;
use arbiter_chess::{Fact, Facts, LabelledPosition, Position};
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::operations::Activation::Relu;
use arbiter_learn::layers::operations::{
    Selection, SparseRows, activate, add, constant, cross_entropy, selected_linear, sparse_linear,
};
use arbiter_learn::{Architecture, Declared, Loss, Network, Pass, download};
use arbiter_stage::StageError;

use super::predictor::{Judge, Judgement};
use crate::ranker::{LAYERS, Layers, Ranker};

/// A labelled position, as a ranker learns from it.
pub struct RankerExample {
    facts: Facts,
    /// The right move's place among the legal ones.
    target: u32,
}

impl Network for Ranker {
    type Example = RankerExample;
    const EXACT: bool = true;

    fn tensors(&self) -> Vec<Declared> {
        self.declared()
    }

    fn examples(&self, rows: &Table) -> Result<Vec<RankerExample>, StageError> {
        let example = |row: LabelledPosition| {
            let target = row.position.legal_moves().partition_point(|legal| *legal < row.label);
            RankerExample { facts: Facts::of(&row.position), target: target as u32 }
        };
        Ok(LabelledPosition::from_table(rows)?.into_iter().map(example).collect())
    }

    fn loss(&self, pass: &Pass, examples: &[&RankerExample]) -> Loss {
        let logits = forward(pass, examples.iter().map(|example| &example.facts));
        let targets: Vec<u32> = examples.iter().map(|example| example.target).collect();
        let rows = examples.len();
        Loss::mean(cross_entropy(logits, &targets, &vec![1.0 / rows as f32; rows]), rows)
    }
}

impl Judge for Ranker {
    fn judge(&self, pass: &Pass, positions: &[&Position]) -> Result<Judgement, StageError> {
        let facts: Vec<Facts> = positions.iter().map(|position| Facts::of(position)).collect();
        Ok(Judgement { logits: download(forward(pass, facts.iter()))?, values: None })
    }
}

pub(super) fn entries(facts: &[Fact]) -> impl Iterator<Item = (u32, f32)> {
    facts.iter().map(|fact| (fact.column(), fact.value()))
}

/// The logits of each position's legal moves.
fn forward<'a>(pass: &Pass, facts: impl Iterator<Item = &'a Facts> + Clone) -> Tensor<2> {
    logits(pass, scores(&LAYERS, pass, facts.clone()), &ranges(facts))
}

/// The rows that each position's moves have among the moves of all.
pub(super) fn ranges<'a>(facts: impl Iterator<Item = &'a Facts>) -> Vec<Range<u32>> {
    let mut end = 0;
    let rows = |facts: &Facts| {
        let start = end;
        end += facts.moves().len() as u32;
        start..end
    };
    facts.map(rows).collect()
}

/// A score for each move. The moves of all positions are the rows of one matrix, so no work is
/// spent on padding.
pub(super) fn scores<'a>(
    layers: &Layers,
    pass: &Pass,
    facts: impl Iterator<Item = &'a Facts>,
) -> Tensor<2> {
    let (mut positions, mut moves) = (SparseRows::default(), SparseRows::default());
    let mut owners = Vec::new();
    for (owner, facts) in (0..).zip(facts) {
        positions.push_row(entries(facts.position()));
        facts.moves().for_each(|facts| moves.push_row(entries(facts)));
        owners.resize(owners.len() + facts.moves().len(), owner);
    }
    let context = layers.position.forward_sparse(pass, positions);
    let context = sparse_linear(SparseRows::one_hot(owners), context, None);
    let first = activate(add(layers.moves.forward_sparse(pass, moves), context), Relu);
    let second = activate(layers.hidden.forward(pass, first.clone()), Relu);
    add(layers.from_first.forward(pass, first), layers.from_second.forward(pass, second))
}

/// A row of logits for each group of `scores`, padded with impossible ones.
pub(super) fn logits(pass: &Pass, scores: Tensor<2>, groups: &[Range<u32>]) -> Tensor<2> {
    let (mut owned, count) = (Selection::default(), scores.dims()[0]);
    groups.iter().for_each(|group| owned.push_row(group.clone()));
    // With ones as the input and the scores as weights, this gives each group its own scores.
    let ones = constant(vec![1.0; groups.len()], [groups.len(), 1], pass.device());
    selected_linear(ones, scores, constant(vec![0.0; count], [count], pass.device()), owned)
}
