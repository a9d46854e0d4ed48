//! Each layer's forward pass.

use burn::tensor::Tensor;

use super::attention::{DIFFERENCES, OFFSETS};
use super::operations::{
    self, Activation, RAYS, REACH, SparseRows, Statistics, TAPS, add, constant, multiply, reshape,
};
use super::spread::{OWN, SHARED};
use super::{
    Attention, BatchNorm, Convolution, Dropout, Embedding, LayerNorm, Linear, Positions,
    ResidualUnit, Spread, SwiGlu,
};
use crate::{Declared, Pass};

impl Linear {
    /// Maps the last dimension.
    pub fn forward<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        operations::linear(input, self.weight(pass), self.bias(pass))
    }

    /// Maps rows that are mostly zeros, in time proportional to their other entries.
    pub fn forward_sparse(&self, pass: &Pass, input: SparseRows) -> Tensor<2> {
        operations::sparse_linear(input, self.weight(pass), self.bias(pass))
    }

    /// Its weight, as `[inputs, outputs]`.
    pub fn weight(&self, pass: &Pass) -> Tensor<2> {
        pass.tensor(&self.weight.path)
    }

    fn bias(&self, pass: &Pass) -> Option<Tensor<1>> {
        self.bias.as_ref().map(|bias| pass.tensor(&bias.path))
    }
}

impl Embedding {
    /// `[sequences, tokens, width]`, from the symbols of sequences of `tokens` laid end to end.
    pub fn forward(
        &self,
        pass: &Pass,
        symbols: impl IntoIterator<Item = u32>,
        tokens: usize,
    ) -> Tensor<3> {
        let vectors = self.0.forward_sparse(pass, SparseRows::one_hot(symbols));
        let [rows, width] = vectors.dims();
        reshape(vectors, [rows / tokens, tokens, width])
    }
}

impl SwiGlu {
    /// Maps the last dimension.
    pub fn forward<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        let (gate, up) = (self.gate.forward(pass, input.clone()), self.up.forward(pass, input));
        self.down.forward(pass, operations::gated_silu(gate, up))
    }
}

impl Dropout {
    /// The input with some values dropped, or outside training as it is.
    pub fn forward<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        if !pass.training() || self.rate == 0.0 {
            return input;
        }
        operations::dropout(input, self.rate, pass.stream(&self.path))
    }
}

impl LayerNorm {
    /// Normalises the last dimension.
    pub fn forward<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        let [weight, bias] = self.weight_and_bias(pass, input.dims()[D - 1]);
        operations::layer_norm(input, weight, bias)
    }

    /// `norm(input) * (1 + scale) + shift`, where `scale` and `shift` are `[sequences, width]`.
    /// [`operations::gated_sum`] is the gate that usually closes such a block.
    pub fn modulated(
        &self,
        pass: &Pass,
        input: Tensor<3>,
        scale: Tensor<2>,
        shift: Tensor<2>,
    ) -> Tensor<3> {
        let [weight, bias] = self.weight_and_bias(pass, input.dims()[2]);
        // Folded together on the small tensors, so the large one is passed over once.
        let scale = operations::shift(scale, 1.0);
        let shift = add(multiply(scale.clone(), bias), shift);
        operations::layer_norm(input, multiply(scale, weight), shift)
    }

    fn weight_and_bias(&self, pass: &Pass, width: usize) -> [Tensor<2>; 2] {
        match &self.learned {
            Some(learned) => {
                learned.each_ref().map(|tensor| reshape(pass.tensor::<1>(&tensor.path), [1, width]))
            }
            None => [1.0, 0.0].map(|value| constant(vec![value; width], [1, width], pass.device())),
        }
    }
}

impl BatchNorm {
    /// How far a step moves the running statistics towards its own, as in PyTorch.
    const MOMENTUM: f32 = 0.1;

    /// Normalises the channels of the last dimension.
    pub fn forward<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        self.normalise(pass, input, false)
    }

    /// The same followed by a ReLU, in one pass.
    pub fn rectified<const D: usize>(&self, pass: &Pass, input: Tensor<D>) -> Tensor<D> {
        self.normalise(pass, input, true)
    }

    fn normalise<const D: usize>(&self, pass: &Pass, input: Tensor<D>, rectify: bool) -> Tensor<D> {
        let read = |tensors: &[Declared; 2]| {
            tensors.each_ref().map(|tensor| pass.tensor::<1>(&tensor.path))
        };
        let (learned, [mean, variance]) = (read(&self.learned), read(&self.running));
        if !pass.training() {
            return operations::batch_norm(
                input,
                learned,
                Some(Statistics { mean, variance }),
                rectify,
            )
            .0;
        }
        let count = input.shape().num_elements() / input.dims()[D - 1];
        let (output, own) = operations::batch_norm(input, learned, None, rectify);
        let unbiased = operations::scale(own.variance, count as f32 / (count.max(2) - 1) as f32);
        for (state, (old, new)) in self.running.iter().zip([(mean, own.mean), (variance, unbiased)])
        {
            let (old, new) = (old.without_autodiff(), new.without_autodiff());
            let kept = operations::scale(old, 1.0 - Self::MOMENTUM);
            pass.update(&state.path, add(kept, operations::scale(new, Self::MOMENTUM)));
        }
        output
    }
}

