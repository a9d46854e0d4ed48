//! Both classifiers' forward passes.

use arbiter_learn::Pass;
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::Dropout;
use arbiter_learn::layers::operations::Activation::Relu;
use arbiter_learn::layers::operations::{
    Selection, SparseRows, activate, add, constant, linear, multiply, reshape, softmax,
    sparse_linear, summarise,
};

use crate::Features;
use crate::classifier::published::{Published, SQUARES};
use crate::classifier::towers::{Moves, Policy, Tower, Towers};

impl Published {
    /// The logits of every label, for each of `boards`.
    pub fn forward(&self, pass: &Pass, boards: &[&[u8; SQUARES]]) -> Tensor<2> {
        let symbols = boards.iter().flat_map(|board| board.map(u32::from));
        let mut squares = self.embedding.forward(pass, symbols, SQUARES);
        for (unit, attention) in &self.blocks {
            squares = attention.forward(pass, unit.forward(pass, squares));
        }
        let flat = reshape(squares, [boards.len(), SQUARES * self.sizes.width]);
        let mut hidden = activate(self.reduce.forward(pass, flat), Relu);
        for (layer, dropout) in &self.dense {
            hidden = dropout.forward(pass, activate(layer.forward(pass, hidden), Relu));
        }
        self.output.forward(pass, hidden)
    }
}

/// What the tower for themes makes of some rows.
pub(super) struct Themes {
    pub logits: Tensor<2>,
    /// With a policy: the logits of each row's candidates, and right after them that of any other move.
    pub policy: Option<Tensor<2>>,
}

impl Towers {
    /// The rows of the matrix of moves that each puzzle has.
    fn slots(&self) -> usize {
        self.shape.moves + usize::from(self.policy.is_some())
    }

    pub(super) fn themes(&self, pass: &Pass, rows: &[&Features]) -> Themes {
        let mut stream = pass.stream("bare");
        let is_bare = |_| pass.training() && stream.uniform() < self.sizes.bare;
        let bare = Vec::from_iter((0..rows.len()).map(is_bare));
        let mut overviews = SparseRows::default();
        for (row, bare) in rows.iter().zip(&bare) {
            overviews.push_row(row.overview(&self.shape, *bare));
        }
        let first = activate(self.themes.first.forward_sparse(pass, overviews), Relu);
        let first = Dropout::new("themes", self.sizes.theme_dropout).forward(pass, first);
        let (mut sum, mut policy) = (self.themes.second.forward(pass, first.clone()), None);
        if let Some(layers) = &self.moves {
            let hidden = self.each_move(pass, layers, rows, &bare, first);
            let by_row = reshape(hidden.clone(), [rows.len(), self.slots(), self.sizes.moves]);
            sum = add(sum, layers.pooled.forward(pass, summarise(by_row)));
            if let Some(layers) = &self.policy {
                let logits = self.policy_logits(pass, layers, rows, hidden.clone());
                let mean = self.weighted_mean(pass, hidden, softmax(logits.clone()));
                (sum, policy) = (add(sum, layers.pooled.forward(pass, mean)), Some(logits));
            }
        }
        Themes { logits: self.themes.output.forward(pass, activate(sum, Relu)), policy }
    }

    /// A vector for each slot of each row. `first` is the first hidden layer of the rows.
    fn each_move(
        &self,
        pass: &Pass,
        layers: &Moves,
        rows: &[&Features],
        bare: &[bool],
        first: Tensor<2>,
    ) -> Tensor<2> {
        let (mut moves, mut owners) = (SparseRows::default(), SparseRows::default());
        for (owner, (row, bare)) in (0..).zip(rows.iter().zip(bare)) {
            let mut described = row.moves(&self.shape, *bare);
            // A row with fewer moves is filled up with empty ones. For a policy, the first of those
            // stands for the moves that are not described.
            for _ in 0..self.slots() {
                let entries = described.next();
                let has_context = entries.is_some() || self.policy.is_some();
                owners.push_row(has_context.then_some((owner, 1.0)));
                moves.push_row(entries.into_iter().flatten());
            }
        }
        let context = sparse_linear(owners, layers.context.forward(pass, first), None);
        let hidden = activate(add(layers.first.forward_sparse(pass, moves), context), Relu);
        activate(layers.second.forward(pass, hidden), Relu)
    }

    fn policy_logits(
        &self,
        pass: &Pass,
        layers: &Policy,
        rows: &[&Features],
        moves: Tensor<2>,
    ) -> Tensor<2> {
        let shape @ [_, slots] = [rows.len(), self.slots()];
        let padding = rows.iter().flat_map(|row| {
            let last = row.candidates().len();
            (0..slots).map(move |slot| if slot > last { Selection::PADDING } else { 0.0 })
        });
        let padding = constant(padding.collect(), shape, pass.device());
        add(reshape(layers.score.forward(pass, moves), shape), padding)
    }

    /// Each row's mean of `moves`, under its row of `shares`.
    fn weighted_mean(&self, pass: &Pass, moves: Tensor<2>, shares: Tensor<2>) -> Tensor<2> {
        let ([rows, slots], width) = (shares.dims(), self.sizes.moves);
        let ones = constant(vec![1.0; width], [1, width], pass.device());
        let repeated = linear(reshape(shares, [rows * slots, 1]), ones, None);
        let mut owned = SparseRows::default();
        for row in 0..rows {
            owned.push_row((row * slots..(row + 1) * slots).map(|slot| (slot as u32, 1.0)));
        }
        sparse_linear(owned, multiply(moves, repeated), None)
    }

    /// Which of `rows` may have an opening, and the logits that `tower` gives those.
    pub(super) fn openings(
        &self,
        pass: &Pass,
        tower: &Tower,
        rows: &[&Features],
    ) -> Option<(Vec<usize>, Tensor<2>)> {
        let rate = if pass.training() { self.sizes.feature_dropout } else { 0.0 };
        let purpose = tower.name.replace("openings", "features");
        let (mut stream, scale) = (pass.stream(&purpose), (1.0 / (1.0 - rate)) as f32);
        let (mut early, mut boards) = (Vec::new(), SparseRows::default());
        for (at, entries) in
            rows.iter().enumerate().filter_map(|(at, it)| Some((at, it.opening()?)))
        {
            early.push(at);
            let kept = entries.filter(|_| stream.uniform() >= rate);
            boards.push_row(kept.map(|(column, value)| (column, value * scale)));
        }
        if early.is_empty() {
            return None;
        }
        let first = activate(tower.first.forward_sparse(pass, boards), Relu);
        let first = Dropout::new(&tower.name, self.sizes.opening_dropout).forward(pass, first);
        let second = activate(tower.second.forward(pass, first), Relu);
        Some((early, tower.output.forward(pass, second)))
    }
}
