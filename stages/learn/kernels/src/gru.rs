//! The gates of a GRU cell.
//!
//! Both passes take the linear map of the input, that of the state, and the state. The maps have
//! rows of `3 × width`: the reset, update and new gates.

use crate::vector::{Arithmetic, Functions, Vector, widest};

#[inline(always)]
fn thirds(values: &[f32], row: usize, width: usize) -> [&[f32]; 3] {
    let row = &values[3 * row * width..][..3 * width];
    [&row[..width], &row[width..2 * width], &row[2 * width..]]
}

#[inline(always)]
fn load<V: Vector>(gates: [&[f32]; 3], at: usize) -> [V; 3] {
    [V::load(gates[0], at), V::load(gates[1], at), V::load(gates[2], at)]
}

/// The reset, update and new gates.
#[inline(always)]
fn gates<V: Arithmetic>(from_input: [V; 3], from_state: [V; 3]) -> [V; 3] {
    let reset = (from_input[0] + from_state[0]).sigmoid();
    let update = (from_input[1] + from_state[1]).sigmoid();
    [reset, update, reset.mul_add(from_state[2], from_input[2]).tanh()]
}

#[inline(always)]
pub(crate) fn next<V: Arithmetic>(from_input: [V; 3], from_state: [V; 3], state: V) -> V {
    let [_, update, new] = gates(from_input, from_state);
    update.mul_add(state - new, new)
}

/// The gradients for the reset gate, the update gate, each side of the new gate, and the state.
#[inline(always)]
pub(crate) fn slopes<V: Arithmetic>(
    from_input: [V; 3],
    from_state: [V; 3],
    state: V,
    gradient: V,
) -> [V; 5] {
    let ([reset, update, new], one) = (gates(from_input, from_state), V::splat(1.0));
    let for_new = gradient * (one - update) * (one - new * new);
    let for_update = gradient * (state - new) * update * (one - update);
    let for_reset = for_new * from_state[2] * reset * (one - reset);
    [for_reset, for_update, for_new, for_new * reset, gradient * update]
}

/// The next state: `new + update * (state - new)`.
pub fn step([from_input, from_state, state]: [&[f32]; 3], width: usize) -> Vec<f32> {
    assert!(from_input.len() == 3 * state.len() && from_state.len() == 3 * state.len());
    let mut output = vec![0.0; state.len()];
    widest!(|V| {
        for (row, (state, output)) in
            state.chunks_exact(width).zip(output.chunks_exact_mut(width)).enumerate()
        {
            let (from_input, from_state) =
                (thirds(from_input, row, width), thirds(from_state, row, width));
            for at in V::starts(width) {
                next(load(from_input, at), load(from_state, at), V::load(state, at))
                    .store(output, at);
            }
        }
    });
    output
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
        for (row, (state, gradient)) in
            state.chunks_exact(width).zip(gradient.chunks_exact(width)).enumerate()
        {
            let (from_input, from_state) =
                (thirds(from_input, row, width), thirds(from_state, row, width));
            for at in V::starts(width) {
                let (from_input, from_state) = (load(from_input, at), load(from_state, at));
                let [reset, update, new, new_from_state, kept] =
                    slopes(from_input, from_state, V::load(state, at), V::load(gradient, at));
                let by_gate = [[reset; 2], [update; 2], [new, new_from_state]];
                for (gate, [input_side, state_side]) in by_gate.into_iter().enumerate() {
                    let start = (3 * row + gate) * width;
                    input_side.store(&mut for_from_input[start..][..width], at);
                    state_side.store(&mut for_from_state[start..][..width], at);
                }
                kept.store(&mut for_state[row * width..][..width], at);
            }
        }
    });
    [for_from_input, for_from_state, for_state]
}
