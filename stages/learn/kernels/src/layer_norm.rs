//! Layer normalisation: each row is brought to zero mean and unit variance, then scaled and shifted.
//!
//! The scales and shifts have one row for the whole input, or one for each equal run of consecutive
//! rows. The second form is modulation, with a run for each sequence.

use crate::rows::grouped;
use crate::vector::{Arithmetic, Narrow, Vector, vectorised, widest};

/// What the backward pass needs to know of one row.
#[derive(Clone, Copy, Debug)]
pub struct Moments {
    mean: f32,
    inverse_deviation: f32,
}

impl Moments {
    #[inline(always)]
    fn of<V: Narrow>(row: &[f32], epsilon: f32) -> Self {
        let (mut sum, mut squares) = (V::zero(), V::zero());
        for at in V::starts(row.len()) {
            sum = sum + V::load(row, at);
        }
        let mean = sum.sum() / row.len() as f32;
        for at in V::starts(row.len()) {
            let centred = V::load_or(row, at, mean) - V::splat(mean);
            squares = centred.mul_add(centred, squares);
        }
        Self { mean, inverse_deviation: 1.0 / (squares.sum() / row.len() as f32 + epsilon).sqrt() }
    }

    #[inline(always)]
    fn normalise<V: Vector>(self, values: V) -> V {
        (values - V::splat(self.mean)) * V::splat(self.inverse_deviation)
    }
}

/// The normalised rows, and the moments of each.
pub fn forward(
    input: &[f32],
    scales: &[f32],
    shifts: &[f32],
    width: usize,
    epsilon: f32,
) -> (Vec<f32>, Vec<Moments>) {
    assert_eq!(scales.len(), shifts.len());
    let mut output = vec![0.0; input.len()];
    let mut moments = Vec::with_capacity(input.len() / width);
    vectorised!(|V| {
        // A pass of their own lets the sums of neighbouring rows overlap.
        for row in input.chunks_exact(width) {
            moments.push(Moments::of::<V>(row, epsilon));
        }
    });
    widest!(|V| {
        for ((row, group), moments) in grouped(input.len(), scales.len(), width).zip(&moments) {
            let (input, scale, shift) =
                (&input[row.clone()], &scales[group.clone()], &shifts[group]);
            let output = &mut output[row];
            for at in V::starts(width) {
                let normal = moments.normalise(V::load(input, at));
                normal.mul_add(V::load(scale, at), V::load(shift, at)).store(output, at);
            }
        }
    });
    (output, moments)
}

/// The gradients for the input, the scales and the shifts.
pub fn backward(
    gradient: &[f32],
    input: &[f32],
    scales: &[f32],
    moments: &[Moments],
    width: usize,
) -> [Vec<f32>; 3] {
    assert!(gradient.len() == input.len() && input.len() == moments.len() * width);
    let mut for_input = vec![0.0; input.len()];
    let (mut for_scales, mut for_shifts) = (vec![0.0; scales.len()], vec![0.0; scales.len()]);
    vectorised!(|V| {
        for ((row, group), moments) in grouped(input.len(), scales.len(), width).zip(moments) {
            let (gradient, input, scale) =
                (&gradient[row.clone()], &input[row.clone()], &scales[group.clone()]);
            let (for_scale, for_shift) = (&mut for_scales[group.clone()], &mut for_shifts[group]);
            let (mut sum, mut along) = (V::zero(), V::zero());
            for at in V::starts(width) {
                let (gradient, normal) =
                    (V::load(gradient, at), moments.normalise(V::load(input, at)));
                (gradient * normal).add_to(for_scale, at);
                gradient.add_to(for_shift, at);
                let scaled = gradient * V::load(scale, at);
                sum = sum + scaled;
                along = scaled.mul_add(normal, along);
            }
            let (mean, along) =
                (V::splat(sum.sum() / width as f32), V::splat(along.sum() / width as f32));
            let for_input = &mut for_input[row];
            for at in V::starts(width) {
                let removed = moments.normalise(V::load(input, at)).mul_add(along, mean);
                let kept = V::load(gradient, at) * V::load(scale, at) - removed;
                (kept * V::splat(moments.inverse_deviation)).store(for_input, at);
            }
        }
    });
    [for_input, for_scales, for_shifts]
}
