//! Convolutions over boards, which are `[boards, 64, channels]` with the squares rank by rank.

use super::{BatchNorm, Dropout, Linear};
use crate::{Declared, Start};

/// A 3 × 3 convolution, padded with zeros so that a board keeps its size.
#[derive(Clone, Debug)]
pub struct Convolution {
    pub(super) weight: Declared,
    pub(super) bias: Declared,
    pub(super) dilation: usize,
}

impl Convolution {
    /// A layer with `<path>.weight`, which is `[3, 3, inputs, outputs]`, and `<path>.bias`.
    /// Its taps are `dilation` squares apart; from 8 on, only the centre is on the board.
    pub fn new(path: &str, inputs: usize, outputs: usize, dilation: usize) -> Self {
        let start = Start::fan_in(9 * inputs);
        Self {
            weight: Declared::parameter(format!("{path}.weight"), [3, 3, inputs, outputs], start),
            bias: Declared::parameter(format!("{path}.bias"), [outputs], start),
            dilation,
        }
    }

    /// Its tensors.
    pub fn tensors(&self) -> Vec<Declared> {
        vec![self.weight.clone(), self.bias.clone()]
    }
}

/// A convolution to `hidden` channels, batch norm and ReLU; one back, batch norm and dropout; and
/// the ReLU of that plus a 1 × 1 convolution of the input.
#[derive(Clone, Debug)]
pub struct ResidualUnit {
    pub(super) widen: Convolution,
    pub(super) widen_norm: BatchNorm,
    pub(super) narrow: Convolution,
    pub(super) narrow_norm: BatchNorm,
    pub(super) dropout: Dropout,
    pub(super) skip: Linear,
}

impl ResidualUnit {
    /// A unit with the layers `<path>.widen`, `.widen_norm`, `.narrow`, `.narrow_norm` and `.skip`.
    pub fn new(path: &str, width: usize, hidden: usize, dilation: usize, dropout: f64) -> Self {
        Self {
            widen: Convolution::new(&format!("{path}.widen"), width, hidden, dilation),
            widen_norm: BatchNorm::new(&format!("{path}.widen_norm"), hidden),
            narrow: Convolution::new(&format!("{path}.narrow"), hidden, width, dilation),
            narrow_norm: BatchNorm::new(&format!("{path}.narrow_norm"), width),
            dropout: Dropout::new(&format!("{path}.dropout"), dropout),
            skip: Linear::new(&format!("{path}.skip"), width, width),
        }
    }

    /// Its tensors.
    pub fn tensors(&self) -> Vec<Declared> {
        let Self { widen, widen_norm, narrow, narrow_norm, skip, .. } = self;
        [
            widen.tensors(),
            widen_norm.tensors(),
            narrow.tensors(),
            narrow_norm.tensors(),
            skip.tensors(),
        ]
        .concat()
    }
}
