//! Multi-head attention within short sequences, and rotary positions.
//!
//! Queries, keys, values and outputs are `[sequences, tokens, heads × head width]`: heads are read
//! where they lie, so nothing is permuted.

use crate::loss::{scale, softmax_backward_in_place, softmax_in_place};
use crate::matrix::{Matrix, Start, product_into};
use crate::rows;
use crate::scratch::Scratch;
use crate::vector::{Arithmetic, Vector, vectorised, widest};

/// The sizes of one sequence.
#[derive(Clone, Copy, Debug)]
pub struct Heads {
    /// Tokens in a sequence.
    pub tokens: usize,
    /// Heads in a token.
    pub count: usize,
    /// Values in a head.
    pub width: usize,
}

impl Heads {
    fn stride(self) -> usize {
        self.count * self.width
    }

    fn pairs(self) -> usize {
        self.tokens * self.tokens
    }

    /// The factor of the scores.
    pub fn scale(self) -> f32 {
        1.0 / (self.width as f32).sqrt()
    }

    /// Where each head of each sequence starts.
    fn offsets(self, length: usize) -> impl Iterator<Item = usize> {
        let sequence = self.tokens * self.stride();
        assert!(length.is_multiple_of(sequence), "the values are not whole sequences");
        (0..length)
            .step_by(sequence)
            .flat_map(move |start| (0..self.count).map(move |head| start + head * self.width))
    }

    fn head(self, values: &[f32], offset: usize) -> Matrix<'_> {
        Matrix::window(&values[offset..], self.tokens, self.width, self.stride())
    }

    /// `softmax(queries keysᵀ / sqrt(width) + bias) values` for each head.
    ///
    /// `bias` is `[heads, tokens, tokens]`, or empty. With `keep`, the second result holds the
    /// probabilities that [`Self::attend_backward`] needs; otherwise it is empty.
    pub fn attend(
        self,
        [queries, keys, values]: [&[f32]; 3],
        bias: &[f32],
        keep: bool,
    ) -> (Vec<f32>, Vec<f32>) {
        assert!(queries.len() == keys.len() && keys.len() == values.len());
        assert!(bias.is_empty() || bias.len() == self.count * self.pairs());
        let mut output = vec![0.0; queries.len()];
        let mut kept =
            Vec::with_capacity(if keep { queries.len() / self.width * self.tokens } else { 0 });
        let scores = &mut *Scratch::new(self.pairs());
        for (index, offset) in self.offsets(queries.len()).enumerate() {
            let keys = self.head(keys, offset).transposed();
            product_into(self.head(queries, offset), keys, Start::Zero, scores, self.tokens);
            widest!(|V| {
                scale::<V>(scores, self.scale());
                if !bias.is_empty() {
                    rows::add::<V>(
                        &bias[index % self.count * self.pairs()..][..self.pairs()],
                        scores,
                    );
                }
            });
            softmax_in_place(scores, self.tokens);
            let probabilities = Matrix::new(scores, self.tokens);
            product_into(
                probabilities,
                self.head(values, offset),
                Start::Zero,
                &mut output[offset..],
                self.stride(),
            );
            if keep {
                kept.extend_from_slice(scores);
            }
        }
        (output, kept)
    }

    /// The gradients for the queries, keys, values and bias. The last is empty unless `biased`.
    pub fn attend_backward(
        self,
        gradient: &[f32],
        [queries, keys, values]: [&[f32]; 3],
        probabilities: &[f32],
        biased: bool,
    ) -> [Vec<f32>; 4] {
        assert_eq!(probabilities.len(), gradient.len() / self.width * self.tokens);
        let [mut for_queries, mut for_keys, mut for_values] =
            [(); 3].map(|()| vec![0.0; gradient.len()]);
        let mut for_bias = vec![0.0; if biased { self.count * self.pairs() } else { 0 }];
        let for_scores = &mut *Scratch::new(self.pairs());
        let heads = self.offsets(gradient.len()).zip(probabilities.chunks_exact(self.pairs()));
        for (index, (offset, probabilities)) in heads.enumerate() {
            let write = |left: Matrix, right: &[f32], output: &mut [f32]| {
                product_into(
                    left,
                    self.head(right, offset),
                    Start::Zero,
                    &mut output[offset..],
                    self.stride(),
                );
            };
            write(Matrix::new(probabilities, self.tokens).transposed(), gradient, &mut for_values);
            let values = self.head(values, offset).transposed();
            product_into(self.head(gradient, offset), values, Start::Zero, for_scores, self.tokens);
            vectorised!(|V| {
                let rows = for_scores
                    .chunks_exact_mut(self.tokens)
                    .zip(probabilities.chunks_exact(self.tokens));
                for (row, probabilities) in rows {
                    softmax_backward_in_place::<V>(row, probabilities);
                }
            });
            widest!(|V| {
                if biased {
                    rows::add::<V>(for_scores, &mut for_bias[index % self.count * self.pairs()..]);
                }
                scale::<V>(for_scores, self.scale());
            });
            let for_scores = Matrix::new(for_scores, self.tokens);
            write(for_scores, keys, &mut for_queries);
            write(for_scores.transposed(), queries, &mut for_keys);
        }
        [for_queries, for_keys, for_values, for_bias]
    }
}

/// Rotary positions: in token `t`, the pair of values `2i` and `2i + 1` of every head is turned by
/// the angle `t × 10000^(-2i / width)`.
#[derive(Clone, Debug)]
pub struct Rotation {
    heads: Heads,
    cosines: Vec<f32>,
    sines: Vec<f32>,
}

impl Rotation {
    /// The width of a head must be even.
    pub fn new(heads: Heads) -> Self {
        assert!(heads.width.is_multiple_of(2), "rotary positions turn pairs of values");
        let frequencies: Vec<f64> = (0..heads.width / 2)
            .map(|pair| libm::pow(10_000.0, -2.0 * pair as f64 / heads.width as f64))
            .collect();
        let (mut cosines, mut sines) = (Vec::new(), Vec::new());
        for token in 0..heads.tokens {
            let start = cosines.len();
            for frequency in &frequencies {
                let (sine, cosine) = libm::sincos(token as f64 * frequency);
                cosines.extend([cosine as f32; 2]);
                sines.extend([-sine as f32, sine as f32]);
            }
            for _ in 1..heads.count {
                cosines.extend_from_within(start..start + heads.width);
                sines.extend_from_within(start..start + heads.width);
            }
        }
        Self { heads, cosines, sines }
    }

    /// The sizes that this rotation was made for.
    pub fn heads(&self) -> Heads {
        self.heads
    }

    /// For each value of a sequence, the factors of that value and of the other in its pair.
    pub fn factors(&self) -> [&[f32]; 2] {
        [&self.cosines, &self.sines]
    }

    /// Turns every sequence. Turning a gradient `backwards` gives the gradient for the input.
    pub fn turn(&self, input: &[f32], backwards: bool) -> Vec<f32> {
        let length = self.cosines.len();
        assert!(input.len().is_multiple_of(length), "the values are not whole sequences");
        let mut output = vec![0.0; input.len()];
        widest!(|V| {
            let direction = V::splat(if backwards { -1.0 } else { 1.0 });
            for (input, output) in input.chunks_exact(length).zip(output.chunks_exact_mut(length)) {
                for at in V::starts(length) {
                    let values = V::load(input, at);
                    let across = values.swap_pairs() * V::load(&self.sines, at) * direction;
                    values.mul_add(V::load(&self.cosines, at), across).store(output, at);
                }
            }
        });
        output
    }
}