impl Convolution {
    /// Convolves each board.
    pub fn forward(&self, pass: &Pass, boards: Tensor<3>) -> Tensor<3> {
        let (weight, bias) = (pass.tensor(&self.weight.path), pass.tensor(&self.bias.path));
        operations::convolve(boards, weight, Some(bias), self.dilation)
    }
}

impl ResidualUnit {
    /// Maps boards to boards of the same width.
    pub fn forward(&self, pass: &Pass, boards: Tensor<3>) -> Tensor<3> {
        let hidden = self.widen_norm.rectified(pass, self.widen.forward(pass, boards.clone()));
        let branch = self.narrow_norm.forward(pass, self.narrow.forward(pass, hidden));
        let sum = add(self.dropout.forward(pass, branch), self.skip.forward(pass, boards));
        operations::activate(sum, Activation::Relu)
    }
}

impl Attention {
    /// Lets every token of a sequence read every other.
    pub fn forward(&self, pass: &Pass, input: Tensor<3>) -> Tensor<3> {
        let tokens = input.dims()[1];
        let project = |index: usize| self.projections[index].forward(pass, input.clone());
        let [queries, keys] = [0, 1].map(|index| {
            let mut projected = project(index);
            if let Some(norms) = &self.norms {
                projected = norms[index].forward(pass, projected);
            }
            if self.positions == Positions::Rotary {
                let make =
                    || operations::rotation(tokens, self.heads, self.inner_width / self.heads);
                projected = operations::rotate(projected, self.rotation.get_or_init(make).clone());
            }
            projected
        });
        let bias = self.offsets().map(|table| {
            let place = |at: usize| {
                at / tokens / tokens * OFFSETS + offset(at / tokens % tokens, at % tokens)
            };
            let places =
                SparseRows::one_hot((0..self.heads * tokens * tokens).map(|at| place(at) as u32));
            let table = reshape(pass.tensor::<2>(&table.path), [self.heads * OFFSETS, 1]);
            reshape(operations::sparse_linear(places, table, None), [self.heads, tokens, tokens])
        });
        self.output.forward(pass, operations::attend([queries, keys, project(2)], self.heads, bias))
    }
}

/// Which bias applies when the token at `query` reads the one at `key`.
fn offset(query: usize, key: usize) -> usize {
    match (query < 64, key < 64) {
        (true, true) => (7 + key / 8 - query / 8) * DIFFERENCES + 7 + key % 8 - query % 8,
        (true, false) => OFFSETS - 3,
        (false, true) => OFFSETS - 2,
        (false, false) => OFFSETS - 1,
    }
}

impl Spread {
    /// Maps `[boards, 64, width]` to `[boards, 64, channels]`.
    pub fn forward(&self, pass: &Pass, boards: Tensor<3>) -> Tensor<3> {
        /// A shared part counts this much more than an own one, and so is learned faster.
        const SHARED_FACTOR: f32 = 3.0;
        /// Gates start mostly open, so a value is heard across the board before anything is learned.
        const OPENING: f32 = 2.0;
        let tap_class = |tap: usize| {
            let [rank, file] =
                [tap / (2 * REACH + 1), tap % (2 * REACH + 1)].map(|at| at.abs_diff(REACH));
            rank.max(file) * (rank.max(file) + 1) / 2 + rank.min(file)
        };
        let ray_class = |[rank, file]: [isize; 2]| SHARED - 2 + usize::from(rank * file != 0);
        let mut parts = SparseRows::default();
        for (own, class) in (0..TAPS).map(tap_class).chain(RAYS.map(ray_class)).enumerate() {
            parts.push_row([(own as u32, 1.0), ((OWN + class) as u32, SHARED_FACTOR)]);
        }
        let (values, gates) =
            (self.values.forward(pass, boards.clone()), self.gates.forward(pass, boards));
        let gates = operations::shift(gates, OPENING);
        operations::spread(values, gates, self.reach.forward_sparse(pass, parts))
    }
}
