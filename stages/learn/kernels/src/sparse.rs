//! Products whose left operand is mostly zeros, or whose result is mostly not wanted.

use crate::rows;
use crate::vector::{Arithmetic, Narrow, Vector, vectorised, widest};

/// A matrix that lists only its non-zero entries, row after row.
#[derive(Clone, Debug, Default)]
pub struct SparseRows {
    entries: Vec<(u32, f32)>,
    ends: Vec<usize>,
}

impl SparseRows {
    /// One row for each index, holding a one in that column.
    pub fn one_hot(columns: impl IntoIterator<Item = u32>) -> Self {
        let entries: Vec<_> = columns.into_iter().map(|column| (column, 1.0)).collect();
        Self { ends: (1..=entries.len()).collect(), entries }
    }

    /// Appends a row of columns with their values. A column that is listed twice counts twice.
    pub fn push_row(&mut self, entries: impl IntoIterator<Item = (u32, f32)>) {
        self.entries.extend(entries);
        self.ends.push(self.entries.len());
    }

    /// The entries of each row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[(u32, f32)]> {
        split(&self.entries, &self.ends)
    }

    /// `self × weight`, plus `bias` in every row unless it is empty. `weight` has rows of `width`.
    pub fn product(&self, weight: &[f32], bias: &[f32], width: usize) -> Vec<f32> {
        let mut output = rows::repeat_bias(bias, self.ends.len(), width);
        widest!(|V| {
            for (entries, output) in self.rows().zip(output.chunks_exact_mut(width)) {
                for &(column, value) in entries {
                    add_multiple::<V>(&weight[column as usize * width..][..width], value, output);
                }
            }
        });
        output
    }

    /// The gradient of [`Self::product`] for a weight of `columns` rows.
    pub fn product_backward(&self, gradient: &[f32], columns: usize, width: usize) -> Vec<f32> {
        assert_eq!(gradient.len(), self.ends.len() * width);
        let mut for_weight = vec![0.0; columns * width];
        widest!(|V| {
            for (entries, gradient) in self.rows().zip(gradient.chunks_exact(width)) {
                for &(column, value) in entries {
                    add_multiple::<V>(
                        gradient,
                        value,
                        &mut for_weight[column as usize * width..][..width],
                    );
                }
            }
        });
        for_weight
    }
}

/// The outputs that are wanted of each row.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    outputs: Vec<u32>,
    ends: Vec<usize>,
}

impl Selection {
    /// Fills out short rows. As a logit it has a probability of exactly zero, yet it is finite.
    pub const PADDING: f32 = -1e30;

    /// Appends a row.
    pub fn push_row(&mut self, outputs: impl IntoIterator<Item = u32>) {
        self.outputs.extend(outputs);
        self.ends.push(self.outputs.len());
    }

    /// The outputs of each row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        split(&self.outputs, &self.ends)
    }

    /// The length of the longest row, and at least one.
    pub fn most(&self) -> usize {
        self.rows().map(<[u32]>::len).fold(1, usize::max)
    }

    /// The selected elements of `input × weightᵀ + bias`, in padded rows of [`Self::most`]. Both
    /// operands have rows of `width`.
    pub fn product(&self, input: &[f32], weight: &[f32], bias: &[f32], width: usize) -> Vec<f32> {
        assert!(input.len() == self.ends.len() * width && weight.len() == bias.len() * width);
        let most = self.most();
        let mut results = vec![Self::PADDING; self.ends.len() * most];
        vectorised!(|V| {
            for ((outputs, input), results) in
                self.rows().zip(input.chunks_exact(width)).zip(results.chunks_mut(most))
            {
                for (&output, result) in outputs.iter().zip(results) {
                    let weight = &weight[output as usize * width..][..width];
                    let mut sum = V::zero();
                    for at in V::starts(width) {
                        sum = V::load(input, at).mul_add(V::load(weight, at), sum);
                    }
                    *result = sum.sum() + bias[output as usize];
                }
            }
        });
        results
    }

    /// The gradients of [`Self::product`] for the input, the weight and the bias.
    pub fn product_backward(
        &self,
        gradient: &[f32],
        input: &[f32],
        weight: &[f32],
        width: usize,
    ) -> [Vec<f32>; 3] {
        let most = self.most();
        assert_eq!(gradient.len(), self.ends.len() * most);
        let [mut for_input, mut for_weight, mut for_bias] =
            [input.len(), weight.len(), weight.len() / width].map(|length| vec![0.0; length]);
        widest!(|V| {
            for (row, (outputs, gradient)) in self.rows().zip(gradient.chunks(most)).enumerate() {
                let (input, for_input) =
                    (&input[row * width..][..width], &mut for_input[row * width..]);
                for (&output, &gradient) in outputs.iter().zip(gradient) {
                    let start = output as usize * width;
                    add_multiple::<V>(&weight[start..][..width], gradient, for_input);
                    add_multiple::<V>(input, gradient, &mut for_weight[start..]);
                    for_bias[output as usize] += gradient;
                }
            }
        });
        [for_input, for_weight, for_bias]
    }
}

fn split<'a, T>(items: &'a [T], ends: &'a [usize]) -> impl ExactSizeIterator<Item = &'a [T]> {
    (0..ends.len())
        .map(|row| &items[row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]])
}

#[inline(always)]
fn add_multiple<V: Vector>(values: &[f32], factor: f32, sums: &mut [f32]) {
    let sums = &mut sums[..values.len()];
    for at in V::starts(values.len()) {
        V::load(values, at).mul_add(V::splat(factor), V::load(sums, at)).store(sums, at);
    }
}
