//! Sums and scalings of whole rows.

use crate::parts;
use crate::vector::{Arithmetic, Vector, widest};

/// The sum of all rows of `width` values, from the first to the last and in [`parts`] if they are many.
pub fn sum(values: &[f32], width: usize) -> Vec<f32> {
    let [sums] = parts::sum(values.len() / width, parts::OF_COLUMN, |rows| {
        let mut sums = vec![0.0; width];
        widest!(|V| {
            for row in values[rows.start * width..rows.end * width].chunks_exact(width) {
                add::<V>(row, &mut sums);
            }
        });
        [sums]
    });
    sums
}

/// `skip + gate * branch`, where each row of `gates` serves an equal run of consecutive rows.
pub fn gated_sum(skip: &[f32], branch: &[f32], gates: &[f32], width: usize) -> Vec<f32> {
    assert_eq!(skip.len(), branch.len());
    let mut output = vec![0.0; skip.len()];
    widest!(|V| {
        for (row, group) in grouped(skip.len(), gates.len(), width) {
            let (skip, branch, gate) = (&skip[row.clone()], &branch[row.clone()], &gates[group]);
            let output = &mut output[row];
            for at in V::starts(width) {
                V::load(branch, at).mul_add(V::load(gate, at), V::load(skip, at)).store(output, at);
            }
        }
    });
    output
}

/// The gradients of [`gated_sum`] for the branch and the gates. That for `skip` is `gradient` itself.
pub fn gated_sum_backward(
    gradient: &[f32],
    branch: &[f32],
    gates: &[f32],
    width: usize,
) -> [Vec<f32>; 2] {
    assert_eq!(gradient.len(), branch.len());
    let (mut for_branch, mut for_gates) = (vec![0.0; branch.len()], vec![0.0; gates.len()]);
    widest!(|V| {
        for (row, group) in grouped(branch.len(), gates.len(), width) {
            let (gradient, branch, gate) =
                (&gradient[row.clone()], &branch[row.clone()], &gates[group.clone()]);
            let (for_branch, for_gate) = (&mut for_branch[row], &mut for_gates[group]);
            for at in V::starts(width) {
                let gradient = V::load(gradient, at);
                (gradient * V::load(gate, at)).store(for_branch, at);
                (gradient * V::load(branch, at)).add_to(for_gate, at);
            }
        }
    });
    [for_branch, for_gates]
}

/// `count` rows of `bias`, or of zeros if it is empty.
pub(crate) fn repeat_bias(bias: &[f32], count: usize, width: usize) -> Vec<f32> {
    if bias.is_empty() {
        return vec![0.0; count * width];
    }
    assert_eq!(bias.len(), width);
    let mut rows = Vec::with_capacity(count * width);
    for _ in 0..count {
        rows.extend_from_slice(bias);
    }
    rows
}

/// Each row of a table of `length` values, with the row of a shorter table that serves it.
#[inline(always)]
pub(crate) fn grouped(
    length: usize,
    shorter: usize,
    width: usize,
) -> impl Iterator<Item = (std::ops::Range<usize>, std::ops::Range<usize>)> {
    assert!(
        shorter.is_multiple_of(width) && length.is_multiple_of(shorter),
        "the groups do not divide the rows"
    );
    let run = length.checked_div(shorter).unwrap_or(1);
    (0..length / width).map(move |row| {
        let (row, group) = (row * width, row / run * width);
        (row..row + width, group..group + width)
    })
}

#[inline(always)]
pub(crate) fn add<V: Vector>(values: &[f32], sums: &mut [f32]) {
    let sums = &mut sums[..values.len()];
    for at in V::starts(values.len()) {
        V::load(values, at).add_to(sums, at);
    }
}
