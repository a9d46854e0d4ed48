//! Batch normalisation: each column is centred and scaled by statistics taken over the rows.

use crate::vector::{Arithmetic, Vector, widest};
use crate::{parts, rows};

/// The mean of each column, and its variance with the number of rows as divisor.
pub fn statistics(input: &[f32], width: usize) -> [Vec<f32>; 2] {
    let count = (input.len() / width) as f32;
    let mean: Vec<f32> = rows::sum(input, width).iter().map(|sum| sum / count).collect();
    let [squares] = parts::sum(input.len() / width, parts::OF_COLUMN, |rows| {
        let mut squares = vec![0.0; width];
        widest!(|V| {
            for row in input[rows.start * width..rows.end * width].chunks_exact(width) {
                for at in V::starts(width) {
                    let centred = V::load(row, at) - V::load(&mean, at);
                    centred.mul_add(centred, V::load(&squares, at)).store(&mut squares, at);
                }
            }
        });
        [squares]
    });
    [mean, squares.iter().map(|sum| sum / count).collect()]
}

/// The map `(x - mean) / sqrt(variance + epsilon) * scale + shift` of each column.
#[derive(Clone, Debug)]
pub struct Normalisation {
    mean: Vec<f32>,
    inverse_deviation: Vec<f32>,
    factor: Vec<f32>,
    shift: Vec<f32>,
    rectify: bool,
}

impl Normalisation {
    /// With `rectify`, a ReLU follows in the same pass.
    pub fn new(
        [mean, variance]: [&[f32]; 2],
        [scale, shift]: [&[f32]; 2],
        epsilon: f32,
        rectify: bool,
    ) -> Self {
        assert!([variance, scale, shift].iter().all(|values| values.len() == mean.len()));
        let inverse_deviation: Vec<f32> =
            variance.iter().map(|variance| 1.0 / (variance + epsilon).sqrt()).collect();
        let factor =
            inverse_deviation.iter().zip(scale).map(|(inverse, scale)| inverse * scale).collect();
        Self { mean: mean.to_vec(), inverse_deviation, factor, shift: shift.to_vec(), rectify }
    }

    /// The normalised rows.
    pub fn forward(&self, input: &[f32]) -> Vec<f32> {
        let width = self.mean.len();
        let (mean, factor, shift) =
            (&self.mean[..width], &self.factor[..width], &self.shift[..width]);
        let mut output = vec![0.0; input.len()];
        widest!(|V| {
            let floor = V::splat(if self.rectify { 0.0 } else { f32::NEG_INFINITY });
            for (input, output) in input.chunks_exact(width).zip(output.chunks_exact_mut(width)) {
                for at in V::starts(width) {
                    let centred = V::load(input, at) - V::load(mean, at);
                    floor
                        .max(centred.mul_add(V::load(factor, at), V::load(shift, at)))
                        .store(output, at);
                }
            }
        });
        output
    }

    /// The gradients for the input, the scale and the shift.
    ///
    /// `own_statistics` says that the mean and variance were taken from `input`, and so depend on it.
    pub fn backward(&self, gradient: &[f32], input: &[f32], own_statistics: bool) -> [Vec<f32>; 3] {
        assert_eq!(gradient.len(), input.len());
        let width = self.mean.len();
        let (mean, factor, shift) =
            (&self.mean[..width], &self.factor[..width], &self.shift[..width]);
        let mut for_input = vec![0.0; input.len()];
        let [along, for_shift] = parts::sum(input.len() / width, parts::OF_COLUMN, |rows| {
            let part = rows.start * width..rows.end * width;
            let (input, gradient) = (&input[part.clone()], &gradient[part.clone()]);
            let for_input = &mut for_input[part];
            let (mut along, mut for_shift) = (vec![0.0; width], vec![0.0; width]);
            widest!(|V| {
                let floor = V::splat(if self.rectify { 0.0 } else { f32::NEG_INFINITY });
                let rows = input.chunks_exact(width).zip(gradient.chunks_exact(width));
                for ((input, gradient), passed) in rows.zip(for_input.chunks_exact_mut(width)) {
                    for at in V::starts(width) {
                        let centred = V::load(input, at) - V::load(mean, at);
                        let output = centred.mul_add(V::load(factor, at), V::load(shift, at));
                        let gradient = floor.if_less(output, V::load(gradient, at), V::zero());
                        gradient.store(passed, at);
                        gradient.add_to(&mut for_shift, at);
                        gradient.mul_add(centred, V::load(&along, at)).store(&mut along, at);
                    }
                }
            });
            [along, for_shift]
        });

        let share = if own_statistics { width as f32 / input.len() as f32 } else { 0.0 };
        let times_inverse = |values: &[f32], share: f32| -> Vec<f32> {
            values
                .iter()
                .zip(&self.inverse_deviation)
                .map(|(value, inverse)| value * inverse * share)
                .collect()
        };
        let for_scale = times_inverse(&along, 1.0);
        let slope = times_inverse(&for_scale, share);
        widest!(|V| {
            for (input, passed) in input.chunks_exact(width).zip(for_input.chunks_exact_mut(width))
            {
                for at in V::starts(width) {
                    let centred = V::load(input, at) - V::load(mean, at);
                    let removed = centred
                        .mul_add(V::load(&slope, at), V::load(&for_shift, at) * V::splat(share));
                    ((V::load(passed, at) - removed) * V::load(factor, at)).store(passed, at);
                }
            }
        });
        [for_input, for_scale, for_shift]
    }
}
