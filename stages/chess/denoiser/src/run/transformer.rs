//! The transformer's forward pass.

use arbiter_learn::Pass;
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::LayerNorm;
use arbiter_learn::layers::operations::Activation::Silu;
use arbiter_learn::layers::operations::{activate, add, columns, constant, gated_sum, reshape};

use super::layers::{Corrupted, Layers, Logits};
use crate::Tokens;
use crate::transformer::{Layer, SINUSOIDS, Transformer};

impl Layers for Transformer {
    fn logits(&self, pass: &Pass, positions: &[Corrupted]) -> Vec<Logits> {
        let upload = |values: Vec<f32>, width: usize| {
            let shape = [values.len() / width, width];
            constant(values, shape, pass.device())
        };
        let waves = positions.iter().flat_map(|position| sinusoids(position.time)).collect();
        let time = self.time.iter().fold(upload(waves, SINUSOIDS), |time, layer| {
            activate(layer.forward(pass, time), Silu)
        });
        let symbols = || positions.iter().flat_map(|position| &position.tokens).copied();
        let mut tokens = self.embedding.forward(pass, symbols().map(u32::from), Tokens::LENGTH);
        for layer in &self.layers {
            tokens = layer.forward(pass, tokens, time.clone());
        }
        let [shift, scale] = split(self.modulation.forward(pass, time));
        let tokens = LayerNorm::without_weights().modulated(pass, tokens, scale, shift);

        let mut one_hot = vec![0.0; positions.len() * Tokens::LENGTH * Tokens::VOCABULARY];
        for (row, symbol) in one_hot.chunks_exact_mut(Tokens::VOCABULARY).zip(symbols()) {
            row[usize::from(symbol)] = 1.0;
        }
        let one_hot = upload(one_hot, Tokens::VOCABULARY);
        let values = add(reshape(self.output.forward(pass, tokens), one_hot.dims()), one_hot);
        vec![Logits { places: 0..Tokens::LENGTH, values, auxiliary: None }]
    }
}

impl Layer {
    fn forward(&self, pass: &Pass, tokens: Tensor<3>, time: Tensor<2>) -> Tensor<3> {
        let [shift, scale, gate, later_shift, later_scale, later_gate] =
            split(self.modulation.forward(pass, time));
        let normal = self.attention_norm.modulated(pass, tokens.clone(), scale, shift);
        let tokens = gated_sum(tokens, self.attention.forward(pass, normal), gate);
        let normal =
            self.feed_forward_norm.modulated(pass, tokens.clone(), later_scale, later_shift);
        gated_sum(tokens, self.feed_forward.forward(pass, normal), later_gate)
    }
}

/// The columns, in `N` equal parts.
fn split<const N: usize>(rows: Tensor<2>) -> [Tensor<2>; N] {
    let width = rows.dims()[1] / N;
    std::array::from_fn(|part| columns(rows.clone(), part * width..(part + 1) * width))
}

/// Cosines and then sines, at frequencies that fall from 1 towards 1 / 10,000.
fn sinusoids(time: usize) -> impl Iterator<Item = f32> {
    const HALF: usize = SINUSOIDS / 2;
    (0..SINUSOIDS).map(move |at| {
        let angle = time as f64 * libm::pow(10_000.0, -((at % HALF) as f64) / HALF as f64);
        (if at < HALF { libm::cos(angle) } else { libm::sin(angle) }) as f32
    })
}
