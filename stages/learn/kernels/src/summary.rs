//! The mean and the greatest value of each channel over a sequence of rows.

use crate::vector::{Arithmetic, Vector, widest};

/// For each sequence of `tokens` rows of `width`, the channels' means and then their maxima.
pub fn forward(input: &[f32], tokens: usize, width: usize) -> Vec<f32> {
    assert!(input.len().is_multiple_of(tokens * width), "the rows are not whole sequences");
    let mut output = vec![0.0; 2 * input.len() / tokens];
    widest!(|V| {
        for (index, output) in output.chunks_exact_mut(2 * width).enumerate() {
            let sequence = &input[index * tokens * width..][..tokens * width];
            let (means, maxima) = output.split_at_mut(width);
            for at in V::starts(width) {
                let (mut sum, mut greatest) = (V::zero(), V::splat(f32::NEG_INFINITY));
                for row in sequence.chunks_exact(width) {
                    let values = V::load(row, at);
                    (sum, greatest) = (sum + values, greatest.max(values));
                }
                (sum / V::splat(tokens as f32)).store(means, at);
                greatest.store(maxima, at);
            }
        }
    });
    output
}

/// The gradient of [`forward`] for the input. Of equal maxima, the first counts.
pub fn backward(gradient: &[f32], input: &[f32], tokens: usize, width: usize) -> Vec<f32> {
    let output = forward(input, tokens, width);
    assert_eq!(gradient.len(), output.len());
    let mut for_input = vec![0.0; input.len()];
    widest!(|V| {
        for (index, for_input) in for_input.chunks_exact_mut(tokens * width).enumerate() {
            let sequence = &input[index * tokens * width..][..tokens * width];
            let maxima = &output[(2 * index + 1) * width..][..width];
            let (for_means, for_maxima) =
                gradient[2 * index * width..][..2 * width].split_at(width);
            for at in V::starts(width) {
                let shared = V::load(for_means, at) / V::splat(tokens as f32);
                let (greatest, mut unspent) = (V::load(maxima, at), V::load(for_maxima, at));
                for (row, for_row) in
                    sequence.chunks_exact(width).zip(for_input.chunks_exact_mut(width))
                {
                    let values = V::load(row, at);
                    values.if_less(greatest, shared, shared + unspent).store(for_row, at);
                    unspent = values.if_less(greatest, unspent, V::zero());
                }
            }
        }
    });
    for_input
}
