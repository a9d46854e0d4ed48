//! Element-wise functions and their gradients.

use crate::vector::{Arithmetic, Functions, Vector, ln, widest};

/// A function applied to each value by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// `x * sigmoid(x)`.
    Silu,
    /// `ln(1 + exp(x))`.
    Softplus,
    /// The hyperbolic tangent.
    Tanh,
}

impl Activation {
    /// All of them, in the order of their discriminants.
    pub const ALL: [Self; 5] = [Self::Relu, Self::Sigmoid, Self::Silu, Self::Softplus, Self::Tanh];

    #[inline(always)]
    pub(crate) fn value<V: Arithmetic>(self, x: V) -> V {
        match self {
            Self::Relu => V::zero().max(x),
            Self::Sigmoid => x.sigmoid(),
            Self::Silu => x * x.sigmoid(),
            Self::Softplus => x.softplus(),
            Self::Tanh => x.tanh(),
        }
    }

    #[inline(always)]
    pub(crate) fn slope<V: Arithmetic>(self, x: V) -> V {
        let one = V::splat(1.0);
        match self {
            Self::Relu => V::zero().if_less(x, one, V::zero()),
            Self::Sigmoid => x.sigmoid() * (one - x.sigmoid()),
            Self::Silu => silu_slope(x, x.sigmoid()),
            Self::Softplus => x.sigmoid(),
            Self::Tanh => one - x.tanh() * x.tanh(),
        }
    }

    /// The function of each value.
    pub fn forward(self, input: &[f32]) -> Vec<f32> {
        let mut output = vec![0.0; input.len()];
        widest!(|V| {
            for at in V::starts(input.len()) {
                self.value(V::load(input, at)).store(&mut output, at);
            }
        });
        output
    }

    /// The gradient for `input`, given that for the output.
    pub fn backward(self, gradient: &[f32], input: &[f32]) -> Vec<f32> {
        assert_eq!(gradient.len(), input.len());
        let mut for_input = vec![0.0; input.len()];
        widest!(|V| {
            for at in V::starts(input.len()) {
                let slope = self.slope(V::load(input, at));
                (V::load(gradient, at) * slope).store(&mut for_input, at);
            }
        });
        for_input
    }
}

#[inline(always)]
fn silu_slope<V: Arithmetic>(x: V, sigmoid: V) -> V {
    let one = V::splat(1.0);
    sigmoid * x.mul_add(one - sigmoid, one)
}

#[inline(always)]
pub(crate) fn gated<V: Arithmetic>(gate: V, value: V) -> V {
    gate * gate.sigmoid() * value
}

#[inline(always)]
pub(crate) fn gated_slopes<V: Arithmetic>(gradient: V, gate: V, value: V) -> [V; 2] {
    let sigmoid = gate.sigmoid();
    [gradient * value * silu_slope(gate, sigmoid), gradient * gate * sigmoid]
}

/// The natural logarithm of each value.
pub fn logarithm(input: &[f32]) -> Vec<f32> {
    input.iter().map(|x| ln(*x)).collect()
}

/// `silu(gate) * value`: the middle of a SwiGLU.
pub fn gated_silu(gate: &[f32], value: &[f32]) -> Vec<f32> {
    assert_eq!(gate.len(), value.len());
    let mut output = vec![0.0; gate.len()];
    widest!(|V| {
        for at in V::starts(gate.len()) {
            gated(V::load(gate, at), V::load(value, at)).store(&mut output, at);
        }
    });
    output
}

/// The gradients of [`gated_silu`] for the gate and the value.
pub fn gated_silu_backward(gradient: &[f32], gate: &[f32], value: &[f32]) -> [Vec<f32>; 2] {
    assert!(gradient.len() == gate.len() && gate.len() == value.len());
    let (mut for_gate, mut for_value) = (vec![0.0; gate.len()], vec![0.0; gate.len()]);
    widest!(|V| {
        for at in V::starts(gate.len()) {
            let found = gated_slopes(V::load(gradient, at), V::load(gate, at), V::load(value, at));
            found[0].store(&mut for_gate, at);
            found[1].store(&mut for_value, at);
        }
    });
    [for_gate, for_value]
}
