//! The gates of a GRU cell.
//!
//! Both passes take the linear map of the input, that of the state, and the state. The maps have
//! rows of `3 × width`: the reset, update and new gates.

use crate::vector::{Functions, Vector, widest};

#[inline(always)]
fn thirds(values: &[f32], row: usize, width: usize) -> [&[f32]; 3] {
    let row = &values[3 * row * width..][..3 * width];
    [&row[..width], &row[width..2 * width], &row[2 * width..]]
}

/// The reset, update and new gates from `at` on.
#[inline(always)]
fn gates<V: Vector>(from_input: [&[f32]; 3], from_state: [&[f32]; 3], at: usize) -> [V; 3] {
    let reset = (V::load(from_input[0], at) + V::load(from_state[0], at)).sigmoid();
    let update = (V::load(from_input[1], at) + V::load(from_state[1], at)).sigmoid();
    [reset, update, reset.mul_add(V::load(from_state[2], at), V::load(from_input[2], at)).tanh()]
}

/// The next state: `new + update * (state - new)`.
pub fn step([from_input, from_state, state]: [&[f32]; 3], width: usize) -> Vec<f32> {
    assert!(from_input.len() == 3 * state.len() && from_state.len() == 3 * state.len());
    let mut next = vec![0.0; state.len()];
    widest!(|V| {
        for (row, (state, next)) in
            state.chunks_exact(width).zip(next.chunks_exact_mut(width)).enumerate()
        {
            let (from_input, from_state) =
                (thirds(from_input, row, width), thirds(from_state, row, width));
            for at in V::starts(width) {
                let [_, update, new] = gates::<V>(from_input, from_state, at);
                update.mul_add(V::load(state, at) - new, new).store(next, at);
            }
        }
    });
    next
}

/// The gradients of [`step`] for its three inputs.
pub fn step_backward(
    gradient: &[f32],
    [from_input, from_state, state]: [&[f32]; 3],
    width: usize,
) -> [Vec<f32>; 3] {
    assert_eq!(gradient.len(), state.len());
    let [mut for_from_input, mut for_from_state, mut for_state] =
        [3, 3, 1].map(|gates| vec![0.0; gates * state.len()]);
    widest!(|V| {
        let one = V::splat(1.0);
        for (row, (state, gradient)) in
            state.chunks_exact(width).zip(gradient.chunks_exact(width)).enumerate()
        {
            let (from_input, from_state) =
                (thirds(from_input, row, width), thirds(from_state, row, width));
            for at in V::starts(width) {
                let [reset, update, new] = gates::<V>(from_input, from_state, at);
                let gradient = V::load(gradient, at);
                let for_new = gradient * (one - update) * (one - new * new);
                let for_update = gradient * (V::load(state, at) - new) * update * (one - update);
                let for_reset = for_new * V::load(from_state[2], at) * reset * (one - reset);
                let by_gate = [[for_reset; 2], [for_update; 2], [for_new, for_new * reset]];
                for (gate, [input_side, state_side]) in by_gate.into_iter().enumerate() {
                    let start = (3 * row + gate) * width;
                    input_side.store(&mut for_from_input[start..][..width], at);
                    state_side.store(&mut for_from_state[start..][..width], at);
                }
                (gradient * update).store(&mut for_state[row * width..][..width], at);
            }
        }
    });
    [for_from_input, for_from_state, for_state]
}
