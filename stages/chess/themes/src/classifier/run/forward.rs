//! Both classifiers' forward passes.

use arbiter_learn::Pass;
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::Dropout;
use arbiter_learn::layers::operations::Activation::Relu;
use arbiter_learn::layers::operations::{
    SparseRows, activate, add, reshape, sparse_linear, summarise,
};

use crate::Features;
use crate::classifier::published::{Published, SQUARES};
use crate::classifier::towers::{Moves, Towers};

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

impl Towers {
    /// The logits of the themes, for each of `rows`.
    pub fn themes(&self, pass: &Pass, rows: &[&Features]) -> Tensor<2> {
        let (mut overviews, mut stream) = (SparseRows::default(), pass.stream("bare"));
        for row in rows {
            let bare = pass.training() && stream.uniform() < self.sizes.bare;
            overviews.push_row(row.overview(&self.shape, bare));
        }
        let first = activate(self.themes.first.forward_sparse(pass, overviews), Relu);
        let first = Dropout::new("themes", self.sizes.theme_dropout).forward(pass, first);
        let mut sum = self.themes.second.forward(pass, first.clone());
        if let Some(moves) = &self.moves {
            sum = add(sum, self.pool(pass, moves, rows, first));
        }
        self.themes.output.forward(pass, activate(sum, Relu))
    }

    fn pool(&self, pass: &Pass, layers: &Moves, rows: &[&Features], first: Tensor<2>) -> Tensor<2> {
        let (mut moves, mut owners) = (SparseRows::default(), SparseRows::default());
        for (owner, row) in (0..).zip(rows) {
            let mut described = row.moves(&self.shape);
            // A row with fewer moves is filled up with empty ones.
            for _ in 0..self.shape.moves {
                let entries = described.next();
                owners.push_row(entries.is_some().then_some((owner, 1.0)));
                moves.push_row(entries.into_iter().flatten());
            }
        }
        let context = sparse_linear(owners, layers.context.forward(pass, first), None);
        let hidden = activate(add(layers.first.forward_sparse(pass, moves), context), Relu);
        let hidden = activate(layers.second.forward(pass, hidden), Relu);
        let hidden = reshape(hidden, [rows.len(), self.shape.moves, self.sizes.moves]);
        layers.pooled.forward(pass, summarise(hidden))
    }

    /// Which of `rows` may have an opening, and the logits of the openings for those.
    pub fn openings(&self, pass: &Pass, rows: &[&Features]) -> Option<(Vec<usize>, Tensor<2>)> {
        let tower = self.openings.as_ref()?;
        let rate = if pass.training() { self.sizes.feature_dropout } else { 0.0 };
        let (mut stream, scale) = (pass.stream("features"), (1.0 / (1.0 - rate)) as f32);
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
        let first = Dropout::new("openings", self.sizes.opening_dropout).forward(pass, first);
        let second = activate(tower.second.forward(pass, first), Relu);
        Some((early, tower.output.forward(pass, second)))
    }
}
